"""Tasks that a worker process can import."""

import os
import signal
import time
from pathlib import Path

from repcore import InputError
from repcore.progress import notice


def act(shared, item, slot):
    print("noise on standard output", flush=True)
    if item == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if item == "refuse":
        raise InputError("refused")
    if item == "divide":
        return 1 / 0
    if item == "hang":
        Path(shared).write_text(str(os.getpid()))
        time.sleep(600)
    notice(f"did {item}")
    return os.getpid(), slot
