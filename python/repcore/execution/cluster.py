"""Tasks on a Ray cluster."""

import logging
import os
import socket
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from repcore.errors import InputError, RepcoreError, first_line
from repcore.execution.tasks import Failure, Item, Output, Slot, Task, attempt_elsewhere, received

if TYPE_CHECKING:
    from ray import ObjectRef

# How often a task is started again when its worker or its node dies.
RETRIES = 3
# Past this, a model gains less from more threads than the cluster does from more models at once.
_MOST_THREADS_BY_DEFAULT = 8
_CONNECT_SECONDS = 10


class Cluster:
    """Joins the cluster at an address, or uses the one that this process has already joined."""

    def __init__(self, address: str, device: str, threads: int | None) -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"on a cluster the device is auto, cpu or cuda, not {device}")
        self._ray, self._joined = _join(address)
        try:
            nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
            self._slot = slot_on(nodes, device, threads)
        except BaseException:
            self.close()
            raise

    def map(
        self, task: Task[Item, Output], shared: object, items: Iterable[Item], light: bool = False
    ) -> Iterator[tuple[Item, Output | Failure]]:
        ray, slot = self._ray, Slot("cpu", 1) if light else self._slot
        remote = ray.remote(
            num_cpus=slot.threads,
            num_gpus=int(slot.device == "cuda"),
            max_retries=RETRIES,
            # Ray would end a GPU's worker after each task, and with it the imports and tokenizer.
            max_calls=0,
        )(attempt_elsewhere)
        stored = ray.put(shared)
        running = {remote.remote(task, stored, item, slot): item for item in items}
        try:
            while running:
                (done,), _ = ray.wait(list(running))
                yield running.pop(done), self._outcome(done)
        finally:
            for reference in running if ray.is_initialized() else ():
                ray.cancel(reference, force=True)

    def close(self) -> None:
        if self._joined:
            self._ray.shutdown()

    def _outcome(self, reference: "ObjectRef") -> "Output | Failure":
        errors = self._ray.exceptions
        try:
            return received(self._ray.get(reference))
        except errors.OutOfMemoryError:
            return Failure("its node ran out of memory")
        except (errors.WorkerCrashedError, errors.NodeDiedError):
            return Failure(f"its worker died {RETRIES + 1} times")
        except errors.RayError as error:
            return Failure(f"Ray could not run it: {_last_line(error)}")


def slot_on(nodes: list[dict[str, float]], device: str, threads: int | None) -> Slot:
    """What a task gets, given each node's resources. Ray would wait for ever for too much."""
    with_gpus = [node for node in nodes if node.get("GPU") and node.get("CPU")]
    if device == "cuda" and not with_gpus:
        raise InputError("the cluster has no GPU")
    on_gpu = device != "cpu" and bool(with_gpus)
    usable = with_gpus if on_gpu else [node for node in nodes if node.get("CPU")]
    if not usable:
        raise InputError("no node of the cluster offers a CPU; start a worker node first")
    if threads is None:
        shares = (node["CPU"] / (node["GPU"] if on_gpu else 1) for node in usable)
        threads = max(int(min(*shares, _MOST_THREADS_BY_DEFAULT)), 1)
    if threads > (most := int(max(node["CPU"] for node in usable))):
        raise InputError(f"a task cannot have {threads} threads: the largest node has {most} CPUs")
    return Slot("cuda" if on_gpu else "cpu", threads)


def _join(address: str) -> tuple[Any, bool]:
    """Ray, and whether it was connected here."""
    if find_spec("ray") is None:
        raise InputError("--cluster needs Ray: pip install 'repcore[ray]'")
    if address != "auto":
        _check_reachable(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Under `uv run`, Ray would upload the working folder and build an environment on each node.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    import ray

    if ray.is_initialized():
        return ray, False
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:  # Versions, tokens and connections each fail with their own types.
        raise RepcoreError(f"{address}: cannot join the cluster: {first_line(error)}") from error
    return ray, True


def _check_reachable(address: str) -> None:
    """Ray keeps trying a wrong address for many minutes."""
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        host, port = place.hostname, place.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(
            f"a cluster's address is auto, HOST:PORT or ray://HOST:PORT, not {address}"
        )
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{address}: no cluster answers there ({cause})") from error


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2] or type(error).__name__
