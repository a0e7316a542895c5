"""Gives each core a batch of its own, so that none ever waits for another within a pass."""

from bisect import insort
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import TypeVar

from repcore.engine.backend import Backend
from repcore.engine.batching import Batch
from repcore.engine.devices import torch_threads

T = TypeVar("T")

# With fewer tokens than this, reading the weights takes as long as multiplying by them.
_FEWEST_TOKENS = 48


def side_by_side(
    work: Callable[[Batch, int], T], planned: Iterable[Batch], backend: Backend
) -> Generator[T, None, None]:
    """`work` takes a batch and the threads that it may use."""
    if (streams := backend.threads) > 1 and backend.has_streams:
        planned = batches = _evened(list(planned), streams)
        if 2 * len(batches) > streams:
            with torch_threads(1), ThreadPoolExecutor(streams) as pool:
                yield from pool.map(work, batches, repeat(1))
            return
    yield from map(work, planned, repeat(streams))


def _evened(batches: list[Batch], streams: int) -> list[Batch]:
    """The largest first, and ever smaller towards the end, so that the streams finish together."""
    pending = sorted(batches, key=lambda batch: batch.ids.size)
    left, evened = sum(batch.ids.size for batch in batches), []
    while pending:
        size = (batch := pending.pop()).ids.size
        if len(batch.ids) > 1 and size > max(left / streams, 2 * _FEWEST_TOKENS):
            for half in batch.halves():
                insort(pending, half, key=lambda batch: batch.ids.size)
        else:
            evened.append(batch)
            left -= size
    return evened
