"""Axes: the few directions along which the two sides of a contrast differ."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast, Words
from repcore.stereotypes.coverage import Coverage, look_up_sides, precise, unit
from repcore.vectors.words import WordVectors

#: A direction this much shorter than the vectors is only their rounding.
_NEGLIGIBLE = 1e-6

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Axis:
    """Orthonormal rows, the first of which points from the first side to the second."""

    name: str
    basis: Array
    #: The mean of the words that it was fitted on.
    mean: Array
    words: Words
    coverage: Coverage


def fit_axis(
    vectors: WordVectors, contrast: Contrast, rank: int = 1, *, centred: bool = False
) -> Axis:
    """From pairs: the first `rank` right singular vectors of their differences.

    From two unpaired lists: the difference of their mean unit vectors, and then the main
    directions of what variation that leaves within them.

    `centred` subtracts the differences' mean first, as the code of Omrani et al. does. That removes
    most of the direction sought, so it is only for replicating them.
    """
    if not 1 <= rank < vectors.dimension:
        raise InputError(
            f"the rank must be at least 1 and below the vectors' {vectors.dimension} dimensions, "
            f"not {rank}"
        )
    if centred and not contrast.paired:
        raise InputError(f"{contrast.name}: only an axis of pairs can be centred")
    *sides, coverage = look_up_sides(vectors, contrast)
    first, second = (precise(vectors, rows) for rows in sides)
    if contrast.paired:
        differences = second - first
        trend = differences.mean(axis=0)
        basis = _main_directions(differences - trend * centred, rank, abs(first).max())
        basis *= np.where(basis @ trend < 0, -1, 1)[:, None]
    else:
        basis = _between_lists(unit(first), unit(second), rank)
    if len(basis) < rank:
        raise InputError(
            f"{contrast.name}: in {vectors.name} its two sides differ in {len(basis)} directions, "
            f"too few for an axis of rank {rank}"
        )
    words = tuple(dict.fromkeys(vectors.words[row] for row in np.concatenate(sides)))
    return Axis(contrast.name, basis, np.vstack([first, second]).mean(axis=0), words, coverage)


def _between_lists(first: Array, second: Array, rank: int) -> Array:
    trend = second.mean(axis=0) - first.mean(axis=0)
    if np.linalg.norm(trend) < _NEGLIGIBLE:
        return np.empty((0, len(trend)))
    basis = unit(trend)[None]
    if rank == 1:
        return basis
    spread = np.vstack([first - first.mean(axis=0), second - second.mean(axis=0)])
    return np.vstack([basis, _main_directions(spread - spread @ basis.T @ basis, rank - 1, 1)])


def _main_directions(rows: Array, count: int, scale: float) -> Array:
    _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
    return directions[:count][strengths[:count] > scale * _NEGLIGIBLE]
