"""Fits each new token's input row, so that the model reads it as it read the name's pieces."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch

from repcore.engine.spans import Spans
from repcore.engine.trace import outputs_of
from repcore.progress import progress
from repcore.training.model import TrainableModel, by_length, padded
from repcore.training.queries import HIDDEN_SHARE, with_span
from repcore.training.vocabulary import ExtendedVocabulary

#: For each new token. One with too few of its own borrows other names' sentences.
SENTENCES = 20
_WINDOW = 16
_BATCH, _FEWEST_STEPS = 16, 40
# Matching halfway up costs half as much as at the top, and lower layers mislead.
_DEPTH_SHARE = 0.5
# First steps, as shares of a typical row's length: of one row, and of all of them together.
_OWN_STEP, _COMMON_STEP = 0.2, 0.03
_MOMENTUM, _SCALE_MEMORY = 0.5, 0.8


@dataclass
class InputFitter:
    model: TrainableModel
    vocabulary: ExtendedVocabulary

    def fit(self, mentions: Spans, seed: int) -> None:
        """Moves the rows until the other tokens' hidden states are what the pieces gave them."""
        random, tokens = np.random.default_rng(seed), np.array(list(self.vocabulary.pieces))
        sentences = self._sentences(mentions, tokens, random)
        embeddings = self.model.network.get_input_embeddings()
        first, rows = int(tokens[0]), embeddings.weight[tokens[0] : tokens[-1] + 1]
        typical = float(embeddings.weight[:first].norm(dim=1).median())
        own = _Steps(rows.shape, rows.device, _OWN_STEP * typical)
        common = _Steps((1, rows.shape[1]), rows.device, _COMMON_STEP * typical)
        # A gradient for the whole matrix would be all zeros but for these rows.
        handle = torch.zeros_like(rows, requires_grad=True)

        def attach(_module: object, inputs: tuple, outputs: torch.Tensor) -> torch.Tensor:
            place = inputs[0] - first
            is_new = (place >= 0) & (place < len(rows))
            return outputs + handle[place * is_new] * is_new[..., None]

        epochs = -(-_FEWEST_STEPS * _BATCH // len(sentences))
        batches = [some for _ in range(epochs) for some in by_length(sentences, _BATCH, random)]
        with (
            embeddings.register_forward_hook(attach),
            progress("Fitting inputs", epochs * len(sentences), "sentences") as advance,
        ):
            for number, batch in enumerate(batches):
                loss = self._mismatch(sentences.take(batch), random)
                [gradient] = torch.autograd.grad(loss, handle)
                if gradient.isfinite().all():
                    step = own.along(gradient) + common.along(gradient.sum(0, keepdim=True))
                    rows -= (1 - number / len(batches)) * step
                advance(len(batch))

    def _sentences(self, mentions: Spans, tokens: np.ndarray, random: np.random.Generator) -> Spans:
        owner = mentions.ids[mentions.offsets[:-1] + mentions.first]
        rows = []
        for token in tokens:
            own = np.flatnonzero(owner == token)[:SENTENCES]
            rows += [own, random.integers(len(mentions), size=SENTENCES - len(own))]
        chosen = with_span(mentions.take(np.concatenate(rows)), np.repeat(tokens, SENTENCES))
        # A causal model's window, too, must hold what follows the name: that is what reads it.
        return self.vocabulary.spans.fit(chosen, _WINDOW, causal=False)

    def _mismatch(self, new: Spans, random: np.random.Generator) -> torch.Tensor:
        matched = ~self.vocabulary.is_new(new.ids)
        if self.model.mask_id is None:
            # A causal model predicts the next word from the name's own state.
            matched[:] = True
        else:
            hidden = matched & (random.random(len(matched)) < HIDDEN_SHARE)
            hidden[new.offsets[:-1]] = hidden[new.offsets[1:] - 1] = False
            new = replace(new, ids=np.where(hidden, self.model.mask_id, new.ids))
        old, moved = self.vocabulary.expand(new)
        last_pieces = np.append(moved[1:], len(old.ids)) - 1
        with torch.no_grad():
            wanted = self._states(old)[last_pieces[matched]]
        found = self._states(new)[np.flatnonzero(matched)]
        return ((found - wanted).square().sum(1) / wanted.square().sum(1)).sum()

    def _states(self, spans: Spans) -> torch.Tensor:
        """Of the matched layer, or of the last where no module gives that one."""
        ids, present = self.model.tensors(*padded(spans, self.vocabulary.spans.pad_id))
        forward = partial(self.model.network.base_model, ids, attention_mask=present.long())
        with self.model.mixed_precision():
            layer = self._layer
            [states] = outputs_of(layer, forward, lambda x: x) if layer else forward()[:1]
        return states[:, : ids.shape[1]][present].float()

    @cached_property
    def _layer(self) -> list[tuple[torch.nn.Module, int]]:
        trace = self.model.trace
        index = trace.producer(max(round(_DEPTH_SHARE * (len(trace.hidden_states) - 1)), 1))
        return [] if index is None else [(trace.calls[index].module, trace.calls[index].repeat)]


class _Steps:
    """Adam with one scale for a whole row, which rests in the batches that lack its token."""

    def __init__(self, shape: tuple[int, ...], device: torch.device, length: float) -> None:
        self._length, self._mean = length, torch.zeros(shape, device=device)
        self._square, self._count = torch.zeros((2, shape[0], 1), device=device)

    def along(self, gradient: torch.Tensor) -> torch.Tensor:
        square = gradient.square().sum(1, keepdim=True)
        seen = (square > 0).float()
        self._count += seen
        self._mean.lerp_(gradient, seen * (1 - _MOMENTUM))
        self._square.lerp_(square, seen * (1 - _SCALE_MEMORY))
        mean = self._mean / (1 - _MOMENTUM**self._count)
        scale = (self._square / (1 - _SCALE_MEMORY**self._count)).sqrt()
        return torch.where(seen > 0, self._length * mean / scale, 0)
