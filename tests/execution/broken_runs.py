"""Runs one command many times, in forks that share the imports, and breaks each run.

Arguments: a folder, the faults as JSON, then the command. A run's cache and output are left in the
subfolder named after its fault, beside its exit status and its messages.
"""

import json
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import statsmodels.regression.linear_model  # noqa: F401
import transformers

import repcore.engine.torch_backend
import repcore.workflows.auditing  # noqa: F401
from repcore.cli import run
from repcore.workflows import counting_parts


def kill_at(function, call):
    owner, _, name = function.rpartition(".")
    owner = pkgutil.resolve_name(owner)
    original, calls = getattr(owner, name), iter(range(1, 1 << 30))

    def deadly(*arguments, **keywords):
        if next(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments, **keywords)

    setattr(owner, name, deadly)


def fork(command, disk, log, kill=None):
    if not (child := os.fork()):
        try:
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
            os.environ["REPCORE_CACHE"] = str(disk / "cache")
            if kill:
                kill_at(*kill)
            os._exit(run([*command, "-o", str(disk / "out")]))
        finally:
            os._exit(99)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def main(folder, faults, *command):
    counting_parts.PART_SIZE = 1
    assert transformers.BertForMaskedLM and transformers.AutoTokenizer  # noqa: PT018
    for name, fault in json.loads(faults).items():
        place = Path(folder, name)
        place.mkdir()
        if isinstance(fault, str):
            small = Path(folder, f"{name} disk")
            small.mkdir()
            subprocess.run(
                ["mount", "-t", "tmpfs", "-o", f"size={fault}", "tmpfs", small], check=True
            )
            status = fork(command, small, place / "log")
            shutil.copytree(small, place, dirs_exist_ok=True)
        else:
            status = fork(command, place, place / "log", fault)
        (place / "status").write_text(str(status))


if __name__ == "__main__":
    main(*sys.argv[1:])
