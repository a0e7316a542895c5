"""Estimates with their uncertainty, over plain arrays. NaN marks a missing value."""

import itertools
import math
import warnings
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from statsmodels.regression.linear_model import RegressionResults

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

CONFIDENCE = 0.95
SHUFFLES = 1999
RESAMPLES = 1000
QUARTILES, FEWEST_FOR_QUARTILES = 4, 8
QUARTILE_NAMES = {"1": "lowest", "2": "second", "3": "third", "4": "highest"}
# A quantity is logged if its positive values span this ratio.
_WIDE_RANGE = 100
# Past this many values, the means of shuffled groups are as good as normal.
_MOST_SHUFFLED_VALUES = 2000
# A predictor of which the earlier ones leave less than this share unexplained adds only noise.
_LEAST_NEW_VARIANCE = 1e-3
_FEWEST_FOR_OMNIBUS = 20
_POINTS_ON_A_LINE = 40


class Estimate(NamedTuple):
    """A value and its confidence interval, which is NaN where the data cannot give one."""

    value: float
    low: float = math.nan
    high: float = math.nan


class Correlation(NamedTuple):
    n: int
    r: float
    low: float
    high: float
    p: float
    spearman: float


@dataclass(frozen=True)
class Regression:
    """`fit` describes the whole; `terms` has the constant's row, then each predictor's."""

    fit: dict[str, float]
    terms: list[dict[str, Any]]
    redundant: list[str]


def logged(values: Floats) -> Floats:
    """Natural logarithms, with NaN for zero and below."""
    return np.log(values, out=np.full(len(values), np.nan), where=values > 0)


def varies(values: Floats) -> bool:
    """Whether the values present differ by more than rounding."""
    present = values[np.isfinite(values)]
    return len(present) > 1 and bool(np.ptp(present) > 1e-9 * np.abs(present).max())


def z_scores(values: Floats) -> Floats:
    if not varies(values):
        return np.full(len(values), np.nan)
    return (values - np.nanmean(values)) / np.nanstd(values, ddof=1)


def percentiles(values: Floats) -> Floats:
    """Each value's place among those present, from 0 (lowest) to 1. Ties share their mean place."""
    present = np.isfinite(values)
    places = np.full(len(values), np.nan)
    if present.sum() > 1:
        _, position, counts = np.unique(values[present], return_inverse=True, return_counts=True)
        places[present] = (np.cumsum(counts) - (counts + 1) / 2)[position] / (present.sum() - 1)
    return places


def quantile_bins(values: Floats, bins: int) -> NDArray[np.intp]:
    """Bins from 1 to `bins`, and 0 for a missing value. Equal values share a bin."""
    present = np.isfinite(values)
    numbers = np.zeros(len(values), np.intp)
    if present.any():
        edges = np.quantile(values[present], np.arange(1, bins) / bins)
        numbers[present] = np.searchsorted(edges, values[present]) + 1
    return numbers


def critical_value(freedom: ArrayLike, tests: int = 1) -> Floats:
    """How many standard errors an interval reaches, if so many of them are to hold at once."""
    from scipy.special import stdtrit

    return stdtrit(np.minimum(freedom, 1e9), 1 - (1 - CONFIDENCE) / 2 / tests)


def interval(value: float, error: float, freedom: float) -> Estimate:
    """Student's interval around a value with a standard error."""
    margin = error * critical_value(freedom)
    return Estimate(float(value), float(value - margin), float(value + margin))


def mean(values: Floats, *, may_be_constant: bool = False) -> Estimate:
    """Equal values get no interval, unless what they sample `may_be_constant`."""
    n = len(values)
    # They would give one of no width, which is certainty that they do not otherwise hold.
    if n < 2 or not (may_be_constant or varies(values)):
        return Estimate(float(values.mean()) if n else math.nan)
    return interval(values.mean(), values.std(ddof=1) / math.sqrt(n), n - 1)


def share_interval(hits: ArrayLike, attempts: ArrayLike) -> tuple[Floats, Floats]:
    """Wilson's interval, which stays informative at 0 % and 100 %. Takes numbers or arrays."""
    from statsmodels.stats.proportion import proportion_confint

    low, high = proportion_confint(hits, attempts, alpha=1 - CONFIDENCE, method="wilson")
    return np.where(hits == 0, 0.0, low), np.where(hits == attempts, 1.0, high)


def difference(first: Floats, second: Floats) -> Estimate:
    """The first mean minus the second, with Welch's interval."""
    gap = float(first.mean() - second.mean())
    if min(len(first), len(second)) < 2:
        return Estimate(gap)
    a, b = (float(side.var(ddof=1)) / len(side) for side in (first, second))
    if a + b == 0:
        return Estimate(gap)
    freedom = (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1))
    return interval(gap, math.sqrt(a + b), freedom)


