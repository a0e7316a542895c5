"""Other names in a span's place, against plain transformers."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from plain_model import PlainModel, row
from tiny_models import CAUSAL

from repcore import Encoder
from repcore.engine import substitution
from repcore.models.transformer import Transformer

NAMES = ["Ghana", "Peru", "Andorra", "New Guinea", "Andes", "Spain"]
ROWS = [
    row("I left Ghana today.", "Ghana"),
    row("She was born in New Guinea and moved.", "New Guinea"),
    row("They speak of Andorra.", "Andorra"),
]


def opened(folder):
    encoder = Encoder(folder, precision="fp32")
    return Transformer(encoder.checkpoint, encoder)


def scores(model, rows=ROWS, names=NAMES, level=False):
    spans = pa.Table.from_pylist(rows)
    asked = spans.append_column("names", pa.array([list(range(len(names)))] * len(rows)))
    return model.substitute(asked, names, spans if level else None, "").reshape(len(rows), -1)


def plain_score(plain, sentence, name):
    ids, span = plain.tokens(**sentence)
    spelled, places = plain.tokens(**row(f"of {name}", name))
    own, first = [spelled[place] for place in places], span[0]
    shown = own if plain.causal else [plain.tokenizer.mask_token_id] * len(own)
    chances = plain.model(torch.tensor([ids[:first] + shown + ids[span[-1] + 1 :]])).logits[0]
    chances = chances.log_softmax(1)[first - plain.causal :]
    return sum(chances[step, token].item() for step, token in enumerate(own))


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "gpt2", "llama", "opt"])
def test_scores_are_those_of_plain_transformers(tiny_model, architecture):
    plain = PlainModel(folder := tiny_model(architecture), architecture in CAUSAL)
    expected = [[plain_score(plain, each, name) for name in NAMES] for each in ROWS]
    assert scores(opened(folder)) == pytest.approx(np.array(expected), abs=2e-4)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_working_in_small_parts_changes_nothing(tiny_model, architecture, monkeypatch):
    whole = scores(model := opened(tiny_model(architecture)), level=True)
    monkeypatch.setattr(substitution, "QUERY_TOKENS", 4)
    assert scores(model, level=True) == pytest.approx(whole, abs=2e-4)


@pytest.mark.parametrize("architecture", ["bert", "llama"])
def test_a_longer_name_in_a_text_that_fills_the_window(tiny_model, architecture):
    long = row("far " * 90 + "Peru" + " far" * 90, "Peru")
    assert np.isfinite(scores(opened(tiny_model(architecture)), [long])).all()


def test_what_cannot_be_scored_is_nan(tiny_model):
    assert np.isnan(scores(opened(tiny_model("bert")), names=["中国", "Peru"])).sum(0).tolist() == [
        3,
        0,
    ]
    opening = [row("Ghana won.", "Ghana"), *ROWS]
    assert np.isnan(scores(opened(tiny_model("gpt2")), opening)).sum(1).tolist() == [6, 0, 0, 0]


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_hiding_the_same_spans_reuses_those_passes(tiny_model, architecture, monkeypatch):
    spans = pa.Table.from_pylist([ROWS[0], row("We sailed to Peru.", "Peru")])
    expected = opened(tiny_model(architecture)).predict(spans, NAMES, "").to_pydict()
    scores(model := opened(tiny_model(architecture)), spans.to_pylist(), level=True)
    monkeypatch.setattr(model._encoder._backend, "run", None)
    found = model.predict(spans, NAMES, "").to_pydict()
    assert found.pop("log_prob") == pytest.approx(expected.pop("log_prob"), abs=1e-5)
    assert found == expected


def test_levelled_scores_move_only_by_a_constant_with_any_names_bias(tiny_model):
    plain = PlainModel(tiny_model("bert"))
    before = scores(opened(plain.model), level=True)
    tokens = plain.tokenizer.convert_tokens_to_ids(["Peru", "And", "##orra", "Guinea"])
    plain.model.get_output_embeddings().bias[tokens] += 3
    moved = scores(opened(plain.model), level=True) - before
    assert moved.any()
    assert np.ptp(moved, axis=0).max() < 1e-3
