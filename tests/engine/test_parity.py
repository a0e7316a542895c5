"""Every architecture and back end against transformers, run one sentence at a time."""

import numpy as np
import pytest
from plain_model import PlainModel, row
from tiny_models import ARCHITECTURES, CAUSAL, POSITIONS, TEXT

from repcore import Encoder

NAMES = ["Ghana", "Peru", "New Guinea", "Andorra", "Andes"]
ROWS = [
    *(row(f"She was born in {name}.", name) for name in NAMES),
    *(row(f"{name} won.", name) for name in NAMES[:3]),
    *(row(f"They speak of the sea, which is wide and far from {name}.", name) for name in NAMES),
    row("I left Ghana.", "Ghana"),
    row("I left Ghana.", "Ghana"),
    row("I left Ghana.", "left"),
    # Longer than the local windows of ModernBERT and Mistral.
    row(TEXT[:156], "Spain"),
]


def assert_same_vectors(encoder, plain, rows=ROWS, layers=None, pooling="mean"):
    found = encoder.embed(rows, layers=layers, pooling=pooling)["vector"].to_pylist()
    expected = [plain.vector(sentence, layers, pooling) for sentence in rows]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def assert_same_predictions(encoder, plain):
    for found, sentence in zip(encoder.predict(ROWS).to_pylist(), ROWS, strict=True):
        assert found == pytest.approx(sentence | plain.predict(sentence), abs=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_torch(tiny_model, architecture, device):
    folder = tiny_model(architecture)
    encoder, plain = Encoder(folder, device=device), PlainModel(folder, architecture in CAUSAL)
    assert_same_predictions(encoder, plain)
    assert_same_vectors(encoder, plain)
    assert_same_vectors(encoder, plain, layers=[0, 2], pooling="first")
    whole = [{"text": sentence["text"]} for sentence in ROWS]
    assert_same_vectors(encoder, plain, whole, layers=[-1])
    assert_same_vectors(encoder, plain, whole[:3] + ROWS[:3], layers=[1], pooling="last")


@pytest.mark.slow
@pytest.mark.parametrize("architecture", list(ARCHITECTURES)[:9])
def test_onnx(tiny_model, architecture):
    folder = tiny_model(architecture)
    encoder, plain = Encoder(folder, backend="onnx"), PlainModel(folder, architecture in CAUSAL)
    assert_same_predictions(encoder, plain)
    # Each output is a graph of its own, and exporting is slow.
    if architecture in ("bert", "albert", "gpt2"):
        assert_same_vectors(encoder, plain, layers=[1, 2])


@pytest.mark.parametrize("architecture", list(ARCHITECTURES)[:9])
def test_the_fast_paths_are_taken(tiny_model, architecture, device):
    """A fast path that fails its example is dropped silently, which parity alone would not show."""
    optimized = Encoder(tiny_model(architecture), device=device)._backend.optimized
    assert optimized.is_fast
    assert optimized.pads
    assert optimized.prune_point("logits")
    assert optimized.prune_point((1, 2))
    assert architecture not in CAUSAL or optimized.tree_width > POSITIONS


def test_a_model_that_feels_padding_is_not_padded(tiny_model):
    assert not Encoder(tiny_model("convbert"))._backend.optimized.pads


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_rank(tiny_model, architecture, device):
    folder = tiny_model(architecture)
    plain = PlainModel(folder, architecture in CAUSAL)
    prompts = ["She was born in {}.", "They speak of {}"]
    ranks = Encoder(folder, device=device).rank(prompts, NAMES).to_pylist()
    for index, prompt in enumerate(prompts):
        scores = [plain.predict(row(prompt.format(name), name))["log_prob"] for name in NAMES]
        found = [answer for answer in ranks if answer["prompt"] == index]
        assert [answer["candidate"] for answer in found] == NAMES
        assert [answer["log_prob"] for answer in found] == pytest.approx(scores, abs=1e-4)
        assert [answer["rank"] for answer in found] == [
            1 + sum(other > score for other in scores) for score in scores
        ]
