"""ECT: the rank correlation of the professions' cosines to the mean vectors of a group's sides."""

from collections.abc import Iterator

from repcore.lexicon.contrasts import Contrast
from repcore.statistics import spearman
from repcore.stereotypes.coverage import look_up, look_up_sides, precise, unit
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer


def ect(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[Score]:
    found = [look_up_sides(inputs.vectors, group) for group in groups]
    jobs = look_up(inputs.vectors, inputs.lists.professions, "professions", at_least=3)
    units = unit(precise(inputs.vectors, jobs.rows))
    for *sides, coverage in found:
        first, second = (units @ precise(inputs.vectors, rows).mean(axis=0) for rows in sides)
        yield Score(spearman(first, second), coverage + jobs.coverage)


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
