"""The one thread budget that decoders, rayon, torch, ONNX Runtime and FAISS share."""

from repcore.errors import InputError

MAX_THREADS = 4096


def thread_budget(threads: int | None = None) -> int:
    """The number asked for or, by default, the CPUs that this process may use."""
    if threads is None:
        from repcore import _core

        return _core.available_threads()
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads must be between 1 and {MAX_THREADS}, not {threads}")
    return threads
