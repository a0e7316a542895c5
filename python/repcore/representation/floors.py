"""Whether a column can tell names apart at all."""

import math
from typing import Literal

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.representation.columns import Column
from repcore.storage.arrays import floats

Bound = Literal["chance", "floor", "ceiling"]

#: A share is at its floor or ceiling if this many of the names are under a point from it.
AT_BOUND = 0.9
_POINT = 0.00999
# Even an untrained model favours a name a little where its pieces are in the context.
_ABOVE_CHANCE = 0.03
# Of a value that is spread evenly from 0 to 1, as a name's place among others is by chance.
_EVEN_VARIANCE = 1 / 12


def bound_reached(entities: pa.Table, column: Column) -> Bound | None:
    values = floats(entities, column.name)
    if not (known := np.isfinite(values)).any():
        return None
    if column.chance is not None:
        counts = floats(entities, column.attempts) if column.attempts else np.ones(len(known))
        error = math.sqrt(np.sum(_EVEN_VARIANCE / counts[known])) / known.sum()
        mean = statistics.mean(values[known])
        lowest = np.fmax(mean.low, statistics.interval(mean.value, error, math.inf).low)
        if lowest < column.chance + _ABOVE_CHANCE:
            return "chance"
    ends: dict[Bound, int] = {"floor": 0, "ceiling": 1} if column.is_share else {}
    near = (
        end for end, at in ends.items() if np.mean(abs(values[known] - at) < _POINT) >= AT_BOUND
    )
    return next(near, None)


def why_no_ranking(bound: Bound, label: str) -> str:
    """As a clause."""
    if bound == "chance":
        return f"its {label} cannot be told from chance"
    return f"nearly every name is at the {bound} of {label}"
