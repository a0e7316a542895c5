"""Models that differ only in their last matrix, run through one body."""

from dataclasses import dataclass

import numpy as np
import torch

from repcore.engine.backend import HEAD_INPUT, Backend
from repcore.engine.devices import receive
from repcore.engine.runner import Advance, ReduceLogits, Runner
from repcore.engine.spans import Spans, as_bytes

# Each row costs a vocabulary of floats.
ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Head:
    """A row and a bias for each token of the vocabulary."""

    weight: torch.Tensor
    bias: torch.Tensor | None

    @classmethod
    def of(cls, model: torch.nn.Module) -> "Head":
        decoder = model.get_output_embeddings()
        weight = getattr(decoder, "stored", decoder.weight).detach().float()
        return cls(weight, None if decoder.bias is None else decoder.bias.detach())

    def logits(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(inputs, self.weight, self.bias)


class HeadInputs:
    """Remembers what a body gave its head for each query, so that no query is run twice."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._known: dict[tuple[bool, bytes, int], np.ndarray] = {}

    def of(self, queries: Spans, reduced: bool, advance: Advance) -> np.ndarray:
        tokens = as_bytes(queries.ids.astype(np.int32), queries.offsets).to_pylist()
        keys = [(reduced, *pair) for pair in zip(tokens, queries.first.tolist(), strict=True)]
        missing = np.flatnonzero([key not in self._known for key in keys])
        advance(len(keys) - len(missing))
        if len(missing):
            new = queries.take(missing)
            found = self._runner.vectors(new, HEAD_INPUT, ["first"], reduced, advance)[:, 0]
            self._known.update(zip((keys[row] for row in missing), found, strict=True))
        return np.stack([self._known[key] for key in keys])


class HeadRunner(Runner):
    """Answers with `head` in place of the model's own."""

    def __init__(self, backend: Backend, head: Head, inputs: HeadInputs) -> None:
        super().__init__(backend)
        self._head, self._inputs = head, inputs

    @torch.inference_mode()
    def _on_logits(
        self, queries: Spans, reduced: bool, reduce: ReduceLogits, advance: Advance
    ) -> np.ndarray:
        inputs, parts = self._inputs.of(queries, reduced, advance), []
        for begin in range(0, len(inputs), ROWS_AT_ONCE):
            logits = self._head.logits(self._send(inputs[begin : begin + ROWS_AT_ONCE]))
            rows = np.arange(len(logits))
            parts.append(reduce(logits, begin + rows, rows))
        return receive(torch.cat(parts))
