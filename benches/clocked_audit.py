"""The command line, with a clock on the forward passes and on the loading of weights.

Each process that runs a model appends its times to the file that CLOCK_LOG names.
"""

import os
import time

from repcore.cli import main
from repcore.execution import worker


def clocked(kind, function):
    log = os.open(os.environ["CLOCK_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def call(*arguments):
        start = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            os.write(log, f"{kind} {time.perf_counter() - start}\n".encode())

    return call


def install():
    # The first load would import these, and that is start-up.
    from transformers import AutoModelForCausalLM, GPTNeoXForCausalLM  # noqa: F401

    from repcore.engine import runner, torch_backend

    torch_backend.load_weights = clocked("loading", torch_backend.load_weights)
    runner.Runner._run = clocked("forward", runner.Runner._run)


if __name__ == "__main__":
    worker._START = worker._START.replace(
        "serve()", "import clocked_audit; clocked_audit.install(); serve()"
    )
    main()
