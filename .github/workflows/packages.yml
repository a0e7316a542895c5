name: Packages

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  wheel:
    name: Wheel for ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # There are no wheels of ONNX Runtime for Intel Macs, nor of pyarrow for Windows on Arm.
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, dependencies: true }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, dependencies: true }
          - { runner: macos-15, target: aarch64-apple-darwin, dependencies: true }
          - { runner: macos-15-intel, target: x86_64-apple-darwin, dependencies: false }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, dependencies: true }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc, dependencies: false }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: stable
          args: --release --out dist
      - run: python .ci/check_contents.py dist/*.whl
      # The manylinux container leaves the target folder to another user.
      - run: cargo test --target-dir "$RUNNER_TEMP/target"
      - name: Run the main job
        if: matrix.dependencies
        run: |
          python -m pip install --no-cache-dir dist/*.whl
          python .ci/check_job.py
      - name: Load the extension
        if: ${{ !matrix.dependencies }}
        run: |
          python -m pip install --no-deps dist/*.whl
          python -c "from repcore import _core; assert _core.text_format(b'<mediawiki>') == 'mediawiki'"
      - uses: actions/upload-artifact@v6
        with:
          name: wheel-${{ matrix.target }}
          path: dist

  source:
    name: Sdist and git
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          # pip cannot install from a shallow clone.
          fetch-depth: 0
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.13"
          enable-cache: false
      - run: .ci/check_install sdist git
      - run: uv build --sdist
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist/*.tar.gz

  lowest:
    name: Lowest versions of ${{ matrix.side }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        side: [python, rust]
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v7
        with:
          enable-cache: false
      - run: .ci/check_lowest ${{ matrix.side }}
