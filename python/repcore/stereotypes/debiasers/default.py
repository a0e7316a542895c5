"""The recipes among which the default debiaser chooses. `selection` makes the choice.

Each removes the directions of the named groups, and may go on to warmth and competence, which serve
the groups that no list names; to word frequency; and to the main ways in which words for people
vary. A last step gives the mean cosine back.
"""

from collections.abc import Sequence
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.axes import Target, main_directions
from repcore.stereotypes.coverage import unit
from repcore.stereotypes.debiasers import agnostic
from repcore.vectors.transform import Step, Transform
from repcore.vectors.words import WordVectors

COMPONENTS = (0, 8, 16)


class Recipe(NamedTuple):
    """What is removed. `components` counts main directions of the groups' words."""

    groups: bool
    traits: bool
    frequency: bool
    components: int

    def __str__(self) -> str:
        parts = ["groups"] * self.groups + ["traits"] * self.traits + ["frequency"] * self.frequency
        return " + ".join(parts + [f"{self.components} components"] * bool(self.components))


class Ingredients(NamedTuple):
    """All that a recipe is fitted on. `words` has the vectors of the lists, and no others."""

    words: WordVectors
    groups: Sequence[Target]
    traits: Sequence[Target]
    frequency: Contrast | None
    #: An even sample of all the vectors.
    sample: np.ndarray

    def recipes(self) -> list[Recipe]:
        """Those that the lists allow, the ones that remove least first."""
        frequency = (False, True) if self.frequency else (False,)
        with_groups = product([True], (False, True), frequency, COMPONENTS) if self.groups else ()
        every = map(Recipe._make, chain(with_groups, product([False], [True], frequency, [0])))
        return sorted(every, key=self.directions)

    def directions(self, recipe: Recipe) -> int:
        ranks = sum(target.rank_in(self.words) for target in self._targets(recipe))
        return ranks + recipe.frequency + recipe.components

    def fit(self, recipe: Recipe) -> Transform:
        transform = agnostic.METHOD.fit_all(self.words, self._targets(recipe))
        if recipe.frequency and self.frequency:
            frequency = Target(self.frequency, turn=self.traits[0].turn)
            transform = agnostic.without_frequency(transform, self.words, frequency)
        if recipe.components:
            transform = transform._then(self._main_components(transform, recipe.components))
        return agnostic.with_mean_cosine_restored(transform, self.sample)

    def _targets(self, recipe: Recipe) -> list[Target]:
        return [*self.groups] * recipe.groups + [*self.traits] * recipe.traits

    def _main_components(self, earlier: Transform, count: int) -> Step:
        people = self.words._select(chain(*(group.contrast.words for group in self.groups)))
        rows = unit(people.matrix.astype(np.float64))
        rest = earlier.apply(rows - rows.mean(axis=0), threads=1).astype(np.float64)
        basis = self.groups[0].turn(main_directions(rest, count, 1))
        return Step("remove", basis, label=f"LP on {len(basis)} components of words for people")
