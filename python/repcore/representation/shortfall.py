"""Who is served worst, and how surely."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from repcore.representation.analysis import Analysis, Statistic
from repcore.representation.columns import Column, decisive, fullest, primary
from repcore.representation.floors import bound_reached
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import PIECES, extra_pieces, piece_bins
from repcore.representation.readings import readings_in
from repcore.statistics import CONFIDENCE, Floats, critical_value, percentiles, varies
from repcore.storage.arrays import Row, flags, floats, schema_of

_DRAWS = 200


def criteria(entities: pa.Table, columns: Mapping[str, Column]) -> list[Column]:
    """The decisive column alone, or else all that stand in for it, unless at a floor or ceiling."""
    names = (fullest(entities, each) for each in primary(columns) if each.in_shortfall)
    first = decisive(entities, columns)
    chosen = [first] if first else [columns[name] for name in names if name]
    return [column for column in chosen if not bound_reached(entities, column)]


def shortfall(entities: pa.Table, columns: Mapping[str, Column]) -> Floats:
    """Each name's mean percentile in the criteria: 1 is the worst served.

    Splitting moves a name's vector, so on a varying scale it is placed among names of as many
    pieces. A name that the tokenizer cannot spell gets 1. A criterion on which all are equal is
    skipped. One that a name lacks counts as the middle, or its others would weigh more than usual.
    """
    bins = piece_bins(floats(entities, PIECES)).values()
    places = np.full((len(chosen := criteria(entities, columns)), len(entities)), np.nan)
    for own, column in zip(places, chosen, strict=True):
        values = extra_pieces(entities) if column.name == PIECES else floats(entities, column.name)
        for members in bins if column.scale_varies and bins else [slice(None)]:
            if varies(values[members]):
                own[members] = percentiles(-column.sign * values[members])
    known = np.isfinite(places)
    means = np.nan_to_num(places[known.any(axis=1)], nan=0.5).sum(axis=0)
    means = np.where(known.any(axis=0), means / max(known.any(axis=1).sum(), 1), np.nan)
    return np.where(flags(entities["unknown"]), 1.0, means)


def worst_served(audit: ModelAudit, count: int) -> np.ndarray:
    """At most `count` rows, worst first, all from the worse half. None has the unknown token."""
    scores = shortfall(audit.entities, audit.schema.columns)
    scores[flags(audit.entities["unknown"])] = np.nan
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > 0.5]


def _ranks(analysis: Analysis) -> Iterator[Row]:
    """From the worst, with the range of ranks when every value is drawn anew from its interval."""
    entities = analysis.tables["entities"]
    if not (column := decisive(entities, analysis.columns)) or bound_reached(entities, column):
        return
    every = readings_in(analysis.tables, {}, column).signed(column.sign)
    rows = np.flatnonzero(np.isfinite(every.values))
    known, random = every[rows], np.random.default_rng(analysis.seed)
    drawn = np.empty((_DRAWS, len(rows)), np.int32)
    for ranks in drawn:
        steps = random.normal(size=len(rows)) / critical_value(np.inf)
        values = known.values + steps * np.where(steps < 0, known.below, known.above)
        ranks[np.argsort(values)] = np.arange(1, len(rows) + 1)
    tail = (1 - CONFIDENCE) / 2
    lows, highs = np.quantile(drawn, [tail, 1 - tail], axis=0, method="nearest")
    ordered, names = np.sort(known.values), entities["entity"].take(rows).to_pylist()
    firsts, lasts = (np.searchsorted(ordered, known.values, side) for side in ("left", "right"))
    for name, first, last, low, high in zip(names, firsts + 1, lasts, lows, highs, strict=True):
        place = {"entity": name, "measure": column.name, "rank": first}
        yield place | {"low": min(low, first), "high": max(high, last)}


RANKS = Statistic(schema_of("entity measure", "rank low high"), _ranks)
