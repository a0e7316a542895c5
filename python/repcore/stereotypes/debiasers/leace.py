"""LEACE (Belrose et al.): the least change after which the two sides have one mean.

For two sides it moves every vector along the difference of their means, by an amount that is read
from another direction: the one that tells them apart best.
"""

import numpy as np

from repcore.errors import InputError
from repcore.statistics import Floats
from repcore.stereotypes.axes import NEGLIGIBLE, Target
from repcore.stereotypes.debiasers.base import AXIS_CONTROLS, Debiaser
from repcore.vectors.transform import Step
from repcore.vectors.words import WordVectors


def fit(vectors: WordVectors, target: Target) -> list[Step]:
    if target.rank_in(vectors) != 1:
        raise InputError("LEACE erases the one direction in which two means differ; give no rank")
    first, second = target.sides(vectors)
    rows, difference = np.vstack([first, second]), second.mean(axis=0) - first.mean(axis=0)
    length, mean = np.linalg.norm(difference), rows.mean(axis=0)
    target.require(vectors, int(length > NEGLIGIBLE * abs(rows).max()), 1)
    (direction,) = target.turn(difference[None] / length)
    reading = np.linalg.solve(_shrunk_covariance(rows - mean), direction)
    reading /= reading @ direction
    return [Step("erase", direction[None], mean @ reading * direction, dual=reading[None])]


def _shrunk_covariance(centred: Floats) -> Floats:
    """The estimate of Bodnar, Gupta and Parolya, as there are often fewer words than dimensions."""
    count, dimension = centred.shape
    sample = centred.T @ centred / count
    trace, sphere = sample.trace(), np.eye(dimension) * sample.trace() / dimension
    unevenness = np.square(sample - sphere).sum()
    # With very few words the formula leaves its range, and the covariance would not be positive.
    shrinkage = min(trace**2 / count / unevenness, 1) if unevenness else 1
    return (1 - shrinkage) * sample + shrinkage * sphere


DEBIASER = Debiaser("leace", "LEACE", fit, AXIS_CONTROLS)
