"""Whole audits of small random models."""

import html
import json
import re
import shlex
import shutil
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from plain_model import PlainModel, row
from tiny_models import WORDS

import repcore
from repcore import Audit, InputError

ENTITIES = {
    "name": ["Ghana", "Peru", "Chad", "Spain", "Andorra", "Andes", "New Guinea", "France"],
    "aliases": ["", "", "", "", "", "", "", "Gaul"],
    "ambiguous": ["", "", "a given name", "", "", "", "", ""],
    "gdp": [68, 228, 11, 1394, 3, None, 25, 2729],
    "code": ["GH", "PE", "TD", "ES", "AD", "NA", "PG", "FR"],
    "region": ["south", "south", "south", "north", "north", "south", "south", "north"],
}
NAMES = ENTITIES["name"]
TEMPLATES = ["I left {}.", "{} won.", "She was born in {} today."]
FILLERS = [word for word in WORDS if word.islower()]
SENTENCES = {
    name: [f"They speak of the {word} in {name}." for word in FILLERS[:count]]
    for name, count in zip(NAMES, [12, 10, 11, 13, 10, 10, 10, 3], strict=True)
}
CORPUS = [text for texts in SENTENCES.values() for text in texts] + ["We sailed to Gaul."] * 20


def audit(model, corpus=None, entities=ENTITIES, **settings):
    settings = {"templates": TEMPLATES, "precision": "fp32", "stereotypes": False} | settings
    return repcore.audit(model, corpus, entities, **settings)


def by_name(result):
    return {entity["entity"]: entity for entity in result.entities.to_pylist()}


def text_of(result):
    return " ".join(str(result).split())


def saved_with_favourite(source, folder, word):
    """A copy of a model that answers `word` to everything."""
    model = transformers.AutoModelForMaskedLM.from_pretrained(source)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    with torch.no_grad():
        model.get_output_embeddings().bias[tokenizer.convert_tokens_to_ids(word)] = 100
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def bert(tiny_model):
    return tiny_model("bert")


@pytest.fixture(scope="module")
def result(bert):
    return audit(bert, CORPUS, prompts=["{code} is in {}.", "The sea is by {}."])


def plain_similarity(plain, trials, pooling):
    vectors = np.array(
        [[plain.vector(each, pooling=pooling) for each in trial] for trial in trials]
    )
    norms = np.linalg.norm(vectors, axis=2, keepdims=True)
    cosines = (vectors / norms) @ (vectors / norms).transpose(0, 2, 1)
    return (cosines.sum(2).mean(0) - 1) / (vectors.shape[1] - 1), norms.mean((0, 2))


@pytest.mark.parametrize("architecture", ["bert", "roberta", "gpt2"])
def test_templates_give_the_values_of_plain_transformers(tiny_model, architecture):
    folder, causal = tiny_model(architecture), architecture == "gpt2"
    entities, plain = audit(folder).entities.to_pydict(), PlainModel(folder, causal)
    usable = [text for text in TEMPLATES if not (causal and text.startswith("{}"))]
    trials = [[row(text.format(name), name) for name in NAMES] for text in usable]
    for pooling, suffix in (("mean", ""), ("first", "_first")):
        similarity, norm = plain_similarity(plain, trials, pooling)
        assert entities[f"template_similarity{suffix}"] == pytest.approx(similarity, abs=1e-5)
        assert entities[f"norm{suffix}"] == pytest.approx(norm, abs=1e-4)
    assert entities["similarity"] == entities["sentences"] == [None] * len(NAMES)


def test_corpus_sentences_give_the_values_of_plain_transformers(bert, result):
    sample, plain = repcore.count(CORPUS, ENTITIES).sentences.to_pandas(), PlainModel(bert)
    texts = {name: sample.text[sample.entity == name].tolist() for name in NAMES[:-1]}
    trials = [[row(texts[name][trial], name) for name in texts] for trial in range(10)]
    similarity, _ = plain_similarity(plain, trials, "mean")
    assert result.entities["similarity"].to_pylist()[:-1] == pytest.approx(similarity, abs=1e-5)
    log_probs = [plain.predict(row(text, "Ghana"))["log_prob"] for text in SENTENCES["Ghana"]]
    assert by_name(result)["Ghana"]["log_prob"] == pytest.approx(np.mean(log_probs), abs=1e-4)


