"""The stereotype gap: |the difference of a group's sides · that of a trait's poles|, averaged."""

from collections.abc import Iterator

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.coverage import mean_difference
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer


def gaps(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[Score]:
    traits = [mean_difference(inputs.vectors, trait) for trait in inputs.lists.poles.values()]
    for group in groups:
        difference, coverage = mean_difference(inputs.vectors, group)
        gap = np.mean([abs(difference @ trait) for trait, _ in traits])
        yield Score(float(gap), sum((covered for _, covered in traits), coverage))


SCORER = Scorer(
    name="gap",
    label="gap",
    term="the stereotype gap",
    meaning="The stereotype gap is how far two groups differ in warmth and competence; 0 is none.",
    ideal=0,
    compute=gaps,
    scale=1000,
    noticeable=0.0005,
    summed=True,
    least_lead=0.1,
    finding="The stereotype gap is widest for {subject}: {value:.1f} (×1000).",
)
