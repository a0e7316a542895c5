"""Searches over the whole vocabulary, for many transforms at once and without applying them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from repcore import _core
from repcore.errors import InputError
from repcore.threads import thread_budget
from repcore.vectors.buffers import as_arrow, as_numpy
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors

#: Answers come from this many first words, as in gensim: files list the common words first.
CANDIDATES = 300_000
UNCHANGED = (Transform(),)


def solve_analogies(
    vectors: WordVectors,
    questions: ArrayLike,
    transforms: Sequence[Transform] = UNCHANGED,
    *,
    candidates: int = CANDIDATES,
    threads: int | None = None,
) -> NDArray[np.int32]:
    """For each transform, and each question's rows (a, b, c), the row of the 3CosAdd answer to
    "a is to b as c is to what?". The three are never the answer; -1 means that no word is left.
    """
    asked = np.asarray(questions, np.int64).reshape(-1, 3)
    if asked.size and not 0 <= asked.min() <= asked.max() < len(vectors):
        raise InputError(f"{vectors.name}: a question names a row that is not there")
    answers = _core.solve_analogies(
        as_arrow(vectors.matrix),
        candidates,
        as_arrow(asked.astype(np.uint32).ravel()),
        [transform.arrays(vectors) for transform in transforms],
        thread_budget(threads),
    )
    return as_numpy(answers).view(np.int32).reshape(len(transforms), len(asked))


def mean_cosine_after(
    vectors: WordVectors, transforms: Sequence[Transform] = UNCHANGED, *, threads: int | None = None
) -> list[float]:
    """For each transform, the mean cosine over all pairs of different words."""
    arrays = [transform.arrays(vectors) for transform in transforms]
    return _core.mean_cosine_after(as_arrow(vectors.matrix), arrays, thread_budget(threads))