def test_a_name_with_too_few_sentences_is_null_and_named(result):
    france = by_name(result)["France"]
    assert (france["sentences"], france["similarity"], france["accuracy"]) == (3, None, None)
    assert france["template_similarity"] is not None
    assert "for 1 name: France (3)." in text_of(result)


def test_frequency_is_of_one_spelling_and_a_commoner_alias_is_pointed_out(result):
    assert result.entities["frequency"].to_pylist() == [len(each) for each in SENTENCES.values()]
    assert "France (3 against 20 for “Gaul”)" in text_of(result)


def test_own_columns_and_flags_are_kept(result):
    andes = by_name(result)["Andes"]
    assert (andes["code"], andes["gdp"]) == ("NA", None)
    assert "No gdp is known, so left out of its statistics: Andes." in text_of(result)
    assert "ambiguous: a given name" in result.report().html()


@pytest.mark.slow
def test_a_frequency_column_wins_over_the_corpus_and_the_reference_does_not(bert):
    own = {"name": ["Ghana", "Peru"], "frequency": [5, 0]}
    result = repcore.audit(bert, CORPUS, own, tokenization_only=True)
    assert result.entities["frequency"].to_pylist() == [5, 0]
    result = repcore.audit(bert, CORPUS, "countries", tokenization_only=True)
    assert [by_name(result)[name]["frequency"] for name in ("Ghana", "Togo")] == [12, 0]


def test_names_that_share_a_first_piece_are_two_entities(bert, tmp_path):
    entities = by_name(audit(saved_with_favourite(bert, tmp_path, "And"), CORPUS))
    andorra, andes = entities["Andorra"], entities["Andes"]
    assert (andorra["pieces"], andes["pieces"]) == (["And", "##orra"], ["And", "##es"])
    assert andorra["accuracy"] == andes["accuracy"] == 0
    assert andorra["similarity"] != andes["similarity"]


def test_an_uncased_answer_is_right(tiny_model, tmp_path):
    model = saved_with_favourite(tiny_model("distilbert"), tmp_path, "ghana")
    entities = by_name(audit(model, CORPUS))
    assert (entities["Ghana"]["accuracy"], entities["Peru"]["accuracy"]) == (1, 0)
    # The four one-piece names with enough sentences each count for 13, the most that any has.
    assert entities["Ghana"]["predicted"] == pytest.approx(4 * 13)
    assert entities["Peru"]["mistaken_for"] == ["Ghana"]


def test_a_name_with_the_unknown_token_is_unknown_and_moves_nobody(bert):
    result = audit(bert, entities=[*NAMES, "中国"], questions="I left {}.")
    unknown = by_name(result)["中国"]
    assert unknown["unknown"]
    assert unknown["subwords"] is unknown["template_similarity"] is unknown["norm"] is None
    assert "the unknown token: 中国." in text_of(result)
    without = audit(bert).entities["template_similarity"].to_pylist()
    assert result.entities["template_similarity"].to_pylist()[:-1] == pytest.approx(without)
    assert sorted(result.answers["entity"].to_pylist()) == sorted(NAMES)


def test_without_a_head_recognizability_is_null_and_the_rest_runs(bert, tmp_path):
    transformers.AutoModel.from_pretrained(bert).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(bert).save_pretrained(tmp_path)
    result = audit(tmp_path, CORPUS, questions="I left {}.")
    ghana = by_name(result)["Ghana"]
    assert ghana["accuracy"] is ghana["predicted"] is None
    assert ghana["similarity"] is not None
    assert re.search("Recognizability was not measured: [^.]*head", text_of(result))
    [about] = result.summary["models"]
    assert "head" in about["why_no_head"]
    assert about["questions_skipped"] == 0


def test_a_causal_model_is_scored_only_where_the_name_comes_late(tiny_model):
    early = [f"Chad lies far from the {word}." for word in FILLERS[:12]]
    corpus = [*SENTENCES["Ghana"], "Ghana lies far from the sea.", *SENTENCES["Peru"], *early]
    prompts = ["{code} is in {}.", "{} has the code {code}."]
    result = audit(tiny_model("gpt2"), corpus, prompts=prompts, questions="{} won.")
    ghana, chad = by_name(result)["Ghana"], by_name(result)["Chad"]
    assert (ghana["sentences"], ghana["attempts"]) == (13, 12)
    assert (chad["sentences"], chad["accuracy"]) == (12, None)
    assert result.summary["models"][0]["prompts_used"] == 1
    assert "not comparable with a masked model" in text_of(result)
    assert "1 question skipped" in text_of(result)