def resampling(items: int, resamples: int, seed: int, name: str) -> Floats:
    """Weights that add up to one: equal in row 0, and a bootstrap sample in each further row.

    They depend on the arguments alone, so two measurements of the list `name` are paired.
    """
    generator = np.random.default_rng([seed, zlib.crc32(name.encode())])
    drawn = (
        generator.integers(items, size=(resamples, items)) + np.arange(resamples)[:, None] * items
    )
    counts = np.bincount(drawn.ravel(), minlength=resamples * items).reshape(resamples, items)
    return np.vstack([np.ones(items), counts]).astype(np.float64) / items


def percentile_interval(value: float, draws: Floats | None) -> Estimate:
    """The bootstrap's interval, from the value in each resample."""
    if draws is None or not len(known := draws[np.isfinite(draws)]):
        return Estimate(float(value))
    low, high = np.quantile(known, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(float(value), float(low), float(high))


def student_p_value(t: float, freedom: float) -> float:
    """Two-sided."""
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(t)))


def paired_p_value(changes: Floats) -> float:
    """Student's two-sided test that the mean change is 0. NaN if the changes are all equal."""
    if not varies(changes):
        return math.nan
    error = changes.std(ddof=1) / math.sqrt(len(changes))
    return student_p_value(changes.mean() / error, len(changes) - 1)


@lru_cache(maxsize=8)
def splits(total: int, chosen: int, seed: int) -> Flags:
    """Ways to choose `chosen` of `total` items, one a row: all of them if few, else a sample.

    Row 0 chooses the first items, so that it stands for the split that was observed.
    """
    observed = np.arange(total) < chosen
    if total <= SHUFFLES and math.comb(total, chosen) <= SHUFFLES + 1:
        choices = np.array(list(itertools.combinations(range(total), chosen)))
        rows = np.zeros((len(choices), total), bool)
        np.put_along_axis(rows, choices, True, axis=1)
    else:
        rows = np.tile(observed, (SHUFFLES + 1, 1))
        np.random.default_rng(seed).permuted(rows[1:], axis=1, out=rows[1:])
    rows.flags.writeable = False
    return rows


def split_p_value(statistics: Floats) -> float:
    """The two-sided p-value of row 0 of `splits`, given a difference for every row."""
    sizes = np.abs(statistics)
    return float(np.mean(sizes >= sizes[0] - 1e-6 * sizes.max()))


def permutation_p_value(first: Floats, second: Floats, seed: int) -> float:
    """How often shuffling the values between two groups sets their means at least as far apart."""
    pooled = np.concatenate([first, second])
    if not varies(pooled):
        return 1.0
    pooled = pooled - pooled.mean()
    if len(pooled) <= _MOST_SHUFFLED_VALUES:
        return split_p_value(splits(len(pooled), len(first), seed) @ pooled)
    error = pooled.std(ddof=1) * math.sqrt(1 / len(first) + 1 / len(second))
    tail = math.erfc(abs(first.mean() - second.mean()) / error / math.sqrt(2))
    return max(tail, 1 / (SHUFFLES + 1))


def beside_controls(sizes: Floats) -> tuple[float, float]:
    """The size that 95 % of the controls stay within, and the p-value of row 0 among them."""
    return float(np.quantile(sizes[1:], CONFIDENCE)), float(np.mean(sizes >= sizes[0] - 1e-9))


def pearson(x: Floats, y: Floats) -> float:
    """NaN if either does not vary."""
    return float(np.corrcoef(x, y)[0, 1]) if varies(x) and varies(y) else math.nan


def spearman(x: Floats, y: Floats) -> float:
    return pearson(percentiles(x), percentiles(y))


def correlation(x: Floats, y: Floats) -> Correlation | None:
    """Pearson's r with Fisher's interval, and Spearman's. None if there is nothing to correlate."""
    from scipy.special import betainc, ndtri

    both = np.isfinite(x) & np.isfinite(y)
    x, y, n = x[both], y[both], int(both.sum())
    if n < 3 or math.isnan(r := pearson(x, y)):
        return None
    low = high = math.nan
    if n > 3 and abs(r) < 1:
        margin = ndtri((1 + CONFIDENCE) / 2) / math.sqrt(n - 3)
        low, high = math.tanh(math.atanh(r) - margin), math.tanh(math.atanh(r) + margin)
    p = float(betainc((n - 2) / 2, 0.5, 1 - r * r))
    return Correlation(n, r, low, high, p, spearman(x, y))


def correlations_with(x: Floats, columns: Floats) -> Floats | None:
    """Pearson's r of each column with `x`. None if `x` or the first column says nothing."""
    if len(x) < 3 or not varies(x) or not varies(columns[:, 0]):
        return None
    x, columns = x - x.mean(), columns - columns.mean(axis=0)
    lengths = np.linalg.norm(x) * np.linalg.norm(columns, axis=0)
    return x @ columns / np.where(lengths > 0, lengths, 1)


