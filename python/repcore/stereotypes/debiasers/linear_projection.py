"""Linear projection: every vector loses its part along the axis."""

from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers.base import AXIS_CONTROLS, Debiaser
from repcore.vectors.transform import Step
from repcore.vectors.words import WordVectors


def fit(vectors: WordVectors, target: Target) -> list[Step]:
    return [Step("remove", target.axis(vectors).basis)]


DEBIASER = Debiaser("lp", "LP", fit, AXIS_CONTROLS)
