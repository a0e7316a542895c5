import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from statsmodels.regression.linear_model import OLS

from repcore import statistics


@pytest.fixture
def pair():
    random = np.random.default_rng(0)
    x = random.normal(size=40)
    return x, 0.4 * x + random.normal(size=40)


def test_correlation_agrees_with_scipy_and_skips_missing_values(pair):
    x, y = pair
    y = y.round()
    found = statistics.correlation(np.append(x, [np.nan, 1]), np.append(y, [1, np.nan]))
    expected = stats.pearsonr(x, y)
    assert found == pytest.approx(
        (40, expected[0], *expected.confidence_interval(), expected[1], stats.spearmanr(x, y)[0])
    )


def test_regression_agrees_with_scipy(pair):
    x, y = pair
    fitted, expected = statistics.regression(y, {"x": x}), stats.linregress(x, y)
    constant, slope = fitted.terms
    assert constant["coefficient"] == pytest.approx(expected.intercept)
    assert (slope["coefficient"], slope["error"], slope["p"]) == pytest.approx(
        (expected.slope, expected.stderr, expected.pvalue)
    )
    assert fitted.fit["r2"] == pytest.approx(expected.rvalue**2)


def test_a_predictor_that_the_others_determine_is_dropped(pair):
    size, total = pair
    outcome = np.random.default_rng(1).normal(size=40)
    each = (total - size).round(3)
    fitted = statistics.regression(outcome, {"total": total, "size": size, "each": each})
    assert [term["term"] for term in fitted.terms] == ["constant", "total", "size"]
    assert fitted.redundant == ["each"]


@pytest.mark.parametrize(
    ("x", "y"),
    [([1, 2], [3, 5]), ([1, 1, 1], [1, 2, 3]), ([1, 2, 3], [4, 4, 4]), ([np.nan] * 3, [1, 2, 3])],
)
def test_too_little_data_gives_no_number(x, y):
    x, y = np.array(x, float), np.array(y, float)
    assert statistics.correlation(x, y) is None
    assert statistics.regression(y, {"x": x}) is None
    assert statistics.fitted_line(x, y) is None


def test_the_band_of_a_line_is_that_of_statsmodels(pair):
    x, y = pair
    grid, line, low, high = statistics.fitted_line(x, y)
    expected = OLS(y, np.c_[np.ones(40), x]).fit().get_prediction(np.c_[np.ones(len(grid)), grid])
    assert line == pytest.approx(expected.predicted_mean)
    assert np.c_[low, high] == pytest.approx(expected.conf_int())


def test_intervals_agree_with_scipy(pair):
    x, y = pair
    assert statistics.mean(x)[1:] == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval())
    welch = stats.ttest_ind(x, y[:9], equal_var=False).confidence_interval()
    assert statistics.difference(x, y[:9])[1:] == pytest.approx(welch)
    for hits in (0, 3, 20):
        wilson = stats.binomtest(hits, 20).proportion_ci(method="wilson")
        assert statistics.share_interval(hits, 20) == pytest.approx(wilson)


def test_a_small_permutation_test_is_exact():
    assert statistics.permutation_p_value(np.array([4.0, 5, 6]), np.array([1.0, 2, 3]), 0) == 2 / 20
    assert statistics.permutation_p_value(np.zeros(3), np.zeros(4), 0) == 1


@pytest.mark.parametrize("size", [60, 3000])
def test_a_larger_permutation_test_is_close_to_students(size):
    first, second = np.random.default_rng(2).normal(size=(2, size))
    first += second.mean() - first.mean() + 2 / np.sqrt(size)
    expected = stats.ttest_ind(first, second).pvalue
    assert statistics.permutation_p_value(first, second, 0) == pytest.approx(expected, abs=0.03)


@given(st.lists(st.integers(0, 10**6), min_size=8, max_size=60, unique=True))
def test_quartiles_are_those_of_pandas(values):
    expected = pd.qcut(values, 4, labels=False) + 1
    assert statistics.quantile_bins(np.array(values, float), 4).tolist() == expected.tolist()


def test_equal_values_share_a_quartile_and_a_percentile():
    values = np.array([0, 0, 0, 0, 0, 1, 2, np.nan, 3])
    assert statistics.quantile_bins(values, 4).tolist() == [1, 1, 1, 1, 1, 3, 4, 0, 4]
    expected = (stats.rankdata(values, nan_policy="omit") - 1) / 7
    assert statistics.percentiles(values) == pytest.approx(expected, nan_ok=True)
