"""Nearest neighbours. This is the one module that imports FAISS, and it does so only when called:
on macOS, FAISS and torch have clashed over OpenMP in one process.
"""

from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from repcore.errors import InputError
from repcore.threads import thread_budget
from repcore.vectors.buffers import Matrix, as_matrix
from repcore.vectors.cosine import unit_rows

# Rows are normalised this many values at a time, so that a search never copies the whole matrix.
_BLOCK_VALUES = 1 << 22

Found = tuple[Matrix, NDArray[np.int64]]


def nearest(
    matrix: ArrayLike,
    queries: ArrayLike,
    k: int,
    *,
    cosine: bool = False,
    threads: int | None = None,
) -> Found:
    """The scores and row numbers of each query's `k` nearest rows (all, if fewer), best first.

    The search is exact, by inner product or else by `cosine`.
    """
    rows, asked = as_matrix(matrix), as_matrix(queries)
    k = _checked_k(k, asked, *rows.shape)
    if not k or not len(asked):
        return np.empty((len(asked), k), np.float32), np.empty((len(asked), k), np.int64)
    faiss = _faiss(threads)
    if not cosine:
        return faiss.knn(asked, rows, k, faiss.METRIC_INNER_PRODUCT)
    asked = unit_rows(asked, threads=threads)
    best = faiss.ResultHeap(len(asked), k, keep_max=True)
    step = max(_BLOCK_VALUES // rows.shape[1], k)
    for start in range(0, len(rows), step):
        block = unit_rows(rows[start : start + step], threads=threads)
        scores, found = faiss.knn(asked, block, min(k, len(block)), faiss.METRIC_INNER_PRODUCT)
        best.add_result(scores, found + start)
    best.finalize()
    return best.D, best.I


def nearest_others(matrix: ArrayLike, k: int, *, threads: int | None = None) -> Found:
    """Each row's `k` nearest rows by inner product, itself left out."""
    rows = as_matrix(matrix)
    scores, found = nearest(rows, rows, k + 1, threads=threads)
    # A row may be beaten by its equals, or by longer rows, so it is not always its own first hit.
    itself = found == np.arange(len(rows))[:, None]
    others = np.argsort(itself, axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(scores, others, 1), np.take_along_axis(found, others, 1)


def _checked_k(k: int, queries: Matrix, rows: int, dimension: int) -> int:
    if k < 1:
        raise InputError(f"the number of neighbours must be at least 1, not {k}")
    if queries.shape[1] != dimension:
        raise InputError(f"the queries have {queries.shape[1]} dimensions, the vectors {dimension}")
    return min(k, rows)


def _faiss(threads: int | None) -> ModuleType:
    import faiss

    faiss.omp_set_num_threads(thread_budget(threads))
    return faiss