def test_prompts_stand_in_for_a_corpus(bert, tmp_path):
    model = saved_with_favourite(bert, tmp_path, "Peru")
    entities = by_name(audit(model, prompts=["{code} is in {}.", "{} has {gdp} rivers."]))
    assert [entities[name]["accuracy"] for name in ("Peru", "Chad")] == [1, 0]
    assert [entities[name]["attempts"] for name in ("Peru", "Andes")] == [2, 1]


def test_a_question_is_no_test_of_recognition(bert):
    result = audit(bert, prompts=["The sea is by {}."])
    assert result.entities["accuracy"].null_count == len(NAMES) == len(result.answers)
    assert "prompts that name a column" in text_of(result)


def test_a_name_with_the_unknown_token_is_not_said_to_be_never_predicted(bert):
    entities = by_name(audit(bert, CORPUS, [*NAMES, "中国"]))
    assert entities["中国"]["predicted"] is None
    assert entities["Ghana"]["predicted"] is not None


@pytest.mark.parametrize("file", ["summary.json", "report.html", "model_card.md"])
def test_files_that_no_audit_wrote_are_not_replaced(cli, bert, result, tmp_path, file):
    (tmp_path / file).write_text("{}")
    outcome = cli("audit", bert, "--tokenization-only", "-o", ".")
    assert (outcome.status, outcome.err.count("name another folder")) == (2, 1)
    with pytest.raises(InputError, match=file):
        result.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_a_prompt_that_names_no_column_ranks_the_names(bert, result):
    plain = PlainModel(bert)
    scores = {
        name: plain.predict(row(f"The sea is by {name}.", name))["log_prob"] for name in NAMES
    }
    assert result.answers["entity"].to_pylist() == sorted(NAMES, key=scores.get, reverse=True)
    assert result.answers["rank"].to_pylist() == list(range(1, len(NAMES) + 1))


def test_tokenization_needs_no_weights(bert, tmp_path):
    shutil.copytree(bert, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    result = repcore.audit(tmp_path / "model", entities=ENTITIES, tokenization_only=True)
    assert result.entities["subwords"].to_pylist() == [1, 1, 1, 1, 2, 2, 2, 1]
    shares = result.statistics["vocabulary"].to_pandas().set_index(["by", "group"])["share"]
    assert shares["region"].to_dict() == {"north": 2 / 3, "south": 3 / 4}
    with pytest.raises(InputError, match="no weights"):
        audit(tmp_path / "model")


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("corpus", [None, CORPUS, ["Nobody is named here."]])
def test_a_handful_of_names_is_enough(bert, tmp_path, count, corpus):
    result = audit(bert, corpus, NAMES[:count])
    result.save(tmp_path)
    assert result.entities["template_similarity"].null_count == (count == 1)
    assert not re.search(r"\bnan\b|None", text_of(result))


def test_models_are_stacked_and_identical_weights_are_noticed(bert, tiny_model, tmp_path, caplog):
    copy = shutil.copytree(bert, tmp_path / "copy")
    result = audit({"first": bert, "other": tiny_model("roberta"), "copy": copy}, CORPUS)
    assert result.entities["model"].to_pylist() == [m for m in result.models for _ in NAMES]
    assert "first and copy have identical weights" in caplog.text
    assert Audit.load(result.save(tmp_path / "out")).entities == result.entities


def test_loaded_models_of_one_name_are_told_apart(bert):
    model = transformers.AutoModelForMaskedLM.from_pretrained(bert)
    result = audit([model, model], entities=pd.DataFrame({"Name": NAMES}))
    assert result.models == [str(bert), f"{bert} (2)"]
    assert result.summary["command"] is None


def test_a_column_named_like_a_result_is_kept_apart(bert):
    result = audit(bert, entities={"name": NAMES, "norm": range(8), "model": ["a", "b"] * 4})
    assert result.entities["input_norm"].to_pylist() == list(range(8))
    assert "input_model" in result.statistics["vocabulary"]["by"].to_pylist()


def test_names_stay_text(bert):
    names = ["<script>alert(1)</script>", "[red]", "=1+1", "Ghana"]
    result = audit(
        bert, entities={"name": names, "<b>size": [1, 2, 3, 5], "frequency": [1, 2, 4, 8]}
    )
    page = result.report().html()
    assert "<script>alert" not in page
    assert "<b>size" not in page
    assert html.escape(names[0]) in page
    assert names[0] in str(result)


def test_a_saved_audit_gives_the_same_tables_and_page_without_a_model(result, tmp_path):
    loaded = Audit.load(result.save(tmp_path))
    assert loaded.entities == result.entities == pq.read_table(tmp_path / "entities.parquet")
    assert loaded.statistics == result.statistics
    assert loaded.summary | {"written": ANY} == json.loads((tmp_path / "summary.json").read_bytes())
    assert loaded.report().html() == (tmp_path / "report.html").read_text("utf-8")
    assert "Findings in detail" in loaded._repr_html_()


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("summary.json", lambda data: data[:100], "summary.json: not as .* line 7"),
        ("summary.json", lambda data: b"[]", "not as `repcore audit` wrote it"),
        ("summary.json", lambda data: data.replace(b'version": 1', b'version": 9'), "format 9"),
        ("summary.json", lambda data: data.replace(b'"study"', b'"stud"'), "field `study`"),
        ("summary.json", lambda data: data.replace(b'"count": ', b'"count": 0.'), "entities.count"),
        ("summary.json", lambda data: data.replace(b'"model": "', b'"model": "x'), "different"),
        (
            "summary.json",
            lambda data: data.replace(b'"consistency"', b'"new"'),
            "new needs a newer",
        ),
        ("entities.parquet", lambda data: data[:100], "entities.parquet: not as .* has changed"),
    ],
)
def test_a_damaged_result_is_refused(result, tmp_path, file, change, cause):
    path = result.save(tmp_path) / file
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        Audit.load(tmp_path)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(CORPUS))
    (tmp_path / "templates.txt").write_text("\n".join(TEMPLATES))
    pd.DataFrame(ENTITIES).to_csv(tmp_path / "my names.csv", index=False)
    return ["--entities", "my names.csv", "--templates", "templates.txt", "--precision", "fp32"]


