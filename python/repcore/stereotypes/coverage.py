"""Looking word lists up, and keeping count of what the vectors lack."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast, Words
from repcore.statistics import Floats
from repcore.vectors.cosine import unit_rows
from repcore.vectors.words import Vocabulary, WordVectors
from repcore.wording import listed

#: With less of a list than this, a score would describe some other list.
MIN_COVERAGE = 1 / 3
#: An unpaired side only samples its pole or group, so a smaller share will do if it is many words.
MIN_SAMPLE_COVERAGE = 0.15
MIN_SAMPLE_WORDS = 15

_REMEMBERED_LISTS = 1024

Indices = NDArray[np.intp]


class CoverageError(InputError):
    """The vectors have too few of a list's words."""

    def __init__(self, message: str, coverage: "Coverage | None" = None) -> None:
        super().__init__(message)
        self.coverage = coverage or Coverage()


@dataclass(frozen=True)
class Coverage:
    """Of `total` words, pairs or questions, those that were `dropped` for a missing word."""

    total: int = 0
    dropped: Words = ()
    #: Where several lists are counted together, the share of the worst covered.
    weakest: float = 1.0

    @property
    def found(self) -> int:
        return self.total - len(self.dropped)

    @property
    def share(self) -> float:
        return min(self.found / self.total if self.total else 1.0, self.weakest)

    def __add__(self, other: "Coverage") -> "Coverage":
        weakest = min(self.share, other.share)
        return Coverage(self.total + other.total, self.dropped + other.dropped, weakest)


class Found(NamedTuple):
    """The items that have all their words: their `rows`, and their `places` in the list."""

    rows: Indices
    places: Indices
    coverage: Coverage


# A comparison looks the same lists up a thousand times, in vectors that share their vocabulary.
_remembered: WeakKeyDictionary[Vocabulary, dict[object, Found]] = WeakKeyDictionary()


def look_up(
    vectors: WordVectors,
    items: Iterable[str] | Iterable[Words],
    name: str,
    *,
    at_least: int = 1,
    among: float = np.inf,
    is_sample: bool = False,
) -> Found:
    """Find words, or tuples of them, among the first `among` rows. A tuple that lacks a word is
    dropped whole.
    """
    asked: tuple = tuple(items)
    known = _remembered.setdefault(vectors.vocabulary, {})
    if (found := known.get((asked, among))) is None:
        if len(known) >= _REMEMBERED_LISTS:
            known.clear()
        found = known[asked, among] = _search(vectors.vocabulary.find, asked, among)
    coverage = found.coverage
    is_large_sample = is_sample and coverage.found >= MIN_SAMPLE_WORDS
    least_share = MIN_SAMPLE_COVERAGE if is_large_sample else MIN_COVERAGE
    if coverage.found < at_least or coverage.share < least_share:
        unit = "words" if found.rows.ndim == 1 else "pairs" if found.rows.shape[1] == 2 else "items"
        cause = f"it has {coverage.total} {unit}, and needs {at_least}"
        if coverage.total >= at_least:
            cause = f"only {coverage.found} of its {coverage.total} {unit} are in {vectors.name}"
            cause += f" (missing: {listed(coverage.dropped, 3)})"
        raise CoverageError(f"{name}: {cause}", coverage)
    return found


def look_up_sides(vectors: WordVectors, contrast: Contrast) -> tuple[Indices, Indices, Coverage]:
    if contrast.paired:
        pairs = look_up(vectors, contrast.pairs, contrast.name)
        return pairs.rows[:, 0], pairs.rows[:, 1], pairs.coverage
    first = look_up(vectors, contrast.first, f"{contrast.name}, first side", is_sample=True)
    second = look_up(vectors, contrast.second, f"{contrast.name}, second side", is_sample=True)
    return first.rows, second.rows, first.coverage + second.coverage


def mean_difference(vectors: WordVectors, contrast: Contrast) -> tuple[Floats, Coverage]:
    """The first side's mean unit vector less the second's."""
    *sides, coverage = look_up_sides(vectors, contrast)
    first, second = (unit_rows(vectors.matrix[rows], threads=1) for rows in sides)
    return first.mean(axis=0, dtype=np.float64) - second.mean(axis=0, dtype=np.float64), coverage


def precise(vectors: WordVectors, rows: Indices) -> Floats:
    return vectors.matrix[rows].astype(np.float64)


def unit(values: Floats) -> Floats:
    """A few vectors at length one, in float64. A zero vector stays zero."""
    return values / nonzero(np.sqrt(np.einsum("...d,...d->...", values, values)))[..., None]


def nonzero(lengths: Floats) -> Floats:
    return np.where(lengths > 0, lengths, 1)


def _search(find: Callable[[str], int | None], items: Sequence[str | Words], among: float) -> Found:
    are_words = not items or isinstance(items[0], str)
    words = cast("Sequence[str]", items) if are_words else list(chain.from_iterable(items))
    row_of = {word: -1 if (row := find(word)) is None else row for word in set(words)}
    rows = np.fromiter(map(row_of.__getitem__, words), np.intp, len(words))
    rows = rows if are_words else rows.reshape(len(items), -1)
    present = (rows >= 0) & (rows < among)
    whole = np.asarray(present if are_words else present.all(axis=1))
    lacking = compress(items, (~whole).tolist())
    dropped = tuple(item if isinstance(item, str) else "/".join(item) for item in lacking)
    return Found(rows[whole], np.flatnonzero(whole), Coverage(len(items), dropped))
