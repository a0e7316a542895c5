"""Turns text with character spans into tokens with token spans, and tokens back into text."""

import json
from array import array
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from repcore.engine.spans import Spans, as_bytes, offsets_of, ranges

if TYPE_CHECKING:
    from tokenizers import Encoding, Tokenizer
    from transformers import PreTrainedTokenizerBase

# Any word will do before a name: it only has to put the name in mid-sentence.
_LEAD = "of "
_TEXTS_A_TURN = 2048

# Held while tokens are unpacked, and while a batch is launched on a GPU. Each kernel's launch lets
# go of the GIL, and would otherwise wait milliseconds to get it back from the tokenizing thread.
interpreter_turn = Lock()


class SpanTokenizer:
    """A private copy of a model's tokenizer, for which `[MASK]` or `<s>` in a text is only text."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        self._backend = _for_plain_text(tokenizer.backend_tokenizer.to_str())
        self.mask_id: int | None = tokenizer.mask_token_id
        # GPT-2 calls its end-of-text token unknown, though it never needs one.
        self.unknown_id: int | None = tokenizer.unk_token_id
        self._unknown: str | None = tokenizer.unk_token
        self.pad_id: int = tokenizer.pad_token_id or 0
        self._special_ids = np.array(sorted({*tokenizer.all_special_ids} - {self.unknown_id}))
        added = self._backend.encode("a").special_tokens_mask
        self.leading, self.trailing = added.index(0), added[::-1].index(0)

    def definition(self) -> str:
        return f"{self.mask_id} {self.unknown_id} {self._backend.to_str()}"

    @property
    def ordinary_size(self) -> int:
        """How many rows of embeddings plain text can reach."""
        added = self._backend.get_added_tokens_decoder()
        ordinary = [index + 1 for index, token in added.items() if not token.special]
        return max([self._backend.get_vocab_size(with_added_tokens=False), *ordinary])

    def encode(
        self, texts: Sequence[str], starts: np.ndarray | None = None, ends: np.ndarray | None = None
    ) -> Spans:
        """A span is the tokens that overlap `text[start:end]`; for a negative start, all tokens."""
        spans = self._encode(self._backend, texts, starts, ends)
        added = len(texts) * (self.leading + self.trailing)
        spells_unknown = self._unknown and any(self._unknown in text for text in texts)
        if spells_unknown or np.isin(spans.ids, self._special_ids).sum() > added:
            return self._encode(self._without_special_pieces, texts, starts, ends)
        return spans

    def _encode(
        self,
        backend: "Tokenizer",
        texts: Sequence[str],
        starts: np.ndarray | None,
        ends: np.ndarray | None,
    ) -> Spans:
        encode_batch = backend.encode_batch_fast if starts is None else backend.encode_batch
        ids, counts, found = array("i"), array("q"), array("q")
        for begin in range(0, len(texts), _TEXTS_A_TURN):
            some = slice(begin, begin + _TEXTS_A_TURN)
            encodings = encode_batch(texts[some])
            with interpreter_turn:
                for encoding in encodings:
                    ids.fromlist(encoding.ids)
                counts.extend(map(len, encodings))
                if starts is not None and ends is not None:
                    spans = map(_overlap, encodings, starts[some].tolist(), ends[some].tolist())
                    found.extend(chain.from_iterable(spans))
                # Freeing their strings takes as long as reading them.
                del encodings
        lengths = np.asarray(counts)
        first, pieces = (0 * lengths, lengths) if starts is None else np.reshape(found, (-1, 2)).T
        return Spans(np.asarray(ids), offsets_of(lengths), first, pieces)

    @cached_property
    def _without_special_pieces(self) -> "Tokenizer":
        """A SentencePiece vocabulary lists `<s>` among its pieces, where text can reach it."""
        definition = json.loads(self._backend.to_str())
        if definition["model"]["type"] != "Unigram":
            return self._backend
        special = {*self._special_ids.tolist(), self.unknown_id}
        for token in definition["added_tokens"]:
            if token["id"] in special:
                token["content"] = "\0 " + token["content"]
                if token["id"] < len(pieces := definition["model"]["vocab"]):
                    pieces[token["id"]][0] = token["content"]
        return _for_plain_text(json.dumps(definition))

    def fit(self, spans: Spans, limit: int, causal: bool) -> Spans:
        """Cuts each sequence to a window of `limit` tokens that holds its span, where that fits.

        A causal model cannot see what follows the span, so that goes in any case.
        """
        lengths, stops = spans.lengths, spans.first + spans.pieces
        if not causal and lengths.max(initial=0) <= limit:
            return spans
        whole = spans.pieces == lengths
        leading = np.full_like(lengths, self.leading)
        trailing = np.where(whole | (not causal), self.trailing, 0)
        end = np.where(whole | (not causal), lengths - trailing, stops)
        kept = np.minimum(end - leading, limit - leading - trailing)
        centred = spans.first - (kept - spans.pieces) // 2
        begin = np.where(whole, leading, np.clip(centred, leading, end - kept))
        starts = np.stack([0 * begin, begin, lengths - trailing], 1) + spans.offsets[:-1, None]
        counts = np.stack([leading, kept, trailing], 1)
        return Spans(
            spans.ids[ranges(starts.ravel(), counts.ravel())],
            offsets_of(counts.sum(1)),
            np.where(whole, 0, spans.first - begin + leading),
            np.where(whole, counts.sum(1), spans.pieces),
        )

    def has_unknown(self, spans: Spans) -> np.ndarray:
        """Whether each span holds the unknown token."""
        owners = np.repeat(np.arange(len(spans)), spans.pieces)
        return np.bincount(owners[spans.span_ids() == self.unknown_id], minlength=len(spans)) > 0

    def name_ids(self, names: Sequence[str], lead: str = _LEAD) -> list[list[int]]:
        """Each name's tokens after `lead`, by default in mid-sentence."""
        starts = np.full(len(names), len(lead))
        lengths = np.fromiter(map(len, names), np.int64, len(names))
        spans = self.encode([lead + name for name in names], starts, starts + lengths)
        return _split(spans.span_ids(), spans.pieces)

    def pieces(self, names: Sequence[str]) -> list[list[str] | None]:
        return [
            None if not ids or self.unknown_id in ids else list(map(self._backend.id_to_token, ids))
            for ids in self.name_ids(names)
        ]

    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        """Tokens as text, without the space that a word's first token may carry."""
        texts = self._backend.decode_batch(sequences, skip_special_tokens=False)
        return [text.strip() for text in texts]

    def decode_runs(self, ids: np.ndarray, counts: np.ndarray) -> pa.Array:
        """`decode` for sequences that lie end to end. Few of a model's answers differ."""
        runs = as_bytes(ids, offsets_of(counts)).dictionary_encode()
        distinct = [np.frombuffer(run, ids.dtype).tolist() for run in runs.dictionary.to_pylist()]
        return pa.array(self.decode(distinct), pa.string()).take(runs.indices)

    def whole_words(self) -> tuple[list[str], list[int]]:
        """The words that are one token in mid-sentence, and their ids, in ascending order."""
        words = self.decode([[index] for index in range(self.ordinary_size)])
        encoded = enumerate(self.name_ids(words))
        kept = [index for index, ids in encoded if ids == [index] and index != self.unknown_id]
        return [words[index] for index in kept], kept


def _overlap(encoding: "Encoding", start: int, end: int) -> tuple[int, int]:
    """The first token that overlaps a span of characters, and the count up to the last one."""
    if start < 0:
        return 0, len(encoding)
    # Three look-ups settle nearly every span, in a tenth of the time that listing offsets takes.
    first, last = encoding.char_to_token(start), encoding.char_to_token(max(end - 1, start))
    if first is not None and last is not None:
        following = encoding.token_to_chars(last + 1)
        if following is None or following[0] >= end:
            return first, last + 1 - first
    inside = [index for index, (a, b) in enumerate(encoding.offsets) if a < end and b > start]
    return (inside[0], inside[-1] + 1 - inside[0]) if inside else (0, 0)


def _split(ids: np.ndarray, counts: np.ndarray) -> list[list[int]]:
    flat, offsets = ids.tolist(), offsets_of(counts).tolist()
    return [flat[start:stop] for start, stop in pairwise(offsets)]


def _for_plain_text(definition: str) -> "Tokenizer":
    from tokenizers import Tokenizer

    backend = Tokenizer.from_str(definition)
    backend.no_truncation()
    backend.no_padding()
    backend.encode_special_tokens = True
    return backend
