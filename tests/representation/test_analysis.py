"""Statistics and their wording, from tables alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from repcore.auditing.report.summary import findings
from repcore.representation.findings import input_caveats, slope
from repcore.representation.shortfall import shortfall

N = 40
FREQUENCY = np.geomspace(10, 100_000, N)
NOISE = np.random.default_rng(0).normal(size=N)


def test_one_piece_names_are_regressed_apart_from_all(audit_of):
    subwords = np.where(np.arange(N) % 4, 1, 2)
    similarity = 0.8 - 0.01 * np.log(FREQUENCY) + 0.01 * NOISE + 0.05 * subwords
    audited = audit_of(frequency=FREQUENCY, subwords=subwords, similarity=similarity)
    for subset, rows in (("one piece", subwords == 1), ("all", subwords > 0)):
        expected = stats.linregress(np.log(FREQUENCY[rows]), similarity[rows])
        found = slope(audited, "similarity", subset)
        assert (found["n"], found["coefficient"]) == pytest.approx((rows.sum(), expected.slope))
    joint = audited.row("regressions", measure="similarity", predictors="joint", term="subwords")
    assert joint["low"] < 0.05 < joint["high"]


def test_quartiles_are_cut_within_the_subset(audit_of):
    subwords, accuracy = np.where(np.arange(N) < 16, 2, 1), stats.norm.cdf(NOISE)
    audited = audit_of(gdp=FREQUENCY, subwords=subwords, accuracy=accuracy)
    expected = pd.Series(accuracy[16:]).groupby(pd.qcut(FREQUENCY[16:], 4, labels=False)).mean()
    place = {"measure": "accuracy", "subset": "one piece", "by": "gdp"}
    rows = audited.rows("strata", **place)
    assert [row["mean"] for row in rows] == pytest.approx(expected.tolist())
    assert all(0 <= row["low"] < row["mean"] < row["high"] <= 1 for row in rows)
    assert audited.row("gaps", **place)["difference"] == pytest.approx(expected[3] - expected[0])


def test_an_empty_cell_or_a_zero_leaves_only_its_own_regression(audit_of):
    frequency, gdp = FREQUENCY.copy(), FREQUENCY * np.exp(NOISE)
    frequency[0], gdp[1] = 0, np.nan
    audited = audit_of(frequency=frequency, gdp=gdp, subwords=np.ones(N), similarity=NOISE)
    place = {"measure": "similarity", "subset": "all"}
    assert slope(audited, "similarity", "all")["left_out"] == 1
    assert audited.row("regressions", **place, predictors="joint")["left_out"] == 2
    counts = {
        (row["against"], row["scale"]): row["n"] for row in audited.rows("correlations", **place)
    }
    assert counts == {
        ("frequency", "raw"): N,
        ("frequency", "logged"): N - 1,
        ("gdp", "raw"): N - 1,
        ("gdp", "logged"): N - 1,
    }
    _, zero, empty = input_caveats(audited, 5)
    assert "frequency of 0" in zero
    assert zero.endswith(": Name0.")
    assert "No gdp" in empty
    assert empty.endswith(": Name1.")


def test_the_share_in_the_vocabulary_is_of_single_words(audit_of):
    audited = audit_of(
        entity=["Lagos", "Kano", "Port Harcourt", "Leeds", "York"],
        subwords=[1, 2, 2, 1, 1],
        region=["Africa"] * 3 + ["Europe"] * 2,
    )
    rows = audited.rows("vocabulary", by="region")
    assert [(row["group"], row["n"], row["single_words"], row["share"]) for row in rows] == [
        ("Africa", 3, 2, 0.5),
        ("Europe", 2, 2, 1),
    ]


def test_shares_of_guesses_leave_out_names_that_were_never_hidden(audit_of):
    accuracy = np.append(np.full(N, 0.5), np.nan)
    audited = audit_of(subwords=np.ones(N + 1), accuracy=accuracy, predicted=np.arange(N + 1.0))
    row = audited.row("guesses", subset="one piece")
    assert (row["most"], row["least"]) == pytest.approx((345 / 780, 45 / 780))


@pytest.mark.parametrize(
    ("effect", "words"),
    [(-1, "Rarer names are less distinct"), (1, "Rarer names are more distinct"), (0, "no clear")],
)
def test_findings_claim_only_what_the_test_supports(audit_of, effect, words):
    similarity = 0.7 + 0.01 * (effect * np.log(FREQUENCY) + np.tile([1, -1, -1, 1], N // 4))
    audited = audit_of(frequency=FREQUENCY, subwords=np.ones(N), similarity=similarity)
    assert words in findings(audited)[1]


def test_without_recognition_shortfall_is_the_mean_percentile(audit_of):
    audited = audit_of(
        subwords=[1, 1, 3, np.nan],
        unknown=[False, False, False, True],
        similarity=[0.5, 0.6, 0.7, np.nan],
    )
    found = shortfall(audited.entities, audited.schema.columns)
    assert found == pytest.approx([0.25 / 2, 1.25 / 2, 1.5 / 2, 1])


def test_a_name_of_several_words_is_not_served_worse_for_that(audit_of):
    audited = audit_of(entity=["South Africa", "Peru", "Tuvalu"], subwords=[2, 1, 2])
    assert shortfall(audited.entities, audited.schema.columns).tolist() == [0.25, 0.25, 1]


def test_recognition_alone_decides_who_is_served_worst(audit_of):
    recognition = {"recognition": [0.9, 0.8, 0.99, None], "recognition_attempts": [50] * 4}
    audited = audit_of(subwords=[1, 1, 5, 5], accuracy=[0.9, 0.8, 0, 0], **recognition)
    found = shortfall(audited.entities, audited.schema.columns)
    np.testing.assert_array_equal(found, [0.5, 1, 0, np.nan])
