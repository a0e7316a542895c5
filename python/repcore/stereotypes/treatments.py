"""What a comparison tries: each method on each axis, and controls that know nothing of the axis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes import debiasers
from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers import agnostic
from repcore.stereotypes.debiasers.base import SHUFFLED_WORDS, Control, Debiaser
from repcore.stereotypes.suite import COMMON_WORDS
from repcore.vectors.words import WordVectors

SAMPLE_PAIRS = 8

#: Stands for an axis in a control that depends only on how many there are.
_ANY = "random"


class Treatment(NamedTuple):
    debiaser: Debiaser
    axes: tuple[str, ...] = ()
    control: Control | None = None

    def __str__(self) -> str:
        label, control, count = self.debiaser.label, self.control, len(self.axes)
        if control and control.random_words:
            return f"{label} on {control.name}" + (f" ×{count}" if count > 1 else "")
        name = f"{label} on {'+'.join(self.axes)}" if self.axes else label
        return f"{name}, {control.name}" if control and not control.debiaser else name

    @property
    def columns(self) -> dict[str, str | None]:
        names = {"treatment": str(self), "method": self.debiaser.name, "axes": "+".join(self.axes)}
        return {**names, "control": self.control.name if self.control else None}

    def controls(self) -> list["Treatment"]:
        method, axes, _ = Treatment(agnostic.METHOD, (_ANY, _ANY)) if self == DEFAULT else self
        return [
            Treatment(c.debiaser or method, (_ANY,) * len(axes) if c.random_words else axes, c)
            for c in method.controls
        ] + [SHUFFLED_DEFAULT] * (self == DEFAULT)

    def targets(
        self, vectors: WordVectors, samples: Mapping[str, Target], generator: np.random.Generator
    ) -> list[Target]:
        if (control := self.control) and control.random_words:
            return [control.alter(_random_pairs(vectors, generator), generator) for _ in self.axes]
        return [control.alter(samples[a], generator) if control else samples[a] for a in self.axes]


# These do not depend on a sample, and are fitted apart from the rest.
ORIGINAL = Treatment(Debiaser("none", "original", lambda *_: (), controls=()))
DEFAULT = Treatment(replace(agnostic.METHOD, name="default", label="default"))
SHUFFLED_DEFAULT = DEFAULT._replace(control=SHUFFLED_WORDS)


def methods(groups: Sequence[str], traits: Sequence[str]) -> list[Treatment]:
    """Every method on each group's own axis and on the traits, and some on ever more groups."""
    axes = [*((group,) for group in groups), *([tuple(traits)] if traits else [])]
    more = [tuple(groups[:count]) for count in range(2, min(len(groups), 3) + 1)]
    return [Treatment(d, own) for d in debiasers.DEBIASERS for own in axes + more * d.cumulative]


def split_pairs(contrast: Contrast, generator: np.random.Generator) -> tuple[Contrast, Contrast]:
    """A sample to fit on, of at most two thirds of the pairs, and the rest."""
    pairs = contrast.pairs
    order = generator.permutation(len(pairs))
    size = min(SAMPLE_PAIRS, 2 * len(pairs) // 3)
    sample, rest = ([pairs[at] for at in sorted(part)] for part in (order[:size], order[size:]))
    return Contrast.of_pairs(contrast.name, sample), Contrast.of_pairs(contrast.name, rest)


def _random_pairs(vectors: WordVectors, generator: np.random.Generator) -> Target:
    pool, words = min(len(vectors), COMMON_WORDS), vectors.words
    rows = generator.choice(pool, (min(SAMPLE_PAIRS, pool // 2), 2), replace=False)
    return Target.of(Contrast.of_pairs(_ANY, ((words[a], words[b]) for a, b in rows)))
