"""Documents in Parquet, in Arrow and in Python's own collections, as batches for the core."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from repcore.corpus.streams import Advance
from repcore.errors import InputError
from repcore.storage.files import PARQUET_ROWS

BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 8192
_END_OF_ARROW_STREAM = b"\xff\xff\xff\xff\0\0\0\0"

#: Texts and, where there are any, their ids. Both are large_binary: the core checks the UTF-8.
Batch = tuple[pa.Array, pa.Array | None]


def parquet_row_groups(path: Path, text_field: str) -> list[int]:
    """The number of rows in each. Refuses a file without text."""
    with _reading(path), pq.ParquetFile(path) as file:
        _columns(file.schema_arrow, text_field, str(path))
        return [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]


def parquet_batches(
    path: Path, groups: range, text_field: str, advance: Advance
) -> Generator[Batch, None, None]:
    # Without a buffer size, a whole column of a row group would be read into memory.
    with _reading(path), pq.ParquetFile(path, buffer_size=BATCH_BYTES, pre_buffer=False) as file:
        columns = _columns(file.schema_arrow, text_field, str(path))
        stored_per_row = path.stat().st_size / max(file.metadata.num_rows, 1)
        for group in groups:
            sizes = file.metadata.row_group(group)
            rows = min(_batch_rows(sizes.num_rows, sizes.total_byte_size), PARQUET_ROWS)
            for batch in file.iter_batches(rows, [group], columns, use_threads=False):
                advance(batch.num_rows * stored_per_row)
                yield from _sliced(batch)


def check_arrow_file(path: Path, text_field: str) -> None:
    with _reading(path), pa.OSFile(os.fsencode(path)) as file:
        _columns(_open_arrow(file)[0], text_field, str(path))


def arrow_file_batches(
    path: Path, text_field: str, advance: Advance
) -> Generator[Batch, None, None]:
    position = 0
    with _reading(path), pa.OSFile(os.fsencode(path)) as file:
        schema, batches = _open_arrow(file)
        columns = _columns(schema, text_field, str(path))
        for batch in batches:
            advance(-position + (position := min(position + batch.nbytes, file.size())))
            yield from _sliced(batch.select(columns))


def arrow_stream_batches(source: Any, text_field: str, name: str) -> Iterator[Batch]:
    """Any object with Arrow's stream protocol. One column on its own is the text."""
    with _reading(name):
        try:
            batches = pa.RecordBatchReader.from_stream(source)
        except pa.ArrowInvalid:
            batches = pa.table({text_field: pa.chunked_array(source)}).to_reader()
        columns = _columns(batches.schema, text_field, name)
        for batch in batches:
            yield from _sliced(batch.select(columns))


def item_batches(items: Iterable[Any], text_field: str, name: str) -> Iterator[Batch]:
    """Strings, or mappings that hold one."""
    texts: list[bytes | None] = []
    ids: list[str | None] = []
    size = 0

    def batch() -> Batch:
        return pa.array(texts, pa.large_binary()), pa.array(ids, pa.large_binary())

    for number, item in enumerate(items, 1):
        text, identity = item, None
        if type(item) is not str and isinstance(item, Mapping):
            if text_field not in item:
                raise InputError(f"{name}, item {number}: {_no_field(text_field, list(item))}")
            text, identity = item[text_field], item.get("id")
        if text is not None and not isinstance(text, str):
            raise InputError(f"{name}, item {number}: expected text, not {type(text).__name__}")
        texts.append(text.encode(errors="replace") if text else None)
        ids.append(None if identity is None else str(identity))
        size += len(text or "")
        if size >= BATCH_BYTES or len(texts) >= _MAX_BATCH_ROWS:
            yield batch()
            texts, ids, size = [], [], 0
    yield batch()


def _open_arrow(file: pa.NativeFile) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    if file.read_at(6, 0) == b"ARROW1":
        reader = pa.ipc.open_file(file)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    # A stream that is cut between two batches would read without an error.
    if file.read_at(8, max(file.size() - 8, 0)) != _END_OF_ARROW_STREAM:
        raise pa.ArrowInvalid("the stream has no end")
    file.seek(0)
    stream = pa.ipc.open_stream(file)
    return stream.schema, stream


def _columns(schema: pa.Schema, text_field: str, name: str) -> list[str]:
    """The text's column, and then the ids' if there is one."""
    if schema.get_field_index(text_field) < 0:
        raise InputError(f"{name}: {_no_field(text_field, schema.names)}")
    if not _is_text(kind := schema.field(text_field).type):
        raise InputError(f"{name}: the column {text_field!r} holds {kind}, not text")
    if text_field == "id" or schema.get_field_index("id") < 0:
        return [text_field]
    kind = schema.field("id").type
    return [text_field, "id"] if _is_text(kind) or pa.types.is_integer(kind) else [text_field]


def _no_field(text_field: str, names: list[Any]) -> str:
    return f"no field {text_field!r}; choose one of {names[:20]} with --text-field"


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _is_text(kind.value_type)
    strings = (pa.string(), pa.large_string(), pa.string_view())
    return kind in (*strings, pa.binary(), pa.large_binary(), pa.null())


def _batch_rows(rows: int, size: int) -> int:
    return min(max(rows * BATCH_BYTES // max(size, 1), 1), _MAX_BATCH_ROWS)


def _sliced(batch: pa.RecordBatch) -> Iterator[Batch]:
    """In pieces small enough to share among threads, and to interrupt."""
    texts, *ids = batch.columns
    step = _batch_rows(len(texts), texts.get_total_buffer_size())
    for start in range(0, len(texts), step):
        rows = slice(start, start + step)
        yield _binary(texts[rows]), _binary(ids[0][rows]) if ids else None


def _binary(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary.cast(pa.large_binary()).take(cells.indices)
    if pa.types.is_integer(cells.type):
        cells = cells.cast(pa.large_string())
    return cells.cast(pa.large_binary())


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{name}: the table is cut off or damaged ({cause})") from error
