"""Who is served worst, over all the columns that are criteria of it."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from repcore.representation.columns import Column, fullest
from repcore.representation.pieces import PIECES, piece_bins
from repcore.statistics import Floats, percentiles, varies
from repcore.storage.arrays import flags, floats


def shortfall(measured: pa.Table, columns: Iterable[Column]) -> Floats:
    """Each name's mean percentile in the criteria: 1 is the worst served.

    Splitting moves a name's vector, so on a varying scale it is placed among names of as many
    pieces. A name that the tokenizer cannot spell gets 1. A criterion on which all are equal is
    skipped. One that a name lacks counts as the middle, or its others would weigh more than usual.
    """
    bins, criteria = piece_bins(floats(measured, PIECES)).values(), []
    for column in columns:
        if column.in_shortfall and (name := fullest(measured, column)):
            values, places = -column.sign * floats(measured, name), np.full(len(measured), np.nan)
            for members in bins if column.scale_varies and bins else [slice(None)]:
                places[members] = _places(values[members])
            criteria.append(places)
    telling = [np.nan_to_num(each, nan=0.5) for each in criteria if np.isfinite(each).any()]
    means = np.mean(telling, axis=0) if telling else np.full(len(measured), np.nan)
    return np.where(flags(measured["unknown"]), 1.0, means)


def _places(values: Floats) -> Floats:
    return percentiles(values) if varies(values) else np.full(len(values), np.nan)


def worst_served(entities: pa.Table, count: int) -> pa.Table:
    """At most `count` rows, worst first, all from the worse half."""
    scores = floats(entities, "shortfall")
    order = np.argsort(-scores, kind="stable")[:count]
    return entities.take(order[scores[order] > 0.5])
