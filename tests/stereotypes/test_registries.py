"""A debiaser or a score is registered once, and appears everywhere."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

import repcore
from repcore.stereotypes import debiasers, scores
from repcore.stereotypes.coverage import mean_difference
from repcore.stereotypes.debiasers.base import AXIS_CONTROLS, Debiaser
from repcore.stereotypes.scores.base import Score, Scorer
from repcore.vectors.transform import Step


def fit_mean_difference(vectors, target):
    difference, _ = mean_difference(vectors, target.contrast)
    return [Step("remove", target.turn(difference[None] / np.linalg.norm(difference)))]


def distances(inputs, groups):
    for group in groups:
        difference, coverage = mean_difference(inputs.vectors, group)
        yield Score(float(np.linalg.norm(difference)), coverage)


MEAN_PROJECTION = Debiaser("mp", "MP", fit_mean_difference, AXIS_CONTROLS)
DISTANCE = Scorer(
    name="distance",
    label="distance",
    meaning="The distance is 0 if a group's two sides have one centre.",
    ideal="lower",
    compute=distances,
    finding="The sides lie furthest apart for {subject}.",
)


@pytest.fixture
def register(monkeypatch):
    def add(scorer=DISTANCE):
        monkeypatch.setattr(debiasers, "DEBIASERS", (*debiasers.DEBIASERS, MEAN_PROJECTION))
        monkeypatch.setattr(scores, "SCORERS", (*scores.SCORERS, scorer))

    return add


def row_of(table, **wanted):
    (row,) = (r for r in table.to_pylist() if wanted.items() <= r.items())
    return row


def test_both_appear_in_a_comparison(register, cli, planted_file, benchmarks, tmp_path):
    register()
    outcome = cli("compare", planted_file, "--runs", 3, "--benchmark", benchmarks, "-o", "out")
    result = repcore.Comparison.load(tmp_path / "out")
    for treatment in ("MP on race", "MP on random direction", "MP on random pairs ×2"):
        assert (
            row_of(result.scores, treatment=treatment, score="distance", subject="age")["runs"] == 3
        )
    verdict = row_of(result.verdicts, treatment="MP on race", score="distance")
    assert (verdict["method"], verdict["groups"], verdict["beats"]) == ("mp", ["race"], True)
    assert verdict["value"] < verdict["rival_value"] <= verdict["original"]
    html = (tmp_path / "out" / "report.html").read_text("utf-8")
    for text in (" ".join(outcome.out.split()), html):
        for part in ("MP on race", "distance race", "beats on distance", "controls on distance:"):
            assert part in text
    assert DISTANCE.meaning.replace("'", "&#39;") in html
    assert "MP on race takes distance from" in html


@pytest.mark.parametrize(
    ("ideal", "change"),
    [("lower", "better"), (0, "better"), ("higher", "worse"), (2, "worse"), ("unchanged", "worse")],
)
def test_a_score_is_judged_in_its_own_direction(
    register, cli, planted_file, benchmarks, tmp_path, ideal, change
):
    register(replace(DISTANCE, ideal=ideal))
    arguments = ("--method", "mp", "--axis", "race", "--benchmark", benchmarks, "--report", "r")
    outcome = cli("debias", planted_file, *arguments, "--permutations", 0, "-o", "t.json")
    assert outcome.out.startswith("Applied MP on race.")
    row = row_of(pq.read_table(tmp_path / "r" / "scores.parquet"), score="distance", subject="race")
    assert row["after"] < row["before"]
    assert row["change"] == change
    worse = " ".join(outcome.out.split()).partition("Got worse:")[2]
    assert ("distance race" in worse) == (change == "worse")


def test_a_score_appears_in_bias_and_its_result_opens_without_it(
    register, monkeypatch, planted, tmp_path
):
    register()
    result = repcore.bias(planted, benchmarks=[], permutations=0)
    rows = [row for row in result.scores.to_pylist() if row["score"] == "distance"]
    finding = DISTANCE.finding.format(**max(rows, key=lambda row: row["value"]))
    assert finding in repr(result)
    assert finding in result.report().html()
    result.save(tmp_path)
    monkeypatch.undo()
    loaded = repcore.Bias.load(tmp_path)
    assert loaded.scores == result.scores
    assert "distance" not in repr(loaded)
