"""Each benchmark runs repcore and its peers on one input, and checks that the answers agree."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("REPCORE_TEST_DATA")
    if not folder:
        pytest.skip("REPCORE_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """Where large inputs are built. Set REPCORE_BENCH_DIR to keep them between runs."""
    folder = Path(os.environ.get("REPCORE_BENCH_DIR") or tmp_path_factory.mktemp("inputs"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture
def measure(benchmark):
    """Times a call a fixed number of rounds in a comparison group, and returns its result."""

    def timed(group, call, rounds=3):
        benchmark.group = group
        return benchmark.pedantic(call, rounds=rounds, iterations=1)

    return timed
