"""ECT: the rank correlation of the professions' cosines to the mean vectors of a group's sides."""

from collections.abc import Iterator

from repcore.lexicon.contrasts import Contrast
from repcore.statistics import spearman
from repcore.stereotypes.coverage import unit
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer, with_professions


def ect(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[Score]:
    for *sides, jobs, coverage in with_professions(inputs, groups):
        first, second = (unit(jobs) @ side.mean(axis=0) for side in sides)
        yield Score(spearman(first, second), coverage)


SCORER = Scorer(
    name="ect",
    label="ECT",
    meaning="ECT is 1 if both groups rank the professions alike.",
    ideal="higher",
    compute=ect,
    held_out=True,
    finding="The ranking of professions differs most by {subject}: ECT {value:.2f}, where 1 is no "
    "difference.",
)
