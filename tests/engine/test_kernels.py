"""The bindings of the Rust layers. The core's own tests cover edges, bounds and exactness."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit, ndtr, softmax

from repcore import _core

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * ndtr(x),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x * expit(x),
}

each_variant = pytest.mark.parametrize("variant", _core.kernel_variants())


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def blank(*shape):
    return np.full(shape, np.nan, np.float32)


def unaligned(array):
    """A read-only copy at an odd address, as a mapped file can give."""
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def in_int16(inputs, weight, output, *, variant=None, threads=1, **epilogue):
    weights = _core.Int16Weights(weight, variant=variant, threads=threads)
    _core.linear_int16(inputs, weights, output, threads=threads, **epilogue)


def in_shared_int16(inputs, weight, output, *, variant=None, threads=1, **epilogue):
    rows = _core.Int16Rows()
    rows.fill(floats(40, 90))
    rows.fill(inputs, variant=variant, threads=threads)
    in_int16(rows, weight, output, variant=variant, threads=threads, **epilogue)


TOLERANCES = {_core.linear_fp32: 1e-5, in_int16: 2e-3, in_shared_int16: 2e-3}
each_linear = pytest.mark.parametrize("linear", TOLERANCES)


def test_the_portable_variant_comes_last():
    assert _core.kernel_variants()[-1] == "portable"


@each_linear
@each_variant
def test_a_layer_matches_numpy(linear, variant):
    inputs, weight, bias = floats(3, 23, 51), floats(203, 51) / 4, unaligned(floats(203))
    residual, biased = floats(3, 23, 203), inputs.astype(float) @ weight.T + bias
    for threads in (1, 2):
        for activation, function in ACTIVATIONS.items():
            output = blank(3, 23, 203)
            epilogue = {"bias": bias, "activation": activation, "residual": residual}
            linear(inputs, weight, output, variant=variant, threads=threads, **epilogue)
            np.testing.assert_allclose(output, function(biased) + residual, 0, TOLERANCES[linear])


@each_linear
@pytest.mark.parametrize("stored_type", ["float32", "float16", "bfloat16"])
def test_weights_are_read_as_they_are_stored(linear, stored_type):
    inputs, weight = floats(5, 51), floats(35, 51) / 4
    if stored_type == "bfloat16":
        stored = (weight.view(np.uint32) >> 16).astype(np.uint16)
        weight = (stored.astype(np.uint32) << 16).view(np.float32)
    else:
        stored = weight = weight.astype(stored_type)
    for layout in (stored, np.asfortranarray(stored), unaligned(stored), unaligned(stored.T).T):
        output = blank(5, 35)
        linear(inputs, layout, output)
        np.testing.assert_allclose(output, inputs.astype(float) @ weight.T, 0, TOLERANCES[linear])


@each_linear
def test_a_batch_may_be_empty(linear):
    room = blank(1, 3)
    linear(floats(0, 4), floats(3, 4), room[:0])
    assert np.isnan(room).all()


@each_linear
def test_threads_share_a_layer(linear):
    weight, batches = floats(100, 64), [floats(rows, 64) for rows in range(1, 200, 7)]

    def run(inputs):
        output = blank(len(inputs), 100)
        linear(inputs, weight, output)
        return output

    with ThreadPoolExecutor(4) as pool:
        together = np.concatenate(list(pool.map(run, batches)))
    np.testing.assert_array_equal(together, run(np.concatenate(batches)))


@each_linear
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"inputs": floats(2, 4).astype(float)}, TypeError, "inputs must be float32, not float64"),
        ({"inputs": floats(2, 4).astype(">f4")}, TypeError, "inputs must be float32"),
        ({"inputs": [[1.0] * 4] * 2}, TypeError, "list"),
        ({"inputs": floats(2, 5)}, ValueError, "inputs must"),
        ({"inputs": floats(2, 0)}, ValueError, "inputs must have a last axis"),
        ({"inputs": floats(1).reshape(())}, ValueError, "inputs must have a last axis"),
        ({"inputs": floats(4, 2).T}, ValueError, "inputs must be contiguous"),
        ({"inputs": unaligned(floats(2, 4))}, ValueError, "inputs must be aligned"),
        ({"weight": floats(3, 4).astype(np.int16)}, TypeError, "weight must be float32, float16"),
        ({"weight": floats(3, 4).astype(">f2")}, TypeError, "weight must be float32, float16"),
        ({"weight": floats(12)}, ValueError, "weight must be a matrix"),
        ({"weight": floats(0, 4)}, ValueError, "weight must be a matrix"),
        ({"weight": floats(3, 8)[:, :4]}, ValueError, "weight must be contiguous"),
        ({"output": blank(3, 3)}, ValueError, "output must have as many rows"),
        ({"output": blank(3, 2)}, ValueError, "output must have"),
        ({"output": blank(3, 2).T}, ValueError, "output must be contiguous"),
        ({"output": unaligned(blank(2, 3))}, ValueError, "output must be writable"),
        ({"bias": floats(4)}, ValueError, "bias must have rows of 3, not 4"),
        ({"bias": floats(2, 3)}, ValueError, "bias must have one axis"),
        ({"residual": floats(1, 3)}, ValueError, "residual must have the size of output"),
        ({"activation": "tanh"}, ValueError, "no activation is named tanh"),
        ({"variant": "mmx"}, ValueError, "variant must be one of .*portable"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
    ],
)
def test_a_layer_refuses_what_does_not_fit(linear, change, error, message):
    arguments = {"inputs": floats(2, 4), "weight": floats(3, 4), "output": blank(2, 3)}
    with pytest.raises(error, match=message):
        linear(**arguments | change)


def test_an_output_may_not_overlap_an_input():
    memory = floats(12)
    first, second = (np.frombuffer(memory.data, np.float32, 8, at).reshape(2, 4) for at in (0, 16))
    with pytest.raises(ValueError, match="inputs must share no memory with output"):
        in_int16(first, floats(4, 4), second)
    with pytest.raises(ValueError, match="residual must share no memory with output"):
        _core.linear_fp32(floats(2, 4), floats(4, 4), first, residual=second)


def test_rounded_rows_must_suit_the_weights():
    rows = _core.Int16Rows()
    with pytest.raises(ValueError, match="inputs must be filled"):
        in_int16(rows, floats(3, 4), blank(0, 3))
    rows.fill(floats(2, 4), variant="portable")
    for variant in _core.kernel_variants()[:-1]:
        with pytest.raises(ValueError, match="width and variant"):
            in_int16(rows, floats(3, 4), blank(2, 3), variant=variant)


def test_a_row_can_be_too_long_for_int16():
    row = np.zeros((1, 2**20 + 1), np.float32)
    for rounding in (_core.Int16Weights, _core.Int16Rows().fill):
        with pytest.raises(ValueError, match="shorter rows"):
            rounding(row)


@each_variant
@pytest.mark.parametrize("kind", ["plain", "causal", "boolean", "additive"])
def test_attention_matches_numpy(variant, kind):
    # Views into one projection's output, with two query heads for each key head.
    query, key, value = np.split(floats(3, 21, 8, 10).swapaxes(1, 2), [4, 6], axis=1)
    seen = np.arange(21) < np.array([21, 5, 17])[:, None, None, None]
    seen = {"plain": np.array(True), "causal": np.tri(21, dtype=bool)}.get(kind, seen)
    terms = np.where(seen, 0, -np.inf).astype(np.float32)
    mask = {"boolean": np.broadcast_to(seen, (3, 1, 21, 21)), "additive": terms}.get(kind)
    scores = query.astype(float) @ key.repeat(2, axis=1).swapaxes(2, 3)
    for threads, scale in ((1, None), (2, 0.7)):
        output = blank(3, 21, 4, 10)
        options = {"scale": scale, "variant": variant, "threads": threads}
        _core.attention(query, key, value, output, mask, kind == "causal", **options)
        weights = softmax(scores * (scale or 10**-0.5) + terms, axis=3)
        np.testing.assert_allclose(output.swapaxes(1, 2), weights @ value.repeat(2, 1), 0, 1e-5)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"query": floats(4, 5, 6)}, ValueError, "query must have four axes"),
        ({"query": floats(2, 4, 5, 6)[::-1]}, ValueError, "not negative"),
        ({"query": floats(2, 4, 6, 5).swapaxes(2, 3)}, ValueError, "along its last axis"),
        ({"query": unaligned(floats(2, 4, 5, 6))}, ValueError, "query must be aligned"),
        ({"key": floats(2, 2, 7, 6).astype(np.float16)}, TypeError, "key must be float32"),
        ({"key": floats(2, 2, 7, 5)}, ValueError, "fit together"),
        ({"value": floats(2, 2, 6, 6)}, ValueError, "fit together"),
        (dict.fromkeys(["key", "value"], floats(2, 3, 7, 6)), ValueError, "fit together"),
        (dict.fromkeys(["key", "value"], floats(2, 0, 7, 6)), ValueError, "fit together"),
        (dict.fromkeys(["key", "value"], floats(2, 2, 0, 6)), ValueError, "fit together"),
        ({"output": blank(2, 4, 5, 6)}, ValueError, "fit together"),
        ({"mask": floats(2, 1, 5, 6)}, ValueError, "fit together"),
        ({"mask": floats(2, 2, 5, 7)}, ValueError, "fit together"),
        ({"mask": np.ones((2, 1, 1, 7), int)}, TypeError, "mask must be float32 or bool"),
    ],
)
def test_attention_refuses_what_does_not_fit(change, error, message):
    keys = dict.fromkeys(["key", "value"], floats(2, 2, 7, 6))
    arguments = {"query": floats(2, 4, 5, 6), "output": blank(2, 5, 4, 6), **keys}
    with pytest.raises(error, match=message):
        _core.attention(**arguments | change)


@each_variant
def test_norms_match_numpy(variant):
    inputs, (weight, bias), output = floats(2, 40, 75) + 1, floats(2, 75), blank(2, 40, 75)
    _core.normalize(inputs, unaligned(weight), output, bias, 0.1, True, variant=variant)
    centered = inputs - inputs.mean(2, keepdims=True)
    expected = centered / np.sqrt(inputs.var(2, keepdims=True) + 0.1) * weight + bias
    np.testing.assert_allclose(output, expected, 0, 1e-5)
    _core.normalize(inputs, weight, output, None, 0.1, False, variant=variant, threads=2)
    expected = inputs / np.sqrt(np.mean(inputs**2, 2, keepdims=True) + 0.1) * weight
    np.testing.assert_allclose(output, expected, 0, 1e-5)


@pytest.mark.parametrize(
    "change",
    [{"weight": floats(3)}, {"bias": floats(5)}, {"output": blank(3, 4)}, {"inputs": floats(2, 0)}],
)
def test_a_norm_refuses_what_does_not_fit(change):
    arguments = {"inputs": floats(2, 4), "weight": floats(4), "output": blank(2, 4), "bias": None}
    with pytest.raises(ValueError, match="must have"):
        _core.normalize(**arguments | change, epsilon=0.1, centered=True)
