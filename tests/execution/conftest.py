import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from small_audit import results_in, write_inputs, write_run

from repcore.cli import run


@dataclass
class Scene:
    arguments: list[str]
    expected: tuple
    folder: Path


@pytest.fixture(scope="session")
def scene(tiny_model, tmp_path_factory):
    """The command that audits a training run, and its results when nothing goes wrong."""
    folder = tmp_path_factory.mktemp("scene")
    arguments = ["audit", str(write_run(tiny_model("bert"), folder / "run")), *write_inputs(folder)]
    assert run([*arguments, "--no-cache", "-o", str(folder / "unbroken")]) == 0
    return Scene(arguments, results_in(folder / "unbroken"), folder)


@pytest.fixture(scope="session")
def can_run():
    def succeeds(*command):
        try:
            return subprocess.run(command, capture_output=True).returncode == 0
        except FileNotFoundError:
            return False

    return succeeds
