"""A measure or a kind of model is one class and one registration."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_audit import NAMES

import repcore
from repcore import Audit, InputError, measures
from repcore.measures.base import Measure, Measurement
from repcore.models.base import Capability
from repcore.representation.columns import Column

ENTITIES = {
    "name": [*NAMES, "France", "Paris", "north", "capital", "sea", "river", "town", "wide", "São"],
    "frequency": np.geomspace(10, 20_480, 14).round().tolist(),
    "area": [5, 1, 4, 2, 3, 9, 8, 7, 6, 10, 12, 14, 13, 11],
}
SETTINGS = {"templates": ["I left {}."], "stereotypes": False, "precision": "fp32", "threads": 1}


class Fame(Measure):
    """Rises with frequency, and is halved for a causal model."""

    name, version, needs = "fame", 1, frozenset({Capability.EMBED})
    columns = (Column("fame", "renown", better="higher", bounds=(0, 1)),)

    def run(self, model, stimuli, earlier):
        fame = np.log(stimuli.frequency) / 11 + 0.01 * (np.arange(len(stimuli.names)) % 2)
        return Measurement({"fame": fame / (1 + model.causal)})


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("REPCORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def register(monkeypatch):
    return lambda: monkeypatch.setattr(measures, "MEASURES", (*measures.MEASURES, Fame()))


@pytest.fixture
def ran(monkeypatch):
    """The names of the measures that were really run."""
    names = []
    for kind in (*map(type, measures.MEASURES), Fame):
        monkeypatch.setattr(
            kind,
            "run",
            lambda self, *rest, run=kind.run: names.append(self.name) or run(self, *rest),
        )
    return names


def audit(models, entities=ENTITIES, **settings):
    return repcore.audit(models, None, entities, **SETTINGS | settings)


def test_a_measure_reaches_the_table_the_statistics_and_the_report(register, tiny_model):
    register()
    result = Audit.load(audit(tiny_model("bert")).save("saved"))
    *known, unknown = result.entities["fame"].to_pylist()
    assert known[::2] == pytest.approx(np.log(ENTITIES["frequency"][::2]) / 11)
    assert unknown is None
    for table in ("regressions", "correlations", "strata", "gaps"):
        assert "fame" in result.statistics[table]["measure"].to_pylist()
    for text in (str(result), result.model_card(), Path("saved/report.html").read_text("utf-8")):
        assert "Rarer names have a lower renown" in text
    sections = {section.title: section.blocks for section in result.report().sections}
    assert sections["Fame"][0].title == "Renown against frequency"
    assert "renown" in [column.label for column in sections["All names"][1].columns()]


def test_comparisons_and_guarantees_know_that_higher_is_better(register, tiny_model):
    register()
    models = {"whole": tiny_model("bert"), "halved": tiny_model("gpt2")}
    result = audit(models, {key: column[:-1] for key, column in ENTITIES.items()})
    row, _ = result.comparison["differences"].to_pandas().query("measure == 'fame'").itertuples()
    assert (row.better, row.worse) == (0, 13)
    assert "a change in mean renown of −" in str(result).replace("\n  ", " ")

    def passes(**guarantee):
        return {each.model: each.passed for each in result.require(guarantee).verdicts}

    assert passes(min_fame=0.2) == {"whole": True, "halved": False}
    assert passes(max_gap=0.3, measure="fame") == {"whole": False, "halved": True}
    assert passes(max_fall=0.1, measure="fame", baseline="whole") == {"halved": False}
    assert passes(max_fall=0, measure="fame", baseline="halved") == {"whole": True}
    with pytest.raises(InputError, match="max_fame means nothing"):
        passes(max_fame=0.2)
    with pytest.raises(InputError, match=r"write 20% as 0\.2"):
        passes(min_fame=20)


def test_an_older_audit_opens_and_is_a_baseline_and_nothing_is_redone(register, ran, tiny_model):
    entities = {"name": NAMES, "frequency": [9, 8, 7, 6, 5], "fame": [5, 4, 3, 2, 1]}
    old = audit(tiny_model("bert"), entities)
    old.save("old")
    register()
    ran.clear()

    loaded = Audit.load("old")
    assert loaded.entities["fame"].null_count == len(NAMES)
    assert loaded.entities["input_fame"] == old.entities["fame"]
    assert loaded.entities["template_similarity"] == old.entities["template_similarity"]
    falls = [{"max_fall": 0, "measure": each} for each in ("template_similarity", "fame")]
    new = audit(
        {"new": tiny_model("bert")}, entities, require={"baseline": "old", "guarantee": falls}
    )
    assert ran == ["fame"]
    assert [(each.passed, each.unmeasured) for each in new.verdicts] == [(True, []), (False, NAMES)]
    assert new.by_model[0].about["runtime"] == old.by_model[0].about["runtime"]
    assert "Fame was not measured" in str(Audit.join(["old", new])).replace("\n", " ")


def test_a_new_version_voids_only_its_own_results(ran, tiny_model, monkeypatch):
    audit(tiny_model("bert"), NAMES).save("old")
    monkeypatch.setattr(measures.Distinctiveness, "version", 3)
    ran.clear()
    new = audit(tiny_model("bert"), NAMES)
    assert ran == ["distinctiveness"]
    assert new.summary["method_version"] == 3
    assert new.require({"max_fall": 0, "measure": "pieces", "baseline": "old"}).passed
    with pytest.raises(InputError, match="another version of the method for distinctiveness"):
        new.require({"max_fall": 0, "measure": "template_similarity", "baseline": "old"})
    with pytest.raises(InputError, match="another version of the method for distinctiveness"):
        Audit.join(["old", new])


def test_a_measure_alone_gives_what_it_gives_beside_the_others(ran, tiny_model):
    from lettered_poles import POLES

    audit(tiny_model("gpt2"), NAMES)
    ran.clear()
    more = {"stereotypes": True, "poles": POLES, "questions": "I left {}."}
    added, whole = (audit(tiny_model("gpt2"), NAMES, **more, cache=c) for c in (True, False))
    assert ran[:3] == ["stereotypes", "questions", "recognition"]
    assert (added.entities, added.axes, added.answers) == (
        whole.entities,
        whole.axes,
        whole.answers,
    )
    assert added.entities["warmth"].null_count == 0


HASHING_MODEL = """
import json, sys, zlib
import numpy as np
import repcore
from repcore import models
from repcore.cli import run
from repcore.models.base import Capability, Model

