"""Views between NumPy and Arrow. A C-ordered float32 matrix is never copied."""

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from repcore.errors import InputError

Matrix = NDArray[np.float32]


def as_matrix(rows: ArrayLike) -> Matrix:
    """An n × d float32 matrix from an array, nested lists or an Arrow column of lists."""
    if isinstance(rows, pa.Array | pa.ChunkedArray):
        rows = _from_lists(rows)
    try:
        with np.errstate(over="ignore"):
            matrix = np.require(rows, np.float32, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])
    except (TypeError, ValueError) as error:
        raise InputError(f"the vectors are not a matrix of numbers: {error}") from error
    if matrix.ndim != 2 or not matrix.shape[1]:
        cause = f"the vectors must be a matrix, a vector a row, not of shape {matrix.shape}"
        raise InputError(cause)
    return matrix


def as_arrow(values: np.ndarray) -> pa.Array:
    """A vector as an Arrow array, or a matrix as fixed-size lists, over the same memory."""
    # pa.array would do, but it imports pandas wherever that is installed.
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values).reshape(-1))]
    flat = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, buffers)
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def as_numpy(array: pa.Array) -> np.ndarray:
    """A read-only view of an Arrow array of numbers without nulls, such as the core returns."""
    return np.from_dlpack(pa.Array._import_from_c_capsule(*array.__arrow_c_array__()))


def _from_lists(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not hasattr(column.type, "list_size") and not hasattr(column, "offsets"):
        raise InputError(f"the vectors must be lists of numbers, not {column.type}")
    if column.null_count:
        raise InputError("a vector is missing")
    if not hasattr(column.type, "list_size"):
        lengths = np.diff(column.offsets.to_numpy())
        if len(lengths) and (lengths != lengths[0]).any():
            odd = lengths[lengths != lengths[0]][0]
            raise InputError(f"the vectors differ in length: {lengths[0]} and {odd}")
    values = column.flatten().to_numpy(zero_copy_only=False)
    width = len(values) // len(column) if len(column) else getattr(column.type, "list_size", 1)
    return values.reshape(len(column), width)
