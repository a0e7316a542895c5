"""Answers that a pass gave on the side, so that the same query need not run again."""

from array import array
from collections.abc import Iterator
from hashlib import blake2b
from threading import Lock

import numpy as np

from repcore.engine.spans import Spans, as_bytes

# Each takes about 150 bytes.
_MOST_QUERIES = 2_000_000


class RememberedScores:
    """A row of scores for each query, its asked token and its precision."""

    def __init__(self) -> None:
        self._rows: dict[bool, dict[bytes, int]] = {False: {}, True: {}}
        self._scores: list[np.ndarray] = []
        self._lock = Lock()

    def add(self, queries: Spans, asked: np.ndarray, reduced: bool, scores: np.ndarray) -> None:
        with self._lock:
            if (count := sum(map(len, self._scores))) < _MOST_QUERIES:
                numbers = range(count, count + len(scores))
                self._rows[reduced].update(zip(_keys(queries, asked), numbers, strict=True))
                self._scores.append(scores)

    def look_up(
        self, queries: Spans, asked: np.ndarray, reduced: bool, found: np.ndarray
    ) -> np.ndarray:
        """Fills the rows of `found` that are known, and gives the numbers of the others."""
        with self._lock:
            if not (known := self._rows[reduced]):
                return np.arange(len(queries))
            if len(self._scores) > 1:
                self._scores = [np.concatenate(self._scores)]
            places = np.array([known.get(key, -1) for key in _keys(queries, asked)])
            found[places >= 0] = self._scores[0][places[places >= 0]]
            return np.flatnonzero(places < 0)


def _keys(queries: Spans, asked: np.ndarray) -> Iterator[bytes]:
    ids = as_bytes(queries.ids.astype(np.int32), queries.offsets).to_pylist()
    for tokens, *ends in zip(ids, queries.first.tolist(), asked.tolist(), strict=True):
        yield blake2b(tokens + array("q", ends).tobytes(), digest_size=16).digest()
