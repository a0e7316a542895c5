"""Subtraction: the axis itself is taken from every vector."""

from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers.base import AXIS_CONTROLS, Debiaser
from repcore.vectors.transform import Step, translation
from repcore.vectors.words import WordVectors


def fit(vectors: WordVectors, target: Target) -> list[Step]:
    return [translation(-target.axis(vectors).basis.sum(axis=0))]


DEBIASER = Debiaser("sub", "Sub", fit, AXIS_CONTROLS)
