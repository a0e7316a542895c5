"""Starting and ending a command's process, which can take longer than its work."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    """A signal, whose number is the argument, asked the process to end. It unwinds as on Ctrl-C."""


def start(is_light: bool) -> None:
    """A light process runs no model."""

    def terminate(number: int, _frame: object) -> None:
        raise Terminated(number)

    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        # Under nohup, a hang-up stays ignored.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, terminate)
    # The collector would keep searching the libraries as they load, and the lists of names.
    gc.set_threshold(1_000_000 if is_light else 100_000)
    if is_light:
        sys.meta_path.insert(0, _WithoutPandas)
        # NumPy's idle threads would spin.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"


def run_and_exit(command: Callable[[], int]) -> NoReturn:
    """Taking torch and transformers apart, object by object, would last over a second."""
    status = None

    def leave() -> None:
        if status is not None and "torch" in sys.modules:
            with suppress(OSError, AttributeError):
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(status)

    # It runs after threads have ended, and after every handler that a library registers later.
    atexit.register(leave)
    status = command()
    sys.exit(status)


class _WithoutPandas:
    """pyarrow imports pandas wherever it is installed."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ImportError("this command does not load pandas")
