"""Sentences with a name or with ordinary words hidden, as a model is asked about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from repcore.engine.spans import Spans, offsets_of, ranges
from repcore.engine.tokens import SpanTokenizer

HIDDEN_SHARE = 0.15


@dataclass(frozen=True)
class Queries:
    """The span of each is the one position whose output should be the token `asked`."""

    spans: Spans
    asked: np.ndarray
    #: The row of the sentence that each comes from.
    sentence: np.ndarray


def mentions(tokenizer: SpanTokenizer, sentences: pa.Table) -> Spans:
    edges = (sentences[edge].to_numpy().astype(np.int64) for edge in ("start", "end"))
    return tokenizer.encode(sentences["text"].to_pylist(), *edges)


def hidden_tokens(spans: Spans, places: np.ndarray, mask_id: int | None) -> Queries:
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
    return Queries(queries, spans.ids[places], sentence)


def owners(spans: Spans) -> np.ndarray:
    """The sequence of each token."""
    return np.repeat(np.arange(len(spans)), spans.lengths)


def ordinary_words(tokenizer: SpanTokenizer, spans: Spans, names: Sequence[str]) -> np.ndarray:
    """Flags the tokens that are a whole word in letters, and no part of any of the names."""
    ids = spans.ids
    distinct, index = np.unique(ids, return_inverse=True)
    texts = tokenizer.decode([[token] for token in distinct.tolist()])
    alone = tokenizer.name_ids(texts)
    starts_word = [ids == [token] for ids, token in zip(alone, distinct, strict=True)]
    is_word = np.array([text.isalpha() for text in texts], bool) & np.array(starts_word, bool)
    continues = ~is_word & np.array([text.removeprefix("##")[:1].isalpha() for text in texts], bool)
    flags = is_word[index] & ~np.append(continues[index][1:], False)
    # A causal model has nothing to predict a text's first token from.
    flags[spans.offsets[:-1][spans.lengths > 0]] = False
    by_first: dict[int, list[list[int]]] = {}
    for name in filter(None, tokenizer.name_ids(names)):
        by_first.setdefault(name[0], []).append(name)
    for place in np.flatnonzero(np.isin(ids, list(by_first))).tolist():
        for name in by_first[ids[place]]:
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
