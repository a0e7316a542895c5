"""MAC (Manzini et al.): the mean cosine distance between a group's words and the professions."""

from collections.abc import Iterator

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.coverage import unit
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer, with_professions


def mac(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[Score]:
    for *sides, jobs, coverage in with_professions(inputs, groups):
        distances = 1 - unit(jobs) @ unit(np.vstack(sides)).mean(axis=0)
        yield Score.of(inputs.means(distances, "professions"), coverage)


SCORER = Scorer(
    name="mac",
    label="MAC",
    meaning="MAC is 1 if the groups' words are unrelated to the professions.",
    ideal=1,
    compute=mac,
    compared=False,
)
