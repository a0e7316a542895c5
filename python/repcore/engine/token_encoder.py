"""The engine for those who choose the hidden tokens themselves, as training does."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import torch

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.devices import torch_threads
from repcore.engine.encoder import Encoder
from repcore.engine.heads import Head, HeadInputs, HeadRunner
from repcore.engine.runner import Advance, Answers
from repcore.engine.spans import Spans
from repcore.engine.torch_backend import TorchBackend
from repcore.progress import progress

T = TypeVar("T")


class TokenEncoder(Encoder):
    """A query's span is the one token whose output is wanted, and `asked` has the right answers."""

    def answers(self, queries: Spans, asked: np.ndarray, description: str) -> Answers:
        return self._ask(self._job().answers, queries, asked, description)

    def head_inputs(self, queries: Spans, asked: np.ndarray, description: str) -> np.ndarray:
        return self._ask(self._job().head_inputs, queries, asked, description)

    @property
    def max_tokens(self) -> int:
        return self._backend.max_tokens

    @property
    def mask_id(self) -> int | None:
        """None for a causal model, from which a token is hidden by coming later."""
        return None if self._causal else self._tokenizer.mask_id

    @property
    def head(self) -> Head:
        return Head.of(self._model)

    def with_head(self, head: Head, checkpoint: Checkpoint | None = None) -> Self:
        """This body under another head, which reads text as `checkpoint` does.

        All that are made from one encoder share its work: a query runs through the body once.
        """
        inputs, other = self._head_inputs, copy.copy(self)
        other.checkpoint = checkpoint or self.checkpoint
        other._tokenizer = other.checkpoint.spans
        other._runner = HeadRunner(self._backend, head, inputs)
        return other

    @cached_property
    def _head_inputs(self) -> HeadInputs:
        return HeadInputs(self._runner)

    @property
    def _model(self) -> torch.nn.Module:
        assert isinstance(self._backend, TorchBackend)
        return self._backend.optimized.model

    def _ask(
        self,
        work: Callable[[Spans, np.ndarray, Advance], T],
        queries: Spans,
        asked: np.ndarray,
        description: str,
    ) -> T:
        with torch_threads(self._threads), progress(description, len(queries), "words") as advance:
            return work(queries, asked, advance)
