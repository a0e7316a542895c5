"""The choice of precision, against a back end whose 16 bits err by a known amount."""

import numpy as np
import pytest
import torch
from plain_model import row
from tiny_models import WORDS

from repcore import Encoder, RepcoreError

_random = np.random.default_rng(1)
ROWS = [
    row(" ".join(_random.choice(WORDS, _random.integers(3, 20))) + " Andorra won.", "Andorra")
    for _ in range(600)
]


def with_noise(folder, size):
    encoder = Encoder(folder, device="cpu", threads=1)
    backend, noise = encoder._backend, torch.Generator().manual_seed(0)
    exact = backend.run

    def run(output, batch, rows, reduced, threads):
        values = exact(output, batch, rows, False, threads)
        return values + size * torch.randn(values.shape, generator=noise) if reduced else values

    backend.run, backend.reduced_precision = run, "int16"
    return encoder


@pytest.fixture(scope="module")
def exact(tiny_model):
    return Encoder(tiny_model("bert"), device="cpu", precision="fp32")


def test_close_calls_are_rerun(tiny_model, exact):
    encoder = with_noise(tiny_model("bert"), 0.004)
    assert encoder.predict(ROWS)["prediction"] == exact.predict(ROWS)["prediction"]
    assert encoder.runtime["checks"][0]["passed"]
    assert 0 < encoder.runtime["reruns"] < encoder.runtime["rows"]["int16"] / 3
    assert exact.runtime["rows"].keys() == {"fp32"}


@pytest.mark.slow
@pytest.mark.parametrize("size", [0.3, float("nan")])
def test_a_model_that_16_bits_do_not_suit_runs_in_fp32(tiny_model, exact, size):
    encoder = with_noise(tiny_model("bert"), size)
    expected = exact.predict(ROWS)["log_prob"].to_pylist()
    assert encoder.predict(ROWS)["log_prob"].to_pylist() == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(
        encoder.vectors(ROWS)["mean"], exact.vectors(ROWS)["mean"], atol=1e-5
    )
    assert [check["passed"] for check in encoder.runtime["checks"]] == [False, False]
    assert encoder.runtime["rows"].keys() == {"fp32"}


def test_a_model_that_overflows_on_most_rows_runs_in_fp32(tiny_model, exact):
    encoder = with_noise(tiny_model("bert"), 0.0)
    run = encoder._backend.run
    encoder._backend.run = lambda output, batch, rows, reduced, threads: (
        run(output, batch, rows, reduced, threads)
        * (torch.nan if reduced and batch.ids.shape[1] > 20 else 1)
    )
    assert encoder.predict(ROWS)["prediction"] == exact.predict(ROWS)["prediction"]
    assert encoder.runtime["rows"].keys() == {"fp32"}


def test_rows_that_overflow_are_rerun(tiny_model, exact):
    encoder = with_noise(tiny_model("bert"), 0.0)
    run = encoder._backend.run
    encoder._backend.run = lambda output, batch, rows, reduced, threads: (
        run(output, batch, rows, reduced, threads)
        * (torch.inf if reduced and batch.ids.shape[1] > 50 else 1)
    )
    rows = [*ROWS, row("the sea " * 28 + "Peru", "Peru")]
    np.testing.assert_allclose(
        encoder.vectors(rows)["mean"], exact.vectors(rows)["mean"], atol=1e-5
    )
    assert encoder.runtime["reruns"] >= 1


@pytest.mark.parametrize("architecture", ["bert", "albert", "modernbert", "gpt2", "llama"])
def test_the_hardware_s_own_16_bits_give_the_same_predictions(tiny_model, architecture, device):
    folder = tiny_model(architecture)
    auto, fp32 = (Encoder(folder, device=device, precision=p) for p in ("auto", "fp32"))
    if not auto._backend.reduced_precision:
        pytest.skip("this hardware is not fast at 16 bits")
    assert auto.predict(ROWS)["prediction"] == fp32.predict(ROWS)["prediction"]
    assert auto.runtime["checks"][0]["passed"]


def test_equal_rows_do_not_pass_for_a_sample(tiny_model):
    encoder = with_noise(tiny_model("bert"), 0.004)
    encoder.predict(ROWS * 30)
    assert encoder.runtime["checks"][0]["log_prob_error"] == pytest.approx(0.004, rel=0.4)


@pytest.mark.parametrize(("noise", "is_used"), [(0.001, True), (0.03, False)])
def test_ranks_are_those_of_fp32(tiny_model, exact, noise, is_used):
    encoder = with_noise(tiny_model("bert"), noise)
    prompts = [each["text"].replace("Andorra", "{}") for each in ROWS[:300]]
    names = [*WORDS[:12], "Andorra", "New Guinea", "New Guinea"]
    found, expected = encoder.rank(prompts, names), exact.rank(prompts, names)
    assert found["rank"] == expected["rank"]
    assert ("int16" in encoder.runtime["rows"]) == is_used
    errors = np.abs(found["log_prob"].to_numpy() - expected["log_prob"].to_numpy())
    assert (np.median(errors) > 1e-4) == is_used


def short_of_memory(encoder, tokens):
    run = encoder._backend.run

    def limited(output, batch, *rest):
        if batch.ids.size > tokens:
            raise torch.OutOfMemoryError
        return run(output, batch, *rest)

    encoder._backend.run = limited
    return encoder


def test_running_out_of_memory_shrinks_the_batch(tiny_model, exact):
    encoder = Encoder(tiny_model("bert"), device="cpu", precision="fp32")
    found = short_of_memory(encoder, 100).vectors(ROWS)["mean"]
    np.testing.assert_allclose(found, exact.vectors(ROWS)["mean"], atol=1e-5)
    with pytest.raises(RepcoreError, match="too little free memory"):
        short_of_memory(encoder, 3).vectors(ROWS)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_that_really_runs_out_of_memory(tiny_model):
    encoder = Encoder(tiny_model("bert"), device="cuda", precision="fp32")
    rows = [row(f"{number} " + "the sea " * 25 + "Peru", "Peru") for number in range(3000)]
    expected = encoder.vectors(rows)["mean"]
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + (30 << 20)
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        np.testing.assert_allclose(encoder.vectors(rows)["mean"], expected, atol=1e-4)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert encoder._runner._token_limit
