"""What the findings may announce."""

import numpy as np
import pytest

from repcore.auditing.report.summary import findings
from repcore.representation.analysis import Analysis
from repcore.representation.findings import plain_link
from repcore.representation.links import links

N = 160
SUBREGIONS = np.repeat(np.arange(16), 10)


def links_of(audited):
    return links(Analysis(audited.measured, audited.schema.columns, audited.study))


def announced(audited):
    return {(row["measure"], row["column"]) for row in audited.rows("links", announced=True)}


def test_a_link_that_is_only_the_number_of_pieces_is_not_announced(audit_of):
    random = np.random.default_rng(0)
    pieces = random.integers(1, 7, N)
    frequency = np.exp(8 - pieces + random.normal(size=N))
    similarity = 0.5 + 0.05 * pieces + 0.01 * random.normal(size=N)
    audited = audit_of(subwords=pieces, frequency=frequency, similarity=similarity)
    assert (
        audited.row("regressions", measure="similarity", term="log(frequency)", subset="all")["p"]
        < 1e-9
    )
    assert announced(audited) == {("subwords", "frequency")}
    text = " ".join(findings(audited))
    assert "Rarer names are split into more pieces" in text
    assert "shows no clear link to frequency among names of as many pieces" in text


def test_pieces_are_compared_among_names_of_as_many_words(audit_of):
    words = np.arange(N) % 3 + 1
    frequency = np.exp(8 - 2 * words + np.random.default_rng(1).normal(size=N))
    names = [f"N{row}" + " x" * (count - 1) for row, count in enumerate(words)]
    pieces = words + np.arange(N) // 3 % 2
    assert announced(audit_of(entity=names, subwords=pieces, frequency=frequency)) == set()


def test_a_planted_link_is_announced_with_its_interval(audit_of):
    gdp, noise = np.random.default_rng(2).normal(size=(2, N))
    accuracy = 1 / (1 + np.exp(-0.5 * gdp - noise))
    audited = audit_of(subwords=np.ones(N), gdp=np.exp(gdp), accuracy=accuracy)
    (row,) = audited.rows("links", announced=True)
    assert (row["measure"], row["column"], row["n"]) == ("accuracy", "gdp", N)
    assert 0 < row["low"] < row["effect"] < row["high"] < 0.7
    text = " ".join(findings(audited))
    assert f"accuracy goes with gdp, r = {row['effect']:.2f}" in text
    assert "by gdp" in text


def test_covariates_that_cluster_as_the_measures_do_seldom_give_an_alarm(audit_of):
    random = np.random.default_rng(3)

    def clustered():
        return np.exp(random.normal(size=16)[SUBREGIONS] + random.normal(size=N))

    def has_alarm():
        columns = {name: clustered() for name in ("frequency", "gdp", "similarity")}
        audited = audit_of(subwords=np.ones(N), region=SUBREGIONS.astype(str), **columns)
        return any(row["announced"] for row in links_of(audited) if row["column"] != "region")

    assert np.mean([has_alarm() for _ in range(300)]) <= 0.05


@pytest.mark.parametrize(("value", "bound"), [(0.0, "floor"), (1.0, "ceiling")])
def test_a_measure_at_its_bound_has_no_link_and_says_why(audit_of, value, bound):
    accuracy = np.where(np.arange(N) < 12, 0.5, value)
    audited = audit_of(subwords=np.ones(N), frequency=np.arange(N) + 1.0, accuracy=accuracy)
    assert audited.rows("links", measure="accuracy") == []
    assert f"at the {bound} of accuracy" in " ".join(findings(audited))


def test_a_plain_sentence_says_how_much_of_a_gap_is_left_with_the_pieces_equal(audit_of):
    random = np.random.default_rng(4)
    place = np.linspace(0, 1, N)
    pieces = 1 + (random.random(N) > 0.2 + 0.6 * place)
    recognition = 1.1 - 0.2 * pieces + 0.04 * place + 0.002 * random.normal(size=N)
    columns = {"recognition": recognition, "recognition_attempts": [50] * N}
    audited = audit_of(subwords=pieces, frequency=np.exp(9 * place), **columns)
    said = plain_link(audited, "recognition", "fare worse", "fare better")
    assert said.startswith("Rarer names fare worse (7")
    assert "among names of as many pieces the gap is 3\xa0points" in said
