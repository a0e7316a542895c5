"""The one reader of the tables that users bring: files, Python lists and Arrow tables."""

import os
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from repcore.errors import InputError
from repcore.storage import delimited, records, workbooks
from repcore.storage.columns import MissingColumnError, Wanted, column_of
from repcore.storage.files import PARQUET_ROWS, is_pipe, table_ending
from repcore.storage.outputs import PathLike
from repcore.storage.rows import Rows

__all__ = ["Rows", "TableSource", "read_any", "read_batches", "read_table"]

BATCH_ROWS = 8192

_BATCH_BYTES = 32 << 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson", ".json")


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


TableSource = PathLike | ArrowStream | Iterable[Any]


def read_table(
    source: TableSource,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    *,
    headerless: bool = False,
    comments: str = "",
    max_rows: int | None = None,
) -> Rows:
    """Read a whole table, as `read_batches` would. One of more than `max_rows` rows is refused.

    In a text file or a sheet, a row that starts with one of the characters `comments` is left out.
    """
    wanted = Wanted(tuple(required), tuple(optional), headerless, comments, max_rows)
    parts, rows, size = [], 0, 0
    for part in _parts(source, wanted):
        parts.append(part)
        rows, size = rows + len(part), size + part.table.nbytes
        wanted.check_size(rows, size, part.label)
    return _joined(parts)


def read_any(source: TableSource, shapes: Sequence[Mapping[str, Any]], max_rows: int) -> Rows:
    """The table in the first of `shapes` that it has. Each holds keywords of `read_table`."""
    if isinstance(source, Iterator):
        source = list(source)
    elif isinstance(source, str | os.PathLike) and is_pipe(Path(source)):
        raise InputError(f"{source}: this table is read more than once, so it cannot be a pipe")
    for shape in shapes[:-1]:
        with suppress(MissingColumnError):
            return read_table(source, **shape, max_rows=max_rows)
    return read_table(source, **shapes[-1], max_rows=max_rows)


def read_batches(
    source: TableSource,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    *,
    headerless: bool = False,
    batch_rows: int = BATCH_ROWS,
) -> Iterator[Rows]:
    """Stream a table in batches of one schema. A table without rows is refused.

    The columns `required` and `optional` are found in any case and take the spelling given here.
    All others pass unchanged: a text file's cells stay strings, and an empty one is null.
    With `headerless`, a file may leave out its header and hold just the required columns, so
    that with one of them it is a list of an item a line.
    """
    waiting: list[Rows] = []
    room, size = batch_rows, 0
    for part in _parts(source, Wanted(tuple(required), tuple(optional), headerless)):
        while part:
            taken, part = part[:room], part[room:]
            waiting.append(taken)
            room, size = room - len(taken), size + taken.table.nbytes
            if not room or size >= _BATCH_BYTES:
                yield _joined(waiting)
                waiting, room, size = [], batch_rows, 0
    if waiting:
        yield _joined(waiting)


def _joined(parts: Sequence[Rows]) -> Rows:
    table = pa.concat_tables(part.table for part in parts)
    positions: Sequence[int] = range(parts[0].positions[0], parts[-1].positions[-1] + 1)
    if len(positions) != len(table):
        positions = array("q", chain.from_iterable(part.positions for part in parts))
    return replace(parts[0], table=table, positions=positions)


def _parts(source: TableSource, wanted: Wanted) -> Iterator[Rows]:
    """In whatever sizes suit the format."""
    is_file = isinstance(source, str | os.PathLike)
    label = str(source) if is_file else "the table"
    empty = True
    try:
        if isinstance(source, str | os.PathLike):
            batches = _read_file(Path(source), wanted)
        else:
            batches = _read_object(source, wanted)
        for batch in batches:
            empty = False
            yield batch
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        cause = "; ".join(map(str, error.args)).partition("\n")[0]
        raise InputError(f"{label}: cannot be read: {cause}") from error
    if empty:
        raise InputError(f"{label}: there are no rows")


def _read_file(path: Path, wanted: Wanted) -> Iterator[Rows]:
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file")
    if not path.exists() and str(path) != "-":
        raise InputError(f"{path}: no such file")
    ending = table_ending(path)
    if ending in (".parquet", ".pq"):
        return _arrow_rows(_parquet_batches(path), str(path), wanted)
    if ending in _WORKBOOKS:
        return workbooks.read_workbook(path, wanted)
    if ending in _JSON_LINES:
        return records.read_json_lines(path, wanted)
    return delimited.read_text(path, ending, wanted)


def _parquet_batches(path: Path) -> Iterator[pa.RecordBatch]:
    from pyarrow.parquet import ParquetFile

    # By default a whole row group is read at once, and a file may be a single one.
    with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        yield from file.iter_batches(PARQUET_ROWS, use_threads=False)


def _read_object(source: TableSource, wanted: Wanted) -> Iterator[Rows]:
    if isinstance(source, Mapping):
        if not all(hasattr(v, "__len__") and not isinstance(v, str) for v in source.values()):
            raise InputError("the table: each value of a dict must be a column")
        batches = [pa.table({str(key): column_of(list(cells)) for key, cells in source.items()})]
    elif hasattr(source, "with_format"):
        # A Hugging Face dataset: its own Arrow table ignores any selection or shuffle.
        batches = source.with_format("arrow").iter(BATCH_ROWS)
    elif hasattr(source, "__arrow_c_stream__") and not _is_one_column(source):
        batches = pa.RecordBatchReader.from_stream(source)
    elif isinstance(source, Iterable) and not isinstance(source, bytes):
        rows = records.read_values(_plain_values(source), wanted)
        parts = _arrow_rows([rows.table], rows.label, wanted)
        return (replace(part, unit=rows.unit) for part in parts)
    else:
        raise InputError(f"expected a path, a list or a table, not {type(source).__name__}")
    return _arrow_rows(batches, "the table", wanted)


def _is_one_column(source: TableSource) -> bool:
    return isinstance(source, pa.ChunkedArray) or len(getattr(source, "shape", ())) == 1


def _plain_values(source: Iterable[object]) -> Iterable[Any]:
    """Arrow's and NumPy's arrays would yield scalars of their own."""
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return source.to_pylist()
    if isinstance(source, set | frozenset):
        # A set's order, and so the results', would change from run to run.
        return sorted(source, key=str)
    return source.tolist() if hasattr(source, "tolist") else source


def _without_views(field: pa.Field) -> pa.Field:
    """Polars hands over string views, on which most of Arrow's functions fail."""
    kind = field.type
    if pa.types.is_string_view(kind):
        return field.with_type(pa.large_string())
    if pa.types.is_large_list(kind):
        return field.with_type(pa.large_list(_without_views(kind.value_field)))
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return field.with_type(pa.dictionary(kind.index_type, pa.large_string()))
    return field


def _arrow_rows(
    batches: Iterable[pa.RecordBatch | pa.Table], label: str, wanted: Wanted
) -> Iterator[Rows]:
    done = 0
    for batch in batches:
        if not batch.num_rows:
            continue
        table = pa.table(batch).replace_schema_metadata()
        # pandas adds the row labels that a filter left behind.
        own = [i for i, name in enumerate(table.column_names) if "__index_level_" not in name]
        table = table.select(own)
        table = table.rename_columns(wanted.names(table.column_names, label))
        table = table.cast(pa.schema(map(_without_views, table.schema)))
        yield Rows(table, label, range(done + 1, done + 1 + table.num_rows))
        done += table.num_rows
