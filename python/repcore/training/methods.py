"""The two repairs. Each writes a checkpoint, and gives the three models that are then compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.heads import Head
from repcore.engine.token_encoder import TokenEncoder
from repcore.errors import InputError
from repcore.models.base import piece_counts
from repcore.options import RunOptions
from repcore.progress import notice
from repcore.storage.rows import quoted
from repcore.training import examples
from repcore.training.checkpoints import save_checkpoint
from repcore.training.effects import AFTER, BEFORE, CONTROL
from repcore.training.hidden_words import WordHider, rival_tokens
from repcore.training.inputs import InputFitter
from repcore.training.model import TrainableModel
from repcore.training.options import TRAINING_WORD_SENTENCES, RepairOptions
from repcore.training.outputs import OutputFitter
from repcore.training.pretraining import Pretrainer
from repcore.training.queries import joined, mentions
from repcore.training.record import ValidationRecord
from repcore.training.sample import DataSplit, Splits
from repcore.training.surgery import add_rows, set_head
from repcore.training.validation import Validation
from repcore.training.vocabulary import ExtendedVocabulary

# The commoner a name, the better its row was trained, and the more a few sentences would spoil it.
# So it may move in proportion to its rarity, within these bounds, and a common one needs fewer.
_FREEDOM, _COMMON_SENTENCES_SHARE = (0.05, 1.5), 0.35
_CONTROL_SENTENCES = 50
# Fewer one-piece names than this do not show where the model keeps names of their kind.
_FEWEST_PEERS = 5
_PRETRAINING_WINDOW = 128
_TRIED_TEXTS = 5000
# Sentences with a rival name to learn from, as a share of those with a name.
_RIVAL_SENTENCES = 0.2


@dataclass
class RepairRun:
    """What there is to know of a model that has been changed in memory."""

    vocabulary: ExtendedVocabulary
    #: The sentences that were learnt from.
    used: DataSplit
    control: Head | None
    #: The original's head, if nothing but it and the new tokens' input rows has changed.
    original_head: Head | None = None
    losses: list[float] = field(default_factory=list)
    state_file: Path | None = None
    validation: ValidationRecord | None = None


@dataclass
class Repairer:
    checkpoint: Checkpoint
    names: Sequence[str]
    chosen: np.ndarray
    options: RepairOptions
    engine: RunOptions
    articles: Sequence[str]

    def __post_init__(self) -> None:
        """Fails now for a model that cannot be repaired, before a corpus is read for it."""
        self.model = TrainableModel(checkpoint := self.checkpoint, self.engine)
        # The original must be able to read each name with some of its sentence.
        for name, ids in zip(self.names, checkpoint.spans.name_ids(self.names), strict=True):
            if len(ids) > (most := self.model.max_tokens // 2):
                raise InputError(
                    f"the name {quoted(name)} is {len(ids):,} pieces to {checkpoint.name}, "
                    f"more than the limit of {most:,}"
                )
        # A causal model reads "United States" well, and would go on expecting "United" alone.
        pieces = map(len, checkpoint.spans.name_ids(self.names))
        is_cut = [count > len(name.split()) for name, count in zip(self.names, pieces, strict=True)]
        unknown = np.isnan(piece_counts(checkpoint.pieces(self.names)))
        is_joined = self.chosen & (is_cut | unknown | (checkpoint.kind == "masked"))
        self._joined_names = list(compress(self.names, is_joined))
        rows = self.model.network.get_output_embeddings().weight
        self.rivals = rival_tokens(rows, checkpoint.spans, self.names)
        if self.options.method == "rows":
            if not self.model.has_plain_head:
                raise InputError(
                    f"{checkpoint.name}: its logits are not a plain product with the "
                    "vocabulary's rows, so rows cannot be fitted; use --method pretrain"
                )
            ExtendedVocabulary.extended(checkpoint, self._joined_names, [])

    def train(self, data: Splits, shares: np.ndarray, folder: Path | None) -> RepairRun:
        """`shares` is of the corpus's words. A run that can resume keeps its state in `folder`."""
        if self.options.method == "rows":
            return self._rows(data, shares)
        return self._pretrain(data.training, folder)

    def save(self, run: RepairRun, folder: Path) -> dict[str, TokenEncoder]:
        """Writes the checkpoint. The repaired model that is returned was read back from it."""
        save_checkpoint(self.model.network, self.checkpoint, folder, run.vocabulary)
        del self.model
        after = TokenEncoder(folder, **vars(self.engine))
        if run.original_head is not None:
            assert run.control is not None
            before = after.with_head(run.original_head, self.checkpoint)
            control, after = after.with_head(run.control), after.with_head(after.head)
        else:
            before = control = TokenEncoder(self.checkpoint, **vars(self.engine))
            if run.control is not None:
                before, control = before.with_head(before.head), before.with_head(run.control)
        return {AFTER: after, BEFORE: before, CONTROL: control}

    def _rows(self, data: Splits, shares: np.ndarray) -> RepairRun:
        model, most, training = self.model.network, self.options.most_sentences, data.training
        texts = [*training.named["text"].to_pylist(), *training.ordinary["text"].to_pylist()]
        tried = texts[:: len(texts) // _TRIED_TEXTS + 1]
        vocabulary = ExtendedVocabulary.extended(self.checkpoint, self._joined_names, tried)
        tokens, original_head = self._tokens(vocabulary), Head.of(model)
        is_new = vocabulary.is_new(tokens)
        shares = shares.clip(shares[shares > 0].min())
        rarity = np.median(shares if is_new.all() else shares[~is_new]) / shares
        each = np.where(is_new | (rarity >= 1), most, np.ceil(_COMMON_SENTENCES_SHARE * most))
        # The others' sentences teach the chosen names where they do not belong.
        each = np.where(self.chosen, each, np.minimum(each, _CONTROL_SENTENCES))
        named = training.first(each, 0).named
        wanted = round(_RIVAL_SENTENCES * len(named))
        ordinary = examples.ordinary_sentences(
            vocabulary.spans, training.ordinary, self.rivals, wanted
        )
        used = DataSplit(named, ordinary)
        add_rows(model, vocabulary.pieces)
        if vocabulary.pieces:
            _move_among_peers(model, vocabulary, tokens[(tokens >= 0) & ~is_new])
            fitter = InputFitter(self.model, vocabulary)
            fitter.fit(mentions(vocabulary.spans, used.named), self.options.seed)
        rates = np.where(is_new, shares, np.nan)
        if self.options.flatten_prior:
            rates = np.full(len(shares), shares[self.chosen].mean())
        body = self._encoder(vocabulary)
        outputs = self._output_fitter(body, vocabulary, used, rates, rarity.clip(*_FREEDOM))
        if outputs is None:
            raise InputError(
                "no training sentence has a chosen name as one token: that takes the set's own "
                "spelling and case and, for most tokenizers, a space before it"
            )
        run = RepairRun(vocabulary, used, outputs.biases_only(), original_head)
        if not self.options.is_checked:
            set_head(model, outputs.rows())
            return run
        before = body.with_head(original_head, self.checkpoint)
        hider = WordHider.of(before, vocabulary, self.names, self.rivals, self.options.seed)
        check = Validation(body, before, hider, data.validation, shares, self.articles)
        head, run.validation = check.harmless(outputs, [self.chosen, self.chosen & is_new])
        set_head(model, head)
        run.control = outputs.biases_only(run.validation["lowered"])
        return run

    def _pretrain(self, training: DataSplit, folder: Path | None) -> RepairRun:
        settings, vocabulary = self.options.pretraining(), ExtendedVocabulary.of(self.checkpoint)
        used = training.first(self.chosen * self.options.most_sentences, 0)
        wanted = settings.ordinary_sentences(len(used.named))
        if len(ordinary := training.ordinary.slice(0, wanted)) < wanted:
            notice(f"--mix asks for {wanted:,} ordinary sentences, and has {len(ordinary):,}")
        tokenizer = vocabulary.spans
        parts = [mentions(tokenizer, used.named), tokenizer.encode(ordinary["text"].to_pylist())]
        window = min(_PRETRAINING_WINDOW, self.model.max_tokens)
        sentences = tokenizer.fit(joined(parts), window, causal=False)
        trainer = Pretrainer(self.model, tokenizer, sentences, settings, self.options.seed)
        control = None
        if self.model.has_plain_head:
            few = DataSplit(used.named, training.ordinary)
            few = few.first(_CONTROL_SENTENCES, TRAINING_WORD_SENTENCES)
            ordinary = max(ordinary, few.ordinary, key=len)
            # Each name is then as common as it is in the training text.
            rates = np.bincount(used.entity, minlength=len(self.names)).clip(1) / len(sentences.ids)
            outputs = self._output_fitter(
                self._encoder(vocabulary), vocabulary, few, rates, 0 * rates
            )
            control = outputs.biases_only() if outputs else None
        state_file = trainer.state_file(folder, self.checkpoint.digest) if folder else None
        losses = trainer.train(state_file)
        data = DataSplit(used.named, ordinary)
        return RepairRun(vocabulary, data, control, None, losses, state_file)

    def _encoder(self, vocabulary: ExtendedVocabulary) -> TokenEncoder:
        return TokenEncoder(self.model.network, vocabulary.tokenizer, **vars(self.engine))

    def _output_fitter(
        self,
        encoder: TokenEncoder,
        vocabulary: ExtendedVocabulary,
        data: DataSplit,
        rates: np.ndarray,
        freedom: np.ndarray,
    ) -> OutputFitter | None:
        """None if no chosen name is one token in any of the sentences."""
        tokens = self._tokens(vocabulary)
        own = self.chosen & (tokens >= 0)
        fitted, first = np.unique(tokens[own], return_index=True)
        if not len(fitted):
            return None
        found = examples.gather(encoder, data, self.names, fitted, self.options.seed)
        if found is None:
            return None
        is_new = vocabulary.is_new(fitted)
        peers = np.union1d(tokens[(tokens >= 0) & ~vocabulary.is_new(tokens)], self.rivals)
        return OutputFitter(
            encoder.head, fitted, is_new, found, rates[own][first], peers, freedom[own][first]
        )

    def _tokens(self, vocabulary: ExtendedVocabulary) -> np.ndarray:
        """Each name's token, or -1 for one of several pieces or of the unknown token."""
        spans = vocabulary.spans
        tokens = np.array([ids[0] if len(ids) == 1 else -1 for ids in spans.name_ids(self.names)])
        return np.where(tokens == spans.unknown_id, -1, tokens)


@torch.no_grad()
def _move_among_peers(
    model: torch.nn.Module, vocabulary: ExtendedVocabulary, peers: np.ndarray
) -> None:
    """A mean of pieces reads as a fragment, until it is moved among the one-piece names."""
    if len(peers) >= _FEWEST_PEERS:
        new = list(vocabulary.pieces)
        for rows in (model.get_input_embeddings().weight, model.get_output_embeddings().weight):
            rows[new] += rows[peers].mean(0) - rows[new].mean(0)
