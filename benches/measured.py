"""The time and the peak memory of a command, or of a call, each in a process of its own."""

import json
import resource
import subprocess
import sys
import time
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    #: What a command printed, or what a call gave.
    answer: Any


def measured(command, **options):
    """A child starts at its parent's peak, so this small script stands between the two."""
    line = [sys.executable, __file__, *map(str, command)]
    done = subprocess.run(line, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(line[2:])} failed:\n{done.stderr}")
    return Cost(*json.loads(done.stdout))


def measured_call(setup, call, answer, names):
    """Of three pieces of code, `call` is timed. Its memory is what it adds to the peak."""
    exec(setup, names)
    before, start = _peak(resource.RUSAGE_SELF), time.perf_counter()
    names["result"] = eval(call, names)
    seconds = time.perf_counter() - start
    return Cost(seconds, _peak(resource.RUSAGE_SELF) - before, eval(answer, names))


def _peak(whose):
    return resource.getrusage(whose).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


if __name__ == "__main__":
    started = time.perf_counter()
    printed = subprocess.check_output(sys.argv[1:], text=True)
    print(json.dumps([time.perf_counter() - started, _peak(resource.RUSAGE_CHILDREN), printed]))
