"""Documents in Arrow's tables and in Python's own collections, as batches for the core."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager

import pyarrow as pa

from repcore.errors import InputError
from repcore.storage.compression import refusing

BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 8192

#: Texts and, where there are any, their ids. Both are large_binary: the core checks the UTF-8.
TextBatch = tuple[pa.Array, pa.Array | None]


def table_batches(source: object, text_field: str, name: str) -> Iterator[TextBatch]:
    """Any object with Arrow's stream protocol. One column on its own is the text."""
    with reading_table(name):
        try:
            batches = pa.RecordBatchReader.from_stream(source)
        except pa.ArrowInvalid:
            batches = pa.table({text_field: pa.chunked_array(source)}).to_reader()
        columns = text_columns(batches.schema, text_field, name)
        for batch in batches:
            yield from sliced(batch.select(columns))


def item_batches(items: Iterable[object], text_field: str, name: str) -> Iterator[TextBatch]:
    """Strings, or mappings that hold one."""
    texts: list[bytes | None] = []
    ids: list[str | None] = []
    size = 0

    def batch() -> TextBatch:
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


def reading_table(name: str) -> AbstractContextManager[None]:
    return refusing(f"{name}: the table is cut off or damaged", pa.ArrowException, OSError)


def text_columns(schema: pa.Schema, text_field: str, name: str) -> list[str]:
    """The text's column, and then the ids' if there is one."""
    if schema.get_field_index(text_field) < 0:
        raise InputError(f"{name}: {_no_field(text_field, schema.names)}")
    if not _is_text(kind := schema.field(text_field).type):
        raise InputError(f"{name}: the column {text_field!r} holds {kind}, not text")
    if text_field == "id" or schema.get_field_index("id") < 0:
        return [text_field]
    kind = schema.field("id").type
    return [text_field, "id"] if _is_text(kind) or pa.types.is_integer(kind) else [text_field]


def batch_rows(rows: int, size: int) -> int:
    """How many make a batch, if so many rows have that size."""
    return min(max(rows * BATCH_BYTES // max(size, 1), 1), _MAX_BATCH_ROWS)


def sliced(batch: pa.RecordBatch) -> Iterator[TextBatch]:
    """In pieces small enough to share among threads, and to interrupt."""
    texts, *ids = batch.columns
    step = batch_rows(len(texts), texts.get_total_buffer_size())
    for start in range(0, len(texts), step):
        rows = slice(start, start + step)
        yield _binary(texts[rows]), _binary(ids[0][rows]) if ids else None


def _no_field(text_field: str, names: list[str]) -> str:
    return f"no field {text_field!r}; choose one of {names[:20]} with --text-field"


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _is_text(kind.value_type)
    strings = (pa.string(), pa.large_string(), pa.string_view())
    return kind in (*strings, pa.binary(), pa.large_binary(), pa.null())


def _binary(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary.cast(pa.large_binary()).take(cells.indices)
    if pa.types.is_integer(cells.type):
        cells = cells.cast(pa.large_string())
    return cells.cast(pa.large_binary())
