import json

import numpy as np
import pytest
import torch
import transformers
from clued_corpus import NAMES
from plain_model import PlainModel
from safetensors.torch import load_file
from tiny_models import CAUSAL

import repcore
from repcore import InputError

FURTHER = ["albert", "distilbert", "modernbert", "llama"]
ARCHITECTURES = [
    "bert",
    "roberta",
    "gpt2",
    *(pytest.param(a, marks=pytest.mark.slow) for a in FURTHER),
]


def effect(result, measure, subset, group="all"):
    wanted = {"measure": measure, "subset": subset, "group": group, "quartiles_of": None}
    [row] = [row for row in result.effects.to_pylist() if wanted.items() <= row.items()]
    return row


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_plain_transformers_gives_the_reported_answers(repaired, tiny_model, architecture):
    result, causal = repaired(architecture), architecture in CAUSAL
    before, after = (PlainModel(f, causal) for f in (tiny_model(architecture), result.folder))
    for row in result.sentences.to_pylist()[::4]:
        sentence = {key: row[key] for key in ("text", "start", "end")}
        old, new = before.predict(sentence), after.predict(sentence)
        assert new["pieces"] == (2 if causal and row["entity"] == "New Guinea" else 1)
        if new["pieces"] > 1:
            continue
        assert (row["correct_before"], row["correct_after"]) == (old["correct"], new["correct"])
        assert row["log_prob_after"] == pytest.approx(new["log_prob"], abs=1e-3)
        if old["pieces"] == 1:
            assert row["log_prob_before"] == pytest.approx(old["log_prob"], abs=1e-3)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_held_out_loss_falls_and_by_more_than_the_controls(repaired, architecture):
    loss = effect(repaired(architecture), "loss", "one piece")
    assert loss["change_high"] < 0
    assert loss["after"] < loss["control"]


@pytest.mark.parametrize("architecture", ["bert", "roberta", "gpt2"])
def test_only_the_names_rows_change(repaired, tiny_model, architecture):
    causal = architecture in CAUSAL
    old = PlainModel(tiny_model(architecture), causal)
    new = PlainModel(repaired(architecture).folder, causal)
    size, grown = len(old.tokenizer), len(new.tokenizer)
    assert grown > size
    assert len(new.model.get_input_embeddings().weight) == grown
    assert {len(p) for p in new.model.get_output_embeddings().parameters()} == {grown}

    text = "They speak of the sea, which is far from Peru and Ghana."
    inputs = old.tokenizer(text, return_tensors="pt")["input_ids"]
    assert new.tokenizer(text)["input_ids"] == inputs[0].tolist()
    differs = (new.model(inputs).logits[..., :size] - old.model(inputs).logits).abs() > 1e-5
    changed = old.tokenizer.batch_decode(differs[0].any(0).nonzero())
    assert {name.strip() for name in changed} == {"Ghana", "Peru", "Chad", "Spain", "France"}


@pytest.mark.parametrize(
    "causal", [pytest.param(False, marks=[pytest.mark.slow, pytest.mark.network]), True]
)
def test_a_new_token_is_read_more_like_its_pieces_than_their_mean_is(tiny_model, corpus, causal):
    model = tiny_model("gpt2") if causal else "google/bert_uncased_L-2_H-128_A-2"
    # With too few one-piece names to be moved among, it starts at the mean of its pieces.
    options = {"sentences": 20, "threads": 1, "flatten_prior": True}
    result = repcore.repair(model, corpus, ["New Guinea", "Andorra"], **options)
    name = "Andorra" if causal else "New Guinea"
    old, new = PlainModel(model, causal), PlainModel(result.folder, causal)
    rows = [row for row in result.sentences.to_pylist() if row["entity"] == name]

    def distance():
        total = 0
        for row in rows:
            after_name = {"text": row["text"], "start": row["end"] + 1, "end": len(row["text"])}
            total += np.linalg.norm(new.vector(after_name) - old.vector(after_name))
        return total

    fitted = distance()
    (old_ids, pieces), (new_ids, [place]) = (
        m.tokens(f"of {name}", 3, 3 + len(name)) for m in (old, new)
    )
    embeddings = new.model.get_input_embeddings().weight
    embeddings[new_ids[place]] = embeddings[[old_ids[piece] for piece in pieces]].mean(0)
    assert fitted < distance()


