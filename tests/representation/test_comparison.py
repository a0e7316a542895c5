from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from repcore.auditing.report.comparison import headlines
from repcore.auditing.report.paths import path_blocks
from repcore.measures.recognizability import Recognizability
from repcore.report.blocks import Chart, Table
from repcore.report.markdown import markdown
from repcore.representation.comparison import ModelComparison, runs_of
from repcore.representation.pieces import SHARED
from repcore.statistics import share_interval
from repcore.storage.arrays import first_row


@pytest.fixture
def model(audit_of):
    def make(name, hits, subwords=None, kind="masked", **columns):
        hits = np.array(hits, float)
        low, high = share_interval(hits, 100)
        audited = audit_of(
            subwords=subwords or [1] * len(hits),
            accuracy=hits / 100,
            accuracy_low=low,
            accuracy_high=high,
            **columns,
        )
        return replace(audited, about=audited.about | {"model": name, "kind": kind})

    return make


def compared(*audits):
    return ModelComparison(audits, audits[0])


def test_differences_are_paired_over_all_names_and_over_those_that_nobody_splits(model):
    before, after = np.array([50, 40, 30, 20, 10, 60]), np.array([55, 41, 38, 20, 2, np.nan])
    tables = compared(
        model("a", before, [1, 1, 1, 2, 1, 1]), model("b", after, [1, 1, 1, 1, 3, 1])
    ).tables
    for subset, rows in (("all", slice(5)), (SHARED, slice(3))):
        found = first_row(tables["differences"], measure="accuracy", subset=subset)
        expected = stats.ttest_rel(after[rows] / 100, before[rows] / 100)
        assert (found["low"], found["high"]) == pytest.approx(expected.confidence_interval())
        assert found["p"] == pytest.approx(expected.pvalue)
        assert (found["better"], found["worse"]) == (3, subset == "all")
    mean = first_row(tables["means"], model="a", measure="accuracy", subset=SHARED)
    assert (mean["n"], mean["mean"]) == (4, pytest.approx(0.45))


def test_only_clear_falls_are_listed_with_newcombes_interval(model):
    old, new = model("a", [50, 50, 50, 50]), model("b", [45, 30, 10, 90], [2, 1, 1, None])
    worse = compared(old, new).tables["worse"].to_pylist()
    assert [(row["measure"], row["entity"]) for row in worse] == [
        *(
            ("subwords", "Name3"),
            ("subwords", "Name0"),
            ("accuracy", "Name2"),
            ("accuracy", "Name1"),
        )
    ]
    expected = confint_proportions_2indep(30, 100, 50, 100, method="newcomb", alpha=0.05 / 4)
    assert (worse[-1]["low"], worse[-1]["high"]) == pytest.approx(expected, abs=0.005)
    assert compared(old, new).tables["better"]["entity"].to_pylist() == ["Name3"]
    assert compared(new, old).tables["better"]["entity"].to_pylist() == [r["entity"] for r in worse]


def test_another_scale_of_cosines_is_no_change(model):
    def geometry(name, similarity):
        z, error = stats.zscore(similarity, ddof=1), np.full(9, similarity.std() / 10)
        return model(name, [0] * 9, similarity=similarity, similarity_z=z, similarity_error=error)

    values = np.linspace(0.3, 0.5, 9)
    old, blurred = geometry("a", values), np.r_[0.49, values[1:]]
    shifted = compared(old, geometry("b", values / 2 + 0.7)).tables
    assert not len(shifted["worse"])
    assert first_row(shifted["differences"], measure="similarity")["worse"] is None
    # A z-score that rises for one name falls for the others, so it gives no verdict.
    moved = compared(old, geometry("c", blurred)).tables
    assert len(moved["worse"]) == len(moved["better"]) == 0


def test_a_causal_models_accuracy_is_not_set_against_a_masked_ones(model):
    tables = compared(model("a", [90, 80]), model("b", [1, 2], kind="causal")).tables
    assert tables["differences"]["measure"].to_pylist() == ["subwords"]
    assert not len(tables["worse"])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["o/m@step10", "o/m@step2", "o/m@main"], {"o/m": [2, 10]}),
        (["a/checkpoint-5", "b/checkpoint-5", "a/checkpoint-9/"], {"a": [5, 9]}),
        (["m@step1000-tokens4B", "m@step2000-tokens8B"], {"m": [1000, 2000]}),
        (["m-seed_0-step_20k", "m-seed_0-step_0k"], {"m-seed_0": [0, 20_000]}),
        (["step1/a", "step2/a", "footstep3", "footstep4"], {}),
    ],
)
def test_steps_are_read_from_names(model, names, expected):
    assert {run.name: run.steps for run in runs_of([model(n, [1]) for n in names])} == expected


def test_paths_and_setbacks_over_a_run(model):
    hits, names = {0: [0, 0], 1: [60, 30], 1000: [20, 70]}, ["<b>A", "B"]
    comparison = compared(
        *(model(f"m@step{step}", hits[step], entity=names) for step in (0, 1000, 1))
    )
    [setback] = comparison.tables["setbacks"].to_pylist()
    assert (setback["entity"], setback["baseline"], setback["after"]) == ("<b>A", "m@step1", 0.2)
    _, each, table = path_blocks(comparison)
    assert isinstance(each, Chart)
    lines = {trace["name"]: trace["y"] for trace in each.figure["data"]}
    assert lines == {"&lt;b&gt;A": [0, 0.6, 0.2], "B": [0, 0.3, 0.7]}
    assert table.rows[1] == {"name": "B", "0": 0, "1": 0.3, "1,000": 0.7}


def test_names_stay_text_in_markdown():
    text = markdown("a_b", "1. <b>[x](y)\n# z", Table([{"name": "a|b", "n": 1}]))
    assert text.splitlines()[::2] == [
        *(r"## a\_b", r"1\. \<b\>\[x\](y)\\n\# z", "| name | n |", r"| a\|b | 1 |")
    ]


def test_a_change_of_accuracy_is_written_in_points(model):
    [headline] = headlines(compared(model("a", [50, 40, 30]), model("b", [55, 50, 45])))
    assert "accuracy of +10.0\xa0points (" in headline
    assert "%" not in headline


def test_no_axis_of_accuracies_that_are_all_zero_reaches_far_below_zero(model):
    audited = model(
        "a", [0] * 8, frequency=np.arange(1.0, 9), predicted=np.zeros(8), region=[*"nnnnssss"]
    )
    charts = [block for block in Recognizability().section(audited) if isinstance(block, Chart)]
    assert len(charts) == 3
    for axis in (chart.figure["layout"]["yaxis"] for chart in charts):
        assert axis.get("rangemode") == "nonnegative" or -0.05 < axis["range"][0] <= 0
