import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from small_audit import NAMES, save_variant

import repcore
from repcore import Audit, InputError
from repcore.representation.guarantees import judge
from repcore.representation.requirements import read_requirements

COLUMNS = {
    "entity": [*"ABCDEFG", "Côte d'Ivoire"],
    "subwords": [1, 1, 1, 1, 1, 1, 2, 4],
    "accuracy": [0.1, 0.2, 0.3, 0.3, 0.5, 0.5, 0.6, 0.8],
    "similarity": [0.9, 0.8, 0.5, 0.5, 0.5, 0.5, 0.5, None],
    "gdp": [1, 2, 3, 4, 5, 6, 7, 8],
    "region": ["south"] * 4 + ["north"] * 4,
}
LAST = COLUMNS["entity"][-1]


@pytest.fixture
def exact(audit_of):
    """An audit whose values have no error."""

    def make(**columns):
        ends = dict.fromkeys(("accuracy_low", "accuracy_high"), columns["accuracy"])
        return audit_of(**columns, **ends, similarity_error=[0.0] * len(columns["accuracy"]))

    return make


def verdict(audited, stated, baseline=None):
    [guarantee] = read_requirements(stated, audited.schema.columns.values()).guarantees
    return judge(guarantee, audited, baseline)


@pytest.mark.parametrize(
    ("stated", "value", "failing", "unmeasured"),
    [
        ({"max_pieces": 4}, 4, [], []),
        ({"max_pieces": 1}, 4, [LAST, "G"], []),
        ({"max_pieces": 2, "except": "Co\u0302te d’Ivoire"}, 2, [], []),
        ({"min_accuracy": 0.3}, 0.1, ["A", "B"], []),
        ({"min_accuracy": 0.3, "entities": ["C", "E"]}, 0.3, [], []),
        ({"min_accuracy": 0.6, "where": {"Region": "north"}}, 0.5, ["E", "F"], []),
        ({"min_accuracy": 0.6, "subset": "several pieces"}, 0.6, [], []),
        ({"min_accuracy": 0.4, "of": "mean"}, 0.4125, [], []),
        ({"min_accuracy": 0.45, "of": "mean"}, 0.4125, [*"ABCD"], []),
        ({"max_similarity": 0.85}, 0.9, ["A"], [LAST]),
        ({"max_similarity": 0.99}, 0.9, [], [LAST]),
        ({"max_similarity": 0.9, "subset": "one piece"}, 0.9, [], []),
        ({"min_prompt_accuracy": 0}, None, [], COLUMNS["entity"]),
        ({"max_gap": 0.55, "by": "gdp"}, 0.55, [], []),
        ({"max_gap": 0.5, "by": "GDP"}, 0.55, ["A", "B"], []),
        ({"max_gap": 0.3, "by": "region"}, 0.375, [*"ABCD"], []),
        ({"max_gap": 0.1, "by": "region", "measure": "similarity"}, 0.175, [*"ABCD"], [LAST]),
        ({"max_gap": 0.9, "by": "pieces"}, 0.8 - 1.9 / 6, [], []),
        ({"max_gap": 0.9, "by": "region", "entities": ["A", "B"]}, None, [], []),
        ({"max_gap": 0.9, "by": "gdp", "subset": "one piece"}, None, [], []),
        ({"max_gap": 0.9}, None, [], COLUMNS["entity"]),
    ],
)
def test_verdicts(exact, stated, value, failing, unmeasured):
    found = verdict(exact(**COLUMNS), stated)
    assert (found.value, found.failing, found.unmeasured) == (
        pytest.approx(value),
        failing,
        unmeasured,
    )
    assert found.passed == (value is not None and not failing and not unmeasured)
    assert all(name in found.reason for name in failing + unmeasured)


