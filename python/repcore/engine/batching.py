"""Lays sequences out in batches, so that little work goes to padding and none is done twice."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from repcore.engine.spans import Spans, as_bytes, offsets_of, ranges

# Attention's cost grows with a row's width, so a tree's row stays this narrow if it can.
_TREE_WIDTH = 128


@dataclass(frozen=True)
class BatchLayout:
    """What a back end wants of its batches."""

    tokens: int
    """The most tokens in a batch, padding included."""
    overhead: int
    """What starting one more batch costs, in tokens. Zero means that nothing may be padded."""
    pad_id: int
    tree_width: int = 0
    """The widest row in which sequences may share a prefix, or zero if the model cannot."""


@dataclass(frozen=True)
class Batch:
    """A matrix of tokens, and where in it each span that it serves lies.

    A row is one sequence, padded on the right, or a tree of sequences in depth-first order. In a
    tree, token `j` is seen by the tokens from `j` up to `reach[j]`: its descendants.
    """

    ids: np.ndarray
    lengths: np.ndarray
    items: np.ndarray
    """Which spans, in the order of the rows."""
    pieces: np.ndarray
    slots: np.ndarray
    """For each piece of each span, its index in the flattened matrix."""
    positions: np.ndarray | None = None
    reach: np.ndarray | None = None

    def attention_mask(self) -> np.ndarray:
        return (np.arange(self.ids.shape[1]) < self.lengths[:, None]).astype(np.int64)

    def as_trees(self) -> tuple[np.ndarray, np.ndarray]:
        """`positions` and `reach`. A padded sequence is a tree with one branch."""
        if self.positions is not None and self.reach is not None:
            return self.positions, self.reach
        rows, width = self.ids.shape
        return np.tile(np.arange(width), (rows, 1)), np.full((rows, width), width)

    def halves(self) -> tuple["Batch", "Batch"]:
        rows, width = self.ids.shape
        middle, offsets = rows // 2, offsets_of(self.pieces)
        item = int(np.searchsorted(self.slots[offsets[:-1]] // width, middle))

        def part(rows: slice, items: slice, slots: np.ndarray) -> "Batch":
            matrices = {"positions": self.positions, "reach": self.reach}
            tree = {name: each[rows] for name, each in matrices.items() if each is not None}
            served = {"items": self.items[items], "pieces": self.pieces[items], "slots": slots}
            return replace(self, ids=self.ids[rows], lengths=self.lengths[rows], **served, **tree)

        first, second = self.slots[: offsets[item]], self.slots[offsets[item] :] - middle * width
        lower = part(slice(middle, None), slice(item, None), second)
        return part(slice(middle), slice(item), first), lower


def plan_batches(spans: Spans, layout: BatchLayout) -> Iterator[Batch]:
    """Every span is served once. Equal sequences are run once, whichever their spans."""
    keys = as_bytes(spans.ids, spans.offsets)
    rest = np.arange(len(spans))
    if layout.tree_width and len(spans) > 1:
        order = pc.sort_indices(keys).to_numpy().astype(np.int64)
        lengths, shared = spans.lengths[order], _shared_with_previous(spans, order)
        worthwhile = 4 * np.maximum(shared, np.append(shared[1:], 0)) >= lengths
        in_tree = worthwhile & (lengths < layout.tree_width)
        widths = np.maximum(2 ** np.ceil(np.log2(2 * lengths)), _TREE_WIDTH)
        widths = np.minimum(widths, layout.tree_width).astype(np.int64)
        for width in np.unique(widths[in_tree]):
            yield from _tree_batches(spans, order[in_tree & (widths == width)], width, layout)
        rest = order[~in_tree]
    if len(rest):
        sequence_of = keys.dictionary_encode().indices.to_numpy()
        yield from _padded_batches(spans, rest, sequence_of, layout)


def _padded_batches(
    spans: Spans, items: np.ndarray, sequence_of: np.ndarray, layout: BatchLayout
) -> Iterator[Batch]:
    all_lengths = spans.lengths
    # Longest first: if memory is to run out, it does so at once, and freed blocks fit what follows.
    items = items[np.lexsort((sequence_of[items], -all_lengths[items]))]
    is_new = np.diff(sequence_of[items], prepend=-1) != 0
    heads = np.append(np.flatnonzero(is_new), len(items))
    row_of = np.cumsum(is_new) - 1
    distinct = items[is_new]
    for begin, end in _cut_by_length(all_lengths[distinct], layout):
        lengths = all_lengths[distinct[begin:end]]
        width = int(lengths[0])
        ids = np.full((end - begin, width), layout.pad_id, np.int64)
        tokens = spans.ids[ranges(spans.offsets[distinct[begin:end]], lengths)]
        ids[np.arange(width) < lengths[:, None]] = tokens
        served = slice(heads[begin], heads[end])
        chosen = items[served]
        starts = (row_of[served] - begin) * width + spans.first[chosen]
        pieces = spans.pieces[chosen]
        yield Batch(ids, lengths, chosen, pieces, ranges(starts, pieces))


def _cut_by_length(descending: np.ndarray, layout: BatchLayout) -> Iterator[tuple[int, int]]:
    """A batch ends when it is full, or when its padding would cost more than another batch."""
    begin = 0
    while begin < len(descending):
        width = int(descending[begin])
        padding = np.cumsum(width - descending[begin : begin + max(layout.tokens // width, 1)])
        end = begin + int(np.searchsorted(padding, layout.overhead, side="right"))
        yield begin, end
        begin = end


def _shared_with_previous(spans: Spans, order: np.ndarray) -> np.ndarray:
    """The length of the prefix that each sequence shares with the one before it."""
    lengths, starts = spans.lengths[order], spans.offsets[order]
    common = np.minimum(lengths[1:], lengths[:-1])
    differs = spans.ids[ranges(starts[1:], common)] != spans.ids[ranges(starts[:-1], common)]
    bounds = offsets_of(common)
    mismatches = np.append(np.flatnonzero(differs), bounds[-1])
    first = mismatches[np.searchsorted(mismatches, bounds[:-1])] - bounds[:-1]
    return np.concatenate([[0], np.minimum(first, common)])


def _tree_batches(
    spans: Spans, order: np.ndarray, width: int, layout: BatchLayout
) -> Iterator[Batch]:
    lengths, shared = spans.lengths[order], _shared_with_previous(spans, order)
    row_of, column_of = np.empty_like(order), np.empty_like(order)
    row, used = 0, 0
    for index, (length, common) in enumerate(zip(lengths.tolist(), shared.tolist(), strict=True)):
        if used + length - common > width:
            row, used, common = row + 1, 0, 0
            shared[index] = 0
        row_of[index], column_of[index] = row, used
        used += length - common
    rows_per_batch = max(layout.tokens // width, 1)
    for top in range(0, row + 1, rows_per_batch):
        part = slice(*np.searchsorted(row_of, [top, top + rows_per_batch]))
        rows = row_of[part] - top
        yield _tree_batch(spans, order[part], shared[part], rows, column_of[part], layout.pad_id)


def _tree_batch(
    spans: Spans,
    items: np.ndarray,
    shared: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    pad_id: int,
) -> Batch:
    """Each sequence adds the tokens past its `shared` ones to its row, starting at its column."""
    lengths = spans.offsets[items + 1] - spans.offsets[items]
    added = lengths - shared
    shape = (int(rows[-1]) + 1, int((columns + added).max()))
    own = ranges(rows * shape[1] + columns, added)
    ids, positions = np.full(shape, pad_id, np.int64), np.zeros(shape, np.int64)
    ids.flat[own] = spans.ids[ranges(spans.offsets[items] + shared, added)]
    positions.flat[own] = ranges(shared, added)

    # A shared token lies where the latest sequence that added one at that depth put it.
    paths = np.zeros((len(items), lengths.max()), np.int64)
    paths[np.repeat(np.arange(len(items)), added), positions.flat[own]] = own
    paths = np.maximum.accumulate(paths, axis=0)
    reach = np.tile(np.arange(1, shape[1] + 1), shape[0])
    on_path = np.arange(paths.shape[1]) < lengths[:, None]
    np.maximum.at(reach, paths[on_path], np.repeat(columns + added, lengths))

    pieces = spans.pieces[items]
    slots = paths.flat[ranges(np.arange(len(items)) * paths.shape[1] + spans.first[items], pieces)]
    filled = np.bincount(rows, added).astype(np.int64)
    return Batch(ids, filled, items, pieces, slots, positions, reach.reshape(shape))