def correlation_ratios(groups: list[Floats]) -> Floats | None:
    """For each column of the groups' rows, η: the root of the share of variance between groups."""
    if not 2 <= len(groups) < sum(map(len, groups)):
        return None
    every = np.vstack(groups)
    if not varies(every[:, 0]):
        return None
    centre, total = every.mean(axis=0), every.var(axis=0) * len(every)
    between = sum(len(rows) * (rows.mean(axis=0) - centre) ** 2 for rows in groups)
    return np.sqrt(between / np.where(total > 0, total, 1))


def fitted_line(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats, Floats] | None:
    """Points along the least-squares line: their x, their y, and the edges of their band."""
    both = np.isfinite(x) & np.isfinite(y)
    x, y, n = x[both], y[both], int(both.sum())
    if n < 3 or not varies(x) or not varies(y):
        return None
    grid, centred = np.linspace(x.min(), x.max(), _POINTS_ON_A_LINE), x - x.mean()
    slope = centred @ y / (centred @ centred)
    variance = np.sum((y - y.mean() - slope * centred) ** 2) / (n - 2)
    error = np.sqrt(variance * (1 / n + (grid - x.mean()) ** 2 / (centred @ centred)))
    line, margin = y.mean() + slope * (grid - x.mean()), error * interval(0, 1, n - 2).high
    return grid, line, line - margin, line + margin


def regression(outcome: Floats, predictors: dict[str, Floats]) -> Regression | None:
    """Ordinary least squares over the complete rows. None if they are too few or do not vary.

    A predictor that the earlier ones determine is left out, and named in `redundant`.
    """
    from statsmodels.regression.linear_model import OLS

    complete = np.isfinite(np.column_stack([outcome, *predictors.values()])).all(axis=1)
    y = outcome[complete]
    if not varies(y):
        return None
    kept: dict[str, Floats] = {}
    for name, values in predictors.items():
        if _adds_information(values[complete], list(kept.values())):
            kept[name] = values[complete]
    if not kept or len(y) < len(kept) + 2:
        return None
    with warnings.catch_warnings():
        # A perfect fit, which a handful of names can give, divides by a residual of zero.
        warnings.simplefilter("ignore", RuntimeWarning)
        result = OLS(y, np.column_stack([np.ones(len(y)), *kept.values()])).fit()
        columns = {"term": ["constant", *kept], "coefficient": result.params, "error": result.bse}
        columns |= {"t": result.tvalues, "p": result.pvalues}
        columns["low"], columns["high"] = result.conf_int(1 - CONFIDENCE).T
        robust = result.get_robustcov_results("HC3", use_t=True)
        columns |= {"robust_error": robust.bse, "robust_p": robust.pvalues}
        columns["robust_low"], columns["robust_high"] = robust.conf_int(1 - CONFIDENCE).T
        rows = zip(*columns.values(), strict=True)
        terms = [dict(zip(columns, row, strict=True)) for row in rows]
        return Regression(_fit(result), terms, [name for name in predictors if name not in kept])


def _adds_information(values: Floats, earlier: list[Floats]) -> bool:
    if not varies(values):
        return False
    if not earlier:
        return True
    known, new = np.column_stack([z_scores(column) for column in earlier]), z_scores(values)
    residual = new - known @ np.linalg.lstsq(known, new)[0]
    return bool(residual.var() > _LEAST_NEW_VARIANCE * new.var())


def _fit(result: "RegressionResults") -> dict[str, float]:
    from statsmodels.stats.stattools import durbin_watson, jarque_bera, omni_normtest

    residuals = result.resid
    enough = len(residuals) >= _FEWEST_FOR_OMNIBUS
    omnibus = omni_normtest(residuals) if enough else (math.nan, math.nan)
    own = {"r2": "rsquared", "adjusted_r2": "rsquared_adj", "f": "fvalue", "f_p": "f_pvalue"}
    own |= {"log_likelihood": "llf", "aic": "aic", "bic": "bic", "condition": "condition_number"}
    tests = ("omnibus", "omnibus_p", "jarque_bera", "jarque_bera_p", "skew", "kurtosis")
    fit = {name: getattr(result, theirs) for name, theirs in own.items()}
    fit |= zip(tests, (*omnibus, *jarque_bera(residuals)), strict=True)
    return fit | {"n": int(result.nobs), "durbin_watson": durbin_watson(residuals)}


def is_wide(values: Floats) -> bool:
    """Whether a quantity is best seen on a logarithmic scale."""
    positive = values[values > 0]
    is_loggable = len(positive) and not (values < 0).any()
    return bool(is_loggable and positive.max() >= _WIDE_RANGE * positive.min())
