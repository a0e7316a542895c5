"""Token sequences of different lengths in one array, each with a span of wanted tokens."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa


def offsets_of(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def ranges(starts: np.ndarray | int, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, end to end."""
    offsets = offsets_of(counts)
    return np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])


def as_bytes(ids: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """Each sequence as a byte string, for Arrow to hash and sort."""
    buffers = [None, pa.py_buffer(offsets * ids.itemsize), pa.py_buffer(ids)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


@dataclass(frozen=True)
class Spans:
    """Sequence `i` is `ids[offsets[i]:offsets[i + 1]]`; its span starts at its token `first[i]`."""

    ids: np.ndarray
    offsets: np.ndarray
    first: np.ndarray
    pieces: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def span_ids(self) -> np.ndarray:
        """The tokens of all the spans, end to end."""
        return self.ids[ranges(self.offsets[:-1] + self.first, self.pieces)]

    def take(self, rows: np.ndarray, lengths: np.ndarray | None = None) -> Self:
        """A copy of these sequences, cut to `lengths` if given."""
        starts = self.offsets[rows]
        if lengths is None:
            lengths = self.offsets[rows + 1] - starts
        ids = self.ids[ranges(starts, lengths)]
        return type(self)(ids, offsets_of(lengths), self.first[rows], self.pieces[rows])
