"""The core's layers inside a model: stored formats, instruction sets and threads."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from plain_model import PlainModel, row
from tiny_models import ARCHITECTURES, CAUSAL, WORDS

from repcore import Checkpoint, Encoder, InputError, RepcoreError, _core
from repcore.engine.kernels import CoreProduct
from repcore.engine.passes import ForwardPass, current_pass

_random = np.random.default_rng(2)
ROWS = [
    row(" ".join(_random.choice(WORDS, _random.integers(3, 20))) + " Andorra won.", "Andorra")
    for _ in range(200)
]


@pytest.fixture(autouse=True)
def kernels(monkeypatch):
    """Also on a CPU where they are not the default."""
    monkeypatch.setenv("REPCORE_KERNELS", _core.kernel_variants()[0])


def saved_as(dtype, architecture, source, folder):
    auto = "AutoModelForCausalLM" if architecture in CAUSAL else "AutoModelForMaskedLM"
    shutil.copytree(source, folder)
    getattr(transformers, auto).from_pretrained(source, dtype=dtype).save_pretrained(folder)
    return folder


def set_dtype(folder, name):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"dtype": name}))


def assert_like_transformers(encoder, folder, architecture):
    set_dtype(folder, "float32")
    plain = PlainModel(folder, architecture in CAUSAL)
    for found, sentence in zip(encoder.predict(ROWS[:6]).to_pylist(), ROWS, strict=False):
        assert found == pytest.approx(sentence | plain.predict(sentence), abs=1e-4)
    expected = [plain.vector(sentence, None, "mean") for sentence in ROWS[:6]]
    np.testing.assert_allclose(encoder.vectors(ROWS[:6])["mean"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("architecture", "dtype"),
    [
        *((name, torch.bfloat16) for name in ARCHITECTURES),
        ("gpt2", torch.half),
        ("bert", torch.half),
    ],
)
def test_weights_stored_in_16_bits_are_computed_in_fp32(tiny_model, tmp_path, architecture, dtype):
    folder = saved_as(dtype, architecture, tiny_model(architecture), tmp_path / "narrow")
    encoder = Encoder(folder, device="cpu")
    assert_like_transformers(encoder, folder, architecture)
    if architecture in ("bert", "gpt2", "llama", "gpt_neox", "modernbert"):
        assert encoder._backend.optimized.model.get_input_embeddings().stored.dtype == dtype


def test_a_config_that_misstates_the_format_rounds_nothing(tiny_model, tmp_path):
    folder = saved_as(torch.float32, "llama", tiny_model("llama"), tmp_path / "wide")
    set_dtype(folder, "bfloat16")
    assert_like_transformers(Encoder(folder, device="cpu"), folder, "llama")


@pytest.mark.parametrize("variant", [*_core.kernel_variants(), "torch"])
def test_every_instruction_set_gives_fp32_s_predictions(tiny_model, monkeypatch, variant):
    expected = Encoder(tiny_model("llama"), device="cpu", precision="fp32").predict(ROWS)
    monkeypatch.setenv("REPCORE_KERNELS", variant)
    encoder = Encoder(tiny_model("llama"), device="cpu")
    found = encoder.predict(ROWS)
    assert found["prediction"] == expected["prediction"]
    np.testing.assert_allclose(found["log_prob"], expected["log_prob"], atol=0.01)
    assert encoder.runtime.get("kernels", "torch") == variant
    assert [*encoder.runtime["rows"]] == ["fp32" if variant == "torch" else "int16"]


def test_an_instruction_set_that_the_cpu_lacks_is_refused(tiny_model, monkeypatch):
    monkeypatch.setenv("REPCORE_KERNELS", "mmx")
    with pytest.raises(InputError, match="REPCORE_KERNELS is one of"):
        Encoder(tiny_model("bert"), device="cpu")


@pytest.mark.parametrize("architecture", ["bert", "albert", "modernbert", "gpt2", "llama"])
def test_the_core_s_attention_is_kept(tiny_model, architecture):
    model = Encoder(tiny_model(architecture), device="cpu")._backend.optimized.model
    assert model.config._attn_implementation.startswith("repcore")


@pytest.mark.parametrize("architecture", ["albert", "llama"])
def test_batches_side_by_side_give_what_one_thread_does(tiny_model, architecture):
    one, many = (
        Encoder(tiny_model(architecture), device="cpu", precision="fp32", threads=threads)
        for threads in (1, 5)
    )
    layers, before = [[1], [0, 2], None], torch.get_num_threads()
    expected = [one.vectors(ROWS, layers=each)["mean"] for each in layers]
    for each, vectors in zip(layers, expected, strict=True):
        np.testing.assert_allclose(many.vectors(ROWS, layers=each)["mean"], vectors, atol=1e-5)
    assert many.predict(ROWS)["prediction"] == one.predict(ROWS)["prediction"]
    assert 0 < len(many._backend._idle_replicas) <= 5
    assert torch.get_num_threads() == before
    with ThreadPoolExecutor(3) as callers:
        found = list(callers.map(lambda each: many.vectors(ROWS, layers=each)["mean"], layers))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    torch.set_num_threads(before)


def test_a_massive_row_is_left_in_fp32():
    weight, inputs = torch.randn(2, 64, 64, generator=torch.Generator().manual_seed(0))
    inputs[3, 5], weight[:, 5] = 1e4, 0
    expected, state = (inputs.double() @ weight.double().T).float(), ForwardPass()
    earlier = current_pass.set(state)
    product = CoreProduct(weight, None, _core.kernel_variants()[0])
    unwarned = (product(inputs, state, True) - expected).abs().max()
    product.expect(inputs)
    warned = (product(inputs, state, True) - expected).abs().max()
    current_pass.reset(earlier)
    assert warned < 0.01 < 0.5 < unwarned


def test_hooks_that_share_state_see_one_batch_at_a_time(tiny_model):
    model, seen = transformers.AutoModelForMaskedLM.from_pretrained(tiny_model("bert")), {}
    layer = model.bert.encoder.layer[0].attention.self.value
    layer.register_forward_pre_hook(lambda _, inputs: seen.update(inputs=inputs[0]))
    layer.register_forward_hook(lambda _, inputs, outputs: outputs + seen["inputs"])
    one, many = (Encoder(model, device="cpu", precision="fp32", threads=n) for n in (1, 4))
    np.testing.assert_allclose(many.vectors(ROWS)["mean"], one.vectors(ROWS)["mean"], atol=1e-5)
    assert not many._backend._idle_replicas


def test_a_file_that_changes_under_an_encoder_gives_no_wrong_answer(tiny_model, tmp_path):
    folder = saved_as(torch.bfloat16, "llama", tiny_model("llama"), tmp_path / "narrow")
    weights, kept = folder / "model.safetensors", Encoder(folder, device="cpu")
    expected, content = kept.predict(ROWS[:3]), weights.read_bytes()
    weights.unlink()
    weights.write_bytes(content)
    spoilt = Encoder(folder, device="cpu")
    weights.write_bytes(content[:100])
    assert kept.predict(ROWS[:3]) == expected
    with pytest.raises(RepcoreError, match=r"model\.safetensors: it was written to"):
        spoilt.predict(ROWS[:3])


def test_a_download_runs_beside_the_caller_and_fails_once(tiny_model, monkeypatch):
    asked, released = [], threading.Event()

    def fetch():
        asked.append("bert")
        released.wait(60)
        raise InputError("the hub is down")

    waiting, other = Checkpoint(tiny_model("bert")), Checkpoint(tiny_model("gpt2"))
    monkeypatch.setattr(waiting, "_fetch_weights", fetch)
    waiting._start_fetching()
    assert other.weight_files
    released.set()
    with pytest.raises(InputError, match="the hub is down"):
        Encoder(waiting)
    assert asked == ["bert"]
