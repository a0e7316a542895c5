"""What a comparison tries: each method on each axis, and controls that know nothing of the axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.lexicon.wordlists import WordLists
from repcore.stereotypes.axes import Axis
from repcore.stereotypes.coverage import unit
from repcore.stereotypes.debiasers import LABELS, Target, fit_transform
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors

SHIFT, RANDOM_DIRECTION, RANDOM_PAIRS = "shift", "random direction", "random pairs"
SAMPLE_PAIRS = 8

#: Stands for an axis in a control that depends only on how many there are.
_ANY = "random"
#: Random pairs are drawn from this many first words: later ones are mostly noise.
_COMMON_WORDS = 50_000


@dataclass(frozen=True)
class Treatment:
    method: str
    axes: tuple[str, ...] = ()
    control: str | None = None

    def __str__(self) -> str:
        if self.method not in LABELS:
            return "original" if self.method == "none" else self.method
        method, axes = LABELS[self.method], "+".join(self.axes)
        if self.control in (None, SHIFT):
            return f"{method} on {axes}"
        if self.axes[0] != _ANY:
            return f"{method} on {axes}, {self.control}"
        return f"{method} on {self.control}" + (f" ×{len(self.axes)}" if self.axes[1:] else "")

    @property
    def columns(self) -> dict[str, Any]:
        names = {"treatment": str(self), "method": self.method, "axes": "+".join(self.axes)}
        return {**names, "control": self.control}

    def controls(self) -> list["Treatment"]:
        """The same method without the knowledge that it is meant to use."""
        if self == DEFAULT:
            return Treatment("lp", (_ANY, _ANY)).controls()
        nameless = (_ANY,) * len(self.axes)
        # PP's mean and HD's word lists still come from the real axis: only its direction is random.
        uses_words = self.method in ("pp", "hd")
        return [
            *([Treatment(SHIFT, self.axes, SHIFT)] if self.method == "pp" else []),
            Treatment(self.method, self.axes if uses_words else nameless, RANDOM_DIRECTION),
            Treatment(self.method, nameless, RANDOM_PAIRS),
        ]

    def fit(
        self,
        vectors: WordVectors,
        lists: WordLists,
        samples: Mapping[str, Contrast],
        generator: np.random.Generator,
        *,
        centred: bool = False,
    ) -> Transform:
        def target(axis: str) -> Target:
            if axis == _ANY and self.control:
                return Target.of(_random_pairs(vectors, generator))
            return Target.of(samples[axis], lists if axis == "gender" else None)

        def turned(axis: Axis) -> Axis:
            return replace(axis, basis=unit(generator.normal(size=axis.basis.shape)))

        alter = turned if self.control == RANDOM_DIRECTION else None
        targets = [target(axis) for axis in self.axes]
        return fit_transform(vectors, self.method, targets, centred=centred, alter=alter)


ORIGINAL, DEFAULT = Treatment("none"), Treatment("default")


def methods(groups: Sequence[str], traits: Sequence[str]) -> list[Treatment]:
    """Every method on each group's own axis and on the traits, and PP on ever more groups."""
    axes = [*((group,) for group in groups), *([tuple(traits)] if traits else [])]
    return [
        *(Treatment(method, own) for method in ("hd", "sub", "lp", "pp") for own in axes),
        *(Treatment("pp", tuple(groups[:count])) for count in range(2, min(len(groups), 3) + 1)),
    ]


def split_pairs(contrast: Contrast, generator: np.random.Generator) -> tuple[Contrast, Contrast]:
    """A sample to fit on, of at most two thirds of the pairs, and the rest."""
    pairs = contrast.pairs
    order = generator.permutation(len(pairs))
    size = min(SAMPLE_PAIRS, 2 * len(pairs) // 3)
    sample, rest = ([pairs[at] for at in sorted(part)] for part in (order[:size], order[size:]))
    return Contrast.of_pairs(contrast.name, sample), Contrast.of_pairs(contrast.name, rest)


def _random_pairs(vectors: WordVectors, generator: np.random.Generator) -> Contrast:
    pool = min(len(vectors), _COMMON_WORDS)
    rows = generator.choice(pool, (min(SAMPLE_PAIRS, pool // 2), 2), replace=False)
    return Contrast.of_pairs(_ANY, ((vectors.words[a], vectors.words[b]) for a, b in rows))