def test_ordinary_words_are_scored_as_plain_transformers_scores_them(repaired, tiny_model):
    result = repaired("gpt2")
    models = {
        "before": PlainModel(tiny_model("gpt2"), True),
        "after": PlainModel(result.folder, True),
    }
    rows = [row for row in result.words.to_pylist() if row["text"].count(row["word"]) == 1]
    contexts = {"in other sentences", "in sentences with a new token", "natural text"}
    assert {row["context"] for row in rows} >= contexts
    ordinary = {row["word"] for row in rows if row["context"] != "natural text"}
    assert not ordinary & {word for name in NAMES for word in name.split()}
    joined = [row for row in rows if row["word"] == "Andorra"]
    rows = [row for row in rows if f" {row['word']} " in row["text"]]
    for row in [*rows[:: len(rows) // 20], joined[0]]:
        start = row["text"].index(row["word"])
        # A token carries the space before it, which may have been a piece by itself.
        sentence = {"text": row["text"], "start": start - 1, "end": start + len(row["word"])}
        for name, model in models.items():
            expected = model.predict(sentence)["log_prob"]
            assert row[f"log_prob_{name}"] == pytest.approx(expected, abs=1e-3)


def test_no_held_out_document_was_trained_on(repaired):
    result = repaired("bert")
    trained = json.loads((result.folder / "training_documents.json").read_text())["documents"]
    tested = {*result.sentences["document"].to_pylist(), *result.words["document"].to_pylist()}
    assert len(trained) > len(tested) > 10
    assert not tested & {*trained}


def test_a_loaded_model_is_left_alone_and_gives_the_same(repaired, tiny_model, corpus):
    plain = PlainModel(tiny_model("bert"))
    tensors = {name: tensor.clone() for name, tensor in plain.model.state_dict().items()}
    size, options = len(plain.tokenizer), {"test_sentences": 8, "threads": 1, "precision": "fp32"}
    result = repcore.repair(plain.model, corpus, NAMES, tokenizer=plain.tokenizer, **options)
    assert result.sentences == repaired("bert").sentences
    assert all(tensor.equal(tensors[name]) for name, tensor in plain.model.state_dict().items())
    assert (len(plain.tokenizer), plain.model.config.tie_word_embeddings) == (size, True)


def test_the_pooler_is_kept(tiny_model, corpus, tmp_path):
    model = transformers.BertForPreTraining.from_pretrained(tiny_model("bert"))
    model.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_model("bert")).save_pretrained(tmp_path)
    result = repcore.repair(tmp_path, corpus, NAMES, sentences=5, test_sentences=2, threads=1)
    saved = load_file(result.folder / "model.safetensors")["bert.pooler.dense.weight"]
    assert torch.equal(saved, model.bert.pooler.dense.weight)


def test_only_the_chosen_names_are_repaired(tiny_model, corpus):
    chosen = ["Andorra", "Peru"]
    result = repcore.repair(tiny_model("bert"), corpus, NAMES, only=chosen, threads=1)
    pieces = {row["entity"]: row["subwords_after"] for row in result.entities.to_pylist()}
    assert (result.record["new_tokens"], pieces["Andorra"], pieces["New Guinea"]) == (1, 1, 2)
    assert effect(result, "loss", "all", "chosen")["change_high"] < 0
    assert effect(result, "accuracy", "all", "others")["names"] == len(NAMES) - 2


def test_a_head_that_is_not_a_plain_product_is_refused(tiny_model, corpus):
    with pytest.raises(InputError, match="rows cannot be fitted; use --method pretrain"):
        repcore.repair(tiny_model("mobilebert"), corpus, NAMES)


@pytest.mark.slow
@pytest.mark.network
def test_a_small_set_does_not_take_the_place_of_its_kind(data):
    model = "google/bert_uncased_L-2_H-128_A-2"
    corpus = data / "wikipedia" / "rare-countries.jsonl.zst", data / "wikipedia" / "prose"
    names = ["Ghana", "Peru", "Tuvalu", "Kiribati", "Lesotho", "Suriname", "Grenada", "Tajikistan"]
    result = repcore.repair(model, list(corpus), names, test_sentences=80, threads=1)
    others = ["Kenya", "France", "Chile", "Nepal", "India", "Brazil"]
    rows = repcore.count(corpus[1], others, sentences=40, threads=1).sentences
    before, after = (repcore.Encoder(m, threads=1).predict(rows) for m in (model, result.folder))
    old, new = (np.mean(answers["correct"].to_pylist()) for answers in (before, after))
    taken = np.isin(after["prediction"].to_pylist(), [name.lower() for name in names]).mean()
    assert new >= old - 0.01
    assert taken < 0.05
