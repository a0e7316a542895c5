"""The layers that replace a model's own: 16 bits, an activation folded in, only the wanted rows."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import torch
from torch.nn import functional

from repcore.engine.passes import ForwardPass, current_pass

_ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "none": lambda outputs: outputs,
    "relu": torch.relu_,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
}
_ACTIVATION_OF = {
    **dict.fromkeys(("GELU", "GELUActivation"), "gelu"),
    **dict.fromkeys(("NewGELUActivation", "GELUTanh"), "gelu_tanh"),
    **dict.fromkeys(("SiLU", "SiLUActivation"), "silu"),
    "ReLU": "relu",
}


class Product(Protocol):
    """A linear layer's weights, which all the threads that run a model share."""

    activation: str

    def __call__(self, inputs: torch.Tensor, state: ForwardPass, reduced: bool) -> torch.Tensor: ...


class TorchProduct:
    """Its 16 bits are a GPU's fp16."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        self.activation = "none"
        self._by_reduced = {False: (weight, bias)}

    def __call__(self, inputs: torch.Tensor, state: ForwardPass, reduced: bool) -> torch.Tensor:
        if reduced not in self._by_reduced:
            weight, bias = self._by_reduced[False]
            self._by_reduced[True] = (weight.half(), None if bias is None else bias.half())
        activate, parameters = _ACTIVATIONS[self.activation], self._by_reduced[reduced]
        if reduced:
            inputs = state.converted(inputs, torch.Tensor.half)
        elif state.reduced:
            with torch.autocast(inputs.device.type, enabled=False):
                return activate(functional.linear(inputs.float(), *parameters))
        return activate(functional.linear(inputs, *parameters))


class FastLinear:
    """Stands in for the `forward` of one linear module."""

    def __init__(self, product: Product, key: int, in_head: bool) -> None:
        self.product, self._key, self._in_head = product, key, in_head

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        state = current_pass.get()
        state.pruning |= state.prune_at == (self._key, state.calls[self._key])
        state.calls[self._key] += 1
        # Logits in 16 bits would tie, and the head runs on few rows.
        reduced = state.reduced and not self._in_head
        if not (state.pruning and inputs.dim() == 3 and inputs.shape[:2] == state.shape):
            return self.product(inputs, state, reduced)
        # The other rows are filled in, so that the model's own code meets the shapes it expects.
        wanted = self.product(inputs.flatten(0, 1).index_select(0, state.rows), state, reduced)
        outputs = wanted.new_full((state.shape[0] * state.shape[1], wanted.shape[1]), state.filler)
        outputs[state.rows] = wanted
        return outputs.unflatten(0, state.shape)


class HalfNorm:
    """Stands in for a layer norm on a GPU, which autocast would run in fp32."""

    def __init__(self, norm: torch.nn.LayerNorm) -> None:
        self._shape, self._epsilon = norm.normalized_shape, norm.eps
        self._parameters = {
            dtype: [None if each is None else each.to(dtype) for each in (norm.weight, norm.bias)]
            for dtype in (torch.float32, torch.float16)
        }

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        dtype = torch.float16 if current_pass.get().reduced else torch.float32
        with torch.autocast("cuda", enabled=False):
            parameters = self._parameters[dtype]
            return functional.layer_norm(inputs.to(dtype), self._shape, *parameters, self._epsilon)


def activation_of(module: torch.nn.Module) -> str | None:
    """The activation that a module computes, if a product can absorb it."""
    is_tanh = getattr(module, "approximate", None) == "tanh"
    return "gelu_tanh" if is_tanh else _ACTIVATION_OF.get(type(module).__name__)
