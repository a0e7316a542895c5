import json
import shlex
import shutil
from pathlib import Path

import pytest
from clued_corpus import CLUES, NAMES, write_corpus
from plain_model import PlainModel

import repcore
from repcore import InputError
from repcore.auditing.joining import difference
from repcore.measures import Recognizability
from repcore.measures.base import Measurement

QUICK = ["--entities", "names.txt", "--sentences", 8, "--test-sentences", 3, "--threads", 1]


@pytest.fixture
def repair(cli, tiny_model, corpus):
    Path("names.txt").write_text("\n".join(NAMES))
    shutil.copytree(tiny_model("bert"), "model")
    return lambda *more, model="model": cli("repair", model, "--corpus", corpus, *QUICK, *more)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_command_writes_a_checkpoint_and_leaves_the_original(repair):
    original = contents("model")
    outcome = repair("-o", "out")
    assert outcome.status == 0
    assert "3 tokens added: 8 of 8 names are now one token." in outcome.out
    assert contents("model") == original
    assert sorted(contents("out")) == json.loads(Path("out/repair.json").read_text())["files"]
    loaded = repcore.Repair.load("out")
    assert repr(loaded) in outcome.out
    assert loaded.record["command"].startswith("repcore repair model --corpus ")
    assert contents(loaded.save("copy")) == contents("out")


@pytest.mark.slow
def test_the_recorded_command_of_pretraining_repeats_it(repair, cli):
    assert repair("-o", "out", "--method", "pretrain", "--epochs", 1, "--mix", 0.2).status == 0
    first = repcore.Repair.load("out")
    assert cli(*shlex.split(first.record["command"])[1:]).status == 0
    assert repcore.Repair.load("out").record["training"] == first.record["training"]


@pytest.mark.slow
def test_an_earlier_repair_is_replaced_and_any_other_model_is_not(repair):
    shutil.copytree("model", "other")
    outcome = repair("-o", "other")
    assert outcome.status == 2
    assert "config.json: no `repcore repair` wrote it" in outcome.err
    assert contents("other") == contents("model")

    assert repair("-o", "out").status == 0
    Path("out/notes.txt").write_text("mine")
    assert "would replace its own input" in repair("-o", "out", model="out").err
    assert repair("-o", "out", "--seed", 1).status == 0
    assert repcore.Repair.load("out").record["settings"]["seed"] == 1
    assert Path("out/notes.txt").read_text() == "mine"


def test_an_original_that_is_a_repair_is_not_replaced(repaired, corpus, tmp_path, monkeypatch):
    folder = repaired("bert").save(tmp_path / "first")
    original = contents(folder)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for model in (PlainModel(folder).model, "~/first"):
        with pytest.raises(InputError, match="would replace its own input"):
            repcore.repair(model, corpus, NAMES, output=folder)
    second = repcore.repair(folder, corpus, NAMES, sentences=2, flatten_prior=True, threads=1)
    with pytest.raises(InputError, match="would replace its own input"):
        second.save(folder)
    assert contents(folder) == original


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "pretrain", "--flatten-prior"], "--flatten-prior needs --method rows"),
        (["--epochs", 2], "--epochs needs --method pretrain"),
        (["--method", "pretrain", "--mix", 1], "--mix is from 0 to 0.95, not 1"),
        (["--method", "pretrain", "--learning-rate", "nan"], "--learning-rate is from"),
        (["--only", "wanted.txt"], "Narnia: not in the set"),
        (["--backend", "onnx"], "only torch"),
        (["--seed", -1], "the seed must be a whole number from 0"),
    ],
)
def test_bad_settings_give_one_line(repair, options, message):
    Path("wanted.txt").write_text("Peru\nNarnia\n")
    outcome = repair("-o", "out", *options)
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err
    assert not Path("out").exists()


def test_a_set_past_the_limit_is_refused_before_the_model_is_read():
    with pytest.raises(InputError, match="more than the limit of 500,000,000; lower --sentences"):
        repcore.repair("no/model", "no corpus", [f"Town {n}" for n in range(3000)])


@pytest.mark.parametrize("method", ["rows", "pretrain"])
def test_a_huge_name_and_damaged_weights_are_refused_before_the_corpus_is_read(tiny_model, method):
    with pytest.raises(InputError, match=r"is 80 pieces to .*, more than the limit of 32"):
        repcore.repair(
            tiny_model("bert"), "no corpus", ["Peru", " ".join(["Qx"] * 40)], method=method
        )
    model = PlainModel(tiny_model("bert")).model
    model.bert.encoder.layer[2].output.dense.weight.data[0, 0] = float("nan")
    with pytest.raises(InputError, match="its weights hold NaN"):
        repcore.repair(model, "no corpus", NAMES, method=method)


