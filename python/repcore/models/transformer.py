"""A transformers model in this process, run by repcore's engine."""

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa

from repcore.engine.checkpoint import Checkpoint
from repcore.errors import InputError
from repcore.models.base import Capability, Identity, Model, ModelRecord
from repcore.models.training_documents import trained_on
from repcore.options import RunOptions

if TYPE_CHECKING:
    from repcore.engine.encoder import Encoder


class Transformer(Model):
    """Without an `encoder` that holds its weights, it only tokenizes."""

    def __init__(self, checkpoint: Checkpoint, encoder: "Encoder | None" = None) -> None:
        self.name, self._checkpoint = checkpoint.name, checkpoint
        self.can = frozenset({Capability.TOKENIZE})
        if encoder:
            self._encoder, self.causal = encoder, encoder.kind == "causal"
            self.can |= {Capability.EMBED} if encoder.why_no_head else set(Capability)

    @classmethod
    def of(cls, source: object, tokenizer: object, options: RunOptions) -> Model | None:
        if isinstance(source, Checkpoint):
            return cls(source)
        is_named = isinstance(tokenizer, str | os.PathLike)
        if is_named and hasattr(source, "base_model"):
            raise InputError("a loaded model takes a loaded tokenizer, not a name")
        has_own = isinstance(source, str) and tokenizer is not None and not is_named
        if has_own or hasattr(source, "base_model"):
            return cls(Checkpoint(source, tokenizer, allow_pickle=options.allow_pickle))
        return None

    def identify(self, weights: bool, known: Identity | None = None) -> Identity:
        return known or Identity(trained_on=trained_on(self._checkpoint))

    def open(self, options: RunOptions, needs: Collection[Capability], known: Identity) -> Model:
        if not {*needs} - {Capability.TOKENIZE}:
            return Transformer(self._checkpoint)
        from repcore.engine.encoder import Encoder

        return Transformer(self._checkpoint, Encoder(self._checkpoint, **vars(options)))

    def why_not(self, capability: Capability) -> str:
        return self._encoder.why_no_head or capability.value

    def record(self) -> ModelRecord:
        own = self._checkpoint
        record: ModelRecord = {"revision": own.revision, "tokenizer_digest": own.tokenizer_digest}
        if Capability.EMBED in self.can:
            encoder = self._encoder
            record |= {"kind": encoder.kind, "digest": own.digest, "runtime": encoder.runtime}
            encoder._record.update({"rows": {}, "reruns": 0, "checks": []})
        return record

    def pieces(self, names: Sequence[str]) -> list[list[str] | None]:
        return self._checkpoint.pieces(names)

    def embed(
        self, spans: pa.Table, poolings: Sequence[Literal["mean", "first"]], description: str
    ) -> dict[str, np.ndarray]:
        return self._encoder.vectors(spans, poolings, description=description)

    def predict(self, spans: pa.Table, names: Sequence[str], description: str) -> pa.Table:
        return self._encoder.recognize(spans, names, description=description)

    def score(self, prompts: Sequence[tuple[str, str]], names: Sequence[str]) -> pa.Table:
        return self._encoder.rank(prompts, names)

    def substitute(
        self, spans: pa.Table, names: Sequence[str], level_on: pa.Table | None, description: str
    ) -> np.ndarray:
        return self._encoder._substitute(spans, names, level_on, description)
