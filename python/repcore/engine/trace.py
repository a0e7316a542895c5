"""Watches a model run once, to learn its structure without knowing its architecture."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Call:
    module: torch.nn.Module
    repeat: int
    """How often the module ran before. ALBERT runs one layer twelve times."""
    inputs: Any
    outputs: Any
    snapshot: torch.Tensor | None
    """The outputs as they were returned; later code may change them in place."""


@dataclass(frozen=True)
class Trace:
    calls: list[Call]
    """Every call of a module, in the order in which they returned."""
    hidden_states: tuple[torch.Tensor, ...]
    logits: torch.Tensor | None

    def producer(self, layer: int) -> int | None:
        """The index of the first call that returned a layer's hidden states, if one did."""
        states = self.hidden_states[layer]
        for index, call in enumerate(self.calls):
            if call.snapshot is not None and torch.equal(call.snapshot, states):
                return index
        return None


def first_tensor(value: Any) -> Any:
    return value[0] if isinstance(value, tuple | list) and value else value


def trace_model(model: Any, ids: torch.Tensor, with_head: bool) -> Trace:
    calls: list[Call] = []
    repeats: Counter[int] = Counter()

    def record(module: torch.nn.Module, inputs: Any, outputs: Any) -> None:
        result = first_tensor(outputs)
        snapshot = result.clone() if torch.is_tensor(result) else None
        calls.append(Call(module, repeats[id(module)], first_tensor(inputs), result, snapshot))
        repeats[id(module)] += 1

    hooks = [module.register_forward_hook(record) for module in model.modules()]
    try:
        outputs = (model if with_head else model.base_model)(
            input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
        )
    finally:
        for hook in hooks:
            hook.remove()
    return Trace(calls, tuple(outputs.hidden_states), outputs.logits if with_head else None)
