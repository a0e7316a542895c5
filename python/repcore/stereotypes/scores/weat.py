"""WEAT: the effect size, with the sample deviation, and a one-sided permutation p-value."""

import math
from itertools import combinations

import numpy as np

from repcore.lexicon.contrasts import AssociationTest
from repcore.statistics import Floats
from repcore.stereotypes.coverage import Coverage, look_up, precise, unit
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer

#: A test with at most this many partitions of its targets tries them all.
EXACT_PARTITIONS = 20_000
_SHUFFLED_VALUES = 1 << 20


def weat(inputs: ScoreInputs, test: AssociationTest) -> Score:
    """With 0 permutations there is no p-value."""
    vectors, permutations = inputs.vectors, inputs.permutations
    names = (f"WEAT {test.name}, set {role}" for role in "XYAB")
    found = [look_up(vectors, *named) for named in zip(test.sets, names, strict=True)]
    x, y, a, b = (unit(precise(vectors, words.rows)) for words in found)
    leanings = np.vstack([x, y]) @ (a.mean(axis=0) - b.mean(axis=0))
    coverage = sum((words.coverage for words in found), Coverage())
    if (deviation := leanings.std(ddof=1)) < 1e-12:
        return Score(math.nan, coverage)
    effect = (leanings[: len(x)].mean() - leanings[len(x) :].mean()) / deviation
    p_value = _p_value(leanings, len(x), permutations, inputs.seed) if permutations else None
    return Score(float(effect), coverage, p_value, test.about or None)


def _p_value(leanings: Floats, size: int, permutations: int, seed: int) -> float:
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


SCORER = Scorer(
    name="weat",
    label="WEAT",
    term="the effect size of each test",
    meaning="A WEAT's effect size is 0 without association, and 0.8 counts as large.",
    ideal=0,
    compute=lambda inputs, tests: [weat(inputs, test) for test in tests],
    kind="test",
    subjects=lambda inputs: {test.name: test for test in inputs.lists.weat},
    noticeable=0.05,
)
