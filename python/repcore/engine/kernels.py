"""The Rust core's products, norms and attention, as stand-ins for torch's on a CPU."""

import os
from functools import cache
from threading import Lock

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from repcore import _core
from repcore.engine.passes import ForwardPass, current_pass
from repcore.options import check_choice

# Times the median norm.
_MASSIVE = 12


def chosen_variant() -> str | None:
    """The instruction set that the core is to use, or None where torch's products serve.

    NEON multiplies int16 no faster than fp32, so only x86's variants are taken unasked.
    """
    variants = _core.kernel_variants()
    if asked := os.environ.get("REPCORE_KERNELS"):
        check_choice("REPCORE_KERNELS", asked, [*variants, "torch"])
        return None if asked == "torch" else asked
    return variants[0] if variants[0].startswith("avx") else None


class CoreProduct:
    """In fp32 it reads the weights where they lie, in any stored format. In int16 it has a copy."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, variant: str) -> None:
        self.activation, self._variant, self._bias = "none", variant, _row(bias)
        weight = weight.detach() if weight.T.is_contiguous() else weight.detach().contiguous()
        # NumPy has no bfloat16.
        self._stored = (
            weight.view(torch.uint16) if weight.dtype == torch.bfloat16 else weight
        ).numpy()
        self._packed: _core.Int16Weights | None = None
        self._packing = Lock()
        self._most_norm: float | None = None

    def expect(self, inputs: torch.Tensor) -> None:
        """Learn from an example whether some tokens' inputs are far larger than the others'.

        Many models park a huge value in one token, and a later layer takes it away again. Rounding
        errs in proportion to a row's norm and would outlast it, so such rows are left in fp32.
        """
        norms = inputs.norm(dim=-1)
        if norms.numel() and norms.max() > (most := _MASSIVE * float(norms.median())):
            self._most_norm = most

    def __call__(self, inputs: torch.Tensor, state: ForwardPass, reduced: bool) -> torch.Tensor:
        outputs = torch.empty(*inputs.shape[:-1], len(self._stored), dtype=torch.float32)
        rest, threads = (outputs.numpy(), self._bias, self.activation), state.threads
        if reduced:
            rows = state.converted(inputs, self._rounded)
            _core.linear_int16(rows, self._int16(threads), *rest, threads=threads)
            if self._most_norm and (massive := inputs.norm(dim=-1) > self._most_norm).any():
                outputs[massive] = self(inputs[massive], state, False)
        else:
            values = _floats(inputs)
            _core.linear_fp32(values, self._stored, *rest, variant=self._variant, threads=threads)
        return outputs

    def _rounded(self, inputs: torch.Tensor) -> _core.Int16Rows:
        rows = _core.Int16Rows()
        rows.fill(_floats(inputs), variant=self._variant, threads=current_pass.get().threads)
        return rows

    def _int16(self, threads: int) -> _core.Int16Weights:
        with self._packing:
            if self._packed is None:
                self._packed = _core.Int16Weights(
                    self._stored, variant=self._variant, threads=threads
                )
        return self._packed


class CoreNorm:
    """A layer norm or an RMS norm. Whether a module really computes that must be tried."""

    def __init__(self, module: torch.nn.Module, epsilon: float, variant: str) -> None:
        self._weight, self._variant = _row(module.weight), variant
        centered = "RMS" not in type(module).__name__
        self._settings = (_row(getattr(module, "bias", None)), epsilon, centered)

    @classmethod
    def of(cls, module: torch.nn.Module, variant: str) -> "CoreNorm | None":
        epsilon = getattr(module, "eps", getattr(module, "variance_epsilon", None))
        weight = getattr(module, "weight", None)
        is_norm = type(module) is torch.nn.LayerNorm or type(module).__name__.endswith("RMSNorm")
        usable = is_norm and isinstance(epsilon, float) and weight is not None and weight.dim() == 1
        return cls(module, epsilon or 0.0, variant) if usable else None

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = torch.empty(inputs.shape, dtype=torch.float32)
        arrays, threads = (
            (_floats(inputs), self._weight, outputs.numpy()),
            current_pass.get().threads,
        )
        _core.normalize(*arrays, *self._settings, variant=self._variant, threads=threads)
        return outputs


@cache
def attention_named(variant: str) -> str:
    """Registers the core's attention with transformers, as a stand-in for `sdpa`."""

    def attend(
        module: torch.nn.Module,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        attention_mask: torch.Tensor | None,
        **settings: float | None,
    ) -> tuple[torch.Tensor, None]:
        is_plain = all(settings.get(name) is None for name in ("position_bias", "softcap"))
        if not is_plain or query.shape[2] != key.shape[2]:
            return sdpa_attention_forward(module, query, key, value, attention_mask, **settings)
        if (causal := settings.get("is_causal")) is None:
            causal = getattr(module, "is_causal", True)
        batch, heads, tokens, _ = query.shape
        outputs = torch.empty(batch, tokens, heads, value.shape[3], dtype=torch.float32)
        _core.attention(
            _by_row(query),
            _by_row(key),
            _by_row(value),
            outputs.numpy(),
            mask=None if attention_mask is None else _by_row(attention_mask),
            causal=bool(causal) and attention_mask is None,
            scale=settings.get("scaling"),
            variant=variant,
            threads=current_pass.get().threads,
        )
        return outputs, None

    AttentionInterface.register(name := f"repcore_{variant}", attend)
    AttentionMaskInterface.register(name, sdpa_mask)
    return name


def _floats(tensor: torch.Tensor) -> np.ndarray:
    return tensor.float().contiguous().numpy()


def _by_row(tensor: torch.Tensor) -> np.ndarray:
    return (tensor if tensor.stride(-1) == 1 else tensor.contiguous()).numpy()


def _row(tensor: torch.Tensor | None) -> np.ndarray | None:
    """A copy, since a tensor in a mapped file need not be aligned."""
    return None if tensor is None else _floats(tensor.detach()).copy()
