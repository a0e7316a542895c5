"""Watches a model run once, to learn its structure without knowing its architecture."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import torch

# Relative error that rounding in fp32 stays under, and a wrong mask or position does not.
_TOLERANCE = 2e-4


class PassDone(Exception):  # noqa: N818
    """Unwinds a forward pass that has yielded all that is wanted."""


@dataclass(frozen=True)
class Call:
    module: torch.nn.Module
    repeat: int
    """How often the module ran before. ALBERT runs one layer twelve times."""
    inputs: torch.Tensor
    outputs: torch.Tensor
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


def is_close(found: torch.Tensor, expected: torch.Tensor) -> bool:
    return bool((found - expected).norm() <= _TOLERANCE * expected.norm())


def first_tensor(value: object) -> torch.Tensor:
    return value[0] if isinstance(value, tuple | list) and value else value


def outputs_of(
    calls: Sequence[tuple[torch.nn.Module, int]],
    forward: Callable[[], object],
    pick: Callable[[torch.Tensor], torch.Tensor],
) -> list[torch.Tensor]:
    """What `pick` takes from the outputs of each call, given as its `module` and `repeat`.

    The pass is run only as far as the last.
    """
    picked: list[torch.Tensor] = []

    def collector(repeat: int) -> Callable[..., None]:
        countdown = iter(range(-repeat, 1))

        def collect(_module: object, _inputs: object, outputs: object) -> None:
            if next(countdown, None) == 0:
                picked.append(pick(first_tensor(outputs)))
                # An exporter cannot be interrupted, and drops the unused layers itself.
                if len(picked) == len(calls) and not torch.compiler.is_exporting():
                    raise PassDone

        return collect

    with ExitStack() as hooks, suppress(PassDone):
        for module, repeat in calls:
            hooks.enter_context(module.register_forward_hook(collector(repeat)))
        forward()
    return picked


def trace_model(model: torch.nn.Module, ids: torch.Tensor, with_head: bool) -> Trace:
    calls: list[Call] = []
    repeats: Counter[int] = Counter()

    def record(module: torch.nn.Module, inputs: object, outputs: object) -> None:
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
