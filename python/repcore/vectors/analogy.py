"""Searches over the whole vocabulary, for many transforms at once and without applying them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from repcore import _core
from repcore.options import thread_budget
from repcore.vectors.buffers import as_arrow, as_numpy
from repcore.vectors.transform import Transform, core_arrays
from repcore.vectors.words import WordVectors

#: Answers come from this many first words, as in gensim: files list the common words first.
CANDIDATES = 300_000


def solve_analogies(
    vectors: WordVectors, questions: ArrayLike, transforms: Sequence[Transform], threads: int | None
) -> NDArray[np.int32]:
    """For each transform, and each question's rows (a, b, c), the row of the 3CosAdd answer to
    "a is to b as c is to what?". The three are never the answer; -1 means that no word is left.
    """
    asked = np.asarray(questions, np.uint32)
    if not (arrays := [core_arrays(transform, vectors) for transform in transforms]):
        return np.empty((0, *asked.shape[:-1]), np.int32)
    rows, flat = as_arrow(vectors.matrix), as_arrow(asked.ravel())
    answers = _core.solve_analogies(rows, CANDIDATES, flat, arrays, thread_budget(threads))
    return as_numpy(answers).view(np.int32).reshape(len(arrays), *asked.shape[:-1])


def mean_cosine_after(
    vectors: WordVectors, transforms: Sequence[Transform], threads: int | None = None
) -> list[float]:
    """For each transform, the mean cosine over all pairs of different words."""
    rows, arrays = as_arrow(vectors.matrix), [core_arrays(each, vectors) for each in transforms]
    return _core.mean_cosine_after(rows, arrays, thread_budget(threads)) if arrays else []
