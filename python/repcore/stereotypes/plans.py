"""From a user's choice of method and axes to a fitted transform, and to its controls' scores."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.contrasts import ContrastSource, read_contrasts
from repcore.lexicon.wordlists import WordLists
from repcore.progress import notice
from repcore.statistics import RESAMPLES
from repcore.stereotypes.axes import Target
from repcore.stereotypes.coverage import CoverageError, look_up_sides
from repcore.stereotypes.debiasers import agnostic, debiaser_named
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.scores.base import Score, ScoreInputs
from repcore.stereotypes.selection import Candidate, select
from repcore.stereotypes.suite import ScoreKey, Scores, ScoreSuite
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors
from repcore.wording import listed

SHUFFLED = "shuffled_words"
#: By column. Random directions nearly miss the few along which contextual vectors vary. An axis of
#: shuffled words does not, which makes it the harder control.
CONTROLS = {
    "random_directions": partial(Target.turned, signed=False),
    SHUFFLED: partial(Target.shuffled),
}
CONTROL_FITS = 10
#: The name of a word list, or a source of pairs or poles.
AxisSource = ContrastSource


class FittedPlan(NamedTuple):
    """`refit` takes the same steps on altered targets. Only the default has `candidates`."""

    transform: Transform
    refit: Callable[[Callable[[Target], Target]], Transform]
    candidates: Sequence[Candidate] = ()

    def control_scores(self, suite: ScoreSuite) -> dict[str, Scores]:
        """Each control's scores, as means over several fits.

        Searches take nearly all the time, so they are made only among contextual vectors, which are
        few. Scores that are summed keep their resamples.
        """
        generator, controls = np.random.default_rng(suite.inputs.seed), {}
        for name, alter in CONTROLS.items():
            fits = [self.refit(partial(alter, generator=generator)) for _ in range(CONTROL_FITS)]
            searched = suite.search(fits) if suite.inputs.vectors.templates else [{}] * len(fits)
            runs = [own | suite.score_lists(fit) for fit, own in zip(fits, searched, strict=True)]
            for run, fit in zip(runs, fits, strict=True) if name == SHUFFLED else ():
                run |= suite.score_summed(fit, RESAMPLES)
            controls[name] = {key: _mean(key, [run[key] for run in runs]) for key in runs[0]}
        return controls


class DebiasingPlan:
    """Reads its lists at once, so that a fault in them is found before the vectors are loaded."""

    def __init__(
        self,
        lists: WordLists,
        method: str | None,
        axes: list[AxisSource],
        rank: int | None,
        centred: bool,
    ) -> None:
        debiaser = agnostic.METHOD if method is None else debiaser_named(method)
        self._names_no_axis = debiaser is agnostic.METHOD and not axes and not centred
        self._is_default, self._rank = self._names_no_axis and method is None, rank
        self._fit_all = agnostic.fit_agnostic if self._names_no_axis else debiaser.fit_all
        rank = agnostic.RANK if rank is None and self._names_no_axis else rank
        # Only pairs can be centred.
        usual = lists.traits if centred or debiaser.needs_pairs else lists.fitting
        own = debiaser.own_targets(lists)
        named = {n: Target.of(c) for n, c in {**lists.fitting, **usual, **lists.groups}.items()}
        chosen = [target for axis in axes for target in _targets(axis, {**named, **own}, lists)]
        targets = chosen or own.values() or map(Target.of, usual.values())
        self.targets = [replace(target, rank=rank, centred=centred) for target in targets]

    def fit(self, inputs: ScoreInputs) -> FittedPlan:
        vectors = inputs.vectors

        def refit(alter: Callable[[Target], Target]) -> Transform:
            return self._fit_all(vectors, [*map(alter, self.targets)])

        try:
            for target in self.targets:
                _name_dropped_words(vectors, target)
            if self._names_no_axis:
                agnostic.notice_kept_frequency(vectors)
            if not self._is_default:
                return FittedPlan(self._fit_all(vectors, self.targets), refit)
            selection = select(inputs, self._rank)
        except CoverageError as error:
            advice = "; give poles in the vectors' language with --fitting, or an --axis"
            raise CoverageError(f"{error}{advice * self._names_no_axis}", error.coverage) from None
        return FittedPlan(selection.fit(), selection.fit, selection.candidates)


def _mean(key: ScoreKey, scores: list[Score]) -> Score:
    """A signed score is averaged by its size, or reversed effects would cancel the others."""
    scorer, values = scorers()[key.score], np.array([score.value for score in scores], float)
    values = scorer.size(values) if scorer.ideal == 0 else values
    known, draws = values[np.isfinite(values)], [s.draws for s in scores if s.draws is not None]
    value = float(known.mean()) if len(known) else None
    return Score(value, scores[0].coverage, draws=np.mean(draws, axis=0) if draws else None)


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
