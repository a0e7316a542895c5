"""Words hidden in sentences, the same for a model before and after it gets new tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import torch

from repcore.engine.spans import Spans, offsets_of, ranges
from repcore.engine.token_encoder import TokenEncoder
from repcore.engine.tokens import SpanTokenizer
from repcore.training.options import TEST_WORD_SENTENCES
from repcore.training.queries import (
    HIDDEN_SHARE,
    OrdinaryWords,
    TokenQueries,
    hidden_tokens,
    owners,
)
from repcore.training.vocabulary import ExtendedVocabulary

_RIVALS_SHARE, _FEWEST_RIVALS = 0.01, 20
_RIVALS_HIDDEN = _NATURAL_SENTENCES = 2000


@dataclass(frozen=True)
class HiddenWords:
    """`table` has each one's `word`, `text` and `document`."""

    table: pa.Table
    after: TokenQueries
    before: TokenQueries
    #: Where each word's queries start in `before`, which asks for a new token piece by piece.
    starts: np.ndarray

    def answers(self, encoder: TokenEncoder, is_before: bool, task: str) -> dict[str, np.ndarray]:
        """`correct` and `log_prob`."""
        queries = self.before if is_before else self.after
        starts = self.starts if is_before else np.arange(len(self.starts))
        found = encoder.answers(queries.spans, queries.asked, task)
        correct = np.logical_and.reduceat(found.best == queries.asked, starts)
        return {"correct": correct, "log_prob": np.add.reduceat(found.log_prob, starts)}


@dataclass(frozen=True)
class WordHider:
    """Each method gives None if the sentences have no such word."""

    original: SpanTokenizer
    vocabulary: ExtendedVocabulary
    names: Sequence[str]
    mask_id: int | None
    max_tokens: int
    rivals: np.ndarray
    seed: int

    @classmethod
    def of(
        cls,
        before: TokenEncoder,
        vocabulary: ExtendedVocabulary,
        names: Sequence[str],
        rivals: np.ndarray,
        seed: int,
    ) -> Self:
        limits = before.mask_id, before.max_tokens
        return cls(before.checkpoint.spans, vocabulary, names, *limits, rivals, seed)

    def any_tokens(self, sentences: pa.Table) -> HiddenWords | None:
        """A masked model's chances of a name are not comparable across numbers of masks."""

        def pick(spans: Spans, random: np.random.Generator) -> np.ndarray:
            place = ranges(0, spans.lengths)
            ends = spans.lengths[owners(spans)] - self.original.trailing
            usable = (place >= max(self.original.leading, self.mask_id is None)) & (place < ends)
            usable &= ~self.vocabulary.is_new(spans.ids) | (self.mask_id is None)
            return np.flatnonzero(usable & (random.random(len(usable)) < HIDDEN_SHARE))

        return self._hide(sentences[:_NATURAL_SENTENCES], pick)

    def new_tokens(self, sentences: pa.Table) -> HiddenWords | None:
        """All those that `any_tokens` leaves out."""

        def pick(spans: Spans, _: np.random.Generator) -> np.ndarray:
            return np.flatnonzero(self.vocabulary.is_new(spans.ids) & (self.mask_id is not None))

        return self._hide(sentences[:_NATURAL_SENTENCES], pick)

    def ordinary_words(self, sentences: pa.Table) -> HiddenWords | None:
        def pick(spans: Spans, random: np.random.Generator) -> np.ndarray:
            usable = self._ordinary(spans)
            return np.flatnonzero(usable & (random.random(len(usable)) < HIDDEN_SHARE))

        order = np.random.default_rng(self.seed).permutation(len(sentences))
        return self._hide(sentences.take(order[:TEST_WORD_SENTENCES]), pick)

    def rival_names(self, sentences: pa.Table) -> HiddenWords | None:
        """One in a sentence."""

        def pick(spans: Spans, random: np.random.Generator) -> np.ndarray:
            is_rival = np.isin(spans.ids, self.rivals) & self._ordinary(spans)
            places = random.permutation(np.flatnonzero(is_rival))
            return places[np.unique(owners(spans)[places], return_index=True)[1]][:_RIVALS_HIDDEN]

        return self._hide(sentences, pick)

    def _ordinary(self, spans: Spans) -> np.ndarray:
        return OrdinaryWords(self.vocabulary.spans, spans.ids, self.names).flags(spans)

    def _hide(
        self, sentences: pa.Table, pick: Callable[[Spans, np.random.Generator], np.ndarray]
    ) -> HiddenWords | None:
        texts, vocabulary = sentences["text"].to_pylist(), self.vocabulary
        new = vocabulary.spans.encode(texts)
        old = self.original.encode(texts) if vocabulary.pieces else new
        rows = np.flatnonzero(vocabulary.agrees(new, old) & (old.lengths <= self.max_tokens))
        if not len(rows) or not len(
            places := pick(new := new.take(rows), np.random.default_rng(self.seed))
        ):
            return None
        old, moved = vocabulary.expand(new)
        pieces = np.diff(moved, append=len(old.ids))[places]
        after = hidden_tokens(new, places, self.mask_id)
        before = hidden_tokens(old, ranges(moved[places], pieces), self.mask_id)
        words = pa.array(vocabulary.spans.decode(after.asked[:, None].tolist()), pa.string())
        table = sentences.take(rows[after.sentence]).add_column(0, "word", words)
        return HiddenWords(table, after, before, offsets_of(pieces)[:-1])


def likeness(rows: torch.Tensor, tokenizer: SpanTokenizer, names: Sequence[str]) -> np.ndarray:
    """How near each output row lies to the names', of which a split one's is its pieces' mean."""
    centred, spelled = rows - rows.mean(0), [ids for ids in tokenizer.name_ids(names) if ids]
    whole = [ids for ids in spelled if len(ids) == 1]
    # Pieces say much less of a name's kind than a token of its own does.
    spelled = whole if len(whole) * 10 >= len(spelled) else spelled
    middle = sum((centred[ids].mean(0) for ids in spelled), torch.zeros_like(centred[0]))
    return torch.cosine_similarity(centred, middle[None]).cpu().numpy()


def rival_tokens(rows: torch.Tensor, tokenizer: SpanTokenizer, names: Sequence[str]) -> np.ndarray:
    """The whole words most like the names: for countries, other places and peoples."""
    words, ids = tokenizer.whole_words()
    own = {each[0] for each in tokenizer.name_ids(names) if len(each) == 1}
    others = np.array(
        [i for w, i in zip(words, ids, strict=True) if w.isalpha() and i not in own], int
    )
    nearest = np.argsort(-likeness(rows, tokenizer, names)[others], kind="stable")
    return others[nearest[: max(round(_RIVALS_SHARE * len(rows)), _FEWEST_RIVALS)]]
