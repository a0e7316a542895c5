"""Who is served worst, over all three criteria."""

import numpy as np
import pyarrow as pa

from repcore.representation.model_audit import fullest
from repcore.representation.pieces import piece_bins
from repcore.statistics import Floats, percentiles, varies
from repcore.storage.arrays import flags, floats


def shortfall(measured: pa.Table) -> Floats:
    """Each name's mean percentile in pieces, similarity and error rate: 1 is the worst served.

    Splitting moves a name's vector, so its similarity is placed among names of as many pieces.
    A name that the tokenizer cannot spell gets 1. A criterion on which all are equal is skipped.
    One that a name lacks counts as the middle, or its other criteria would weigh more than others'.
    """
    subwords = floats(measured, "subwords")
    criteria = [_places(subwords)]
    if similarity := fullest(measured, "similarity", "template_similarity"):
        values, places = floats(measured, similarity), np.full(len(measured), np.nan)
        for members in piece_bins(subwords).values():
            places[members] = _places(values[members])
        criteria.append(places)
    if accuracy := fullest(measured, "accuracy", "prompt_accuracy"):
        criteria.append(_places(-floats(measured, accuracy)))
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
