"""Searches over the whole vocabulary, for many transforms at once and without applying them."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from repcore import _core
from repcore.options import thread_budget
from repcore.vectors.buffers import as_arrow, as_numpy
from repcore.vectors.transform import Transform, core_arrays
from repcore.vectors.words import WordVectors

#: Answers come from this many first words, as in gensim: files list the common words first.
CANDIDATES = 300_000

T = TypeVar("T")


def solve_analogies(
    vectors: WordVectors, questions: ArrayLike, transforms: Sequence[Transform], threads: int | None
) -> NDArray[np.int32]:
    """For each transform, and each question's rows (a, b, c), the row of the 3CosAdd answer to
    "a is to b as c is to what?". The three are never the answer; -1 means that no word is left.
    """
    asked = np.asarray(questions, np.uint32)
    flat = as_arrow(asked.ravel())

    def search(rows: pa.Array, arrays: list) -> NDArray[np.int32]:
        answers = _core.solve_analogies(rows, CANDIDATES, flat, arrays, thread_budget(threads))
        return as_numpy(answers).view(np.int32).reshape(len(arrays), -1)

    found = np.array(_for_each(search, vectors, transforms, threads), np.int32)
    return found.reshape(len(transforms), *asked.shape[:-1])


def mean_cosine_after(
    vectors: WordVectors, transforms: Sequence[Transform], threads: int | None = None
) -> list[float]:
    """For each transform, the mean cosine over all pairs of different words."""

    def search(rows: pa.Array, arrays: list) -> list[float]:
        return _core.mean_cosine_after(rows, arrays, thread_budget(threads))

    return _for_each(search, vectors, transforms, threads)


def _for_each(
    search: Callable[[pa.Array, list], Iterable[T]],
    vectors: WordVectors,
    transforms: Sequence[Transform],
    threads: int | None,
) -> list[T]:
    """Orthogonal transforms share one pass. An oblique one has to be applied to a copy first."""
    arrays = [core_arrays(each, vectors) for each in transforms if not each._is_oblique]
    shared = iter(search(as_arrow(vectors.matrix), arrays) if arrays else ())

    def alone(transform: Transform) -> T:
        moved = transform.apply(vectors, threads=threads)
        return next(iter(search(as_arrow(moved.matrix), [core_arrays(Transform(), moved)])))

    return [alone(each) if each._is_oblique else next(shared) for each in transforms]
