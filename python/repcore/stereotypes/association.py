"""The effect size of an association test, for words and for sentences, with its uncertainty."""

import math
from itertools import combinations

import numpy as np

from repcore.statistics import Floats, resampling

#: A test with at most this many partitions of its targets tries them all.
EXACT_PARTITIONS = 20_000
_SHUFFLED_VALUES = 1 << 20
_NO_SPREAD = 1e-12


def effect_sizes(leanings: Floats, x: Floats, y: Floats) -> Floats:
    """With the sample deviation, and NaN where that is 0.

    Each row of `leanings` has those of the first targets, then the second's. The rows of `x` and
    `y` weigh them, and add up to one.
    """
    sizes, total = (x.shape[1], y.shape[1]), leanings.shape[1]
    weights = np.hstack([x * sizes[0], y * sizes[1]]) / total
    centred = leanings - (weights * leanings).sum(axis=1, keepdims=True)
    deviations = np.sqrt((weights * centred**2).sum(axis=1) * total / (total - 1))
    gaps = (np.hstack([x, -y]) * leanings).sum(axis=1)
    return gaps / np.where(deviations < _NO_SPREAD, np.nan, deviations)


def resampled_effects(sets: list[Floats], resamples: int, seed: int, name: str) -> Floats:
    """Of the unit vectors X, Y, A and B themselves, and then of resamples of all four."""
    x, y, a, b = (
        resampling(len(rows), resamples, seed, f"{name} {role}")
        for rows, role in zip(sets, "XYAB", strict=True)
    )
    return effect_sizes((a @ sets[2] - b @ sets[3]) @ np.vstack(sets[:2]).T, x, y)


def one_sided_p_value(leanings: Floats, size: int, permutations: int, seed: int) -> float:
    """The share of the ways to pick `size` targets whose sum is at least that of the first ones."""
    observed = leanings[:size].sum() - 1e-12
    if size > len(leanings) - size:
        return one_sided_p_value(-leanings[::-1], len(leanings) - size, permutations, seed)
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
