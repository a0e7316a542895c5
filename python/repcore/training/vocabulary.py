"""Gives each name a token of its own, and leaves all other text as it was tokenized."""

import copy
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import quietly
from repcore.engine.spans import Spans, as_bytes, offsets_of, ranges
from repcore.engine.tokens import SpanTokenizer
from repcore.errors import InputError
from repcore.wording import listed

# A Unicode noncharacter, which is reserved for a program's own use.
_MARK = "\ufdd0"
# The class that reads tokenizer.json as it stands, under the name that every transformers knows.
_PLAIN_CLASS = "PreTrainedTokenizerFast"
_SETTINGS = ("model_max_length", "model_input_names", "padding_side", "truncation_side")


@dataclass(frozen=True)
class ExtendedVocabulary:
    """A tokenizer, and what the tokens that were added to it replace."""

    tokenizer: PreTrainedTokenizerFast
    spans: SpanTokenizer
    #: Each new token's pieces in the original tokenizer. Their ids are consecutive.
    pieces: dict[int, list[int]]

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        return cls(checkpoint.tokenizer, checkpoint.spans, {})

    @classmethod
    def extended(cls, checkpoint: Checkpoint, names: Sequence[str], texts: Sequence[str]) -> Self:
        """Makes each name one token in mid-sentence. The result is tried out on `texts`."""
        old = checkpoint.spans
        own = zip(names, old.name_ids(names), strict=True)
        split = [name for name, ids in own if len(ids) > 1 or old.unknown_id in ids]
        if not split:
            return cls.of(checkpoint)
        tokenizer = _with_tokens(checkpoint.tokenizer, split)
        new = SpanTokenizer(_reloaded(tokenizer, checkpoint))
        tokens = dict(zip(names, new.name_ids(names), strict=True))
        first = len(checkpoint.tokenizer)
        if failed := [name for name in split if len(tokens[name]) != 1 or tokens[name][0] < first]:
            raise _unsuited(checkpoint, f"once saved and loaded, it splits {listed(failed)}")
        spaced = zip(split, _with_space(old, split), strict=True)
        replaced = {tokens[name][0]: ids for name, ids in spaced}
        result = cls(tokenizer, new, dict(sorted(replaced.items())))
        encoded = new.encode(texts)
        changed = ~result.holds_new(encoded) & ~result.agrees(encoded, old.encode(texts))
        if changed.any():
            raise _unsuited(checkpoint, f"new tokens would change {texts[changed.argmax()]!r}")
        return result

    def is_new(self, ids: np.ndarray) -> np.ndarray:
        return np.isin(ids, list(self.pieces))

    def holds_new(self, spans: Spans) -> np.ndarray:
        """Whether each sequence has a new token."""
        return np.diff(offsets_of(self.is_new(spans.ids))[spans.offsets]) > 0

    def agrees(self, spans: Spans, original: Spans) -> np.ndarray:
        """Whether each sequence is the original's once its new tokens are taken apart."""
        expanded = self.expand(spans)[0]
        ours, theirs = (
            as_bytes(each.ids, each.offsets).to_numpy(zero_copy_only=False)
            for each in (expanded, original)
        )
        return ours == theirs

    def expand(self, spans: Spans) -> tuple[Spans, np.ndarray]:
        """The sequences with each new token as its pieces, and where each token's first went."""
        new = np.flatnonzero(self.is_new(spans.ids))
        parts = [self.pieces[token] for token in spans.ids[new].tolist()]
        counts = np.ones(len(spans.ids), np.int64)
        counts[new] = list(map(len, parts))
        places, ids = offsets_of(counts), np.repeat(spans.ids, counts)
        ids[ranges(places[new], counts[new])] = [piece for part in parts for piece in part]
        offsets, start = places[spans.offsets], spans.offsets[:-1] + spans.first
        pieces = places[start + spans.pieces] - places[start]
        return Spans(ids, offsets, places[start] - offsets[:-1], pieces), places[:-1]


def save_tokenizer(tokenizer: PreTrainedTokenizerFast, folder: Path) -> None:
    tokenizer.save_pretrained(folder)
    path = folder / "tokenizer_config.json"
    settings = json.loads(path.read_bytes())
    if settings["tokenizer_class"] == "TokenizersBackend":
        settings["tokenizer_class"] = _PLAIN_CLASS
        path.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _reloaded(
    tokenizer: PreTrainedTokenizerFast, checkpoint: Checkpoint
) -> PreTrainedTokenizerFast:
    """As users will get it. For some families, AutoTokenizer rebuilds steps that were changed."""
    with TemporaryDirectory(prefix="repcore-tokenizer-") as scratch, quietly():
        checkpoint.config.save_pretrained(scratch)
        save_tokenizer(tokenizer, Path(scratch))
        return AutoTokenizer.from_pretrained(scratch, trust_remote_code=False)


