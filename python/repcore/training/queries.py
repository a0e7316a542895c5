"""Sentences with a name or with ordinary words hidden, as a model is asked about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from repcore.engine.spans import Spans, offsets_of, ranges
from repcore.engine.tokens import SpanTokenizer

HIDDEN_SHARE = 0.15


@dataclass(frozen=True)
class TokenQueries:
    """The span of each is the one position whose output should be the token `asked`."""

    spans: Spans
    asked: np.ndarray
    #: The row of the sentence that each comes from.
    sentence: np.ndarray


def mentions(tokenizer: SpanTokenizer, sentences: pa.Table) -> Spans:
    edges = (sentences[edge].to_numpy().astype(np.int64) for edge in ("start", "end"))
    return tokenizer.encode(sentences["text"].to_pylist(), *edges)


def hidden_tokens(spans: Spans, places: np.ndarray, mask_id: int | None) -> TokenQueries:
    """A query for each of `places`, which index `spans.ids`. A sentence's are hidden together.

    Without a `mask_id` the model is causal, and answers from the token before.
    """
    sentence = owners(spans)[places]
    ids = spans.ids.copy()
    if mask_id is not None:
        ids[places] = mask_id
    copies = replace(spans, ids=ids).take(sentence)
    wanted = places - spans.offsets[sentence] - (mask_id is None)
    queries = replace(copies, first=wanted, pieces=np.ones_like(wanted))
    return TokenQueries(queries, spans.ids[places], sentence)


def owners(spans: Spans) -> np.ndarray:
    """The sequence of each token."""
    return np.repeat(np.arange(len(spans)), spans.lengths)


class OrdinaryWords:
    """Finds the tokens that are a whole word in letters, and no part of any of the names."""

    def __init__(self, tokenizer: SpanTokenizer, ids: np.ndarray, names: Sequence[str]) -> None:
        """`ids` has every token that it will be asked about. Each is decoded once."""
        self._tokens = np.unique(ids)
        texts = tokenizer.decode(alone := self._tokens[:, None].tolist())
        words = zip(texts, tokenizer.name_ids(texts), alone, strict=True)
        self._is_word = np.array([text.isalpha() and a == b for text, a, b in words], bool)
        in_letters = np.array([text.removeprefix("##")[:1].isalpha() for text in texts], bool)
        self._continues = in_letters & ~self._is_word
        self._names: dict[int, list[list[int]]] = {}
        for name in filter(None, tokenizer.name_ids(names)):
            self._names.setdefault(name[0], []).append(name)

    def flags(self, spans: Spans) -> np.ndarray:
        ids, index = spans.ids, np.searchsorted(self._tokens, spans.ids)
        flags = self._is_word[index] & ~np.append(self._continues[index][1:], False)
        # A causal model has nothing to predict a text's first token from.
        flags[spans.offsets[:-1][spans.lengths > 0]] = False
        for place in np.flatnonzero(np.isin(ids, list(self._names))).tolist():
            for name in self._names[ids[place]]:
                if ids[place : place + len(name)].tolist() == name:
                    flags[place : place + len(name)] = False
        return flags


def joined(parts: Sequence[Spans]) -> Spans:
    ids, lengths, first, pieces = (
        np.concatenate([getattr(part, field) for part in parts])
        for field in ("ids", "lengths", "first", "pieces")
    )
    return Spans(ids, offsets_of(lengths), first, pieces)


def with_span(spans: Spans, tokens: np.ndarray) -> Spans:
    """Each sequence with one of `tokens` in place of its span."""
    kept = np.ones(len(spans.ids), bool)
    starts = spans.offsets[:-1] + spans.first
    kept[ranges(starts + 1, spans.pieces - 1)] = False
    ids = spans.ids.copy()
    ids[starts] = tokens
    lengths = spans.lengths - spans.pieces + 1
    return Spans(ids[kept], offsets_of(lengths), spans.first, np.ones_like(lengths))
