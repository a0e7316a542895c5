"""Puts stand-ins in place of a model's linear layers, activations, norms and attention."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from itertools import pairwise

import torch

from repcore.engine.hub import quietly
from repcore.engine.kernels import CoreNorm, CoreProduct, attention_named
from repcore.engine.layers import FastLinear, HalfNorm, TorchProduct, activation_of
from repcore.engine.narrow import linear_weight
from repcore.engine.passes import ForwardPass, current_pass
from repcore.engine.trace import Trace, is_close

Forward = Callable[[torch.Tensor], torch.Tensor]


class Replacements:
    """With a `variant` they are the core's kernels, and otherwise torch's."""

    def __init__(self, model: torch.nn.Module, trace: Trace, variant: str | None) -> None:
        self._model, self._trace = model, trace
        #: By the `id` of their modules.
        self.linears: dict[int, FastLinear] = {}
        self.stand_ins: list[Forward] = []
        self._former: dict[torch.nn.Module, Forward | None] = {}
        self._replace_linears(variant)
        self._fold_activations()
        if variant:
            self._replace_norms(variant)
        elif model.device.type == "cuda":
            self._halve_norms()
        self._has_attention = bool(variant) and model.config._attn_implementation == "sdpa"
        if variant and self._has_attention:
            with quietly():
                model.set_attn_implementation(attention_named(variant))

    def restore_attention(self) -> bool:
        """Whether there was any to restore."""
        if had := self._has_attention:
            with quietly():
                self._model.set_attn_implementation("sdpa")
        self._has_attention = False
        return had

    def restore_layers(self) -> None:
        for module, former in self._former.items():
            del module.forward
            if former:
                module.forward = former
        self.linears.clear()

    def _replace(self, module: torch.nn.Module, forward: Forward) -> None:
        self._former.setdefault(module, vars(module).get("forward"))
        module.forward = forward
        self.stand_ins.append(forward)

    def _replace_linears(self, variant: str | None) -> None:
        body = set(self._model.base_model.modules())
        for module in self._model.modules():
            if (weight := linear_weight(module)) is not None:
                own = (weight, module.bias)
                product = CoreProduct(*own, variant) if variant else TorchProduct(*own)
                self.linears[id(module)] = FastLinear(product, id(module), module not in body)
                self._replace(module, self.linears[id(module)])
        for call in self._trace.calls:
            linear = self.linears.get(id(call.module))
            if linear and isinstance(linear.product, CoreProduct) and torch.is_tensor(call.inputs):
                linear.product.expect(call.inputs)

    def _fold_activations(self) -> None:
        changing = (call for call in self._trace.calls if call.outputs is not call.inputs)
        for before, call in pairwise(each for each in changing if not any(each.module.children())):
            linear, activation = self.linears.get(id(before.module)), activation_of(call.module)
            if linear and activation and call.inputs is before.outputs:
                linear.product.activation = activation
                self._replace(call.module, _unchanged)

    def _replace_norms(self, variant: str) -> None:
        """Each is tried by itself: Gemma's, for one, add 1 to their weights."""
        trial = copy_context()
        trial.run(current_pass.set, ForwardPass())
        for call in (call for call in self._trace.calls if not call.repeat):
            if norm := CoreNorm.of(call.module, variant):
                # Channels-first norms, and those that take a gate, fail in ways of their own.
                with suppress(ValueError, TypeError, AttributeError):
                    if is_close(trial.run(norm, call.inputs), call.module.forward(call.inputs)):
                        self._replace(call.module, norm)

    def _halve_norms(self) -> None:
        """Where a norm ends each layer, the residual stream stays small enough for 16 bits."""
        first = self._trace.producer(1) if len(self._trace.hidden_states) > 2 else None
        if first and type(self._trace.calls[first].module) is torch.nn.LayerNorm:
            for module in self._model.base_model.modules():
                if type(module) is torch.nn.LayerNorm:
                    self._replace(module, HalfNorm(module))


def _unchanged(tensor: torch.Tensor) -> torch.Tensor:
    return tensor
