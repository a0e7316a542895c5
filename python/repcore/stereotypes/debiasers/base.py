"""What a debiaser is: how it turns a target into steps, and the controls that it must beat."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from repcore.lexicon.wordlists import WordLists
from repcore.stereotypes.axes import Target
from repcore.stereotypes.coverage import look_up_sides
from repcore.vectors.transform import Step, Transform, apply_to_part
from repcore.vectors.words import WordVectors


@dataclass(frozen=True, eq=False)
class Control:
    """A method without the knowledge that it is meant to use.

    Attributes:
        name: Its value in the column `control`.
        meaning: What it does, as the rest of a sentence that starts with its name.
        alter: Takes the knowledge out of a target.
        random_words: Whether pairs of unrelated words stand in for the target's own.
        debiaser: What is fitted in the method's place, to show one part of it alone.
    """

    name: str
    meaning: str
    alter: Callable[[Target, np.random.Generator], Target] = lambda target, _: target
    random_words: bool = False
    debiaser: "Debiaser | None" = None


RANDOM_PAIRS = Control("random pairs", "fits on pairs of unrelated words", random_words=True)
RANDOM_DIRECTION = Control("random direction", "keeps all but the axis's direction", Target.turned)
SHUFFLED_WORDS = Control(
    "shuffled words", "fits on the same words, shuffled between the sides", Target.shuffled
)
#: A method that takes only a direction from the words can share its controls among all axes.
AXIS_CONTROLS = (replace(RANDOM_DIRECTION, random_words=True), RANDOM_PAIRS)


@dataclass(frozen=True, eq=False)
class Debiaser:
    """One method of debiasing. `debias` and `compare` know it only by these fields.

    Attributes:
        name: Its value for `--method`, and in the column `method`.
        label: Its name in tables.
        fit: Gives the steps that remove a target, from the vectors of the target's words.
        controls: What it must do better than in `compare`.
        own_targets: Gives targets by name, which it takes by default and in place of the usual.
        cumulative: Whether `compare` also tries it on the first two and three groups together.
        needs_pairs: Whether warmth and competence are their pairs to it, and not their poles.
    """

    name: str
    label: str
    fit: Callable[[WordVectors, Target], Iterable[Step]]
    controls: Sequence[Control]
    own_targets: Callable[[WordLists], Mapping[str, Target]] = lambda _: {}
    cumulative: bool = False
    needs_pairs: bool = False

    def fit_all(self, vectors: WordVectors, targets: Iterable[Target]) -> Transform:
        """Fit each target on the vectors as the earlier steps leave them."""
        transform = Transform(space=vectors.space)
        for target in targets:
            rows = np.concatenate(look_up_sides(vectors, target.contrast)[:2])
            seen = tuple(dict.fromkeys(vectors.words[row] for row in rows))
            label = f"{self.label} on {target.contrast.name}"
            steps = self.fit(apply_to_part(transform, vectors, vectors._select(seen)), target)
            labelled = (replace(step, label=label, seen=seen) for step in steps)
            transform = transform._then(*labelled)
        return transform