def _with_space(tokenizer: SpanTokenizer, names: Sequence[str]) -> list[list[int]]:
    """Each name's pieces in mid-sentence, and the space before them where that is a token."""
    lead, *phrases = tokenizer.name_ids(["of", *(f"of {name}" for name in names)], lead="I ")
    return [ids[len(lead) :] for ids in phrases]


def _with_tokens(
    tokenizer: PreTrainedTokenizerFast, names: Sequence[str]
) -> PreTrainedTokenizerFast:
    backend, earlier = _unmarked(tokenizer.backend_tokenizer)
    ignores_spaces = isinstance(backend.model, models.WordPiece | models.WordLevel)
    normalize = backend.normalizer.normalize_str if backend.normalizer else str
    # To an uncased model, two names may be one.
    forms = {normalize(form): form for form in (n if ignores_spaces else f" {n}" for n in names)}
    tokens = [AddedToken(form, single_word=True, normalized=True) for form in forms.values()]
    if ignores_spaces:
        extended = copy.deepcopy(tokenizer)
    else:
        _mark_edges(backend, [*map(normalize, earlier), *forms])
        # A model's own class would rebuild the steps that were just changed.
        extended = PreTrainedTokenizerFast(
            tokenizer_object=backend,
            chat_template=tokenizer.chat_template,
            extra_special_tokens=tokenizer.extra_special_tokens,
            **{name: getattr(tokenizer, name) for name in _SETTINGS},
            **tokenizer.special_tokens_map,
        )
    extended.add_tokens(tokens)
    return extended


def _mark_edges(backend: Tokenizer, forms: Sequence[str]) -> None:
    """Lets a token carry the space before its name, so that decoding gives the text back.

    An added token that is a `single_word` must not follow a letter, and one that starts with a
    space nearly always does. So a mark is put between them, and dropped once the token is found.
    """

    def first_piece(text: str) -> str:
        return backend.pre_tokenizer.pre_tokenize_str(text)[0][0] if backend.pre_tokenizer else text

    name = rf"(?:{_any_of(forms)})(?!\w)"
    before_name = re.compile(rf"(?<=\w)(?={name})")
    inside_longer = "".join(
        rf"(?!(?<={re.escape(form[: found.start()])}){re.escape(form[found.start() :])}(?!\w))"
        for form in forms
        for found in before_name.finditer(form)
    )
    patterns = [before_name.pattern + inside_longer]
    # SentencePiece starts a new word after any added token, unless the mark takes that start.
    if word_start := first_piece(".").removesuffix("."):
        patterns.append(rf"(?>{name})\K(?=[^\s{_MARK}])")
    mark = re.escape(first_piece(_MARK).removeprefix(word_start))
    drop = pre_tokenizers.Split(Regex(f"(?:{re.escape(word_start)})?{mark}"), "removed")
    marking = [normalizers.Replace(Regex(pattern), _MARK) for pattern in patterns]
    first, cut = ([] if s is None else [s] for s in (backend.normalizer, backend.pre_tokenizer))
    backend.normalizer = normalizers.Sequence([*first, *marking])
    backend.pre_tokenizer = pre_tokenizers.Sequence([*cut, drop])


def _unmarked(backend: Tokenizer) -> tuple[Tokenizer, list[str]]:
    """A copy without the steps of an earlier `_mark_edges`, and the tokens that they served."""
    definition, served = json.loads(backend.to_str()), []
    steps = (definition["normalizer"] or {}).get("normalizers", [])
    if (kept := [step for step in steps if step.get("content") != _MARK]) != steps:
        definition["normalizer"]["normalizers"] = kept
        definition["pre_tokenizer"]["pretokenizers"].pop()
        added = definition["added_tokens"]
        served = [each["content"] for each in added if each["single_word"] and not each["special"]]
    return Tokenizer.from_str(json.dumps(definition)), served


def _any_of(texts: Sequence[str], depth: int = 3) -> str:
    """A pattern that tries the longest first. Its first letters are a tree, for large sets."""
    if not depth or "" in texts:
        return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    rests: dict[str, list[str]] = {}
    for text in texts:
        rests.setdefault(text[0], []).append(text[1:])
    return "|".join(f"{re.escape(c)}(?:{_any_of(rest, depth - 1)})" for c, rest in rests.items())


def _unsuited(checkpoint: Checkpoint, cause: str) -> InputError:
    return InputError(
        f"{checkpoint.name}: its tokenizer does not take new tokens ({cause}); "
        "--method pretrain needs none"
    )
