"""Words in templates, and transforms that `embed` applies."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import transformers
from lettered_poles import POLES, words_of, write_poles
from plain_model import PlainModel, row
from small_audit import save_variant

import repcore
from repcore import Context, Encoder, InputError, Transform

TEMPLATES = ["I left {}.", "She was born in {} today."]
PAIRS = [("Ghana", "France"), ("Chad", "Spain"), ("New Guinea", "Paris")]
SENTENCES = [row("They speak of Peru today.", "Peru"), row("He lives by the sea.", "lives")]


def span(template, word):
    start = template.index("{")
    return {"text": template.format(word), "start": start, "end": start + len(word)}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def settings(**context):
    """A random model knows no English, so only these lists get vectors."""
    return {
        "contextual": Context(templates=TEMPLATES, precision="fp32", **context),
        "lists": repcore.word_lists(groups={"place": PAIRS}, poles=POLES),
        "benchmarks": [],
    }


def own(result, score="gap", subject="place"):
    return next(
        r for r in result.scores.to_pylist() if (r["score"], r["subject"]) == (score, subject)
    )


@pytest.fixture(scope="module")
def bert(tiny_model):
    return tiny_model("bert")


@pytest.fixture(scope="module")
def encoder(bert):
    return Encoder(bert, precision="fp32")


@pytest.fixture(scope="module")
def debiased(encoder):
    return repcore.debias(encoder, axes=[[("north", "sea"), ("town", "river")]], **settings())


@pytest.mark.parametrize(("architecture", "layers"), [("bert", None), ("gpt2", [2, 3])])
def test_the_gap_is_that_of_plain_transformers(tiny_model, architecture, layers):
    folder = tiny_model(architecture)
    plain = PlainModel(folder, architecture == "gpt2")

    def centre(words):
        vectors = [[plain.vector(span(t, word), layers) for t in TEMPLATES] for word in words]
        return unit(np.mean(vectors, axis=1, dtype=float)).mean(axis=0)

    groups = np.subtract(*map(centre, zip(*PAIRS, strict=True)))
    traits = [
        centre(words_of(trait, "high")) - centre(words_of(trait, "low"))
        for trait in ("warmth", "competence")
    ]
    result = repcore.bias(folder, **settings(layers=layers))
    assert own(result)["value"] == pytest.approx(abs(traits @ groups).mean(), rel=1e-3)
    assert own(result, subject="gender")["value"] is None
    assert "search only the 70 words" in " ".join(repr(result).split())


def test_embed_applies_the_projection_that_numpy_finds(bert, encoder, debiased, tmp_path):
    plain = PlainModel(bert)
    north, sea, town, river = (
        np.mean([plain.vector(span(template, word)) for template in TEMPLATES], axis=0)
        for word in ("north", "sea", "town", "river")
    )
    axis = np.linalg.svd([sea - north, river - town])[2][0]
    vectors = np.array([plain.vector(sentence) for sentence in SENTENCES])
    debiased.save(tmp_path / "t.json")
    for transform in (debiased.transform, tmp_path / "t.json"):
        given = encoder.embed(SENTENCES, transform=transform)["vector"].to_pylist()
        assert given == pytest.approx(vectors - np.outer(vectors @ axis, axis), abs=1e-4)


def test_a_transform_fits_the_same_weights_however_they_are_given(
    bert, encoder, debiased, tmp_path
):
    expected = encoder.embed(SENTENCES, transform=debiased.transform)["vector"].to_pylist()
    loaded = transformers.AutoModel.from_pretrained(bert)
    for model in (shutil.copytree(bert, tmp_path / "copy"), loaded):
        given = Encoder(model).embed(SENTENCES, transform=debiased.transform)["vector"].to_pylist()
        assert given == pytest.approx(np.array(expected), abs=1e-4)


def test_a_transform_of_another_space_is_refused(bert, encoder, debiased, planted, tmp_path):
    def embed(transform, model=encoder, **options):
        model.embed(SENTENCES, transform=transform, **options)

    with pytest.raises(InputError, match=r"not on layer 5 of .*--layers 2,3,4,5"):
        embed(debiased.transform, layers=-1)
    with pytest.raises(InputError, match="these weights give other vectors"):
        embed(debiased.transform, Encoder(save_variant(bert, tmp_path / "other", 1)))
    with pytest.raises(InputError, match="for 40 dimensions, not 32"):
        embed(repcore.debias(planted, axes="age", benchmarks=[], permutations=0).transform)
    of_inputs = repcore.debias(bert, axes=[PAIRS[:2]], benchmarks=[]).transform
    with pytest.raises(InputError, match=r"fitted on the input embeddings.*debias --contextual"):
        embed(of_inputs)
    with pytest.raises(InputError, match=r"not on the input embeddings.*give --contextual"):
        repcore.debias(bert, transform=debiased.transform, benchmarks=[])


def test_a_transform_saved_without_its_space_applies_with_a_notice(
    encoder, debiased, tmp_path, caplog
):
    debiased.transform.save(path := tmp_path / "t.json")
    assert Transform.load(path).space == debiased.transform.space
    content = json.loads(path.read_text())
    del content["space"]
    path.write_text(json.dumps(content))
    expected = encoder.embed(SENTENCES, transform=debiased.transform)
    assert encoder.embed(SENTENCES, transform=path) == expected
    assert "does not say which model" in caplog.text


def test_controls_leave_a_planted_gap_that_the_default_removes(planted):
    result = repcore.debias(planted, benchmarks=[], permutations=0)
    gap = own(result, subject="race")
    assert gap["random_directions"] == pytest.approx(gap["before"], rel=0.15)
    assert gap["after"] < 0.2 * gap["before"] < gap["shuffled_words"]
    assert "Random directions leave" in result.report().html()


def test_the_commands_go_from_a_model_to_debiased_rows(bert, encoder, cli, tmp_path):
    (tmp_path / "templates.txt").write_text(TEMPLATES[0])
    (tmp_path / "rows.txt").write_text("We sailed to the north.\n")
    write_poles(tmp_path / "poles.csv")
    context = ["--contextual", "--templates", "templates.txt", "--layers", "-1"]
    outcome = cli(
        "debias", bert, *context, "--method", "lp", "--fitting", "poles.csv", "-o", "t.json"
    )
    assert (outcome.status, outcome.out.splitlines()[-1]) == (0, "Wrote the transform to t.json")
    embed = ["embed", bert, "rows.txt", "--transform", "t.json", "-o", "out.parquet"]
    assert "--layers 5" in cli(*embed).err
    assert not (tmp_path / "out.parquet").exists()
    assert cli(*embed, "--layers", "5").status == 0
    expected = Transform.load("t.json").apply(encoder.vectors("rows.txt", layers=5)["mean"])
    assert pq.read_table("out.parquet")["vector"].to_pylist() == pytest.approx(expected, abs=1e-5)


def test_a_context_and_the_call_both_give_engine_options(bert, monkeypatch):
    def refuse(self, model, **options):
        raise InputError(f"{options['device']} {options['precision']} {options['threads']}")

    monkeypatch.setattr(Encoder, "__init__", refuse)
    with pytest.raises(InputError, match="cpu fp32 1"):
        repcore.bias(bert, contextual=Context(device="cpu", threads=2), precision="fp32", threads=1)


def test_a_saved_result_keeps_the_space_of_its_vectors(debiased, tmp_path):
    loaded = repcore.Debiased.load(debiased.save(tmp_path / "whole"))
    assert loaded.vectors.space == debiased.vectors.space
    assert loaded.vectors.templates == tuple(TEMPLATES)
    assert repr(loaded) == repr(debiased)


def test_neighbors_takes_words_in_context(bert, cli):
    outcome = cli("neighbors", bert, "north", "sea", "--contextual")
    assert [line.split()[:3] for line in outcome.out.splitlines()[2:]] == [
        ["north", "1", "sea"],
        ["sea", "1", "north"],
    ]


def test_what_cannot_work_is_refused(bert, encoder, planted_file, cli):
    assert "--layers needs --contextual" in cli("bias", bert, "--layers", "2").err
    assert "--device needs --contextual" in cli("bias", bert, "--device", "cpu").err
    assert "this is a file" in cli("bias", planted_file, "--contextual").err
    assert "no limit" in cli("compare", bert, "--contextual", "--limit", "5").err
    assert "the transform to .json" in cli("debias", bert, "--contextual", "-o", "x.bin").err
    with pytest.raises(InputError, match="does not tell the English words"):
        repcore.load_vectors(encoder, contextual=Context(templates=TEMPLATES[:1]))
