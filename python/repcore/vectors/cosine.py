"""Cosines between the rows of a matrix, without the table of all pairs.

A matrix is an n × d array or an Arrow column of lists. A zero row has cosine 0 with everything.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from repcore import _core
from repcore.options import thread_budget
from repcore.vectors.buffers import Matrix, as_arrow, as_matrix, as_numpy


def row_norms(matrix: ArrayLike, *, threads: int | None = None) -> NDArray[np.float64]:
    """Each row's length."""
    return as_numpy(_core.row_norms(as_arrow(as_matrix(matrix)), thread_budget(threads))).copy()


def unit_rows(matrix: ArrayLike, *, threads: int | None = None) -> Matrix:
    """A new matrix whose rows have length one. Zero rows stay zero."""
    rows = as_matrix(matrix)
    units = np.empty_like(rows)
    _core.unit_rows(as_arrow(rows), units, thread_budget(threads))
    return units


def mean_cosines(
    matrix: ArrayLike, groups: ArrayLike | None = None, *, threads: int | None = None
) -> NDArray[np.float64]:
    """Each row's mean cosine to all other rows, or to the others with its label in `groups`.

    It takes O(n·d) time and sums in float64. A row with no other beside it gets NaN.
    """
    rows, codes = as_matrix(matrix), None
    if groups is not None:
        codes = as_arrow(np.unique(groups, return_inverse=True)[1].astype(np.uint32))
    return as_numpy(_core.mean_cosines(as_arrow(rows), codes, thread_budget(threads))).copy()


def count_neighbors(
    matrix: ArrayLike, threshold: float, *, threads: int | None = None
) -> NDArray[np.int64]:
    """For each row, how many other rows have a cosine of at least `threshold` with it."""
    counts = _core.count_neighbors(as_arrow(as_matrix(matrix)), threshold, thread_budget(threads))
    return as_numpy(counts).astype(np.int64)