def test_a_fall_is_measured_name_by_name(exact):
    old = exact(subwords=[1, 1, 1], accuracy=[0.30, 0.5, 0.9], similarity=[0.5, 0.5, None])
    new = exact(subwords=[1, 2, 1], accuracy=[0.25, 0.1, 1.0], similarity=[0.4, 0.7, 0.1])
    assert verdict(new, {"max_fall": 0.05, "subset": "one piece"}, old).failing == ["Name1"]
    assert verdict(new, {"max_fall": 0.4}, old).passed
    assert verdict(new, {"max_fall": 0, "measure": "pieces"}, old).failing == ["Name1"]
    found = verdict(new, {"max_fall": 0.1, "measure": "similarity"}, old)
    assert (found.failing, found.unmeasured) == (["Name1"], ["Name2"])
    causal = replace(new, about={"model": "m", "kind": "causal"})
    assert not verdict(causal, {"max_fall": 0.99}, old).passed


@pytest.fixture(scope="module")
def bert(tiny_model):
    return tiny_model("bert")


@pytest.fixture
def gate(cli, bert, monkeypatch, tmp_path):
    """Audits with the guarantees given as TOML."""
    monkeypatch.setenv("REPCORE_CACHE", str(tmp_path / "cache"))
    for seed, name in enumerate(("old", "new")):
        save_variant(bert, Path(name), seed)
    Path("names.csv").write_text("name,size\n" + "".join(f"{n},{len(n)}\n" for n in NAMES))
    Path("templates.txt").write_text("I left {}.\n{} won.\n")

    def call(toml, *arguments):
        Path("require.toml").write_bytes(b"\xef\xbb\xbf" + toml.replace("\n", "\r\n").encode())
        options = ["--entities", "names.csv", "--templates", "templates.txt"]
        return cli("audit", *(arguments or ["new"]), *options, "--require", "require.toml")

    return call


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("", "states no limit"),
        ("max_pieces: 3", "not TOML.*line 1"),
        ("max_piece = 3", "did you mean max_pieces"),
        ("[[guarantees]]\nmax_pieces = 3", "did you mean guarantee"),
        ("entities = ['Peru']\n[[guarantee]]\nmax_pieces = 3", "states no limit"),
        ("[[guarantee]]\nmin_accuracy = 20", "guarantee 1: .*write 20% as 0.2"),
        ("max_pieces = '3'", "without quotes"),
        ("max_similarity = nan", "a number"),
        ("max_pieces = 3\nby = 'size'", "by has no effect"),
        ("max_pieces = 3\nentities = ['Gana']", "did you mean Ghana"),
        ("max_pieces = 3\nentities = []", "covers no entity"),
        ("max_pieces = 3\nwhere = { size = '4' }", "holds numbers"),
        ("max_pieces = 3\nmodels = 'nwe'", "no model of the audit matches"),
        ("max_gap = 0.1\nby = 'gdp'", "no column gdp"),
        ("max_template_similarity_z = 1.8", "cannot fail: among these 5 names .* over 1.79"),
        ("max_template_similarity_z = 0.5\nof = 'mean'", "cannot fail"),
        ("max_similarity = 1", "cannot fail"),
        ("max_gap = 1\nby = 'size'", "max_gap = 1 cannot fail"),
        ("baseline = 'nowhere'\nmax_pieces = 3", "baseline has no effect"),
        ("baseline = 'nowhere'\n[[guarantee]]\nmax_pieces = 3", "baseline has no effect"),
        ("max_fall = 0.1", "needs a baseline"),
        ("max_fall = 0.1\nbaseline = 'new'", "no model but its baseline"),
        ("max_fall = 0.1\nbaseline = 'old'", "holds no saved audit"),
    ],
)
def test_a_mistake_in_the_file_is_refused_before_any_work(gate, toml, cause):
    outcome = gate(toml)
    assert (outcome.status, outcome.out) == (2, "")
    assert re.fullmatch(f"error: require.toml.*{cause}.*\n", outcome.err)
    assert not Path("cache").exists()


def test_the_exit_status_gates_a_release(gate, cli):
    assert gate("max_pieces = 2", "new", "-o", "good").status == 0
    assert Audit.load("good").passed
    outcome = gate("[[guarantee]]\nname = 'whole'\nmax_pieces = 1", "new", "-o", "bad")
    assert outcome.status == 1
    for text in (
        outcome.out,
        Path("bad/report.html").read_text(),
        Path("bad/model_card.md").read_text(),
    ):
        assert re.search(r"BROKEN.*whole: pieces at most 1.*Andorra\s+\(2\)", text, re.DOTALL)
    assert json.loads(Path("bad/summary.json").read_text())["passed"] is False
    assert cli("report", "good", "--require", "require.toml").status == 1
    assert Audit.join(["good", "bad"]).passed is None


