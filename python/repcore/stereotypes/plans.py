"""From a user's choice of method and axes to a fitted transform, and to its controls' scores."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.contrasts import ContrastSource, read_contrasts
from repcore.lexicon.wordlists import WordLists
from repcore.progress import notice
from repcore.stereotypes.axes import Target
from repcore.stereotypes.coverage import CoverageError, look_up_sides
from repcore.stereotypes.debiasers import debiaser_named, default
from repcore.stereotypes.suite import ScoreSuite
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors
from repcore.wording import listed

#: By column. Random directions nearly miss the few along which contextual vectors vary. An axis of
#: shuffled words does not, which makes it the harder control.
CONTROLS = {
    "random_directions": partial(Target.turned, signed=False),
    "shuffled_words": partial(Target.shuffled),
}
CONTROL_FITS = 10
#: The name of a word list, or a source of pairs or poles.
AxisSource = ContrastSource


class DebiasingPlan:
    """Reads its lists at once, so that a fault in them is found before the vectors are loaded."""

    def __init__(
        self, lists: WordLists, method: str, axes: list[AxisSource], rank: int | None, centred: bool
    ) -> None:
        debiaser = debiaser_named(method)
        self._is_default = debiaser is default.METHOD and not axes and not centred
        self._fit_all = default.fit_default if self._is_default else debiaser.fit_all
        rank = rank if rank is not None else default.RANK if self._is_default else 1
        # Only pairs can be centred.
        usual, own = lists.traits if centred else lists.fitting, debiaser.own_targets(lists)
        named = {n: Target.of(c) for n, c in {**lists.fitting, **usual, **lists.groups}.items()}
        chosen = [target for axis in axes for target in _targets(axis, {**named, **own}, lists)]
        targets = chosen or own.values() or map(Target.of, usual.values())
        self.targets = [replace(target, rank=rank, centred=centred) for target in targets]

    def fit(self, vectors: WordVectors) -> Transform:
        try:
            for target in self.targets:
                _name_dropped_words(vectors, target)
            transform = self._fit_all(vectors, self.targets)
        except CoverageError as error:
            advice = "; give poles in the vectors' language with --fitting, or an --axis"
            raise CoverageError(f"{error}{advice * self._is_default}", error.coverage) from None
        removed = sum(len(step.basis) for step in transform.steps)
        if self._is_default and 2 * removed > vectors.dimension:
            raise InputError(
                f"{vectors.name}: the default would remove {removed} of its "
                f"{vectors.dimension} dimensions; give a lower --rank, or an --axis"
            )
        return transform

    def control_scores(self, suite: ScoreSuite) -> dict[str, list[float | None]]:
        """Each control's scores, in the suite's order, as means over several fits."""
        generator, columns = np.random.default_rng(suite.inputs.seed), {}
        for name, alter in CONTROLS.items():
            altered = ([alter(t, generator) for t in self.targets] for _ in range(CONTROL_FITS))
            fits = [self._fit_all(suite.inputs.vectors, targets) for targets in altered]
            values = np.array([[s.value for s in own.values()] for own in suite.score(fits)], float)
            known = (same[np.isfinite(same)] for same in values.T)
            columns[name] = [float(same.mean()) if len(same) else None for same in known]
        return columns


def _targets(axis: AxisSource, named: dict[str, Target], lists: WordLists) -> Iterator[Target]:
    if isinstance(axis, str) and axis in named:
        yield named[axis]
    elif isinstance(axis, str | os.PathLike) and not Path(axis).exists():
        raise InputError(f"{axis}: no such file, and none of the axes {', '.join(named)}")
    else:
        own = lists if lists.asks_for_hard_lists else None
        yield from (Target.of(contrast, own) for contrast in read_contrasts(axis, "axis"))


def _name_dropped_words(vectors: WordVectors, target: Target) -> None:
    if (coverage := look_up_sides(vectors, target.contrast)[2]).dropped:
        notice(
            f"{target.contrast.name}: the axis is fitted on {coverage.found} of {coverage.total} "
            f"{'pairs' if target.contrast.paired else 'words'}; dropped for a missing word: "
            f"{listed(coverage.dropped, 8)}"
        )