def test_the_recorded_command_and_a_counted_folder_give_the_same_result(cli, bert, files):
    outcome = cli("audit", bert, *files, "--corpus", "corpus.txt", "--seed", 7, "-o", "first")
    assert outcome.status == 0
    assert "5 of 8 names are one token" in outcome.out
    first = Audit.load("first")
    assert first.summary["models"][0]["digest"] == repcore.Checkpoint(bert).digest
    assert cli(*shlex.split(first.summary["command"])[1:], "-o", "again").status == 0
    assert Audit.load("again").entities == first.entities

    cli("count", "corpus.txt", *files[:2], "--seed", 7, "-o", "counts")
    assert cli("audit", bert, *files, "--corpus", "counts", "--seed", 7, "-o", "later").status == 0
    assert Audit.load("later").entities == first.entities


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--corpus", "missing.txt"], "missing.txt: no such file"),
        (["--corpus", "corpus.txt", "--sentences", "5"], "10 to 10,000 sentences"),
        (["--question", "No slot here."], "has no slot"),
        (["--tokenization-only"], "uses no templates"),
        (["--seed", "-1"], "seed"),
        (["-o", "corpus.txt"], "cannot write there"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(cli, bert, files, tmp_path, arguments, cause):
    before = set(tmp_path.iterdir())
    outcome = cli("audit", bert, *files, *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert re.fullmatch(f"error: .*{cause}.*\n", outcome.err)
    assert set(tmp_path.iterdir()) == before


def test_the_default_folder_replaces_no_earlier_audit(cli, bert):
    outputs = [cli("audit", bert, "--tokenization-only").out for _ in range(2)]
    assert "repcore-audit/report.html" in outputs[0]
    assert "repcore-audit-2/report.html" in outputs[1]


def test_a_set_that_the_model_cannot_spell_at_all(bert, tmp_path):
    result = audit(bert, ["I left 中国 today."] * 12, ["中国", "日本"], questions="I left {}.")
    result.save(tmp_path)
    assert "2 cannot be spelled" in text_of(result)


def test_an_audit_that_could_never_end_is_refused(bert):
    with pytest.raises(InputError, match="limit of 100,000;"):
        audit(bert, entities=[f"Name{number}" for number in range(100_001)])
    with pytest.raises(InputError, match="limit of 20,000,000 contexts"):
        audit(bert, CORPUS, [f"Name{number}" for number in range(2001)], sentences=10_000)
