"""A model's contextual vectors as word vectors: each word's mean over a few templates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from repcore.errors import InputError
from repcore.lexicon.benchmarks import Benchmark
from repcore.lexicon.contrasts import Contrast
from repcore.lexicon.templates import Template, load_word_templates
from repcore.lexicon.wordlists import WordLists, word_lists
from repcore.options import RunOptions
from repcore.progress import notice
from repcore.stereotypes.coverage import unit
from repcore.storage.tables import TableSource
from repcore.vectors.words import WordVectors

if TYPE_CHECKING:
    from repcore.engine.checkpoint import ModelSource

MAX_CONTEXTS = 5_000_000
_ROWS_AT_ONCE = 32_768


@dataclass(frozen=True, kw_only=True)
class Context(RunOptions):
    """A context says how words get contextual vectors. `contextual=True` stands for `Context()`.

    It also takes the fields of `RunOptions`, which count unless the model given is an `Encoder`.

    Attributes:
        templates: Sentences with one slot, `{}`, as a file or a list. Each word is put in each.
        layers: Those to average, as in `Encoder.embed`. By default the last four.
        words: Words to embed beside those of the word lists and benchmarks.
    """

    templates: TableSource | None = None
    layers: int | Sequence[int] | None = None
    words: Sequence[str] = ()


class WordEmbedder:
    """Opens the model at once, so that what cannot work fails before any word is embedded."""

    def __init__(self, model: "ModelSource", context: Context, options: RunOptions) -> None:
        from repcore.engine.encoder import Encoder

        if not isinstance(context, Context):
            raise InputError("contextual is True, False or a repcore.Context")
        templates = load_word_templates(context.templates)
        self._extra = [context.words] if isinstance(context.words, str) else list(context.words)
        if not all(isinstance(word, str) for word in self._extra):
            raise InputError("the words to embed must be texts")
        # An option that the call sets takes the place of the context's.
        run = {f.name: getattr(context, f.name) for f in fields(RunOptions)}
        run |= {n: own for n in run if (own := getattr(options, n)) != getattr(RunOptions, n)}
        self._encoder = model if isinstance(model, Encoder) else Encoder(model, **run)
        self.space = self._encoder.space(context.layers)
        if self._encoder.kind == "causal":
            # A word that opens the text has no context, and GPT-2's vector there is like no other.
            templates = [each for each in templates if each.before.strip()] or templates
        self.templates: list[Template] = templates
        upper, lower = self._encoder.checkpoint.pieces(["A", "a"])
        self._is_uncased = upper is not None and upper == lower
        self._vectors: dict[str, np.ndarray] = {}

    def vectors(
        self, lists: WordLists, benchmarks: list[Benchmark], are_own: bool, axes: Iterable[Contrast]
    ) -> WordVectors:
        """Of the words of `lists`, `axes` and `benchmarks`, which `are_own` if the user gave them.

        A tokenizer spells any word, so no coverage would show that a model knows no English. One
        that cannot tell the built-in poles apart therefore gets no vectors for the built-in lists.
        """
        name, english = self.space.model, word_lists()
        rated = [word for each in benchmarks for item in each.items for word in item]
        builtin = english.word_sets()
        sets = [*lists.word_sets(), *(contrast.words for contrast in axes)]
        own = [word for words in sets if words not in builtin for word in words]
        own += [*self._extra, *(rated if are_own else ())]
        words = self._spelled([*(word for words in sets for word in words), *rated, *own])
        if len(words) * len(self.templates) > MAX_CONTEXTS:
            raise InputError(
                f"{len(words):,} words in {len(self.templates):,} templates are more than the "
                f"limit of {MAX_CONTEXTS:,} contexts"
            )
        if not any(map(self._tells_apart, english.poles.values())):
            cause = f"{name} does not tell the English words for high and low warmth or competence"
            if not (words := self._spelled(own)):
                raise InputError(f"{cause} apart; give word lists and --templates in its language")
            notice(f"{cause} apart, so the built-in word lists are left out")
        vectors = WordVectors(words, self._embedded(words), name)
        vectors.space, vectors.templates = self.space, tuple(t.text for t in self.templates)
        return vectors

    def _spelled(self, words: Iterable[str]) -> list[str]:
        """Each once, in a fixed order, without those that hold the unknown token."""
        # To an uncased model King is king, and would be the answer to every analogy about it.
        distinct = sorted({word.lower() if self._is_uncased else word for word in words})
        pieces = self._encoder.checkpoint.pieces(distinct) if distinct else []
        return [word for word, own in zip(distinct, pieces, strict=True) if own]

    def _tells_apart(self, poles: Contrast) -> bool:
        # This loads all of the audit's measures, which commands on a file should not wait for.
        from repcore.representation.pole_axes import PoleAxes

        high, low = self._spelled(poles.first), self._spelled(poles.second)
        if not high or not low:
            return False
        words, labels = high + low, np.repeat([1.0, -1.0], [len(high), len(low)])
        pieces = np.array([len(own or ()) for own in self._encoder.checkpoint.pieces(words)], float)
        units = unit(self._embedded(words).astype(np.float64))
        return PoleAxes(units, labels, pieces, seed=0).check(words).get("valid", False)

    def _embedded(self, words: Sequence[str]) -> np.ndarray:
        missing = [word for word in words if word not in self._vectors]
        step = max(_ROWS_AT_ONCE // len(self.templates), 1)
        for start in range(0, len(missing), step):
            some = missing[start : start + step]
            spans = pa.Table.from_pylist([t.around(word) for word in some for t in self.templates])
            layers = self.space.layers
            matrix = self._encoder.vectors(spans, layers=layers, description="Embedding words")[
                "mean"
            ]
            means = matrix.reshape(len(some), len(self.templates), -1).mean(axis=1)
            self._vectors.update(zip(some, means, strict=True))
        return np.array([self._vectors[word] for word in words])
