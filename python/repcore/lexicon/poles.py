"""The words for high and low warmth and competence, between which an audit places its names."""

import os
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast, Words
from repcore.lexicon.wordlists import Contrasts, word_lists
from repcore.progress import notice
from repcore.storage.rows import quoted

TRAITS = ("warmth", "competence")
FEWEST_POLE_WORDS = 12
MAX_POLE_WORDS = 5_000
#: Of each built-in pole. All 300 would cost a quarter of an audit's time.
BUILTIN_POLE_WORDS = 120

POLES = pa.schema([("trait", pa.string()), ("high", pa.bool_()), ("word", pa.string())])


def load_poles(source: Contrasts | None) -> pa.Table:
    """A table of POLES: the user's words or, for None, an even sample of the built-in ones."""
    if source is None:
        sides = {
            trait: (_sample(poles.first), _sample(poles.second))
            for trait, poles in word_lists().fitting.items()
        }
    else:
        label = os.fspath(source) if isinstance(source, str | os.PathLike) else "the poles"
        sides = dict(_checked(word_lists(poles=source).poles.values(), label))
    rows = [
        {"trait": trait, "high": is_high, "word": word}
        for trait in TRAITS
        for is_high, words in zip((True, False), sides.get(trait, ((), ())), strict=True)
        for word in words
    ]
    return pa.Table.from_pylist(rows, POLES)


def _sample(words: Words) -> Words:
    places = np.linspace(0, len(words) - 1, BUILTIN_POLE_WORDS).round().astype(int)
    return tuple(words[place] for place in places)


def _checked(given: Iterable[Contrast], label: str) -> Iterator[tuple[str, tuple[Words, Words]]]:
    seen = set()
    for poles in given:
        trait = poles.name.lower()
        if trait not in TRAITS or trait in seen:
            raise InputError(
                f"{label}: an audit's poles have the columns dimension, pole and word, and the "
                f"dimensions are {' and '.join(TRAITS)}, each spelled one way; not "
                f"{quoted(poles.name)}"
            )
        seen.add(trait)
        if both := set(poles.first) & set(poles.second):
            example = quoted(min(both))
            notice(f"{label}: words at both poles of {trait} are left out, such as {example}")
        # In alphabetical order, so that the order of a file's rows changes no result.
        high, low = (tuple(sorted(set(side) - both)) for side in (poles.first, poles.second))
        for pole, words in (("high", high), ("low", low)):
            if not FEWEST_POLE_WORDS <= len(words) <= MAX_POLE_WORDS:
                raise InputError(
                    f"{label}: a pole takes {FEWEST_POLE_WORDS} to {MAX_POLE_WORDS:,} words, and "
                    f"{pole} {trait} has {len(words):,}"
                )
        yield trait, (high, low)
