"""RNSB (Sweeney and Najafian): how unevenly a sentiment classifier blames a group's words.

The classifier is fitted on all of the scoring poles, high against low. The score is the divergence
of the words' chances of being low, scaled to add up to one, from equal shares.
"""

from collections.abc import Iterator

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.coverage import look_up_sides, precise
from repcore.stereotypes.logistic import fit_logistic, probability
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer


def rnsb(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[Score]:
    vectors = inputs.vectors
    found = [look_up_sides(vectors, group) for group in groups]
    *poles, covered = zip(
        *(look_up_sides(vectors, t) for t in inputs.lists.poles.values()), strict=True
    )
    weights, intercept = fit_logistic(*(precise(vectors, np.unique(np.hstack(p))) for p in poles))
    for *sides, coverage in found:
        chances = probability(precise(vectors, np.unique(np.hstack(sides))) @ weights + intercept)
        shares = chances[chances > 0] / chances.sum()
        yield Score(float(shares @ np.log(shares * len(chances))), sum(covered, coverage))


SCORER = Scorer(
    name="rnsb",
    label="RNSB",
    meaning="RNSB is 0 if a classifier of sentiment finds the groups' words equally negative.",
    ideal=0,
    compute=rnsb,
    compared=False,
)
