"""Between Arrow, where a missing value is null, and NumPy, where it is NaN."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.statistics import Flags, Floats

#: A row of an Arrow table. The table's schema gives its keys and their types.
Row = dict[str, Any]


def floats(table: pa.Table, column: str) -> Floats:
    values = table[column].cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def flags(column: pa.Array | pa.ChunkedArray) -> Flags:
    return np.asarray(column.fill_null(False))


def assemble(
    schema: pa.Schema, rows: int, columns: Mapping[str, object], nan_is_null: bool = True
) -> pa.Table:
    """A table with every column of `schema`. One that `columns` lacks is null."""
    arrays = []
    for field in schema:
        values = columns.get(field.name, pa.nulls(rows, field.type))
        is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
        arrays.append(values if is_arrow else pa.array(values, field.type, from_pandas=nan_is_null))
    return pa.table(arrays, schema=schema)


def from_rows(schema: pa.Schema, rows: Iterable[Mapping[str, object]]) -> pa.Table:
    listed = list(rows)
    columns = {name: [row.get(name) for row in listed] for name in schema.names}
    return assemble(schema, len(listed), columns)


def where(table: pa.Table, **wanted: object) -> pa.Table:
    """The rows in which the named columns have these values."""
    keep = np.ones(table.num_rows, bool)
    for column, value in wanted.items():
        keep &= flags(pc.equal(table[column], value))
    return table.filter(keep)


def first_row(table: pa.Table, **wanted: object) -> Row | None:
    return next(iter(where(table, **wanted).slice(0, 1).to_pylist()), None)


def members_by_label(labels: pa.Array | pa.ChunkedArray) -> dict[str, np.ndarray]:
    """The row numbers that carry each label, in the labels' alphabetical order."""
    members: dict[str, list[int]] = {}
    for row, label in enumerate(labels.to_pylist()):
        if label is not None:
            members.setdefault(label, []).append(row)
    return {label: np.array(members[label]) for label in sorted(members)}


def schema_of(text: str = "", whole: str = "", real: str = "") -> pa.Schema:
    """Columns of texts, whole numbers and floats, each given as names with spaces between."""
    kinds = ((text, pa.string()), (whole, pa.int32()), (real, pa.float64()))
    return pa.schema([(name, kind) for names, kind in kinds for name in names.split()])
