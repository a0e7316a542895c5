"""Whether uncertain values stay within a limit, and what would settle it if that is not clear."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from repcore.representation.readings import Readings

# A limit that is met exactly must not fail on rounding: 0.30 − 0.25 is not 0.05 in floating point.
ROUNDING = 1e-9

Status = Literal["kept", "broken", "undecided"]


@dataclass(frozen=True)
class Verdict:
    """A verdict says whether one model keeps one guarantee.

    Attributes:
        model: The model's label.
        guarantee: The guarantee in words.
        passed: Whether it is kept. What is undecided, or was not measured, never is.
        limit: The number that the guarantee states.
        value: The worst name's value, the mean or the gap.
        reason: What was found, in words.
        failing: The names that are clearly past the limit, the worst first.
        unmeasured: The names that it covers and that have no value.
        status: `kept`, `broken` or `undecided`.
        undecided: The names that may be on either side of the limit, the worst first.
        more_sentences: About how many more a name would settle it, if any number would.
    """

    model: str
    guarantee: str
    passed: bool
    limit: float
    value: float | None
    reason: str
    failing: list[str] = field(default_factory=list)
    unmeasured: list[str] = field(default_factory=list)
    status: Status | None = None
    undecided: list[str] = field(default_factory=list)
    more_sentences: int | None = None

    def __post_init__(self) -> None:
        # An audit that was saved without statuses took its values as exact.
        plain = "kept" if self.passed else "broken" if self.failing else "undecided"
        object.__setattr__(self, "status", self.status or plain)


class Placing(NamedTuple):
    """The places of the values that are `past` a limit or `unsure`, the highest first.

    `growth` is how many times its contexts each unsure value would need to be settled.
    """

    past: np.ndarray
    unsure: np.ndarray
    growth: np.ndarray


def compare_to(limit: float, found: Readings, highest: float) -> Placing:
    """Higher is worse, and no value can exceed `highest`.

    Every value must be within the limit, so no correction is needed to say that all are. Any one
    would break it, so saying that takes an interval that allows for their number.
    """
    order = np.argsort(-found.values, kind="stable")
    wide = (found := found[order]).together()
    is_past = wide.low > limit + ROUNDING
    is_unsure = ~is_past & (np.minimum(found.high, highest) > limit + ROUNDING)
    margins = np.where(found.values > limit, wide.below, found.above)[is_unsure]
    with np.errstate(divide="ignore"):
        growth = (margins / (found.values[is_unsure] - limit)) ** 2
    return Placing(order[is_past], order[is_unsure], growth)


def more_contexts(growth: np.ndarray, counts: np.ndarray, is_over: np.ndarray) -> int | None:
    """If the values stay, any one that is over the limit can settle it. Otherwise all must."""
    more = counts * (growth - 1)
    needed = float(more[is_over].min() if is_over.any() else more.max())
    if not math.isfinite(needed):
        return None
    step = 10 ** max(int(math.log10(max(needed, 1))) - 1, 0)
    return max(math.ceil(needed / step) * step, 1)
