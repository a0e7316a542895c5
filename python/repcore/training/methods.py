"""The two repairs. Each writes a checkpoint, and gives the three models that are then compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.devices import choose_device
from repcore.engine.heads import Head
from repcore.engine.token_encoder import TokenEncoder
from repcore.engine.weights import load_weights, max_tokens
from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.rows import quoted
from repcore.training import examples
from repcore.training.checkpoints import add_rows, has_plain_head, save_checkpoint, set_head
from repcore.training.effects import AFTER, BEFORE, CONTROL
from repcore.training.inputs import InputFitter
from repcore.training.outputs import OutputFitter, priors, restraint
from repcore.training.pretraining import Pretrainer
from repcore.training.queries import joined, mentions
from repcore.training.sample import Side, Usage
from repcore.training.settings import TRAINING_WORD_SENTENCES, Settings
from repcore.training.vocabulary import Vocabulary

# A trained row has less to learn than a new one, and a bias less still.
_OLD_ROW_SENTENCES_SHARE = 0.6
_CONTROL_SENTENCES = 50
# Fewer one-piece names than this do not show where the model keeps names of their kind.
_FEWEST_PEERS = 5
_PRETRAINING_WINDOW = 128
_TRIED_TEXTS = 5000


@dataclass
class Mended:
    """A model that has been changed in memory."""

    model: Any
    vocabulary: Vocabulary
    #: The sentences that were learnt from.
    used: Side
    control: Head | None
    #: The original's head, if nothing but it and the new tokens' input rows has changed.
    original_head: Head | None = None
    losses: list[float] = field(default_factory=list)
    state_file: Path | None = None


@dataclass
class Repairer:
    checkpoint: Checkpoint
    names: Sequence[str]
    chosen: np.ndarray
    settings: Settings
    #: `Encoder`'s device, precision and threads.
    engine: dict[str, Any]

    def __post_init__(self) -> None:
        """Fails now for a model that cannot be repaired, before a corpus is read for it."""
        encoder = TokenEncoder(self.checkpoint, **self.engine)
        if encoder.why_no_head:
            raise InputError(f"{self.checkpoint.name} cannot be repaired: {encoder.why_no_head}")
        self.mask_id, self._reduced = encoder.mask_id, self.engine["precision"] == "auto"
        device = choose_device(self.engine["device"])
        self._model = load_weights(self.checkpoint, device).model.requires_grad_(False)
        if any(weights.isnan().any() for weights in self._model.parameters()):
            raise InputError(f"{self.checkpoint.name} cannot be repaired: its weights hold NaN")
        self._check_lengths(encoder.max_tokens // 2)
        self._has_plain_head = has_plain_head(self._model, self.checkpoint)
        self._chosen_names = [name for name, c in zip(self.names, self.chosen, strict=True) if c]
        if self.settings.method == "rows":
            if not self._has_plain_head:
                raise InputError(
                    f"{self.checkpoint.name}: its logits are not a plain product with the "
                    "vocabulary's rows, so rows cannot be fitted; use --method pretrain"
                )
            Vocabulary.extended(self.checkpoint, self._chosen_names, [])

    def _check_lengths(self, most: int) -> None:
        """The original must be able to read each name with some of its sentence."""
        for name, ids in zip(self.names, self.checkpoint.spans.name_ids(self.names), strict=True):
            if len(ids) > most:
                raise InputError(
                    f"the name {quoted(name)} is {len(ids):,} pieces to {self.checkpoint.name}, "
                    f"more than the limit of {most:,}"
                )

    def mend(self, training: Side, usage: Usage, state_folder: Path | None) -> Mended:
        if self.settings.method == "rows":
            return self._rows(training, usage)
        return self._pretrain(training, usage, state_folder)

    def save(self, mended: Mended, folder: Path) -> dict[str, TokenEncoder]:
        """Writes the checkpoint. The repaired model that is returned was read back from it."""
        save_checkpoint(mended.model, mended.vocabulary, self.checkpoint, folder)
        mended.model = self._model = None
        after = TokenEncoder(folder, **self.engine)
        if mended.original_head is not None:
            assert mended.control is not None
            before = after.with_head(mended.original_head, self.checkpoint)
            control, after = after.with_head(mended.control), after.with_head(after.head)
        else:
            before = control = TokenEncoder(self.checkpoint, **self.engine)
            if mended.control is not None:
                before, control = before.with_head(before.head), before.with_head(mended.control)
        return {AFTER: after, BEFORE: before, CONTROL: control}

    def _rows(self, training: Side, usage: Usage) -> Mended:
        model, most = self._model, self.settings.sentences
        texts = [*training.named["text"].to_pylist(), *training.ordinary["text"].to_pylist()]
        tried = texts[:: len(texts) // _TRIED_TEXTS + 1]
        vocabulary = Vocabulary.extended(self.checkpoint, self._chosen_names, tried)
        tokens, original_head = self._tokens(vocabulary), Head.of(model)
        is_new = vocabulary.is_new(tokens)
        each = np.where(is_new, most, np.ceil(_OLD_ROW_SENTENCES_SHARE * most))
        # The others' sentences teach the chosen names where they do not belong.
        each = np.where(self.chosen, each, np.minimum(each, _CONTROL_SENTENCES))
        used = training.first(each, TRAINING_WORD_SENTENCES)
        add_rows(model, vocabulary)
        if vocabulary.pieces:
            _move_among_peers(model, vocabulary, tokens[(tokens >= 0) & ~is_new])
            fitter = InputFitter(model, vocabulary, self.mask_id, self._reduced)
            fitter.fit(mentions(vocabulary.spans, used.named), self.settings.seed)
        outputs = self._output_fitter(model, vocabulary, used, usage)
        if outputs is None:
            raise InputError(
                "no training sentence has a chosen name as one token: that takes the set's own "
                "spelling and case and, for most tokenizers, a space before it"
            )
        set_head(model, outputs.rows())
        return Mended(model, vocabulary, used, outputs.biases_only(), original_head)

    def _pretrain(self, training: Side, usage: Usage, folder: Path | None) -> Mended:
        model, settings = self._model, self.settings.pretraining
        assert settings is not None
        vocabulary = Vocabulary.of(self.checkpoint)
        used = training.of_entities(self.chosen).first(self.settings.sentences, 0)
        wanted = settings.ordinary_sentences(len(used.named))
        if len(ordinary := training.ordinary.slice(0, wanted)) < wanted:
            notice(f"--mix asks for {wanted:,} ordinary sentences, and has {len(ordinary):,}")
        tokenizer = vocabulary.spans
        parts = [mentions(tokenizer, used.named), tokenizer.encode(ordinary["text"].to_pylist())]
        window = min(_PRETRAINING_WINDOW, max_tokens(model, self.checkpoint.tokenizer))
        sentences = tokenizer.fit(joined(parts), window, causal=False)
        trainer = Pretrainer(
            model, tokenizer, self.mask_id, sentences, settings, self.settings.seed, self._reduced
        )
        control = None
        if self._has_plain_head:
            few = Side(used.named, training.ordinary)
            few = few.first(_CONTROL_SENTENCES, TRAINING_WORD_SENTENCES)
            ordinary = max(ordinary, few.ordinary, key=len)
            outputs = self._output_fitter(model, vocabulary, few, usage)
            control = outputs.biases_only() if outputs else None
        state_file = trainer.state_file(folder, self.checkpoint.digest) if folder else None
        losses = trainer.train(state_file)
        used = Side(used.named, ordinary)
        return Mended(model, vocabulary, used, control, None, losses, state_file)

    def _output_fitter(
        self, model: Any, vocabulary: Vocabulary, side: Side, usage: Usage
    ) -> OutputFitter | None:
        """None if no chosen name is one token in any of the sentences."""
        tokens = self._tokens(vocabulary)
        own = self.chosen & (tokens >= 0)
        fitted, first = np.unique(tokens[own], return_index=True)
        if not len(fitted):
            return None
        encoder = TokenEncoder(model, vocabulary.tokenizer, **self.engine)
        found = examples.gather(encoder, side, self.names, fitted, self.settings.seed)
        if found is None:
            return None
        is_new = vocabulary.is_new(fitted)
        sampled = np.unique(side.entity)
        factor = restraint(len(sampled), float(usage.share_of_words[sampled].sum()))
        wanted = factor * priors(usage.frequency[own][first], is_new)
        return OutputFitter(encoder.head, fitted, is_new, found, wanted)

    def _tokens(self, vocabulary: Vocabulary) -> np.ndarray:
        """Each name's token, or -1 for one of several pieces or of the unknown token."""
        spans = vocabulary.spans
        tokens = np.array([ids[0] if len(ids) == 1 else -1 for ids in spans.name_ids(self.names)])
        return np.where(tokens == spans.unknown_id, -1, tokens)


@torch.no_grad()
def _move_among_peers(model: Any, vocabulary: Vocabulary, peers: np.ndarray) -> None:
    """A mean of pieces reads as a fragment, until it is moved among the one-piece names."""
    if len(peers) >= _FEWEST_PEERS:
        new = list(vocabulary.pieces)
        for rows in (model.get_input_embeddings().weight, model.get_output_embeddings().weight):
            rows[new] += rows[peers].mean(0) - rows[new].mean(0)
