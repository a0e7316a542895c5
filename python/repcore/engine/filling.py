"""Hides spans, and has the model fill them in from left to right."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from repcore.engine.precision import MixedPrecision
from repcore.engine.runner import Advance, Answers
from repcore.engine.spans import Spans, offsets_of, ranges

# Each piece of a hidden span costs a forward pass.
MAX_HIDDEN_PIECES = 64
# Queries built at once. A span of k pieces makes k of them, each a copy of its sentence.
QUERY_TOKENS = 1 << 24


@dataclass(frozen=True)
class Filled:
    guesses: np.ndarray
    """The model's tokens for all the spans, end to end. -1 where filling was given up."""
    log_prob: np.ndarray
    """Of each span's own tokens; NaN where that was not computed."""


class Filler:
    def __init__(
        self, job: MixedPrecision, spans: Spans, mask_id: int | None, advance: Advance
    ) -> None:
        """Without a `mask_id` the model is causal, and sees only what precedes a piece."""
        self._job, self._spans, self._mask_id, self._advance = job, spans, mask_id, advance
        self.own_tokens = spans.span_ids()
        self._starts = offsets_of(spans.pieces)[:-1]

    def log_prob(self) -> np.ndarray:
        """The chain rule: each piece's log-probability after the true pieces before it, summed."""
        return np.add.reduceat(self._after_true_pieces().log_prob, self._starts)

    def fill(self) -> Filled:
        answers = self._after_true_pieces()
        # Up to its first miss, the model's own filling is the true one, so those passes serve both.
        steps = ranges(0, self._spans.pieces)
        misses = np.where(answers.best == self.own_tokens, steps.max(), steps)
        known = np.minimum(np.minimum.reduceat(misses, self._starts) + 1, self._spans.pieces)
        self._continue(answers.best, known, lambda _prefix: True)
        return Filled(answers.best, np.add.reduceat(answers.log_prob, self._starts))

    def fill_while(self, is_worthwhile: Callable[[tuple[int, ...]], bool]) -> Filled:
        """Gives up on a wrong span unless `is_worthwhile((its length, *its guesses))`."""
        rows = np.arange(len(self._spans))
        answers = self._ask(rows, np.zeros_like(rows), self.own_tokens, self._advance)
        guesses = np.full_like(self.own_tokens, -1)
        guesses[self._starts] = answers.best
        self._continue(guesses, np.ones_like(rows), is_worthwhile)
        return Filled(guesses, np.where(self._spans.pieces == 1, answers.log_prob, np.nan))

    def _after_true_pieces(self) -> Answers:
        pieces = self._spans.pieces
        rows, share = np.repeat(np.arange(len(pieces)), pieces), len(pieces) / pieces.sum()
        steps = ranges(0, pieces)
        return self._ask(rows, steps, self.own_tokens, lambda done: self._advance(done * share))

    def _continue(
        self,
        guesses: np.ndarray,
        known: np.ndarray,
        is_worthwhile: Callable[[tuple[int, ...]], bool],
    ) -> None:
        """Extends the first `known` guesses of each span, one piece a round."""
        pieces = self._spans.pieces

        def goes_on(row: int) -> bool:
            done = slice(self._starts[row], self._starts[row] + known[row])
            prefix = guesses[done].tolist()
            return is_worthwhile((pieces[row], *prefix)) or prefix == self.own_tokens[done].tolist()

        rows = np.flatnonzero(known < pieces)
        while len(rows := np.fromiter(filter(goes_on, rows.tolist()), np.int64)):
            answers = self._ask(rows, known[rows], guesses, lambda _done: self._advance(0))
            guesses[self._starts[rows] + known[rows]] = answers.best
            known[rows] += 1
            rows = rows[known[rows] < pieces[rows]]

    def _ask(
        self,
        rows: np.ndarray,
        steps: np.ndarray,
        shown: np.ndarray,
        advance: Advance,
    ) -> Answers:
        """Asks for piece `steps[i]` of span `rows[i]`, with the pieces before it from `shown`."""
        answers = Answers.empty(len(rows))
        part_of = np.cumsum(self._spans.lengths[rows]) // QUERY_TOKENS
        for part in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(part_of)) + 1):
            queries = self._queries(rows[part], steps[part], shown)
            asked = self.own_tokens[self._starts[rows[part]] + steps[part]]
            answers.put(part, self._job.answers(queries, asked, advance))
        return answers

    def _queries(self, rows: np.ndarray, steps: np.ndarray, shown: np.ndarray) -> Spans:
        wanted = self._spans.first[rows] + steps
        copies = self._spans.take(rows, wanted if self._mask_id is None else None)
        span_starts = copies.offsets[:-1] + copies.first
        copies.ids[ranges(span_starts, steps)] = shown[ranges(self._starts[rows], steps)]
        if self._mask_id is None:
            wanted -= 1
        else:
            copies.ids[ranges(span_starts + steps, copies.pieces - steps)] = self._mask_id
        return Spans(copies.ids, copies.offsets, wanted, np.ones_like(wanted))
