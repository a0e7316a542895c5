"""Writing a table batch by batch, whole or not at all, in the format that its ending names."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from repcore.errors import InputError
from repcore.storage.compression import ARROW_CODECS
from repcore.storage.files import table_ending
from repcore.storage.outputs import PathLike, check_output_file, whole_file

# How a cell starts if a spreadsheet would run it. Apostrophes before it count too, so that the
# reader can always take the added one away.
FORMULA = r"'*[-=+@\t\r]"

_NUMBER = r"^[-+]?[\d.,]+([eE][-+]?\d+)?$"
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_TEXT_ROWS = 1024

Write = Callable[[pa.Table], None]


def check_table_output(path: PathLike, inputs: Iterable[object] = ()) -> Path:
    """Refuse a file that cannot be written, is one of `inputs`, or has an unknown ending."""
    target = check_output_file(path, inputs)
    last = target.suffix.lower()
    is_text = table_ending(target) in (*_SEPARATORS, ".jsonl") and last != ".xz"
    if not is_text and last != ".parquet":
        raise InputError(f"{target}: the output's name must end in .parquet, .csv, .tsv or .jsonl")
    return target


def write_table(table: pa.Table, path: PathLike) -> None:
    with table_writer(path) as write:
        write(table)


@contextmanager
def table_writer(path: PathLike) -> Iterator[Write]:
    """Yield a function that appends a batch. The file appears only if the block succeeds."""
    target = check_table_output(path)
    with whole_file(target) as staged, ExitStack() as stack:
        opened: list[Write] = []

        def write(batch: pa.Table) -> None:
            try:
                if not opened:
                    opened.append(_open(staged, batch.schema, stack))
                opened[0](pa.table(batch))
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
                raise InputError(f"{target}: this format cannot hold the table: {error}") from error

        yield write
        if not opened:
            write(pa.table({}))


def _open(path: Path, schema: pa.Schema, stack: ExitStack) -> Write:
    ending = table_ending(path)
    if ending == ".parquet":
        from pyarrow.parquet import ParquetWriter

        # Looking for repeats among a vector's floats takes most of the time, and finds none.
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        return stack.enter_context(ParquetWriter(path, schema, use_dictionary=flat)).write_table
    sink = stack.enter_context(pa.output_stream(path, ARROW_CODECS.get(path.suffix.lower())))
    if ending == ".jsonl":
        return _in_slices(lambda table: _write_json_lines(table, sink))
    from pyarrow import csv

    options = csv.WriteOptions(delimiter=_SEPARATORS[ending])
    header = _for_spreadsheets(schema.empty_table()).schema
    writer = stack.enter_context(csv.CSVWriter(sink, header, write_options=options))
    return _in_slices(lambda table: writer.write_table(_for_spreadsheets(table)))


def _in_slices(write: Write) -> Write:
    """Vectors grow several times over as text."""

    def write_slices(table: pa.Table) -> None:
        for start in range(0, table.num_rows, _TEXT_ROWS):
            write(table.slice(start, _TEXT_ROWS))

    return write_slices


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    def cells(column: pa.ChunkedArray) -> pa.Array:
        if pa.types.is_nested(column.type):
            return _json(column.combine_chunks())
        is_plain = pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type)
        return column if is_plain else _neutralised(column.cast(pa.string()))

    names = _neutralised(pa.array(table.column_names, pa.string())).to_pylist()
    return pa.table([cells(column) for column in table.columns], names)


def _neutralised(cells: pa.Array) -> pa.Array:
    guarded = pc.replace_substring_regex(cells, f"^({FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, guarded)


def _write_json_lines(table: pa.Table, sink: pa.NativeFile) -> None:
    keys = [_dumps(name) for name in table.column_names]
    columns = [_json(column.combine_chunks()).to_pylist() for column in table.columns]
    for row in zip(*columns, strict=True):
        pairs = (f"{key}:{value or 'null'}" for key, value in zip(keys, row, strict=True))
        sink.write(f"{{{','.join(pairs)}}}\n".encode())


def _json(cells: pa.Array) -> pa.Array:
    """Each cell as JSON. Arrow prints a float32 with the digits it needs; Python would print 17."""
    kind = cells.type
    if pa.types.is_float32(kind):
        return pc.if_else(pc.is_finite(cells), cells, None).cast(pa.string())
    is_list = pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind)
    if is_list and pa.types.is_float32(kind.value_type):
        items = _json(cells.flatten()).fill_null("null")
        lengths = pc.list_value_length(cells).fill_null(0)
        offsets = pa.concat_arrays([pa.array([0], lengths.type), pc.cumulative_sum(lengths)])
        joined = pc.binary_join(pa.ListArray.from_arrays(offsets, items, mask=cells.is_null()), ",")
        return pc.binary_join_element_wise("[", joined, "]", "")
    values = cells.to_pylist(maps_as_pydicts="lossy")
    return pa.array([None if value is None else _dumps(value) for value in values], pa.string())


def _dumps(value: object) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, separators=(",", ":"), default=str)


def _finite(value: object) -> object:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
