"""Nearest neighbours. This is the one module that imports FAISS, and it does so only when called.

On macOS, the wheels of FAISS and torch each bring an OpenMP runtime, and a process with both
crashes. So there NumPy does the exact search, and FAISS an approximate one only without torch.
"""

import math
import sys
from collections.abc import Iterable
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from repcore.errors import InputError
from repcore.threads import thread_budget
from repcore.vectors.buffers import Matrix, as_matrix
from repcore.vectors.cosine import unit_rows

# Rows are normalised this many values at a time, so that a search never copies the whole matrix.
_BLOCK_VALUES = 1 << 20
_ROWS_TO_PLACE_A_CELL = 40
_SCORES_AT_ONCE = 1 << 22
_FAISS_CLASHES_WITH_TORCH = sys.platform == "darwin"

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
    if cosine:
        blocks = (rows[block.start : block.stop] for block in row_blocks(*rows.shape))
        return nearest_in_blocks(blocks, asked, k, threads=threads)
    return _exact(asked, rows, k, threads)


def nearest_in_blocks(
    blocks: Iterable[Matrix], queries: Matrix, k: int, *, threads: int | None = None
) -> Found:
    """As `nearest` by cosine, for a matrix of at least `k` rows that arrives block by block."""
    asked, start = unit_rows(queries, threads=1), 0
    best, best_rows = np.empty((len(asked), 0), np.float32), np.empty((len(asked), 0), np.int64)
    for block in blocks:
        # FAISS's threads spin between calls, and a second pool would have to wait for them.
        scores, found = _exact(asked, unit_rows(block, threads=1), min(k, len(block)), threads)
        scores, found = np.hstack([best, scores]), np.hstack([best_rows, found + start])
        best, best_rows = _ranked(scores, found, k)
        start += len(block)
    return best, best_rows


def _exact(queries: Matrix, rows: Matrix, k: int, threads: int | None) -> Found:
    if not _FAISS_CLASHES_WITH_TORCH:
        faiss = _faiss(threads)
        return faiss.knn(queries, rows, k, faiss.METRIC_INNER_PRODUCT)
    parts, step = [], max(_SCORES_AT_ONCE // len(rows), 1)
    for start in range(0, max(len(queries), 1), step):
        scores = queries[start : start + step] @ rows.T
        found = np.argpartition(scores, -k, axis=1)[:, -k:]
        parts.append(_ranked(np.take_along_axis(scores, found, 1), found, k))
    return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])


def _ranked(scores: Matrix, found: NDArray[np.int64], k: int) -> Found:
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(scores, order, 1), np.take_along_axis(found, order, 1)


def row_blocks(rows: int, dimension: int) -> list[range]:
    step = max(_BLOCK_VALUES // dimension, 1)
    return [range(start, min(start + step, rows)) for start in range(0, rows, step)]


def nearest_others(matrix: ArrayLike, k: int, *, threads: int | None = None) -> Found:
    """Each row's `k` nearest rows by inner product, itself left out."""
    rows = as_matrix(matrix)
    scores, found = nearest(rows, rows, k + 1, threads=threads)
    return without_own_row(scores, found, np.arange(len(rows)))


def without_own_row(scores: Matrix, found: NDArray[np.int64], own: NDArray[np.intp]) -> Found:
    """Drops from each query's hits its `own` row or, if that is not among them, the last."""
    # A row may be beaten by its equals, or by longer rows, so it is not always its own first hit.
    others = np.argsort(found == own[:, None], axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(scores, others, 1), np.take_along_axis(found, others, 1)


def can_index() -> bool:
    """Whether this process may build an `ApproximateIndex`."""
    return not (_FAISS_CLASHES_WITH_TORCH and "torch" in sys.modules)


class ApproximateIndex:
    """An inverted-file index by cosine. It holds a copy of the matrix, sorted into cells, and a
    search reads only the `share` of them that lie nearest to the query.
    """

    def __init__(self, matrix: ArrayLike, *, share: float = 0.1, threads: int | None = None):
        rows, faiss = as_matrix(matrix), _faiss(threads)
        cells = max(min(math.isqrt(len(rows)), len(rows) // _ROWS_TO_PLACE_A_CELL), 1)
        index = faiss.index_factory(rows.shape[1], f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
        index.cp.min_points_per_centroid = 1
        index.nprobe = max(round(share * cells), min(cells, 8))
        stride = max(len(rows) // (cells * _ROWS_TO_PLACE_A_CELL), 1)
        index.train(unit_rows(rows[::stride], threads=threads))
        for block in row_blocks(*rows.shape):
            index.add(unit_rows(rows[block.start : block.stop], threads=1))
        self._index, self._threads = index, threads

    def nearest(self, queries: ArrayLike, k: int) -> Found:
        """As `nearest`. Where the cells that were read hold too few rows, the rest are -1."""
        asked = unit_rows(queries, threads=1)
        _faiss(self._threads)
        return self._index.search(asked, _checked_k(k, asked, self._index.ntotal, self._index.d))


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
