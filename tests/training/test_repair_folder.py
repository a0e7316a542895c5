"""A repair replaces only what an earlier repair wrote, and a repair of 0.2.0 opens whole."""

import gc
import json
import shutil
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from clued_corpus import NAMES
from plain_model import PlainModel

import repcore
from repcore import InputError, Repair
from repcore.models.training_documents import read_documents

SAVED = Path(__file__).parents[1] / "saved_by_0_2_0"
OLD = SAVED / "repair"
QUICK = {"sentences": 5, "test_sentences": 2, "threads": 1, "precision": "fp32"}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(params=["command", "save"])
def refused(request, cli, corpus, monkeypatch):
    """Repairs into `out`, which must fail before a model is read and touch nothing."""
    monkeypatch.delattr("repcore.training.methods.Repairer.__post_init__")

    def run():
        before = contents("out")
        if request.param == "save":
            with pytest.raises(InputError) as caught:
                Repair.load(OLD).save("out")
            message = str(caught.value)
        else:
            outcome = cli("repair", OLD, "--corpus", corpus, "-o", "out")
            assert (outcome.status, outcome.err.count("\n")) == (2, 1)
            message = outcome.err
        assert contents("out") == before
        return message

    return run


@pytest.mark.parametrize(
    "name",
    [
        "words.parquet",
        "report.html",
        "generation_config.json",
        "chat_template.jinja",
        "additional_chat_templates/tools.jinja",
        "model-00001-of-00002.safetensors",
        "training_documents.json",
    ],
)
def test_a_users_file_is_not_replaced(refused, name):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("mine")
    assert f"{Path(name)}: no `repcore repair` wrote it" in refused()


@pytest.mark.parametrize(
    ("name", "message"),
    [("chat_template.jinja", "no `repcore repair` wrote it"), ("config.json", "it has changed")],
)
def test_nor_is_one_that_was_put_in_an_earlier_repair(refused, name, message):
    (Repair.load(OLD).save("out") / name).write_text("mine")
    assert f"{name}: {message}" in refused()


def test_a_count_is_not_replaced(refused):
    shutil.copytree(SAVED / "count", "out")
    assert "sentences.parquet: no `repcore repair` wrote it" in refused()


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_file_of_the_corpus_is_not_replaced(tmp_path):
    folder = Repair.load(OLD).save(tmp_path / "out")
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/link.parquet").symlink_to(folder / "sentences.parquet")
    with pytest.raises(InputError, match=r"sentences\.parquet: the output would replace its own"):
        repcore.repair(OLD, tmp_path / "texts", NAMES, output=folder)


def test_the_layout_covers_all_that_a_causal_model_with_chat_templates_saves(tiny_model, corpus):
    plain = PlainModel(tiny_model("gpt2"), True)
    plain.tokenizer.chat_template = {"default": "{{ messages }}", "tools": "{{ tools }}"}
    result = repcore.repair(plain.model, corpus, NAMES, tokenizer=plain.tokenizer, **QUICK)
    names = json.loads((result.folder / "repair.json").read_text())["written"]
    assert {"generation_config.json", "additional_chat_templates/tools.jinja"} <= names.keys()
    assert [n for n in names if not any(fnmatchcase(n, p) for p in Repair.layout.files)] == []


def test_a_temporary_folder_lasts_as_long_as_its_result(corpus):
    result = repcore.repair(OLD, corpus, NAMES, flatten_prior=True, **QUICK)
    gc.collect()
    assert ((folder := result.folder) / "model.safetensors").is_file()
    del result
    gc.collect()
    assert not folder.exists()


def test_a_checkpoint_that_has_changed_is_not_saved_with_the_tables_of_another(tmp_path):
    result = Repair.load(Repair.load(OLD).save(tmp_path / "first"))
    (result.folder / "model.safetensors").write_bytes(b"other")
    with pytest.raises(InputError, match=r"model\.safetensors: .*it has changed"):
        result.save(tmp_path / "second")
    assert contents(tmp_path / "second") == {}


def test_a_repair_of_0_2_0_opens_whole_and_can_be_saved_elsewhere(tmp_path):
    manifest = json.loads((OLD / "repair.json").read_text())
    trained = json.loads((OLD / "training_documents.json").read_text())["documents"]
    old = Repair.load(OLD)
    for result in (old, Repair.load(old.save(tmp_path))):
        assert result.record | {"format_version": 1, "files": manifest["files"]} == manifest
        for name in ("effects", "entities", "sentences", "words"):
            assert getattr(result, name) == pq.read_table(OLD / f"{name}.parquet")
        assert "3 tokens added: 8 of 8 names are now one token." in result.report().html()
        assert "measured neither loss over natural text" in result.report().html()
        assert read_documents(result.folder) == {*trained}
        row = result.sentences.to_pylist()[0]
        answer = PlainModel(result.folder).predict({k: row[k] for k in ("text", "start", "end")})
        assert answer["log_prob"] == pytest.approx(row["log_prob_after"], abs=1e-3)
    assert manifest.items() <= json.loads((tmp_path / "repair.json").read_text()).items()


def test_a_repair_of_0_2_0_is_replaced(repaired, tmp_path):
    folder = shutil.copytree(OLD, tmp_path / "out")
    (folder / "notes.txt").write_text("mine")
    assert Repair.load(repaired("bert").save(folder)).effects == repaired("bert").effects
    assert (folder / "notes.txt").read_text() == "mine"
