"""Feeds batches to a back end, and reduces its outputs where they lie, on the device."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import torch

from repcore.engine.backend import LOGITS, Backend, Output
from repcore.engine.batching import Batch, plan_batches
from repcore.engine.devices import receive, send
from repcore.engine.remembered import RememberedScores
from repcore.engine.spans import Spans, offsets_of, ranges
from repcore.engine.streams import side_by_side
from repcore.errors import RepcoreError

Pooling = Literal["mean", "first", "last"]
Advance = Callable[[float], None]
Reduce = Callable[[torch.Tensor, Batch, np.ndarray], torch.Tensor]
#: From logits, the queries that they serve and the row of each.
ReduceLogits = Callable[[torch.Tensor, np.ndarray, np.ndarray], torch.Tensor]

# Wanted tokens in one batch of logits, as a share of its tokens. Each costs a vocabulary of floats.
_LOGITS_SHARE = 8
# Without tensor cores, padding is this much dearer beside the launch of a batch.
_GPU_FP32_SLOWDOWN = 4


def _undamaged(values: np.ndarray, reduced: bool) -> np.ndarray:
    if not reduced and np.isnan(values).any():
        raise RepcoreError("the model's logits are NaN: its weights are damaged, or diverged")
    return values


@dataclass
class Answers:
    """For each query: the likeliest token, its lead over the next, and the asked one's chance."""

    best: np.ndarray
    margin: np.ndarray
    log_prob: np.ndarray

    @classmethod
    def from_scores(cls, scores: np.ndarray, reduced: bool) -> "Answers":
        best, margin, log_prob = scores.T
        _undamaged(margin, reduced)
        return cls(best.astype(np.int32), margin, log_prob)

    @classmethod
    def empty(cls, count: int) -> "Answers":
        return cls(np.empty(count, np.int32), np.empty(count), np.empty(count))

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(self.best[rows], self.margin[rows], self.log_prob[rows])

    def put(self, rows: np.ndarray, other: "Answers") -> None:
        self.best[rows], self.margin[rows] = other.best, other.margin
        self.log_prob[rows] = other.log_prob


class Shift(NamedTuple):
    """Amounts to add to some tokens' logits."""

    tokens: np.ndarray
    amounts: np.ndarray


class TokenRequest(NamedTuple):
    """Query `i` asks for the chances of `tokens[offsets[i]:offsets[i + 1]]`.

    Where `own` has a token and not -1, the query's `Answers` for it are remembered too.
    """

    tokens: np.ndarray
    offsets: np.ndarray
    shift: Shift | None
    own: np.ndarray


