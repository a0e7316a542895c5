"""The debiasing methods, a module each. To add one, list its `Debiaser` here."""

from repcore.options import check_choice
from repcore.stereotypes.debiasers import (
    hard,
    inlp,
    leace,
    linear_projection,
    partial_projection,
    sentence,
    subtraction,
)
from repcore.stereotypes.debiasers.base import Debiaser

#: In the order of the tables.
DEBIASERS: tuple[Debiaser, ...] = (
    hard.DEBIASER,
    subtraction.DEBIASER,
    linear_projection.DEBIASER,
    partial_projection.DEBIASER,
    inlp.DEBIASER,
    leace.DEBIASER,
    sentence.DEBIASER,
)


def debiaser_named(name: str) -> Debiaser:
    check_choice("the method", name, known := {each.name: each for each in DEBIASERS})
    return known[name]