def test_what_was_not_measured_never_passes(gate):
    outcome = gate("max_similarity = 0.99")
    assert outcome.status == 1
    assert "it needs a corpus" in " ".join(outcome.out.split())
    Path("empty").mkdir()
    assert gate("max_pieces = 9", "new", "empty", "-o", "out").status == 2
    assert [each.passed for each in Audit.load("out").verdicts] == [True, False]


@pytest.mark.slow
def test_a_baseline_is_a_model_of_the_audit_or_a_saved_audit(gate):
    stated = "max_fall = 0\nmeasure = 'template_similarity_z'\n"
    assert gate(stated, "new", "old", "--baseline", "old", "-o", "both").status == 1
    gate("max_pieces = 9", "old", "-o", "release")
    assert gate(f"{stated}baseline = 'release'", "new", "-o", "next").status == 1
    [inside], [saved] = Audit.load("both").verdicts, Audit.load("next").verdicts
    assert inside.undecided == saved.undecided != []
    assert inside.value == saved.value > 0
    assert Audit.load("both").comparison["differences"]["baseline"].unique().to_pylist() == ["old"]

    assert "own input" in gate(f"{stated}baseline = 'release'", "new", "-o", "release").err
    assert "baseline_model must" in gate(f"{stated}baseline = 'both'").err
    with pytest.raises(InputError, match="baseline was audited with other templates"):
        repcore.audit("new", None, "names.csv", require={"max_fall": 0, "baseline": "release"})


def test_a_label_stands_for_every_model_that_had_it(tiny_model):
    first, second = (
        repcore.audit({"m": tiny_model(each)}, entities=["Andorra"], tokenization_only=True)
        for each in ("bert", "gpt2")
    )
    verdicts = Audit.join([first, second]).require({"max_pieces": 2, "models": "m"}).verdicts
    assert [(each.model, each.passed) for each in verdicts] == [("m", True), ("m (2)", False)]


@pytest.mark.parametrize("column", ["x", "norm", "entity"])
def test_a_column_is_not_taken_for_the_one_with_input_before_its_name(tiny_model, column):
    entities = {"name": ["Ghana", "Andorra"], column: ["a", "b"], f"input_{column}": ["b", "a"]}
    result = repcore.audit(tiny_model("bert"), entities=entities, tokenization_only=True)
    assert result.require({"max_pieces": 1, "where": {column: "a"}}).passed
    assert not result.require({"max_pieces": 1, "where": {f"input_{column}": "a"}}).passed


def test_an_audit_that_was_saved_without_recognition_is_judged_on_accuracy(exact):
    old, new = exact(**COLUMNS), exact(**COLUMNS, recognition=COLUMNS["accuracy"])
    assert verdict(new, {"max_fall": 0.1}, new).guarantee.startswith("fall in recognition")
    assert verdict(new, {"max_fall": 0.1}, old).guarantee.startswith("fall in accuracy")
    assert verdict(new, {"max_fall": 0.1, "measure": "recognition"}, old).unmeasured


def test_the_built_in_countries_are_the_same_set_in_every_release(bert, tmp_path):
    repcore.audit(bert, tokenization_only=True).save(tmp_path)
    saved = json.loads((tmp_path / "summary.json").read_bytes())
    saved["entities"]["digest"] = "of an earlier table"
    (tmp_path / "summary.json").write_text(json.dumps(saved))
    stated = {"max_fall": 0, "measure": "pieces", "baseline": tmp_path, "subset": "all"}
    [found] = repcore.audit(bert, tokenization_only=True, require=stated).verdicts
    assert found.value == 0


def test_a_z_score_that_the_measured_names_cannot_reach_is_not_kept(audit_of):
    z = {"template_similarity_z": [-1, -1, 0, 0, 0, 1, 1, None]}
    found = verdict(
        audit_of(subwords=[1] * 8, **z), {"max_template_similarity_z": 2.4, "except": "Name7"}
    )
    assert not found.passed
    assert "cannot fail: among these 7 names" in found.reason
