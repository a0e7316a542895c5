"""Adding up separately counted parts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.corpus.counts import SAMPLE_SIZES, Counts, check_agreement, check_distinct
from repcore.corpus.reading import CountQuery
from repcore.errors import InputError

_SUMMED = ("count", "documents", "name_count")


def merge_counts(parts: Sequence[Counts], query: CountQuery | None = None) -> Counts:
    """What counting all the parts' sources at once gives.

    A `query` gives the entities' order, and may ask for smaller samples than the parts have.
    """
    if not parts:
        raise InputError("there are no counts to merge")
    settings = parts[0].settings.copy()
    for number, part in enumerate(parts, 1):
        check_agreement(part.settings, settings, f"part {number}")
    for key in (*SAMPLE_SIZES, "words"):
        wanted = getattr(query, key, settings[key])
        settings[key] = min(wanted, *(part.settings[key] for part in parts))
    seeds = sorted({part.settings["seed"] for part in parts})
    if len(seeds) > 1 and any(settings[size] for size in SAMPLE_SIZES):
        raise InputError(f"samples with different seeds cannot be merged: {seeds}")
    files = [file for part in parts for file in part.description["files"]]
    check_distinct(files)
    order = query.entities.table["name"] if query else parts[0].counts["entity"]
    return Counts(
        counts=_add_counts([part.counts for part in parts], order),
        sentences=_smallest([part.sentences for part in parts], settings["sentences"], order),
        ordinary=_smallest([part.ordinary for part in parts], settings["ordinary_sentences"]),
        words=_add_words([part.words for part in parts]) if settings["words"] else None,
        description={
            "files": files,
            "documents": sum(part.description["documents"] for part in parts),
            "bytes": sum(part.description["bytes"] for part in parts),
            "settings": settings,
        },
    )


def _add_counts(tables: Sequence[pa.Table], entities: pa.ChunkedArray) -> pa.Table:
    total, *others = (t.take(pc.index_in(entities, t["entity"].combine_chunks())) for t in tables)
    if not others:
        return total
    columns = dict(zip(total.column_names, total.columns, strict=True))
    for name in _SUMMED:
        columns[name] = pa.array(sum(table[name].to_numpy() for table in (total, *others)))
    maps = [table["spellings"].combine_chunks() for table in (total, *others)]
    sums = pa.array(sum(spellings.items.to_numpy() for spellings in maps))
    columns["spellings"] = pa.MapArray.from_arrays(maps[0].offsets, maps[0].keys, sums)
    return pa.table(columns)


def _smallest(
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


def _add_words(tables: Sequence[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    by_word = pa.concat_tables(tables).group_by("word", use_threads=False)
    sums = by_word.aggregate([("count", "sum")])
    words = pa.table({"word": sums["word"], "count": sums["count_sum"]})
    return words.sort_by([("count", "descending"), ("word", "ascending")])
