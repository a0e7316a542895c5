"""What every way of running tasks has in common."""

import logging
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol, TypeVar

from repcore.errors import InputError, RepcoreError
from repcore.progress import notice

Item = TypeVar("Item")
Output = TypeVar("Output")


@dataclass(frozen=True)
class Slot:
    """The share of a machine that one task may use."""

    device: str
    threads: int


#: A function of a module, called with what all tasks share, its own item, and its slot.
Task = Callable[[Any, Item, Slot], Output]


@dataclass(frozen=True)
class Failure:
    """Why a task gave no result. `cause` is the exception, if it was raised in this process."""

    message: str
    is_bad_input: bool = False
    cause: BaseException | None = None

    def error(self) -> RepcoreError:
        error = (InputError if self.is_bad_input else RepcoreError)(self.message)
        error.__cause__ = self.cause
        return error


class Executor(Protocol):
    def map(
        self, task: Task[Item, Output], shared: object, items: Iterable[Item], light: bool = False
    ) -> Iterator[tuple[Item, Output | Failure]]:
        """Each item with its outcome, as they finish. A `light` task needs one thread, no model."""

    def close(self) -> None: ...


def attempt(task: Task[Item, Output], shared: object, item: Item, slot: Slot) -> Output | Failure:
    try:
        return task(shared, item, slot)
    except MemoryError:
        return Failure("out of memory")
    except Exception as error:  # One odd model must not cost the others their results.
        lines = str(error).strip().splitlines()
        if isinstance(error, RepcoreError | OSError):
            message = " ".join(lines)
        else:
            message = ": ".join([type(error).__name__, *lines[:1]])
        # Its frames would keep the model's weights alive.
        cause: BaseException | None = error
        while cause is not None:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        return Failure(message, isinstance(error, InputError), error)


def attempt_elsewhere(
    task: Task[Item, Output], shared: object, item: Item, slot: Slot
) -> tuple[Output | Failure, list[str]]:
    """`attempt` for another process, whose notices must travel back with its outcome."""
    logger, notices = logging.getLogger("repcore"), _Notices()
    logger.addHandler(notices)
    try:
        outcome = attempt(task, shared, item, slot)
    finally:
        logger.removeHandler(notices)
    if isinstance(outcome, Failure):
        outcome = Failure(outcome.message, outcome.is_bad_input)
    return outcome, notices.messages


def received(answer: tuple[Output | Failure, list[str]]) -> Output | Failure:
    """The outcome that `attempt_elsewhere` sent, with its notices passed on."""
    outcome, notices = answer
    for message in notices:
        notice(message)
    return outcome


def as_finished(
    work: Callable[[Item], Output], items: Iterable[Item], width: int
) -> Iterator[tuple[Item, Output]]:
    """Keeps `width` items under way. The next is drawn only after a result has been dealt with."""
    waiting, pool = iter(items), ThreadPoolExecutor(width)
    running: dict[Future[Output], Item] = {}
    try:
        while True:
            starting = islice(waiting, width - len(running))
            running |= {pool.submit(work, new): new for new in starting}
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _Notices(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())
