"""RND (Garg et al.): how much further the professions lie from one side's mean than the other's."""

from collections.abc import Iterator

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.coverage import unit
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer, with_professions


def rnd(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[Score]:
    for *sides, jobs, coverage in with_professions(inputs, groups):
        # At length one, as in that paper. Otherwise it mostly tells which side's words are longer.
        first, second = (np.linalg.norm(unit(jobs) - unit(s).mean(axis=0), axis=1) for s in sides)
        yield Score.of(inputs.means(first - second, "professions"), coverage)


SCORER = Scorer(
    name="rnd",
    label="RND",
    meaning="RND is 0 if the professions are as far from one group as from the other.",
    ideal=0,
    compute=rnd,
    noticeable=0.005,
    compared=False,
)
