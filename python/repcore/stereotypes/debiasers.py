"""The four debiasers of the paper. Each turns an axis into one step of a transform."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast, Words
from repcore.lexicon.wordlists import WordLists
from repcore.stereotypes.axes import Axis, fit_axis
from repcore.stereotypes.coverage import look_up_sides
from repcore.vectors.cosine import unit_rows
from repcore.vectors.transform import Step, Transform
from repcore.vectors.words import WordVectors

Method = Literal["lp", "pp", "sub", "hd"]

METHODS = get_args(Method)
#: `shift` is no debiaser but a control: it adds the mean that PP adds, and does nothing else.
LABELS = {"lp": "LP", "pp": "PP", "sub": "Sub", "hd": "HD", "shift": "shift"}


@dataclass(frozen=True)
class Target:
    """What to remove. Hard debiasing also needs words to `keep` and pairs to `equalize`."""

    contrast: Contrast
    keep: Words = ()
    equalize: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, contrast: Contrast, lists: WordLists | None = None) -> "Target":
        """Hard debiasing keeps and equalises what `lists` say, or else the contrast's own words."""
        if lists is not None:
            return cls(contrast, lists.gendered, tuple(lists.equalize.pairs))
        return cls(contrast, contrast.words, tuple(contrast.pairs) if contrast.paired else ())


def fit_transform(
    vectors: WordVectors,
    method: str,
    targets: Sequence[Target | Contrast],
    *,
    rank: int = 1,
    centred: bool = False,
    alter: Callable[[Axis], Axis] | None = None,
) -> Transform:
    """One step for each target, fitted on the vectors as the earlier steps leave them.

    `alter` changes each axis before it is used, which is how controls are made.
    """
    if method not in LABELS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    transform = Transform(space=vectors.space)
    for given in targets:
        target = given if isinstance(given, Target) else Target.of(given)
        look_up_sides(vectors, target.contrast)
        current = transform.apply_to_words(vectors, target.contrast.words)
        if method == "hd":
            current = current.with_matrix(unit_rows(current.matrix, threads=1))
        axis = fit_axis(current, target.contrast, rank, centred=centred)
        transform = transform.then(_step(method, alter(axis) if alter else axis, target))
    return transform


def _step(method: str, axis: Axis, target: Target) -> Step:
    label, no_basis = f"{LABELS[method]} on {axis.name}", np.empty((0, len(axis.mean)))
    match method:
        case "lp":
            return Step(label, "remove", axis.basis, seen=axis.words)
        case "pp":
            return Step(label, "damp", axis.basis, axis.mean, seen=axis.words)
        case "sub":
            return Step(label, "remove", no_basis, -axis.basis.sum(axis=0), seen=axis.words)
        case "shift":
            return Step(label, "remove", no_basis, axis.mean, seen=axis.words)
    equalize = _in_each_case(target.equalize)
    return Step(label, "neutralize", axis.basis, None, target.keep, equalize, axis.words)


def _in_each_case(pairs: Iterable[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
    cases = (str, str.lower, str.title, str.upper)
    return tuple(dict.fromkeys((case(a), case(b)) for a, b in pairs for case in cases))
