"""Looking word lists up, and keeping count of what the vectors lack."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast, Words
from repcore.vectors.words import Vocabulary, WordVectors

#: With less of a list than this, a score would describe some other list.
MIN_COVERAGE = 1 / 3
#: An unpaired side only samples its pole or group, so a smaller share will do if it is many words.
MIN_SAMPLE_COVERAGE = 0.15
MIN_SAMPLE_WORDS = 15

_REMEMBERED_LISTS = 1024

Rows = NDArray[np.intp]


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


@dataclass(frozen=True)
class Found:
    """The items that have all their words: their `rows`, and their `places` in the list."""

    rows: Rows
    places: Rows
    coverage: Coverage


# A comparison looks the same lists up a thousand times, in vectors that share their vocabulary.
_remembered: WeakKeyDictionary[Vocabulary, dict[object, Any]] = WeakKeyDictionary()


def look_up(
    vectors: WordVectors,
    items: Iterable[str] | Iterable[Words],
    name: str,
    *,
    at_least: int = 1,
    among: int | None = None,
    is_sample: bool = False,
) -> Found:
    """Find words, or tuples of them, among the first `among` rows. A tuple that lacks a word is
    dropped whole.
    """
    listed = tuple(items)
    known = _remembered.setdefault(vectors.vocabulary, {})
    if (found := known.get((listed, among))) is None:
        if len(known) >= _REMEMBERED_LISTS:
            known.clear()
        found = known[listed, among] = _search(vectors.vocabulary.find, listed, among)
    coverage = found.coverage
    is_large_sample = is_sample and coverage.found >= MIN_SAMPLE_WORDS
    least_share = MIN_SAMPLE_COVERAGE if is_large_sample else MIN_COVERAGE
    if coverage.found < at_least or coverage.share < least_share:
        unit = "words" if found.rows.ndim == 1 else "pairs" if found.rows.shape[1] == 2 else "items"
        if coverage.total < at_least:
            cause = f"it has {coverage.total} {unit}, and needs {at_least}"
        else:
            missing = ", ".join(coverage.dropped[:3]) + (", …" if len(coverage.dropped) > 3 else "")
            cause = (
                f"only {coverage.found} of its {coverage.total} {unit} are in {vectors.name} "
                f"(missing: {missing})"
            )
        raise CoverageError(f"{name}: {cause}", coverage)
    return found


def look_up_sides(vectors: WordVectors, contrast: Contrast) -> tuple[Rows, Rows, Coverage]:
    if contrast.paired:
        pairs = look_up(vectors, contrast.pairs, contrast.name)
        return pairs.rows[:, 0], pairs.rows[:, 1], pairs.coverage
    first = look_up(vectors, contrast.first, f"{contrast.name}, first side", is_sample=True)
    second = look_up(vectors, contrast.second, f"{contrast.name}, second side", is_sample=True)
    return first.rows, second.rows, first.coverage + second.coverage


def precise(vectors: WordVectors, rows: Rows) -> NDArray[np.float64]:
    return vectors.matrix[rows].astype(np.float64)


def unit(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A few vectors at length one, in float64. A zero vector stays zero."""
    norms = np.sqrt(np.einsum("...d,...d->...", values, values))[..., None]
    return values / np.where(norms > 0, norms, 1)


def _search(find: Callable[[str], int | None], items: Sequence[Any], among: int | None) -> Found:
    are_words = not items or isinstance(items[0], str)
    words = items if are_words else list(chain.from_iterable(items))
    row_of = {word: -1 if (row := find(word)) is None else row for word in set(words)}
    rows = np.fromiter(map(row_of.__getitem__, words), np.intp, len(words))
    rows = rows if are_words else rows.reshape(len(items), -1)
    present = (rows >= 0) if among is None else (rows >= 0) & (rows < among)
    whole = np.asarray(present if are_words else present.all(axis=1))
    lacking = compress(items, (~whole).tolist())
    dropped = lacking if are_words else map("/".join, lacking)
    return Found(rows[whole], np.flatnonzero(whole), Coverage(len(items), tuple(dropped)))
