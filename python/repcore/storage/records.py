"""JSON Lines and Python lists: records that come one at a time, with no schema."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from repcore.errors import InputError
from repcore.storage.columns import Wanted, check_width, column_of
from repcore.storage.files import Block, text_blocks
from repcore.storage.rows import Rows, quoted

MAX_KEPT_BYTES = 100_000_000

_POSITION_BYTES = 40


def read_json_lines(path: Path, wanted: Wanted) -> Iterator[Rows]:
    """A long file is read twice, since a column may first appear, or show its type, at the end."""
    label = str(path)
    if wanted.max_rows is not None and path.is_file():
        _check_length(path, wanted)

    def batches() -> Iterator[Rows]:
        for block in text_blocks(path):
            if not block.text.isspace():
                positions, values = zip(*_json_values(block, path), strict=True)
                yield _rows(values, wanted, label, positions, "line")

    types: dict[str, pa.DataType] = {}
    kept: list[Rows] = []
    size = 0
    for rows in batches():
        size += rows.table.nbytes + _POSITION_BYTES * len(rows)
        if size <= MAX_KEPT_BYTES:
            kept.append(rows)
        elif path.is_file():
            kept.clear()
        else:
            raise InputError(f"{label}: JSON Lines of this length must be a file, not a pipe")
        for field in rows.table.schema:
            types[field.name] = _common_type(types.get(field.name, field.type), field.type)
        check_width(len(types), label)
    for batch in kept or (batches() if size else ()):
        columns = {name: _conformed(batch.table, name, kind) for name, kind in types.items()}
        yield Rows(pa.table(columns), label, batch.positions, "line")


def _check_length(path: Path, wanted: Wanted) -> None:
    """Counting lines is much quicker than parsing them."""
    rows = size = 0
    for block in text_blocks(path):
        rows += sum(not line.isspace() for line in block.lines())
        size += len(block.text)
        wanted.check_size(rows, size, str(path))


def read_values(values: Iterable[Any], wanted: Wanted) -> Rows:
    listed = list(values)
    return _rows(listed, wanted, "the list", range(1, len(listed) + 1), "item")


def _json_values(block: Block, path: Path) -> Iterator[tuple[int, Any]]:
    # Arrow's reader would turn a string such as "2020-01-01" into a timestamp.
    for number, line in enumerate(block.lines(), block.number):
        if not line.isspace():
            try:
                yield number, json.loads(line.removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "too deep or too long")
                raise InputError(
                    f"{path}, line {number}: expected one JSON value on each line: {cause}"
                ) from error


def _rows(
    values: Sequence[Any], wanted: Wanted, label: str, positions: Sequence[int], unit: str
) -> Rows:
    # A JSON array of names must not pass for one row with optional columns.
    order = (*wanted.required, *(wanted.optional if unit == "item" else ()))
    widths = (len(wanted.required), len(order))
    try:
        if len(wanted.required) == 1 and all(isinstance(value, str) for value in values):
            return Rows(pa.table({order[0]: pa.array(values, pa.string())}), label, positions, unit)
        records: list[Mapping[Any, Any]] = []
        for position, value in zip(positions, values, strict=True):
            cells = [value] if isinstance(value, str) else value
            if isinstance(value, Mapping):
                records.append(value)
            elif isinstance(cells, list | tuple) and len(cells) in widths:
                records.append(dict(zip(order, cells, strict=False)))
            else:
                expected = " and ".join(map(repr, wanted.required)) or "named columns"
                raise InputError(
                    f"{label}, {unit} {position}: expected {expected}, found {quoted(value)}"
                )
        keys = list(dict.fromkeys(key for record in records for key in record))
        names = wanted.names(keys, label) if records else []
        columns = [column_of([record.get(key) for record in records]) for key in keys]
        return Rows(pa.table(columns, names), label, positions, unit)
    except UnicodeEncodeError as error:
        raise InputError(f"{label}: {quoted(error.object)} holds half of a character") from error


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    schemas = [pa.schema({"": kind}) for kind in (first, second)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def _conformed(table: pa.Table, name: str, kind: pa.DataType) -> pa.Array:
    if name not in table.column_names:
        return pa.nulls(table.num_rows, kind)
    if table[name].type == kind:
        return table[name]
    values = table[name].to_pylist()
    if kind == pa.string():
        return column_of([*values, ""]).slice(0, len(values))
    return pa.array(values, kind)
