"""A process that runs tasks for its parent, and never outlives it.

`multiprocessing` would run the user's script again in each worker, unless it guards against that.
The pickles here pass only between the two processes, through pipes of their own.
"""

import gc
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from repcore.execution.tasks import Failure, Item, Output, Slot, Task, attempt_elsewhere, received

_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from repcore.execution.worker import serve; serve()"
)
_MANY_MODULES = 100
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class Worker:
    """Starts when first needed, and again after a crash."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def run(
        self, task: Task[Item, Output], shared: object, item: Item, slot: Slot
    ) -> Output | Failure:
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert process.stdin is not None and process.stdout is not None  # noqa: PT018
        level = logging.getLogger("repcore").getEffectiveLevel()
        try:
            # The inner pickle is opened by the worker's main thread, which must do the importing.
            pickle.dump((level, pickle.dumps((task, shared, item, slot))), process.stdin)
            process.stdin.flush()
            outcome = received(pickle.load(process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
            self.close()
            return Failure(_ending(process.wait()))
        if isinstance(outcome, Failure) and not outcome.is_bad_input:
            # After an error on a GPU, every later call in that process can fail too.
            self.close()
        return outcome

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with suppress(OSError), process:
                pass


def _ending(status: int) -> str:
    if status == -9:
        return "its process was killed, most likely for lack of memory"
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"its process crashed ({cause})"


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    answers = os.fdopen(os.dup(1), "wb")
    # Whatever a library prints must stay out of the answers.
    os.dup2(2, 1)
    # On Windows, loading NumPy or SciPy hangs while another thread waits on standard input.
    incoming = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.SimpleQueue[tuple[int, bytes]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(incoming))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            level, call = requests.get()
            modules = len(sys.modules)
            logging.getLogger("repcore").setLevel(level)
            pickle.dump(attempt_elsewhere(*pickle.loads(call)), answers)
            answers.flush()
            if len(sys.modules) > modules + _MANY_MODULES:
                # Each model is freed by a collection, which need not search the libraries again.
                gc.collect()
                gc.freeze()
    except BrokenPipeError:
        os._exit(0)