class Letters(Model):
    can = frozenset({Capability.EMBED})

    @classmethod
    def of(cls, source, tokenizer, options):
        if isinstance(source, str) and source.startswith("letters:"):
            model = cls()
            model.name = source
            return model

    def embed(self, spans, poolings, description):
        vectors = np.zeros((len(spans), int(self.name[8:])), np.float32)
        for vector, row in zip(vectors, spans.to_pylist()):
            for letter in row["text"][row["start"] : row["end"]]:
                vector[zlib.crc32(letter.encode()) % len(vector)] += 1
        return dict.fromkeys(poolings, vectors)

models.KINDS = (Letters, *models.KINDS)
open("limits.toml", "w").write("max_template_similarity = 0.99\\nmax_pieces = 9")
one = run(["audit", "letters:64", "-o", "one", "--question", "I left {}."])
two = run(["audit", "letters:64", "letters:8", "-o", "two", "--require", "limits.toml"])
print(json.dumps([one, two, sorted({"torch", "transformers", "tokenizers"} & {*sys.modules})]))
"""


@pytest.mark.slow
def test_a_model_without_a_tokenizer_is_audited_without_torch():
    done = subprocess.run([sys.executable, "-c", HASHING_MODEL], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == [0, 1, []]
    assert "Consistency was not measured: the model has no tokenizer" in done.stdout
    assert "one token" not in done.stdout
    entities = {row["entity"]: row for row in Audit.load("one").entities.to_pylist()}
    assert entities["Niger"]["conflated_with"][0] == "Nigeria"
    assert (entities["Niger"]["subwords"], entities["Niger"]["accuracy"]) == (None, None)
    assert [each.passed for each in Audit.load("two").verdicts] == [True, True, False, False]


def test_a_column_cannot_take_the_name_of_another(register, monkeypatch):
    monkeypatch.setattr(Fame, "columns", (Column("norm"),))
    register()
    with pytest.raises(ValueError, match="a column of one name"):
        measures.audit_schema()
