"""What a debiaser would do without the knowledge that it is meant to use."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.axes import Axis
from repcore.stereotypes.battery import Battery
from repcore.stereotypes.recipes import Recipe
from repcore.stereotypes.scores import Score

DRAWS = 10


def control_scores(battery: Battery, recipe: Recipe, seed: int) -> dict[str, list[float | None]]:
    """Each control's scores, in the battery's order, as means over DRAWS fits.

    Random directions nearly miss the few along which contextual vectors vary. An axis of shuffled
    words does not, which makes it the harder control.
    """
    generator = np.random.default_rng(seed)

    def turned(axis: Axis) -> Axis:
        return replace(axis, basis=np.linalg.qr(generator.normal(size=axis.basis.T.shape))[0].T)

    def shuffled(contrast: Contrast) -> Contrast:
        words = tuple(contrast.words[at] for at in generator.permutation(len(contrast.words)))
        size = len(contrast.first)
        return replace(contrast, first=words[:size], second=words[size:])

    vectors = battery.vectors
    transforms = [recipe.fit_control(vectors, alter=turned) for _ in range(DRAWS)]
    transforms += [recipe.fit_control(vectors, scramble=shuffled) for _ in range(DRAWS)]
    scores = battery.score(transforms, permutations=0)
    return {"random_directions": _means(scores[:DRAWS]), "shuffled_words": _means(scores[DRAWS:])}


def _means(draws: Sequence[Sequence[Score]]) -> list[float | None]:
    values = ([s.value for s in same if s.value is not None] for same in zip(*draws, strict=True))
    return [float(np.mean(known)) if known else None for known in values]
