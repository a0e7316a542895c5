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
    first, *maps = (table["spellings"].combine_chunks() for table in (total, *others))
    sums = first.items.to_numpy().copy()
    # Two sets that count alike may list an entity's aliases in different orders.
    places = _spelling_order(first)
    for other in maps:
        sums[places] += other.items.to_numpy()[_spelling_order(other)]
    columns["spellings"] = pa.MapArray.from_arrays(first.offsets, first.keys, pa.array(sums))
    return pa.table(columns)


def _spelling_order(spellings: pa.MapArray) -> np.ndarray:
    owners = np.repeat(np.arange(len(spellings)), np.diff(spellings.offsets.to_numpy()))
    entries = pa.table({"owner": owners, "spelling": spellings.keys})
    return pc.sort_indices(entries, [("owner", "ascending"), ("spelling", "ascending")]).to_numpy()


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
