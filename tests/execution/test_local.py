import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from sample_tasks import act
from small_audit import results_in

from repcore.engine.gpus import devices_for
from repcore.execution import local
from repcore.execution.local import InProcess, LocalWorkers
from repcore.execution.tasks import Failure, Slot

TESTS = str(Path(__file__).parents[1])


@pytest.fixture
def two_gpus(monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)


def test_which_settings_spread_over_the_gpus(two_gpus):
    assert devices_for("auto", "torch") == devices_for("cuda", "onnx") == ["cuda:0", "cuda:1"]
    for device, backend in [("cpu", "torch"), ("cuda:1", "torch"), ("auto", "onnx")]:
        assert devices_for(device, backend) == [device]


def test_each_gpu_has_a_process_and_a_crash_costs_one_task(two_gpus, caplog):
    with closing(LocalWorkers(Slot("auto", 6), "torch")) as machine:
        first = dict(machine.map(act, None, range(6)))
        later = dict(machine.map(act, None, ["die", "refuse", "divide", 7, 8]))
    assert {slot for _, slot in first.values()} == {Slot("cuda:0", 3), Slot("cuda:1", 3)}
    assert len(set(first.values())) == len({pid for pid, _ in first.values()} - {os.getpid()}) == 2
    assert "did 5" in caplog.text
    assert "killed" in later.pop("die").message
    assert later.pop("refuse") == Failure("refused", is_bad_input=True)
    assert later.pop("divide").message == "ZeroDivisionError: division by zero"
    assert not any(Path(f"/proc/{pid}").exists() for pid, _ in later.values())


@pytest.mark.parametrize("light", [False, True])
def test_a_failure_in_this_process_keeps_its_cause(light):
    outcomes = dict(InProcess(Slot("cpu", 2)).map(act, None, [1, "divide", 2], light))
    assert outcomes[1][0] == outcomes[2][0] == os.getpid()
    assert isinstance(outcomes["divide"].error().__cause__, ZeroDivisionError)


def test_one_device_needs_no_worker_once_torch_is_here(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(local, "devices_for", lambda *_: ["cpu"])
    [(_, (pid, _))] = LocalWorkers(Slot("auto", 1), "torch").map(act, None, [1])
    assert pid == os.getpid()


def test_a_busy_worker_ends_with_its_killed_parent(tmp_path):
    script = (
        "import sys, sample_tasks; from repcore.execution.worker import Worker;"
        "Worker().run(sample_tasks.act, sys.argv[1], 'hang', None)"
    )
    started = tmp_path / "started"
    command = [sys.executable, "-c", script, started]
    with subprocess.Popen(command, cwd=TESTS, stderr=subprocess.PIPE) as parent:
        while not started.exists():
            assert parent.poll() is None
            time.sleep(0.02)
        parent.kill()
        # The worker holds the same pipe, which therefore closes only when both have ended.
        assert b"noise" in parent.communicate(timeout=60)[1]


@pytest.mark.slow
def test_the_command_measures_in_a_worker_and_a_rerun_imports_no_model_library(scene, tmp_path):
    script = (
        "import sys; from repcore.cli import run; status = run(sys.argv[1:]);"
        "assert not {'torch', 'transformers'} & sys.modules.keys(); sys.exit(status)"
    )
    for output, cached in (("first", False), ("again", True)):
        done = subprocess.run(
            [sys.executable, "-c", script, *scene.arguments, "-o", tmp_path / output],
            env=os.environ | {"REPCORE_CACHE": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert ("3 of 3 models' results came from the cache" in done.stderr) == cached
        assert results_in(tmp_path / output) == scene.expected
