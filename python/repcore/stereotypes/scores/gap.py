"""The stereotype gap: |the difference of a group's sides · that of a trait's poles|, averaged."""

from collections.abc import Iterator

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.statistics import Floats
from repcore.stereotypes.coverage import Coverage, look_up_sides, precise, unit
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer


def signed_gaps(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[tuple[Floats, Coverage]]:
    """For each group, a column for each trait: row 0 of the words, and the others of resamples."""
    traits = [_differences(inputs, trait) for trait in inputs.lists.poles.values()]
    for group in groups:
        own, coverage = _differences(inputs, group)
        products = np.column_stack([np.einsum("rd,rd->r", own, trait) for trait, _ in traits])
        yield products, sum((covered for _, covered in traits), coverage)


def gaps(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[Score]:
    for signed, coverage in signed_gaps(inputs, groups):
        yield Score.of(abs(signed).mean(axis=1), coverage)


def _differences(inputs: ScoreInputs, contrast: Contrast) -> tuple[Floats, Coverage]:
    *sides, coverage = look_up_sides(inputs.vectors, contrast)
    # A pair is drawn whole.
    names = contrast.name, contrast.name + ", second side" * (not contrast.paired)
    first, second = (
        inputs.means(unit(precise(inputs.vectors, rows)), name)
        for rows, name in zip(sides, names, strict=True)
    )
    return first - second, coverage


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
