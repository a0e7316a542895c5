"""Scores other names in the place of a span, with as few passes as the names allow.

A masked model needs one pass for each length of name, and gives all its pieces at once. A causal
model needs one token for each distinct beginning of a name.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from repcore.engine.filling import MAX_HIDDEN_PIECES, QUERY_TOKENS
from repcore.engine.precision import MixedPrecision
from repcore.engine.runner import Advance, Shift, TokenRequest
from repcore.engine.spans import Spans, offsets_of, ranges
from repcore.engine.tokens import SpanTokenizer

# Lowered by this much, a token has no part in the sum that normalises the others.
_OUT_OF_THE_SUM = 500.0


class Substitution:
    """A *stub* is what stands in a span's place while one piece of a name is asked for."""

    def __init__(
        self,
        tokenizer: SpanTokenizer,
        names: Sequence[str],
        causal: bool,
        limit: int,
        is_levelled: bool,
    ) -> None:
        self._tokenizer, self._causal, self._limit = tokenizer, causal, limit
        spelled = [
            ids if len(ids) <= MAX_HIDDEN_PIECES and tokenizer.unknown_id not in ids else []
            for ids in tokenizer.name_ids(names)
        ]
        self._of_names = np.unique([token for ids in spelled for token in ids]).astype(np.int64)
        self._whole = np.flatnonzero([len(ids) == 1 for ids in spelled])
        if causal and is_levelled:
            spelled = _until_told_apart(spelled)
        stubs: dict[tuple[tuple[int | None, ...], int], int] = {((), -1): 0}
        keys = (
            (tuple(ids[:step]), step - 1) if causal else ((tokenizer.mask_id,) * len(ids), step)
            for ids in spelled
            for step in range(len(ids))
        )
        self._stub_of = np.array([stubs.setdefault(key, len(stubs)) for key in keys], np.int64)
        self._tokens = np.array([token for ids in spelled for token in ids], np.int64)
        self.pieces = np.array([len(ids) for ids in spelled], np.int64)
        self._starts = offsets_of(self.pieces)[:-1]
        sizes, places = np.array([(len(ids), place) for ids, place in stubs]).T
        shown = np.array([token for ids, _ in stubs for token in ids], np.int32)
        self._stubs = Spans(shown, offsets_of(sizes), places, np.ones_like(places))

    def levelling(self, job: MixedPrecision, spans: Spans) -> Shift:
        """What undoes any change to the output bias of any token of a name, exactly.

        The one-piece names become equally likely, on average over these spans. The other names'
        pieces leave the sum that normalises the scores, so that theirs become log-odds.
        """
        apart = Shift(self._of_names, np.full(len(self._of_names), -_OUT_OF_THE_SUM))
        tokens, firsts = np.unique(self._tokens[self._starts[self._whole]], return_index=True)
        names, counts = np.tile(self._whole[firsts], len(spans)), np.full(len(spans), len(tokens))
        lowered = self.log_prob(job, spans, counts, names, apart, lambda _: None)
        odds = lowered.reshape(len(spans), len(tokens)) + _OUT_OF_THE_SUM
        if (odds := odds[np.isfinite(odds).all(axis=1)]).size:
            levelled = -odds.mean(axis=0) - np.log(len(tokens))
            apart.amounts[np.searchsorted(self._of_names, tokens)] = levelled
        return apart

    def log_prob(
        self,
        job: MixedPrecision,
        spans: Spans,
        counts: np.ndarray,
        names: np.ndarray,
        shift: Shift | None,
        advance: Advance,
    ) -> np.ndarray:
        """Span `i` takes the next `counts[i]` of `names`. NaN where a name cannot be scored."""
        rows, found = np.repeat(np.arange(len(spans)), counts), np.full(len(names), np.nan)
        pairs = np.flatnonzero((self.pieces[names] > 0) & (spans.first[rows] >= self._causal))
        # At most this many of a pair's pieces need a copy of its sentence to themselves.
        copies = self.pieces[names[pairs]] - 1 if self._causal else 0
        cost = np.cumsum(copies * spans.lengths[rows[pairs]] + self.pieces[names[pairs]])
        for some in np.split(pairs, np.flatnonzero(np.diff(cost // QUERY_TOKENS)) + 1):
            if len(some):
                share = len(spans) * len(some) / len(pairs)
                found[some] = self._score(
                    job, spans, rows[some], names[some], shift, advance, share
                )
        return found

    def _score(
        self,
        job: MixedPrecision,
        spans: Spans,
        rows: np.ndarray,
        names: np.ndarray,
        shift: Shift | None,
        advance: Advance,
        share: float,
    ) -> np.ndarray:
        pieces = self.pieces[names]
        steps = ranges(self._starts[names], pieces)
        keys = np.repeat(rows, pieces) * len(self._stubs) + self._stub_of[steps]
        order = np.argsort(keys, kind="stable")
        distinct, counts = np.unique(keys, return_counts=True)
        rows, stubs = np.divmod(distinct, len(self._stubs))
        queries = self._queries(spans, rows, stubs)
        # Hiding the span itself starts with the same query, so an audit need not run that twice.
        hides = self._stubs.lengths[stubs] == spans.pieces[rows] * (not self._causal)
        hides &= self._stubs.first[stubs] <= 0
        own = np.where(hides, spans.ids[spans.offsets[rows] + spans.first[rows]], -1)
        wanted = TokenRequest(self._tokens[steps[order]], offsets_of(counts), shift, own)
        chances = np.empty(len(keys))
        chances[order] = job.chances(queries, wanted, lambda n: advance(n * share / len(queries)))
        return np.add.reduceat(chances, offsets_of(pieces)[:-1])

    def _queries(self, spans: Spans, rows: np.ndarray, stubs: np.ndarray) -> Spans:
        begin, first = spans.offsets[rows], spans.first[rows]
        rest = begin + first + spans.pieces[rows]
        after = (spans.offsets[rows + 1] - rest) * (not self._causal)
        starts = np.stack([begin, len(spans.ids) + self._stubs.offsets[stubs], rest], axis=1)
        counts = np.stack([first, self._stubs.lengths[stubs], after], axis=1)
        ids = np.concatenate([spans.ids, self._stubs.ids])[ranges(starts.ravel(), counts.ravel())]
        wanted = first + self._stubs.first[stubs]
        queries = Spans(ids, offsets_of(counts.sum(axis=1)), wanted, np.ones_like(wanted))
        if queries.lengths.max() <= self._limit:
            return queries
        return self._tokenizer.fit(queries, self._limit, self._causal)


def _until_told_apart(spelled: Sequence[list[int]]) -> list[list[int]]:
    """A causal model is nearly sure of the rest of a name in any context, so its odds are noise."""
    starts = Counter(tuple(ids[:end]) for ids in spelled for end in range(1, len(ids) + 1))
    shared = (sum(starts[tuple(ids[:end])] > 1 for end in range(1, len(ids))) for ids in spelled)
    return [ids[: count + 1] for ids, count in zip(spelled, shared, strict=True)]
