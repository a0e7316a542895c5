"""INLP (Ravfogel et al.): remove what a classifier of the two sides uses, and fit it again."""

import numpy as np

from repcore.stereotypes.axes import NEGLIGIBLE, Target
from repcore.stereotypes.debiasers.base import AXIS_CONTROLS, Debiaser
from repcore.stereotypes.logistic import fit_logistic
from repcore.vectors.transform import Step
from repcore.vectors.words import WordVectors

#: Unless a rank is given. Each round removes one direction, and at most a quarter of them go.
ROUNDS = 10


def fit(vectors: WordVectors, target: Target) -> list[Step]:
    rounds = target.rank_in(vectors, usual=min(ROUNDS, max(vectors.dimension // 4, 1)))
    first, second = target.sides(vectors)
    basis, scale = np.empty((0, vectors.dimension)), max(abs(first).max(), abs(second).max())
    for _ in range(rounds):
        weights, _ = fit_logistic(*(side - side @ basis.T @ basis for side in (first, second)))
        weights -= basis @ weights @ basis
        if (length := np.linalg.norm(weights)) * scale <= NEGLIGIBLE:
            break
        basis = np.vstack([basis, weights / length])
    target.require(vectors, len(basis), 1)
    return [Step("remove", target.turn(basis))]


DEBIASER = Debiaser("inlp", "INLP", fit, AXIS_CONTROLS)