def test_a_model_that_cannot_predict_is_refused_before_the_corpus_is_read(tiny_model):
    masked, causal = PlainModel(tiny_model("bert")), PlainModel(tiny_model("llama"), True)
    with pytest.raises(InputError, match="no trained language-model head"):
        repcore.repair(masked.model.base_model, "no corpus", NAMES)
    masked.tokenizer.mask_token = None
    with pytest.raises(InputError, match="the tokenizer has no mask token"):
        repcore.repair(masked.model, "no corpus", NAMES, tokenizer=masked.tokenizer)
    causal.model.config.is_causal = False
    with pytest.raises(InputError, match="tokens see those after them"):
        repcore.repair(causal.model, "no corpus", NAMES)


def test_one_document_cannot_be_split(tiny_model):
    text = " ".join(f"We left Peru for the sea in {year}." for year in range(1900, 1950))
    with pytest.raises(InputError, match="from several documents"):
        repcore.repair(tiny_model("bert"), [text], ["Peru", "Chad"])


def test_the_findings_say_where_before_and_after_are_not_what_they_seem(tiny_model, tmp_path):
    clues = {"Andorra": "sea", "Dominica": "far", "Москва": "town"}
    corpus = write_corpus(tmp_path / "corpus.jsonl", 60, clues)
    names, options = ["Andorra", "DOMINICA", "Москва"], {"test_sentences": 3, "threads": 1}
    result = repcore.repair(tiny_model("bert"), corpus, names, ignore_case=True, **options)
    page = result.report().html()
    assert "In 33% of the chosen names" in page
    assert "1 name held the unknown token" in page
    assert "a mask for each piece" in page


def test_counts_without_ordinary_sentences_serve(tiny_model, corpus):
    counts = repcore.count(corpus, NAMES)
    result = repcore.repair(tiny_model("bert"), counts, NAMES, test_sentences=8, threads=1)
    assert len(set(result.words["context"].to_pylist())) == 4


@pytest.mark.slow
def test_a_later_audit_and_a_later_repair_skip_the_training_documents(
    repaired, tiny_model, corpus, monkeypatch
):
    first, shown = repaired("bert"), []
    trained = {*json.loads((first.folder / "training_documents.json").read_text())["documents"]}
    lines = map(json.loads, corpus.read_text().splitlines())
    seen = {text for line in lines if line["id"] in trained for text in line["text"].split("\n")}

    def run(self, model, stimuli, earlier):
        shown.append(stimuli.sentences["text"].to_pylist())
        return Measurement()

    monkeypatch.setattr(Recognizability, "run", run)
    options = {"templates": ["I left {}."], "stereotypes": False, "sentences": 10, "cache": False}
    before, after = (
        repcore.audit(model, corpus, NAMES, **options)
        for model in (tiny_model("bert"), first.folder)
    )
    assert seen & {*shown[0]}
    assert len(shown[1]) == 10 * len(NAMES)
    assert not seen & {*shown[1]}
    assert after.entities["frequency"] == before.entities["frequency"]
    assert "audit these models in one run" in difference(before.record, after.record)

    second = repcore.repair(first.folder, corpus, NAMES, seed=1, flatten_prior=True, threads=1)
    assert not trained & {*second.sentences["document"].to_pylist()}
    recorded = json.loads((second.folder / "training_documents.json").read_text())["documents"]
    assert trained <= {*recorded}


def test_names_and_columns_stay_text(tiny_model, tmp_path):
    clues = {"Peru [red] town": "sea", "Chad <b onclick": "north"} | CLUES
    corpus = write_corpus(tmp_path / "corpus.jsonl", 40, clues)
    entities = {"name": list(clues), "chosen": range(len(clues)), "<script>": range(len(clues))}
    result = repcore.repair(tiny_model("bert"), corpus, entities, test_sentences=3, threads=1)
    page = result.report().html()
    assert "Chad &lt;b onclick" in page
    assert "<b onclick" not in page
    assert "of <script>" not in page
    assert result.entities["input_chosen"].to_pylist() == list(range(len(clues)))


def test_a_damaged_record_is_named(repaired, tmp_path):
    folder = repaired("bert").save(tmp_path / "copy")
    (folder / "training_documents.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match=r"training_documents\.json: its format 2 needs a newer"):
        repcore.audit(folder, entities=NAMES)
    (folder / "repair.json").write_text('{"format_version": 1, "files": ["../mine.txt"]}')
    with pytest.raises(InputError, match=r"repair\.json: not as .* outside its folder"):
        repcore.Repair.load(folder)
