"""Adding up the tables of separately counted parts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SUMMED = ("count", "documents", "name_count")


def add_counts(tables: Sequence[pa.Table], entities: pa.ChunkedArray) -> pa.Table:
    total, *others = (
        table.take(pc.index_in(entities, table["entity"].combine_chunks())) for table in tables
    )
    if not others:
        return total
    columns = dict(zip(total.column_names, total.columns, strict=True))
    for name in _SUMMED:
        columns[name] = pa.array(sum(table[name].to_numpy() for table in (total, *others)))
    maps = [table["spellings"].combine_chunks() for table in (total, *others)]
    sums = pa.array(sum(spellings.items.to_numpy() for spellings in maps))
    columns["spellings"] = pa.MapArray.from_arrays(maps[0].offsets, maps[0].keys, sums)
    return pa.table(columns)


def smallest(
    tables: Sequence[pa.Table], size: int, entities: pa.ChunkedArray | None = None
) -> pa.Table:
    """The `size` sentences of smallest hash, for each of `entities` or else in all."""
    table = pa.concat_tables(tables)
    if not table.num_rows:
        return table
    groups = np.zeros(table.num_rows, np.int32)
    if entities is not None:
        groups = pc.index_in(table["entity"], entities.combine_chunks()).to_numpy()
    hashes = table["hash"].to_numpy()
    order = np.lexsort((table["tie_break"].to_numpy(), hashes, groups))
    is_new = (np.diff(hashes[order]) != 0) | (np.diff(groups[order]) != 0)
    order = order[np.concatenate([[True], is_new])]
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return table.take(order[ranks < size])


def add_words(tables: Sequence[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    sums = (
        pa.concat_tables(tables).group_by("word", use_threads=False).aggregate([("count", "sum")])
    )
    words = pa.table({"word": sums["word"], "count": sums["count_sum"]})
    return words.sort_by([("count", "descending"), ("word", "ascending")])
