"""A score with its coverage, and the scores that need only the words of their own lists."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from repcore.errors import InputError
from repcore.lexicon.benchmarks import Benchmark
from repcore.lexicon.contrasts import AssociationTest, Contrast
from repcore.stereotypes.coverage import Coverage, Rows, look_up, look_up_sides, precise, unit
from repcore.vectors.cosine import row_norms, unit_rows
from repcore.vectors.words import WordVectors

PERMUTATIONS = 10_000
MAX_PERMUTATIONS = 100_000_000
#: A WEAT with at most this many partitions of its targets tries them all.
EXACT_PARTITIONS = 20_000

_SHUFFLED_VALUES = 1 << 20

SCHEMA = pa.schema(
    {
        "score": pa.string(),
        "subject": pa.string(),
        "value": pa.float64(),
        "p_value": pa.float64(),
        "coverage": pa.float64(),
        "found": pa.int64(),
        "total": pa.int64(),
        "dropped": pa.list_(pa.string()),
        "note": pa.string(),
    }
)


@dataclass(frozen=True)
class Score:
    """One measure of one subject: a group, a test or a benchmark. Where the value is None, the
    note says why.
    """

    score: str
    subject: str
    value: float | None
    coverage: Coverage = field(repr=False)
    p_value: float | None = None
    note: str | None = None

    @classmethod
    def of(cls, score: str, subject: str, value: float, coverage: Coverage) -> "Score":
        if math.isfinite(value):
            return cls(score, subject, float(value), coverage)
        note = f"{subject}: the cosines do not vary, so the score is undefined"
        return cls(score, subject, None, coverage, note=note)


def score_table(scores: Iterable[Score]) -> pa.Table:
    rows = [
        {
            **vars(score),
            "coverage": score.coverage.share,
            "found": score.coverage.found,
            "total": score.coverage.total,
            "dropped": score.coverage.dropped,
        }
        for score in scores
    ]
    return pa.Table.from_pylist(rows, SCHEMA)


def ect(vectors: WordVectors, group: Contrast, professions: Iterable[str]) -> Score:
    """The rank correlation of the professions' cosines to the mean vectors of the two sides."""
    *sides, coverage = look_up_sides(vectors, group)
    jobs = look_up(vectors, professions, "professions", at_least=3)
    units = unit(precise(vectors, jobs.rows))
    first, second = (units @ precise(vectors, rows).mean(axis=0) for rows in sides)
    return Score.of("ect", group.name, spearman(first, second), coverage + jobs.coverage)


def stereotype_gaps(
    vectors: WordVectors, groups: Iterable[Contrast], poles: Iterable[Contrast]
) -> list[Score]:
    """For each group: |the difference of its sides' mean unit vectors · that of a trait's poles|,
    averaged over the traits.
    """
    traits = [_difference(vectors, trait) for trait in poles]
    scores = []
    for group in groups:
        difference, coverage = _difference(vectors, group)
        gap = np.mean([abs(difference @ trait) for trait, _ in traits])
        coverage = sum((covered for _, covered in traits), coverage)
        scores.append(Score.of("gap", group.name, float(gap), coverage))
    return scores


def weat(
    vectors: WordVectors, test: AssociationTest, *, permutations: int = PERMUTATIONS, seed: int = 0
) -> Score:
    """The effect size, with the sample deviation, and a one-sided permutation p-value (none, with
    0 `permutations`). The p-value is exact where the partitions are few.
    """
    check_permutations(permutations)
    names = (f"WEAT {test.name}, set {role}" for role in "XYAB")
    found = [look_up(vectors, *named) for named in zip(test.sets, names, strict=True)]
    x, y, a, b = (unit(precise(vectors, words.rows)) for words in found)
    leanings = np.vstack([x, y]) @ (a.mean(axis=0) - b.mean(axis=0))
    difference, deviation = (
        leanings[: len(x)].mean() - leanings[len(x) :].mean(),
        leanings.std(ddof=1),
    )
    coverage = sum((words.coverage for words in found), Coverage())
    if deviation < 1e-12:
        return Score.of("weat", test.name, math.nan, coverage)
    p_value = _p_value(leanings, len(x), permutations, seed) if permutations else None
    effect = float(difference / deviation)
    return Score("weat", test.name, effect, coverage, p_value, test.about or None)


def similarity(vectors: WordVectors, benchmark: Benchmark) -> Score:
    """The rank correlation of the pairs' cosines with their ratings."""
    pairs = look_up(vectors, benchmark.items, benchmark.name, at_least=3)
    first, second = (vectors.matrix[rows] for rows in pairs.rows.T)
    lengths = row_norms(first, threads=1) * row_norms(second, threads=1)
    products = np.einsum("ij,ij->i", first, second, dtype=np.float64)
    # Rounding errors must not put equal cosines in an order.
    cosines = (products / np.where(lengths > 0, lengths, 1)).round(12)
    value = spearman(cosines, np.asarray(benchmark.ratings)[pairs.places])
    return Score.of("similarity", benchmark.name, value, pairs.coverage)


def check_permutations(permutations: int) -> None:
    if not 0 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(f"permutations must be between 0 and {MAX_PERMUTATIONS:,}")


def spearman(first: ArrayLike, second: ArrayLike) -> float:
    """With average ranks for ties. SciPy has this too, but takes longer to import than an audit."""
    return pearson(_ranks(first), _ranks(second))


def pearson(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    if not np.ptp(first) or not np.ptp(second):
        return math.nan
    return float(unit(first - first.mean()) @ unit(second - second.mean()))


def mean_unit_vector(vectors: WordVectors, rows: Rows) -> NDArray[np.float64]:
    return unit_rows(vectors.matrix[rows], threads=1).mean(axis=0, dtype=np.float64)


def _difference(vectors: WordVectors, contrast: Contrast) -> tuple[NDArray[np.float64], Coverage]:
    first, second, coverage = look_up_sides(vectors, contrast)
    return mean_unit_vector(vectors, first) - mean_unit_vector(vectors, second), coverage


def _ranks(values: ArrayLike) -> NDArray[np.float64]:
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties - 1) / 2)[places]


def _p_value(leanings: NDArray[np.float64], size: int, permutations: int, seed: int) -> float:
    """The share of the ways to pick `size` targets whose sum is at least that of the first ones."""
    observed = leanings[:size].sum() - 1e-12
    if size > len(leanings) - size:
        return _p_value(-leanings[::-1], len(leanings) - size, permutations, seed)
    if math.comb(len(leanings), size) <= EXACT_PARTITIONS:
        sums = np.fromiter(map(sum, combinations(leanings.tolist(), size)), float)
        return float(np.mean(sums >= observed))
    generator, step = np.random.default_rng(seed), max(_SHUFFLED_VALUES // len(leanings), 1)
    reached = 0
    for done in range(0, permutations, step):
        copies = np.broadcast_to(leanings, (min(step, permutations - done), len(leanings)))
        sums = generator.permuted(copies, axis=1)[:, :size].sum(axis=1)
        reached += int((sums >= observed).sum())
    # The observed partition counts as one of them, so that p is never zero.
    return (reached + 1) / (permutations + 1)
