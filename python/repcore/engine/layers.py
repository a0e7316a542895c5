"""The layers that replace a model's own: packed weights, 16 bits, only the wanted rows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

# An activation as oneDNN names it: the operation, and the algorithm that computes it.
Activation = tuple[str, str]
NO_ACTIVATION: Activation = ("none", "")

# The layout that oneDNN picks depends on the number of rows, but is the same for all past a few.
_TYPICAL_ROWS = 1024


@dataclass
class ForwardPass:
    """What the layers of one model share while it runs."""

    dtype: torch.dtype = torch.float32
    shape: tuple[int, ...] = ()
    rows: Any = None
    """The wanted tokens, as indexes into the flattened batch."""
    prune_at: tuple[int, int] | None = None
    """The call (a layer, and how often it ran before) from which no token sees another."""
    pruning: bool = False
    filler: float = 0.0
    calls: Counter[int] = field(default_factory=Counter)
    last_cast: tuple[Any, Any] = (None, None)

    def cast(self, tensor: torch.Tensor) -> torch.Tensor:
        """Query, key and value read the same tensor, which is converted once."""
        if tensor.dtype == self.dtype:
            return tensor
        if self.last_cast[0] is not tensor:
            self.last_cast = (tensor, tensor.to(self.dtype))
        return self.last_cast[1]


@dataclass
class Shared:
    """Holds the current pass. The layers point here and not at the model, so nothing is cyclic."""

    current: ForwardPass = field(default_factory=ForwardPass)


class FastLinear:
    """Stands in for the `forward` of one linear module."""

    def __init__(
        self,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        shared: Shared,
        *,
        key: int,
        in_head: bool,
        packed: bool,
    ) -> None:
        self.key = key
        self.activation = NO_ACTIVATION
        self.feeds_linear = False
        self._stored = (weight, bias)
        self._shared, self._in_head, self._packed = shared, in_head, packed
        self._prepared: dict[torch.dtype, tuple[torch.Tensor, torch.Tensor | None]] = {}

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        state = self._shared.current
        state.pruning |= state.prune_at == (self.key, state.calls[self.key])
        state.calls[self.key] += 1
        if not (state.pruning and inputs.dim() == 3 and inputs.shape[:2] == state.shape):
            return self._product(inputs, state)
        # The other rows are filled in, so that the model's own code meets the shapes it expects.
        wanted = self._product(inputs.flatten(0, 1).index_select(0, state.rows), state)
        outputs = wanted.new_full((state.shape[0] * state.shape[1], wanted.shape[1]), state.filler)
        outputs[state.rows] = wanted
        return outputs.unflatten(0, state.shape)

    def _product(self, inputs: torch.Tensor, state: ForwardPass) -> torch.Tensor:
        if self._in_head:
            # Logits in 16 bits would tie, and the head runs on few rows.
            with torch.autocast(inputs.device.type, enabled=False):
                return self._multiply(inputs.float())
        outputs = self._multiply(state.cast(inputs))
        # On a CPU all but the products is as fast in fp32, and closer. CUDA runs under autocast.
        return outputs if self.feeds_linear or outputs.is_cuda else outputs.float()

    def _multiply(self, inputs: torch.Tensor) -> torch.Tensor:
        weight, bias = self._weights(inputs.dtype)
        operation, algorithm = self.activation
        if self._packed:
            return torch.ops.mkldnn._linear_pointwise(
                inputs, weight, bias, operation, [], algorithm
            )
        outputs = functional.linear(inputs, weight, bias)
        if operation == "gelu":
            return functional.gelu(outputs, approximate=algorithm)
        return outputs.relu_() if operation == "relu" else outputs

    def _weights(self, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor | None]:
        weight, bias = self._stored
        if dtype == weight.dtype and not self._packed:
            return weight, bias
        if dtype not in self._prepared:
            weight = weight.to(dtype)
            if self._packed:
                weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
            self._prepared[dtype] = (weight, None if bias is None else bias.to(dtype))
        return self._prepared[dtype]


class HalfNorm:
    """Stands in for a layer norm on a GPU, which autocast would run in fp32."""

    def __init__(self, norm: torch.nn.LayerNorm, shared: Shared) -> None:
        self._shape, self._epsilon, self._shared = norm.normalized_shape, norm.eps, shared
        self._parameters = {
            dtype: [
                None if tensor is None else tensor.to(dtype) for tensor in (norm.weight, norm.bias)
            ]
            for dtype in (torch.float32, torch.float16)
        }

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        dtype = self._shared.current.dtype
        with torch.autocast("cuda", enabled=False):
            parameters = self._parameters[dtype]
            return functional.layer_norm(inputs.to(dtype), self._shape, *parameters, self._epsilon)


def linear_weight(module: torch.nn.Module) -> torch.Tensor | None:
    """The outputs × inputs matrix of a module that is a plain linear layer, or None."""
    if type(module) is torch.nn.Linear:
        return module.weight
    return module.weight.T if type(module) is Conv1D else None


def activation_of(module: torch.nn.Module) -> Activation | None:
    """The activation that a module computes, if a product can absorb it."""
    name = type(module).__name__
    if name == "GELU":
        return ("gelu", module.approximate)
    return {
        "GELUActivation": ("gelu", "none"),
        "NewGELUActivation": ("gelu", "tanh"),
        "GELUTanh": ("gelu", "tanh"),
        "ReLU": ("relu", ""),
    }.get(name)
