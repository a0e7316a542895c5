"""Who is served worst, and how surely."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from repcore.representation.analysis import Analysis, Statistic
from repcore.representation.columns import Column, decisive, fullest, primary
from repcore.representation.floors import bound_reached
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import PIECES, extra_pieces, piece_bins
from repcore.representation.samples import Samples
from repcore.statistics import CONFIDENCE, Floats, percentiles, varies
from repcore.storage.arrays import Row, flags, floats, schema_of

_DRAWS, _LEAST = 200, 0.01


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
    entities = analysis.tables["entities"]
    if not (column := decisive(entities, analysis.columns)) or bound_reached(entities, column):
        return
    if column.samples and (samples := Samples.read(analysis.tables[column.samples], column.name)):
        rows = np.flatnonzero(np.isfinite(shares := floats(entities, column.name)))
        found = ranks_from_the_lowest(shares[rows], samples.draws()[rows], analysis.seed)
        for name, rank, low, high in zip(
            entities["entity"].take(rows).to_pylist(), *found, strict=True
        ):
            yield {"entity": name, "measure": column.name, "rank": rank, "low": low, "high": high}


def ranks_from_the_lowest(shares: Floats, draws: Floats, seed: int) -> tuple[np.ndarray, ...]:
    """Each share's rank, and the ends of its 95% range.

    The lowest are partly unlucky, so each is first drawn towards the rest (empirical Bayes).
    """
    mean, noise = shares.mean(), np.mean(1 / draws)
    # The part of a draw's variance that lies between the names, by the method of moments.
    between = (shares.var(ddof=1) / (mean * (1 - mean)) - noise) / max(1 - noise, _LEAST)
    weight = 1 / np.clip(between, _LEAST, 1 - _LEAST) - 1
    hits, misses = shares * draws + weight * mean, (1 - shares) * draws + weight * (1 - mean)
    random, drawn = np.random.default_rng(seed), np.empty((_DRAWS, len(shares)), np.int32)
    for ranks in drawn:
        ranks[np.argsort(random.beta(hits, misses))] = np.arange(1, len(shares) + 1)
    tail = (1 - CONFIDENCE) / 2
    lows, highs = np.quantile(drawn, [tail, 1 - tail], axis=0, method="nearest")
    firsts, lasts = (np.searchsorted(np.sort(shares), shares, side) for side in ("left", "right"))
    return firsts + 1, np.minimum(lows, firsts + 1), np.maximum(highs, lasts)


RANKS = Statistic(schema_of("entity measure", "rank low high"), _ranks)
