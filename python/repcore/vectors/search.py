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

from repcore.options import thread_budget
from repcore.vectors.buffers import Matrix, as_matrix
from repcore.vectors.cosine import unit_rows

# Rows are normalised this many values at a time, so that a search never copies the whole matrix.
_BLOCK_VALUES = 1 << 20
_ROWS_TO_PLACE_A_CELL = 40
_SHARE_OF_CELLS = 0.1
_SCORES_AT_ONCE = 1 << 22
_FAISS_CLASHES_WITH_TORCH = sys.platform == "darwin"

Hits = tuple[Matrix, NDArray[np.int64]]


def nearest(matrix: Matrix, queries: Matrix, k: int, threads: int | None = None) -> Hits:
    """The cosines and row numbers of each query's `k` nearest rows (all, if fewer), best first."""
    blocks = (matrix[block.start : block.stop] for block in row_blocks(*matrix.shape))
    return nearest_in_blocks(blocks, queries, k, threads)


def nearest_in_blocks(
    blocks: Iterable[Matrix], queries: Matrix, k: int, threads: int | None
) -> Hits:
    """As `nearest`, for a matrix that arrives block by block."""
    asked, start = unit_rows(queries, threads=1), 0
    best, best_rows = np.empty((len(asked), 0), np.float32), np.empty((len(asked), 0), np.int64)
    for block in blocks:
        # FAISS's threads spin between calls, and a second pool would have to wait for them.
        scores, found = _exact(asked, unit_rows(block, threads=1), min(k, len(block)), threads)
        scores, found = np.hstack([best, scores]), np.hstack([best_rows, found + start])
        best, best_rows = _ranked(scores, found, k)
        start += len(block)
    return best, best_rows


def _exact(queries: Matrix, rows: Matrix, k: int, threads: int | None) -> Hits:
    if not _FAISS_CLASHES_WITH_TORCH:
        faiss = _faiss(threads)
        return faiss.knn(queries, rows, k, faiss.METRIC_INNER_PRODUCT)
    parts, step = [], max(_SCORES_AT_ONCE // len(rows), 1)
    for start in range(0, max(len(queries), 1), step):
        scores = queries[start : start + step] @ rows.T
        found = np.argpartition(scores, -k, axis=1)[:, -k:]
        parts.append(_ranked(np.take_along_axis(scores, found, 1), found, k))
    return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])


def _ranked(scores: Matrix, found: NDArray[np.int64], k: int) -> Hits:
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(scores, order, 1), np.take_along_axis(found, order, 1)


def row_blocks(rows: int, dimension: int) -> list[range]:
    step = max(_BLOCK_VALUES // dimension, 1)
    return [range(start, min(start + step, rows)) for start in range(0, rows, step)]


def nearest_others(matrix: ArrayLike, k: int, *, threads: int | None = None) -> Hits:
    """Each row's `k` nearest rows by inner product, itself left out."""
    if not len(rows := as_matrix(matrix)):
        return np.empty((0, 0), np.float32), np.empty((0, 0), np.int64)
    hits = _exact(rows, rows, min(k + 1, len(rows)), threads)
    return without_own_row(*hits, np.arange(len(rows)))


def without_own_row(scores: Matrix, found: NDArray[np.int64], own: NDArray[np.intp]) -> Hits:
    """Drops from each query's hits its `own` row or, if that is not among them, the last."""
    # A row may be beaten by its equals, or by longer rows, so it is not always its own first hit.
    others = np.argsort(found == own[:, None], axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(scores, others, 1), np.take_along_axis(found, others, 1)


def approximately_nearest(matrix: Matrix, queries: Matrix, k: int, threads: int | None) -> Hits:
    """As `nearest`, through a copy of the matrix that is sorted into cells, of which a query reads
    only the nearest. Where those hold too few rows, the rest are -1.
    """
    if _FAISS_CLASHES_WITH_TORCH and "torch" in sys.modules:
        return nearest(matrix, queries, k, threads)
    rows, faiss = len(matrix), _faiss(threads)
    cells = max(min(math.isqrt(rows), rows // _ROWS_TO_PLACE_A_CELL), 1)
    index = faiss.index_factory(matrix.shape[1], f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1
    index.nprobe = max(round(_SHARE_OF_CELLS * cells), min(cells, 8))
    stride = max(rows // (cells * _ROWS_TO_PLACE_A_CELL), 1)
    index.train(unit_rows(matrix[::stride], threads=threads))
    for block in row_blocks(*matrix.shape):
        index.add(unit_rows(matrix[block.start : block.stop], threads=1))
    return index.search(unit_rows(queries, threads=1), min(k, rows))


def _faiss(threads: int | None) -> ModuleType:
    import faiss

    faiss.omp_set_num_threads(thread_budget(threads))
    return faiss
