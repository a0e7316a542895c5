"""Real checkpoints. They are large, so they run only where the outside data is at hand too."""

import json

import numpy as np
import pytest
from plain_model import PlainModel, row

from repcore import Checkpoint, Encoder

pytestmark = pytest.mark.usefixtures("data")

pytestmark = [pytest.mark.slow, pytest.mark.network]
ROWS = [
    row("Paris is the capital of France.", "France"),
    row("Ghana won the match.", "Ghana"),
    row("She flew from Port Moresby, in Papua New Guinea, to Lima.", "Papua New Guinea"),
]


def test_the_two_prompts_of_the_paper(data):
    encoder = Encoder("google-bert/bert-base-cased")
    expected = json.loads((data / "expected/cloze_bert_base_cased.json").read_text())
    for prompt, values in expected.items():
        chances = dict(values["top10"]) | {k: v[1] for k, v in values["rank_prob"].items()}
        found = encoder.rank(prompt.replace("[MASK]", "{}"), list(chances)).to_pydict()
        assert np.exp(found["log_prob"]) == pytest.approx(list(chances.values()), abs=2e-6)
        assert found["rank"] == list(range(1, 13))


@pytest.mark.parametrize(
    ("name", "causal"),
    [
        ("FacebookAI/roberta-base", False),
        ("albert/albert-base-v2", False),
        ("HuggingFaceTB/SmolLM2-135M", True),
    ],
)
def test_parity(name, causal):
    encoder, plain = Encoder(name), PlainModel(name, causal)
    expected = [pytest.approx(r | plain.predict(r), abs=2e-4) for r in ROWS]
    assert encoder.predict(ROWS).to_pylist() == expected
    vectors = np.array([plain.vector(sentence) for sentence in ROWS])
    errors = np.linalg.norm(encoder.vectors(ROWS)["mean"] - vectors, axis=1)
    assert (errors <= 1e-4 * np.linalg.norm(vectors, axis=1)).all()


def test_a_repository_that_has_only_an_onnx_file():
    own = Encoder("Xenova/all-MiniLM-L6-v2", backend="onnx").vectors(ROWS, layers=-1)
    original = Encoder("sentence-transformers/all-MiniLM-L6-v2").vectors(ROWS, layers=-1)
    np.testing.assert_allclose(own["mean"], original["mean"], atol=1e-4)


@pytest.mark.parametrize("name", ["FacebookAI/xlm-roberta-base", "albert/albert-base-v2"])
def test_sentencepiece_takes_its_special_tokens_for_text(name):
    checkpoint = Checkpoint(name)
    special, plain = checkpoint.spans.name_ids(["<s> <PAD> [MASK] <mask>", "Ghana"])
    assert not set(special) & set(checkpoint.tokenizer.all_special_ids) - {
        checkpoint.spans.unknown_id
    }
    assert plain == checkpoint.tokenizer("Ghana", add_special_tokens=False)["input_ids"]
