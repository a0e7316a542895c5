"""Rank correlations within strata, with errors that allow for unequal variances and clusters."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from repcore.statistics import CONFIDENCE, Floats, interval, percentiles, student_p_value, varies

#: A whole number for each row, equal where rows belong together.
Codes = NDArray[np.intp]

# Fewer rows than this, beyond one for each stratum, give errors that cannot be relied on.
FEWEST_ROWS = 10
# A column is one row against the rest if that has more than this share of its variance.
_MOST_OF_ONE_ROW = 0.5
_TAIL = (1 - CONFIDENCE) / 2


class Association(NamedTuple):
    n: int
    effect: float
    low: float
    high: float
    p: float


def has_company(strata: Codes, known: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The known rows that share their stratum with another. The rest can show nothing."""
    return known & (np.bincount(strata, known)[strata] > 1)


def ranks_within(values: Floats, strata: Codes) -> Floats:
    """Ranks among all the rows, less the mean of each stratum."""
    return _less_means(percentiles(values), strata)


def rank_correlation(
    x: Floats, y: Floats, strata: Codes, clusterings: Sequence[Codes]
) -> Association | None:
    """Of `ranks_within`. The error is at least HC3's, and is widened for the worst clustering."""
    freedom = len(x) - len(np.unique(strata)) - 1
    if freedom < FEWEST_ROWS or min(x.std(), y.std()) < 1e-9:
        return None
    x, y = x / np.linalg.norm(x), y / np.linalg.norm(y)
    if max((x**2).max(), (y**2).max()) > _MOST_OF_ONE_ROW:
        return None
    if abs(r := float(x @ y)) > 1 - 1e-9:
        return Association(len(x), r, r, r, 0.0)
    leverage = 1 / np.bincount(strata)[strata] + x**2
    residuals = (y - r * x) / np.maximum(1 - leverage, 1e-3)
    # Among few rows, HC3 alone is too often small by chance.
    variance = max(float(np.sum((x * residuals) ** 2)), (1 - r * r) / freedom)
    errors = [(variance, freedom), *(_clustered(x, y, variance, freedom, c) for c in clusterings)]
    p, variance, least = max((student_p_value(r / math.sqrt(v), df), v, df) for v, df in errors)
    # A slope's error is √(1 − r²) times that of Fisher's z.
    _, low, high = interval(math.atanh(r), math.sqrt(variance / (1 - r * r)), least)
    return Association(len(x), r, math.tanh(low), math.tanh(high), p)


def _clustered(
    x: Floats, y: Floats, variance: float, freedom: int, clusters: Codes
) -> tuple[float, float]:
    """The variance if a cluster's rows share a part of `y` (Moulton), and Satterthwaite's freedom.

    An `x` that does not cluster loses next to nothing by it, as it would with a sandwich estimate.
    """
    clusters = np.unique(clusters, return_inverse=True)[1]
    sizes, of_x, of_y = (np.bincount(clusters, weights) * 1.0 for weights in (None, x, y))
    if not (pairs := float(sizes @ (sizes - 1))):
        return variance, freedom
    # Both have a norm of 1. Centring on the grand mean took away a part of what clusters share.
    shared = max(float(of_y @ of_y - 1) / pairs + 1 / len(y) ** 2, 0) / (
        1 - 1 / _effective(sizes**2)
    )
    added = shared * max(float(of_x @ of_x) - 1, 0)
    total = variance + added
    between = min(variance * np.sum(of_x**2 / sizes) + added, total)
    few = max(_effective(sizes**2) - 1, 1)
    return total, total**2 / (between**2 / few + (total - between) ** 2 / freedom)


def correlation_ratio(y: Floats, groups: Codes, clusterings: Sequence[Codes]) -> Association | None:
    """η of `ranks_within`, by the F test. Where groups are made of clusters, those are its rows."""
    found = [_analysis_of_variance(y, groups)]
    for clusters in clusterings:
        _, firsts, clusters = np.unique(clusters, return_index=True, return_inverse=True)
        if len(firsts) > len(np.unique(groups)) and np.array_equal(
            groups[firsts][clusters], groups
        ):
            means = np.bincount(clusters, y) / np.bincount(clusters)
            found.append(_analysis_of_variance(means, groups[firsts]))
    tested = [each for each in found if each]
    return max(tested, key=lambda each: each.p)._replace(n=len(y)) if tested == found else None


def _analysis_of_variance(y: Floats, groups: Codes) -> Association | None:
    from scipy.special import fdtrc, ncfdtr, ncfdtrinc

    among = len(np.unique(groups)) - 1
    if among < 1 or (within := len(y) - among - 1) < FEWEST_ROWS // 2 or not varies(y):
        return None
    unexplained = max(_less_means(y, groups).var() / y.var(), 1e-6)
    f = (1 - unexplained) / among / (unexplained / within)

    def eta(tail: float) -> float:
        """The value under which a smaller F than this one has that chance."""
        shift = ncfdtrinc(among, within, tail, f) if ncfdtr(among, within, 0, f) > tail else 0
        return math.sqrt(shift / (shift + len(y)))

    return Association(len(y), eta(0.5), eta(1 - _TAIL), eta(_TAIL), float(fdtrc(among, within, f)))


def difference_within(values: Floats, is_second: NDArray[np.bool_], strata: Codes) -> float:
    """The second group's mean less the first's, within strata. NaN if they share none."""
    side = _less_means(is_second * 1.0, strata)
    return float(side @ values / (side @ side)) if side.any() else math.nan


def beyond_controls(effect: float, controls: Floats) -> float:
    """The chance of so large an effect among ones like `controls`, given a normal tail."""
    return student_p_value(effect / max(math.sqrt(np.mean(controls**2)), 1e-9), len(controls))


def holm(p_values: Sequence[float]) -> Floats:
    """Corrected so that the chance of any false claim is what each alone would have had."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return corrected


def _less_means(values: Floats, codes: Codes) -> Floats:
    return values - (np.bincount(codes, values) / np.maximum(np.bincount(codes), 1))[codes]


def _effective(weights: Floats) -> float:
    """How many equal weights these are worth, and at least two."""
    return max(float(weights.sum() ** 2 / (weights @ weights)), 2)
