"""Partial projection: the part along the axis is damped, and the mean of its words is added."""

from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers.base import RANDOM_DIRECTION, RANDOM_PAIRS, Control, Debiaser
from repcore.vectors.transform import Step, translation
from repcore.vectors.words import WordVectors


def fit(vectors: WordVectors, target: Target) -> list[Step]:
    return [Step("damp", *target.axis(vectors))]


def fit_shift(vectors: WordVectors, target: Target) -> list[Step]:
    return [translation(target.axis(vectors).mean)]


SHIFT = Debiaser("shift", "shift", fit_shift, controls=())
_SHIFTED = Control("shift", "only adds the mean vector that PP adds", debiaser=SHIFT)
DEBIASER = Debiaser("pp", "PP", fit, (_SHIFTED, RANDOM_DIRECTION, RANDOM_PAIRS), cumulative=True)
