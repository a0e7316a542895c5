"""Against scipy and statsmodels, and against their own promises on seeded data."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

from repcore import associations
from repcore.associations import correlation_ratio, rank_correlation, ranks_within

N = 120
CLUSTERS = np.repeat(np.arange(15), 8)
ONE_STRATUM = np.zeros(N, int)


def correlate(x, y, strata=ONE_STRATUM, clusterings=()):
    return rank_correlation(ranks_within(x, strata), ranks_within(y, strata), strata, clusterings)


def clustered(random):
    return random.normal(size=15)[CLUSTERS] + random.normal(size=N)


def test_one_stratum_gives_spearman_s_correlation():
    x, y = np.random.default_rng(0).normal(size=(2, N))
    assert correlate(x, np.round(x + y)).effect == pytest.approx(
        stats.spearmanr(x, np.round(x + y))[0]
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_p_value_is_the_larger_of_two_regressions_with_a_term_for_each_stratum(seed):
    random = np.random.default_rng(seed)
    strata = random.integers(3, size=N)
    x = random.normal(size=N) + strata
    y = 0.2 * x + strata + random.normal(size=N) * (1 + abs(x))
    design = np.column_stack([stats.rankdata(x), np.eye(3)[strata]])
    model = sm.OLS(stats.rankdata(y), design)
    fits = model.fit(cov_type="HC3", use_t=True), model.fit()
    assert correlate(x, y, strata).p == pytest.approx(max(fit.pvalues[0] for fit in fits))


def test_columns_that_only_share_their_clusters_are_not_linked():
    random = np.random.default_rng(2)
    pairs = [(clustered(random), clustered(random)) for _ in range(400)]
    naive, aware = (
        np.mean([correlate(*pair, clusterings=given).p < 0.05 for pair in pairs])
        for given in ([], [CLUSTERS])
    )
    assert aware <= 0.06 < 0.15 < naive


def test_clusters_cost_a_column_that_ignores_them_little():
    random = np.random.default_rng(3)
    y = clustered(random)
    x = random.normal(size=N)
    plain, aware = correlate(x, y), correlate(x, y, clusterings=[CLUSTERS])
    assert 1 <= (aware.high - aware.low) / (plain.high - plain.low) < 1.25


def test_too_few_rows_and_constants_give_nothing():
    assert correlate(np.arange(11.0), np.arange(11.0), np.zeros(11, int)) is None
    assert correlate(np.eye(N)[0], np.eye(N)[0]) is None
    assert correlate(np.ones(N), np.arange(float(N))) is None
    assert correlate(np.arange(float(N)), CLUSTERS % 2 * 1.0, CLUSTERS % 2) is None


def test_groups_made_of_clusters_are_judged_by_the_clusters_means():
    y, groups = clustered(np.random.default_rng(4)), CLUSTERS % 3
    by_row, by_cluster = (correlation_ratio(y, groups, given) for given in ([], [CLUSTERS]))
    means = y.reshape(15, 8).mean(axis=1)
    assert by_row.p == pytest.approx(stats.f_oneway(*(y[groups == g] for g in range(3)))[1])
    assert by_cluster.p == pytest.approx(stats.f_oneway(*(means[g::3] for g in range(3)))[1])
    assert by_row.low <= by_row.effect < by_row.high < 1


def test_holm():
    p = [0.04, 0.001, 0.03, 0.9, 0.011]
    assert associations.holm(p) == pytest.approx(multipletests(p, method="holm")[1])
    assert len(associations.holm([])) == 0
