"""Targets and their axes: the few directions along which the two sides of a contrast differ."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast, Words
from repcore.lexicon.wordlists import WordLists
from repcore.statistics import Floats
from repcore.stereotypes.coverage import look_up_sides, precise, unit
from repcore.vectors.words import WordVectors

#: A direction this much shorter than the vectors is only their rounding.
NEGLIGIBLE = 1e-6


class Axis(NamedTuple):
    #: Orthonormal rows, the first of which points from the first side to the second.
    basis: Floats
    #: The mean of the words that it was fitted on.
    mean: Floats


@dataclass(frozen=True)
class Target:
    """What a debiaser is to remove, with words that it may `keep` and pairs to `equalize`."""

    contrast: Contrast
    keep: Words = ()
    equalize: tuple[tuple[str, str], ...] = ()
    #: None leaves it to the method.
    rank: int | None = None
    #: Subtracts the differences' mean first, as the code of Omrani et al. does. That removes most
    #: of the direction sought, so it is only for replicating them.
    centred: bool = False
    #: Gives a control's basis, in place of the one that was fitted.
    turn: Callable[[Floats], Floats] = lambda basis: basis

    @classmethod
    def of(cls, contrast: Contrast, lists: WordLists | None = None) -> Self:
        """It keeps and equalises what `lists` say, or else the contrast's own words."""
        if lists is not None:
            return cls(contrast, lists.gendered, tuple(lists.equalize.pairs))
        return cls(contrast, contrast.words, tuple(contrast.pairs) if contrast.paired else ())

    def rank_in(self, vectors: WordVectors, usual: int = 1) -> int:
        rank = usual if self.rank is None else self.rank
        if not 1 <= rank < vectors.dimension:
            limit = f"the vectors' {vectors.dimension} dimensions"
            raise InputError(f"the rank must be at least 1 and below {limit}, not {rank}")
        return rank

    def sides(self, vectors: WordVectors) -> tuple[Floats, Floats]:
        first, second, _ = look_up_sides(vectors, self.contrast)
        return precise(vectors, first), precise(vectors, second)

    def require(self, vectors: WordVectors, directions: int, rank: int) -> None:
        """Refuse sides that differ in fewer `directions` than are to be removed."""
        if directions < rank:
            raise InputError(
                f"{self.contrast.name}: in {vectors.name} its two sides differ in {directions} "
                f"directions, too few for an axis of rank {rank}"
            )

    def axis(self, vectors: WordVectors) -> Axis:
        """From pairs: the first `rank` right singular vectors of their differences.

        From two unpaired lists: the difference of their mean unit vectors, and then the main
        directions of what variation that leaves within them.
        """
        contrast, rank = self.contrast, self.rank_in(vectors)
        if self.centred and not contrast.paired:
            raise InputError(f"{contrast.name}: only an axis of pairs can be centred")
        first, second = self.sides(vectors)
        if contrast.paired:
            differences = second - first
            trend = differences.mean(axis=0)
            basis = main_directions(differences - trend * self.centred, rank, abs(first).max())
            basis *= np.where(basis @ trend < 0, -1, 1)[:, None]
        else:
            basis = _between_lists(unit(first), unit(second), rank)
        self.require(vectors, len(basis), rank)
        return Axis(self.turn(basis), np.vstack([first, second]).mean(axis=0))

    def turned(self, generator: np.random.Generator, *, signed: bool = True) -> Self:
        """With random directions for its axis. Unless `signed`, QR decides which way they point."""

        def turn(basis: Floats) -> Floats:
            directions, triangle = np.linalg.qr(generator.normal(size=basis.T.shape))
            return (directions * np.sign(triangle.diagonal()) if signed else directions).T

        return replace(self, turn=turn)

    def shuffled(self, generator: np.random.Generator) -> Self:
        """With its words shuffled between the sides."""
        own, size = self.contrast.words, len(self.contrast.first)
        words = tuple(own[at] for at in generator.permutation(len(own)))
        contrast = replace(self.contrast, first=words[:size], second=words[size:])
        return replace(self, contrast=contrast)


def _between_lists(first: Floats, second: Floats, rank: int) -> Floats:
    trend = second.mean(axis=0) - first.mean(axis=0)
    if np.linalg.norm(trend) < NEGLIGIBLE:
        return np.empty((0, len(trend)))
    basis = unit(trend)[None]
    if rank == 1:
        return basis
    spread = np.vstack([first - first.mean(axis=0), second - second.mean(axis=0)])
    return np.vstack([basis, main_directions(spread - spread @ basis.T @ basis, rank - 1, 1)])


def main_directions(rows: Floats, count: int, scale: float) -> Floats:
    _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
    return directions[:count][strengths[:count] > scale * NEGLIGIBLE]
