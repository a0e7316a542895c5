import numpy as np
from hypothesis import given, strategies as st

from repcore.engine.batching import BatchLayout, plan_batches
from repcore.engine.spans import Spans, offsets_of


@st.composite
def sequence_with_span(draw):
    tokens = draw(st.lists(st.integers(1, 3), min_size=1, max_size=12))
    first = draw(st.integers(0, len(tokens) - 1))
    return tokens, first, draw(st.integers(1, len(tokens) - first))


def spans_of(items):
    sequences, first, pieces = zip(*items, strict=True)
    ids = np.concatenate(sequences).astype(np.int32)
    return Spans(ids, offsets_of([len(s) for s in sequences]), np.array(first), np.array(pieces))


def seen_from(batch, slot):
    """The tokens that a causal model sees from a slot, and their positions."""
    row, column = divmod(slot, batch.ids.shape[1])
    positions, reach = batch.as_trees()
    seen = [j for j in range(column + 1) if column < reach[row, j]]
    return batch.ids[row, seen].tolist(), positions[row, seen].tolist()


@given(
    st.lists(sequence_with_span(), min_size=1, max_size=40),
    st.sampled_from([1, 20, 300]),
    st.sampled_from([0, 5, 100]),
    st.sampled_from([0, 8, 16, 500]),
    st.booleans(),
)
def test_each_span_is_served_once_in_its_own_context(items, tokens, overhead, tree_width, halve):
    batches = list(plan_batches(spans_of(items), BatchLayout(tokens, overhead, 0, tree_width)))
    if halve:
        batches = [part for b in batches for part in (b.halves() if len(b.ids) > 1 else [b])]
    assert sorted(np.concatenate([b.items for b in batches])) == list(range(len(items)))
    for batch in batches:
        assert len(batch.ids) == 1 or batch.ids.size <= tokens
        slots = np.split(batch.slots, np.cumsum(batch.pieces)[:-1])
        for item, own in zip(batch.items, slots, strict=True):
            sequence, first, pieces = items[item]
            ends = range(first + 1, first + pieces + 1)
            expected = [(sequence[:end], list(range(end))) for end in ends]
            assert [seen_from(batch, slot) for slot in own] == expected
            if batch.reach is None:
                row = own[0] // batch.ids.shape[1]
                assert batch.ids[row][batch.attention_mask()[row] == 1].tolist() == sequence
        if batch.reach is None:
            assert (batch.attention_mask() == 0).sum() <= overhead


def test_a_shared_prefix_and_an_equal_sequence_are_run_once():
    items = [([*range(1, 21), last], 20, 1) for last in range(50)] * 2
    (tree,) = plan_batches(spans_of(items), BatchLayout(2048, 40, 0, tree_width=512))
    (padded,) = plan_batches(spans_of(items), BatchLayout(2048, 40, 0))
    assert (tree.ids.size, padded.ids.size) == (20 + 50, 21 * 50)
