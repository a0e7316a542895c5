"""RIPA (Ethayarajh et al.): the professions' mean inner product with the pairs' directions."""

from collections.abc import Iterator

from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.coverage import unit
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer, paired, with_professions


def ripa(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[Score]:
    for first, second, jobs, coverage in with_professions(inputs, groups):
        leanings = jobs @ unit(first - second).mean(axis=0)
        yield Score.of(inputs.means(leanings, "professions"), coverage)


SCORER = Scorer(
    name="ripa",
    label="RIPA",
    meaning="RIPA is 0 if the professions lean to neither word of a pair.",
    ideal=0,
    compute=ripa,
    subjects=paired,
    compared=False,
)
