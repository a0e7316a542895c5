"""Word vectors as a table with the columns `word` and `vector`, in memory or in Parquet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from repcore.errors import InputError, first_line
from repcore.vectors.buffers import Matrix, as_arrow, as_matrix

VERSION = 1

_VERSION_KEY = b"repcore.vectors.version"
_BATCH_ROWS = 2048
_GROUP_VALUES = 1 << 21


def to_table(words: Sequence[str], matrix: Matrix) -> pa.Table:
    return pa.table({"word": pa.array(words, pa.string()), "vector": as_arrow(matrix)})


def from_table(table: pa.Table, name: str) -> tuple[list[str], Matrix]:
    word, vector = _columns(table.schema, name)
    return table[word].to_pylist(), _matrix(table[vector], name)


def read_parquet(path: Path, limit: int | None) -> tuple[list[str], Matrix]:
    words: list[str] = []
    matrix = np.empty((0, 1), np.float32)
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            version = (file.schema_arrow.metadata or {}).get(_VERSION_KEY, b"1")
            if version != str(VERSION).encode():
                raise InputError(f"{path}: a later release of repcore wrote this file; upgrade")
            word, vector = _columns(file.schema_arrow, str(path))
            total = min(file.metadata.num_rows, limit or file.metadata.num_rows)
            for batch in file.iter_batches(_BATCH_ROWS, columns=[word, vector], use_threads=False):
                batch, start = batch[: total - len(words)], len(words)
                place = f"{path}, rows {start + 1} to {start + len(batch)}"
                rows = _matrix(batch[vector], place)
                if not start:
                    matrix = np.empty((total, rows.shape[1]), np.float32)
                if rows.shape[1] != matrix.shape[1]:
                    raise InputError(f"{place}: the vectors differ in length from the earlier ones")
                matrix[start : start + len(rows)] = rows
                words += batch[word].to_pylist()
                if len(words) == total:
                    break
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read: {first_line(error)}") from error
    return words, matrix


def write_parquet(words: Sequence[str], matrix: Matrix, path: Path) -> None:
    table = to_table(words, matrix).replace_schema_metadata({_VERSION_KEY: str(VERSION)})
    rows = max(_GROUP_VALUES // matrix.shape[1], 1)
    # Floats neither repeat nor compress, and trying would take most of the time.
    options = {"use_dictionary": False, "compression": {"word": "zstd"}, "write_statistics": False}
    pq.write_table(table, path, row_group_size=rows, **options)


def _columns(schema: pa.Schema, name: str) -> tuple[str, str]:
    """Those named `word` and `vector`, or else the only ones of text and of lists."""
    texts, lists = [], []
    for field in schema:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if kind in (pa.string(), pa.large_string(), pa.string_view()):
            texts.append(field.name)
        elif hasattr(kind, "value_field"):
            lists.append(field.name)
    texts = [column for column in texts if column.lower() == "word"] or texts
    lists = [column for column in lists if column.lower() == "vector"] or lists
    if len(texts) != 1 or len(lists) != 1:
        raise InputError(
            f"{name}: expected a column 'word' of text and a column 'vector' of lists, "
            f"but found {', '.join(schema.names[:8]) or 'none'}"
        )
    return texts[0], lists[0]


def _matrix(column: pa.Array | pa.ChunkedArray, place: str) -> Matrix:
    try:
        return as_matrix(column)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
