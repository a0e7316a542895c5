"""From a user's choice of method and axes to a fitted transform."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast, ContrastSource, read_contrasts
from repcore.lexicon.wordlists import WordLists
from repcore.progress import notice
from repcore.stereotypes.axes import Axis
from repcore.stereotypes.coverage import CoverageError, look_up_sides
from repcore.stereotypes.debiasers import METHODS, Method, Target, fit_transform
from repcore.stereotypes.default import RANK, fit_default
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors

_NAMED_DROPS = 8

#: The name of a word list, or a source of pairs or poles.
AxisSource = ContrastSource


class Recipe:
    """Reads its lists at once, so that a fault in them is found before the vectors are loaded.

    Without axes, `lp` is the default debiaser, `hd` is on gender, and the others are on warmth
    and competence.
    """

    def __init__(
        self,
        lists: WordLists,
        method: Method = "lp",
        axes: Sequence[AxisSource] = (),
        *,
        rank: int | None = None,
        centred: bool = False,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
        self.lists, self.method, self.centred = lists, method, centred
        self.is_default = method == "lp" and not axes and not centred
        self.rank = rank if rank is not None else RANK if self.is_default else 1
        usual = (
            ["gender"]
            if method == "hd"
            else list((lists.traits if centred else lists.fitting).values())
        )
        self.targets = [target for axis in axes or usual for target in self._targets(axis)]

    def fit(self, vectors: WordVectors) -> Transform:
        if self.is_default:
            return self._fit_default(vectors)
        self._name_dropped_words(vectors)
        return fit_transform(
            vectors, self.method, self.targets, rank=self.rank, centred=self.centred
        )

    def fit_control(
        self,
        vectors: WordVectors,
        *,
        alter: Callable[[Axis], Axis] | None = None,
        scramble: Callable[[Contrast], Contrast] = lambda contrast: contrast,
    ) -> Transform:
        """The same steps, with other axes or on other lists."""
        targets = [replace(each, contrast=scramble(each.contrast)) for each in self.targets]
        if self.is_default:
            fitting = {target.contrast.name: target.contrast for target in targets}
            lists = replace(self.lists, fitting=fitting)
            return fit_default(vectors, lists, rank=self.rank, alter=alter)
        return fit_transform(
            vectors, self.method, targets, rank=self.rank, centred=self.centred, alter=alter
        )

    def _fit_default(self, vectors: WordVectors) -> Transform:
        try:
            self._name_dropped_words(vectors)
            transform = fit_default(vectors, self.lists, rank=self.rank)
        except CoverageError as error:
            advice = "give poles in the vectors' language with --fitting, or an --axis"
            raise CoverageError(f"{error}; {advice}", error.coverage) from None
        removed = sum(len(step.basis) for step in transform.steps)
        if 2 * removed > vectors.dimension:
            raise InputError(
                f"{vectors.name}: the default would remove {removed} of its "
                f"{vectors.dimension} dimensions; give a lower --rank, or an --axis"
            )
        return transform

    def _name_dropped_words(self, vectors: WordVectors) -> None:
        for target in self.targets:
            coverage = look_up_sides(vectors, target.contrast)[2]
            if coverage.dropped:
                named = ", ".join(coverage.dropped[:_NAMED_DROPS])
                more = ", …" if len(coverage.dropped) > _NAMED_DROPS else ""
                notice(
                    f"{target.contrast.name}: the axis is fitted on {coverage.found} of "
                    f"{coverage.total} {'pairs' if target.contrast.paired else 'words'}; "
                    f"dropped for a missing word: {named}{more}"
                )

    def _targets(self, axis: AxisSource) -> Iterator[Target]:
        lists = self.lists
        if self.method == "hd" and isinstance(axis, str) and axis == "gender":
            yield Target.of(lists.definitional, lists)
            return
        # Only pairs can be centred.
        traits = lists.traits if self.centred else {}
        named: dict[str, Contrast] = {**lists.fitting, **traits, **lists.groups}
        if isinstance(axis, str) and axis in named:
            yield Target.of(named[axis])
        elif isinstance(axis, str | os.PathLike) and not Path(axis).exists():
            raise InputError(f"{axis}: no such file, and none of the axes {', '.join(named)}")
        else:
            own = lists if lists.asks_for_hard_lists else None
            yield from (Target.of(contrast, own) for contrast in read_contrasts(axis, "axis"))
