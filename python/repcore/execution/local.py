"""Tasks on this machine: in this process, or in a worker for each device."""

import queue
import sys
from collections.abc import Iterable, Iterator
from functools import partial

from repcore.engine.gpus import devices_for
from repcore.execution.tasks import Failure, Item, Output, Slot, Task, as_finished, attempt
from repcore.execution.worker import Worker


class InProcess:
    """In this process. Light tasks run side by side, since they mostly wait or hash."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot

    def map(
        self, task: Task[Item, Output], shared: object, items: Iterable[Item], light: bool = False
    ) -> Iterator[tuple[Item, Output | Failure]]:
        if not light:
            return ((item, attempt(task, shared, item, self._slot)) for item in items)
        work = partial(attempt, task, shared, slot=Slot("cpu", 1))
        return as_finished(work, items, self._slot.threads)

    def close(self) -> None:
        pass


class LocalWorkers:
    """Each GPU takes its own tasks, in a worker whose crash costs only the task that it had.

    A single device gets a worker too, unless this process has already paid for importing torch.
    """

    def __init__(self, slot: Slot, backend: str) -> None:
        self._slot, self._backend, self._here = slot, backend, InProcess(slot)
        self._workers: list[tuple[Worker, Slot]] | None = None

    def map(
        self, task: Task[Item, Output], shared: object, items: Iterable[Item], light: bool = False
    ) -> Iterator[tuple[Item, Output | Failure]]:
        if light or not (workers := self._hired()):
            return self._here.map(task, shared, items, light)
        idle: queue.SimpleQueue[tuple[Worker, Slot]] = queue.SimpleQueue()
        for pair in workers:
            idle.put(pair)

        def run(item: Item) -> Output | Failure:
            worker, slot = idle.get()
            try:
                return worker.run(task, shared, item, slot)
            finally:
                idle.put((worker, slot))

        return as_finished(run, items, len(workers))

    def close(self) -> None:
        for worker, _ in self._workers or ():
            worker.close()

    def _hired(self) -> list[tuple[Worker, Slot]]:
        if self._workers is not None:
            return self._workers
        first, has_torch = Worker(), "torch" in sys.modules
        self._workers = [(first, self._slot)]
        devices = (attempt if has_torch else first.run)(_devices, self._backend, None, self._slot)
        if isinstance(devices, Failure):
            raise devices.error()
        if has_torch and len(devices) == 1:
            self._workers = []
        else:
            threads = max(self._slot.threads // len(devices), 1)
            workers = [first, *(Worker() for _ in devices[1:])]
            self._workers = [(w, Slot(d, threads)) for w, d in zip(workers, devices, strict=True)]
        return self._workers


def _devices(backend: str, _: None, slot: Slot) -> list[str]:
    return devices_for(slot.device, backend)
