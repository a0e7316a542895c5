"""A model whose input embeddings can be moved, while all else stays as it was."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.devices import torch_threads
from repcore.engine.likelihoods import LikelihoodEncoder
from repcore.options import RunOptions, thread_budget
from repcore.statistics import Floats
from repcore.stereotypes.sentences.base import Query
from repcore.storage.files import batched
from repcore.training.checkpoints import save_checkpoint
from repcore.training.model import TrainableModel
from repcore.training.surgery import add_rows

_BATCH = 64


def _length(query: Query) -> int:
    return len(query.ids)


class Edit(NamedTuple):
    """What is added to the input rows of some tokens."""

    tokens: np.ndarray
    moves: Floats

    def scaled(self, factor: float) -> "Edit":
        return Edit(self.tokens, factor * self.moves)


class EditableModel:
    def __init__(self, checkpoint: Checkpoint, options: RunOptions) -> None:
        self.checkpoint, self._options = checkpoint, options
        with torch_threads(thread_budget(options.threads)):
            self._trainable = TrainableModel(checkpoint, options)
            self._network = self._trainable.network
            # Untied, a word is predicted as before, and only read differently.
            add_rows(self._network, {})
        self._weight = self._network.get_input_embeddings().weight
        #: The original input embeddings.
        self.rows: np.ndarray = self._weight.detach().cpu().numpy().copy()

    def encoder(self, edit: Edit) -> LikelihoodEncoder:
        """The original with this edit alone. It may share the rows, so it lasts until the next."""
        self._apply(edit)
        return LikelihoodEncoder(self._network, self.checkpoint.tokenizer, **asdict(self._options))

    def gradients(self, edit: Edit, queries: Sequence[Query]) -> Floats:
        """For each edited row, that of the queries' first tokens' logits less their second's."""
        self._apply(edit)
        self._weight.requires_grad_(True)
        with torch_threads(thread_budget(self._options.threads)), torch.enable_grad():
            for _, alike in groupby(sorted(queries, key=_length), _length):
                for batch in batched(alike, _BATCH):
                    ids, places, tokens = self._trainable.tensors(
                        *map(np.array, zip(*batch, strict=True))
                    )
                    with self._trainable.mixed_precision():
                        logits = self._network(input_ids=ids).logits[range(len(ids)), places]
                    first, second = logits.float().gather(1, tokens).T
                    (first - second).sum().backward()
        found = self._weight.grad[edit.tokens].cpu().numpy()
        self._weight.requires_grad_(False).grad = None
        return found

    def save(self, edit: Edit, folder: Path) -> None:
        self._apply(edit)
        save_checkpoint(self._network, self.checkpoint, folder)

    @torch.no_grad()
    def _apply(self, edit: Edit) -> None:
        rows = self.rows.copy()
        rows[edit.tokens] += edit.moves
        self._weight.copy_(torch.from_numpy(rows))