class Runner:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._token_limit: int | None = None
        self._remembered = RememberedScores()

    def vectors(
        self,
        spans: Spans,
        output: Output,
        poolings: Sequence[Pooling],
        reduced: bool,
        advance: Advance,
    ) -> np.ndarray:
        """An array of spans × poolings × dimensions."""

        def pool(states: torch.Tensor, batch: Batch, row_of_slot: np.ndarray) -> torch.Tensor:
            offsets = offsets_of(batch.pieces)
            pooled = []
            for pooling in poolings:
                if pooling == "mean":
                    rows, starts = self._send(row_of_slot), self._send(offsets[:-1])
                    pooled.append(torch.nn.functional.embedding_bag(rows, states, starts))
                else:
                    ends = offsets[:-1] if pooling == "first" else offsets[1:] - 1
                    pooled.append(states[self._send(row_of_slot[ends])])
            return torch.stack(pooled, dim=1)

        return self._run(spans, output, reduced, pool, advance)

    def answers(
        self, queries: Spans, asked: np.ndarray, reduced: bool, advance: Advance
    ) -> Answers:
        """Each query's span is the one token whose logits are wanted."""

        def score(logits: torch.Tensor, items: np.ndarray, row_of_slot: np.ndarray) -> torch.Tensor:
            return self._scores(logits, row_of_slot, asked[new[items]])

        scores = np.empty((len(queries), len(fields(Answers))))
        new = self._remembered.look_up(queries, asked, reduced, scores)
        if len(new) < len(queries):
            advance(len(queries) - len(new))
            queries = queries.take(new)
        if len(new):
            scores[new] = self._on_logits(queries, reduced, score, advance)
        return Answers.from_scores(scores, reduced)

    @torch.inference_mode()
    def chances(
        self, queries: Spans, wanted: TokenRequest, reduced: bool, advance: Advance
    ) -> np.ndarray:
        """The log-probabilities of the wanted tokens, end to end."""
        found = torch.empty(len(wanted.tokens), device=self.backend.device)
        counts = np.diff(wanted.offsets)

        def gather(
            logits: torch.Tensor, items: np.ndarray, row_of_slot: np.ndarray
        ) -> torch.Tensor:
            scores = logits.new_zeros((len(items), len(fields(Answers))), dtype=torch.float64)
            if len(kept := np.flatnonzero(wanted.own[items] >= 0)):
                own, asked = logits[self._send(row_of_slot[kept])], wanted.own[items[kept]]
                scores[self._send(kept)] = self._scores(own, np.arange(len(kept)), asked)
            if wanted.shift:
                tokens, amounts = map(self._send, wanted.shift)
                logits[:, tokens] += amounts.float()
            places = ranges(wanted.offsets[items], counts[items])
            rows = self._send(np.repeat(row_of_slot, counts[items]))
            columns = self._send(wanted.tokens[places])
            found[self._send(places)] = logits.log_softmax(dim=1)[rows, columns]
            return scores

        scores = self._on_logits(queries, reduced, gather, advance)
        kept = np.flatnonzero(wanted.own >= 0)
        self._remembered.add(queries.take(kept), wanted.own[kept], reduced, scores[kept])
        return _undamaged(receive(found), reduced)

    def _on_logits(
        self, queries: Spans, reduced: bool, reduce: ReduceLogits, advance: Advance
    ) -> np.ndarray:
        return self._run(queries, LOGITS, reduced, lambda x, b, at: reduce(x, b.items, at), advance)

    def _scores(self, logits: torch.Tensor, of_row: np.ndarray, asked: np.ndarray) -> torch.Tensor:
        """A row for each asked token, with the fields of `Answers` as its columns."""
        rows = self._send(of_row)
        chances = logits.log_softmax(dim=1)
        of_asked = chances[rows, self._send(asked.astype(np.int64))]
        # Two maxima take a fraction of the time of a top-k.
        top, best = chances.max(dim=1)
        margin = top - chances.scatter_(1, best[:, None], -torch.inf).amax(dim=1)
        return torch.stack([best[rows].double(), margin[rows], of_asked], dim=1)

    def _send(self, array: np.ndarray) -> torch.Tensor:
        return send(array, self.backend.device)

    @torch.inference_mode()
    def _run(
        self, spans: Spans, output: Output, reduced: bool, reduce: Reduce, advance: Advance
    ) -> np.ndarray:
        layout = self.backend.layout(output)
        layout = replace(layout, tokens=self._token_limit or layout.tokens)
        if not reduced and self.backend.device.type == "cuda":
            layout = replace(layout, overhead=layout.overhead // _GPU_FP32_SLOWDOWN)

        @torch.inference_mode()
        def work(planned: Batch, threads: int) -> list[tuple[np.ndarray, torch.Tensor]]:
            pending, done = [planned], []
            while pending:
                batch = pending.pop()
                rows, row_of_slot = np.unique(batch.slots, return_inverse=True)
                cost = max(batch.ids.size, _LOGITS_SHARE * len(rows) if output == LOGITS else 0)
                if len(batch.ids) > 1 and cost > (self._token_limit or layout.tokens):
                    pending += batch.halves()
                    continue
                try:
                    outputs = self.backend.run(output, batch, rows, reduced, threads)
                    done.append((batch.items, reduce(outputs, batch, row_of_slot)))
                    del outputs
                except torch.OutOfMemoryError:
                    if len(batch.ids) == 1:
                        cause = f"even one sentence of {batch.ids.size} tokens"
                        raise RepcoreError(
                            f"{self.backend.device} has too little free memory for {cause}"
                        ) from None
                    self._token_limit = cost // 2
                    pending.append(batch)
            return done

        results = None
        with closing(side_by_side(work, plan_batches(spans, layout), self.backend)) as finished:
            for items, part in chain.from_iterable(finished):
                if results is None:
                    results = part.new_empty((len(spans), *part.shape[1:]))
                # Nothing here waits for a GPU, so the next batch is prepared while this one runs.
                results[self._send(items)] = part
                advance(len(items))
        assert results is not None
        return receive(results)
