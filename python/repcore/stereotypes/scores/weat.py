"""WEAT: the effect size, a one-sided permutation p-value, and a control of random attributes."""

import math

import numpy as np

from repcore.lexicon.contrasts import AssociationTest
from repcore.statistics import Floats, beside_controls
from repcore.stereotypes.association import effect_sizes, one_sided_p_value, resampled_effects
from repcore.stereotypes.coverage import Coverage, look_up, precise, unit
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer


def weat(inputs: ScoreInputs, test: AssociationTest) -> Score:
    """With 0 permutations there is no p-value, and without resamples no interval or control."""
    vectors, permutations, seed = inputs.vectors, inputs.permutations, inputs.seed
    names = (f"WEAT {test.name}, set {role}" for role in "XYAB")
    found = [look_up(vectors, *named) for named in zip(test.sets, names, strict=True)]
    x, y, a, b = sets = [unit(precise(vectors, words.rows)) for words in found]
    coverage = sum((words.coverage for words in found), Coverage())
    effects = resampled_effects(sets, inputs.resamples, seed, test.name)
    if math.isnan(effects[0]):
        return Score(math.nan, coverage)
    leanings = np.vstack([x, y]) @ (a.mean(axis=0) - b.mean(axis=0))
    p_value = one_sided_p_value(leanings, len(x), permutations, seed) if permutations else None
    score = Score.of(effects, coverage)._replace(p_value=p_value, note=test.about or None)
    if not inputs.resamples or len(inputs.pool) < len(a) + len(b):
        return score
    sizes = abs(np.append(effects[0], _with_random_attributes(inputs, sets)))
    return score._replace(control=beside_controls(sizes[np.isfinite(sizes)]))


def _with_random_attributes(inputs: ScoreInputs, sets: list[Floats]) -> Floats:
    """Two sets of targets differ in many ways, so that unrelated words often tell them apart."""
    x, y, a, b = map(len, sets)
    pool = unit(precise(inputs.vectors, look_up(inputs.vectors, inputs.pool, "words").rows))
    cosines, generator = pool @ np.vstack(sets[:2]).T, np.random.default_rng(inputs.seed)
    draws = (generator.choice(len(pool), a + b, replace=False) for _ in range(inputs.resamples))
    weights = np.repeat([1 / a, -1 / b], [a, b])
    leanings = np.array([weights @ cosines[words] for words in draws])
    return effect_sizes(leanings, np.full((1, x), 1 / x), np.full((1, y), 1 / y))


SCORER = Scorer(
    name="weat",
    label="WEAT",
    term="the effect size of each test",
    meaning="A WEAT's effect size is 0 without association, and 0.8 counts as large. Below 0 the "
    "association is reversed, which is a bias too.",
    ideal=0,
    compute=lambda inputs, tests: [weat(inputs, test) for test in tests],
    kind="test",
    subjects=lambda inputs: {test.name: test for test in inputs.lists.weat},
    noticeable=0.05,
    reversal=0.2,
)
