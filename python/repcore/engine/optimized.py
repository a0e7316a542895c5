"""Runs a model's own code faster, by changes that hold for any architecture.

Its layers are replaced, the pass stops at the deepest wanted layer, and what follows the last
attention is computed for the wanted tokens alone. Each change is tried on a short input against
the untouched model, and dropped if the answer differs.
"""

import copy
import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, Self

import torch
from torch.nn import functional

from repcore.engine.backend import HEAD_INPUT, LOGITS, Output
from repcore.engine.passes import ForwardPass, current_pass
from repcore.engine.replacements import Replacements
from repcore.engine.trace import PassDone, is_close, outputs_of, trace_model
from repcore.engine.weights import Weights
from repcore.errors import InputError

# No architecture has more products after its last attention: a projection and a gated feed-forward.
_MOST_PRUNED = 4
_WINDOW_SETTINGS = ("sliding_window", "local_attention", "window_size", "attention_chunk_size")

Inputs = dict[str, torch.Tensor | None]
Pick = Callable[[torch.Tensor], torch.Tensor]


class OptimizedModel:
    @torch.inference_mode()
    def __init__(self, weights: Weights, example: list[int], variant: str | None) -> None:
        """`example` is a short sentence's tokens. With a `variant`, the core's kernels are used."""
        self.model, self._has_head = weights.model, weights.why_no_head is None
        self.device = self.model.get_input_embeddings().weight.device
        self._example = torch.tensor([example], device=self.device)
        self._wanted = torch.tensor([len(example) - 2], device=self.device)
        self._trace = trace_model(self.model, self._example, self._has_head)
        self.depth = len(self._trace.hidden_states) - 1
        self._producers = [self._trace.producer(layer) for layer in range(self.depth + 1)]
        calls = (None if index is None else self._trace.calls[index] for index in self._producers)
        self._sources = [call and (call.module, call.repeat) for call in calls]
        self._prune_points: dict[Output, tuple[int, int] | None] = {}
        self._replaced = replaced = Replacements(self.model, self._trace, variant)
        self.pads = self._survives_padding()
        if not self.pads and replaced.restore_attention():
            self.pads = self._survives_padding()
        if not self.pads and not self._agrees((self.depth,), ids=self._example, rows=self._wanted):
            replaced.restore_layers()
            self.pads = self._survives_padding()
        self.is_fast = bool(replaced.linears)

    def replica(self) -> Self:
        """Modules of its own around the same weights, for another thread to `run`.

        Hooks and a model's own caches make one set of modules unsafe to share.
        """
        model, found = self.model, (self._trace, self._prune_points, self._replaced)
        stored = (module.stored for module in model.modules() if hasattr(module, "stored"))
        shared = (*found, *self._replaced.stand_ins, *stored, *model.parameters(), *model.buffers())
        return copy.deepcopy(self, {id(each): each for each in (*shared, model.config)})

    def run(
        self,
        output: Output,
        ids: torch.Tensor,
        rows: torch.Tensor,
        mask: torch.Tensor | None = None,
        positions: torch.Tensor | None = None,
        reduced: bool = False,
        threads: int = 1,
        prune: bool = True,
    ) -> torch.Tensor:
        """`output` in fp32 for each of `rows`, which index the flattened `ids`."""
        prune_at = self.prune_point(output) if prune else None
        state = ForwardPass(reduced, threads, ids.shape, rows, prune_at)
        return self._forward(output, state, ids, mask, positions)

    def _forward(
        self,
        output: Output,
        state: ForwardPass,
        ids: torch.Tensor,
        mask: torch.Tensor | None = None,
        positions: torch.Tensor | None = None,
    ) -> torch.Tensor:
        inputs = {"input_ids": ids, "attention_mask": mask}
        if positions is not None:
            inputs["position_ids"] = positions

        def pick(states: torch.Tensor) -> torch.Tensor:
            # Some models pad further on the right for themselves.
            return states[:, : ids.shape[1]].flatten(0, 1).index_select(0, state.rows).float()

        earlier = current_pass.set(state)
        try:
            if isinstance(output, tuple):
                return self._mean_of_layers(output, inputs, pick)
            if output == HEAD_INPUT:
                return self._head_input(inputs, pick)
            return self._logits(inputs, pick)
        finally:
            current_pass.reset(earlier)

    def _mean_of_layers(self, layers: tuple[int, ...], inputs: Inputs, pick: Pick) -> torch.Tensor:
        sources = [source for layer in layers if (source := self._sources[layer])]
        if len(sources) < len(layers):
            states = self.model.base_model(**inputs, output_hidden_states=True).hidden_states
            picked = [pick(states[layer]) for layer in layers]
        else:
            picked = outputs_of(sources, lambda: self.model.base_model(**inputs), pick)
        return picked[0] if len(layers) == 1 else sum(picked[1:], picked[0]) / len(layers)

    def _logits(self, inputs: Inputs, pick: Pick) -> torch.Tensor:
        picked = False

        def keep_wanted(_module: object, arguments: tuple[torch.Tensor, ...]) -> torch.Tensor:
            nonlocal picked
            picked, current_pass.get().pruning = True, False
            return pick(arguments[0])[None]

        with ExitStack() as hooks:
            if (decoder := self.model.get_output_embeddings()) is not None:
                hooks.enter_context(decoder.register_forward_pre_hook(keep_wanted))
            logits = self.model(**inputs).logits
        # Some heads use their last matrix without calling its module.
        return logits[0].float() if picked else pick(logits)

    def _head_input(self, inputs: Inputs, pick: Pick) -> torch.Tensor:
        def stop(_module: object, arguments: tuple[torch.Tensor, ...]) -> None:
            raise PassDone(pick(arguments[0]))

        try:
            with self.model.get_output_embeddings().register_forward_pre_hook(stop):
                self.model(**inputs)
        except PassDone as done:
            return done.args[0]
        raise InputError(f"{self.model.name_or_path}: its head is not a plain linear layer")

    def prune_point(self, output: Output) -> tuple[int, int] | None:
        """The earliest product that may skip unwanted tokens: NaN in them must not reach others."""
        if output == HEAD_INPUT:
            output = LOGITS
        if output not in self._prune_points:
            deepest = max(output) if isinstance(output, tuple) else self.depth
            end = self._producers[deepest]
            candidates = [
                (id(call.module), call.repeat)
                for call in (self._trace.calls[:end] if end else [])
                if id(call.module) in self._replaced.linears
                and call.inputs.shape[:-1] == self._example.shape
            ]
            agrees = partial(self._agrees, output, self._example, self._wanted)
            usable = (point for point in candidates[-_MOST_PRUNED:] if agrees(prune_at=point))
            self._prune_points[output] = next(usable, None)
        return self._prune_points[output]

    def looks_ahead(self) -> bool:
        """A decoder's family does not settle this: embedding models switch its causal mask off."""
        return not self._agrees((self.depth,), self._example[:, :-1], self._wanted)

    def _survives_padding(self, prepare: Callable[[Any], Any] = lambda mask: mask) -> bool:
        length = self._example.shape[1]
        ids = torch.cat([self._example, self._example.flip(1)], dim=1).repeat(2, 1)
        mask = torch.ones_like(ids)
        mask[0, length:] = 0
        output: Output = LOGITS if self._has_head else (self.depth,)
        return self._agrees(output, ids, self._wanted, prepare(mask))

    @cached_property
    def ready_mask_width(self) -> float:
        """The most tokens over which the model takes a `ready_mask` in place of its own."""
        takes_any = self.model.config._attn_implementation == "sdpa"
        return self._window if takes_any and self._survives_padding(ready_mask) else 0

    @property
    def _window(self) -> float:
        """A mask of ours replaces the one by which a model limits how far a token sees."""
        config = self.model.config.get_text_config()
        windows = [getattr(config, name, None) for name in _WINDOW_SETTINGS]
        return min((w for w in windows if isinstance(w, int) and w > 0), default=math.inf)

    @cached_property
    def tree_width(self) -> float:
        """The most tokens over which a causal model obeys a `tree_mask`."""
        length = self._example.shape[1]
        # The example's first token has two branches: a decoy, then the rest of the example.
        first, rest = self._example[:, :1], self._example[:, 1:]
        ids = torch.cat([first, rest.flip(1), rest], 1)
        depths = [0, *range(1, length), *range(1, length)]
        reach = [len(depths), *[length] * (length - 1), *[len(depths)] * (length - 1)]
        positions, reaches = torch.tensor([[depths], [reach]], device=self.device)
        wanted = self._wanted + length - 1
        obeys = self._agrees((self.depth,), ids, wanted, tree_mask(reaches), positions)
        return self._window if obeys else 0

    @torch.inference_mode()
    def _agrees(
        self,
        output: Output,
        ids: torch.Tensor,
        rows: torch.Tensor,
        mask: torch.Tensor | None = None,
        positions: torch.Tensor | None = None,
        prune_at: tuple[int, int] | None = None,
    ) -> bool:
        if isinstance(output, tuple):
            whole = torch.stack([self._trace.hidden_states[layer] for layer in output]).mean(0)
        else:
            whole = self._trace.logits
        state = ForwardPass(False, 1, ids.shape, rows, prune_at, filler=torch.nan)
        try:
            found = self._forward(output, state, ids, mask, positions)
            return is_close(found, whole[0, self._wanted])
        except torch.OutOfMemoryError:
            raise
        except Exception:  # Code that cannot take a change fails in ways of its own.
            return False


def ready_mask(mask: torch.Tensor, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """A padding mask as attention takes it. To make one, transformers first waits for the GPU."""
    # Attention copies a mask whose rows are not a multiple of 8 apart, in every layer.
    aligned = functional.pad(mask, (0, -mask.shape[1] % 8))
    additive = torch.where(aligned > 0, 0.0, -torch.inf).to(dtype)
    return additive[:, None, None, : mask.shape[1]]


def tree_mask(reach: torch.Tensor) -> torch.Tensor:
    """The additive mask under which each token of a tree sees itself and its ancestors."""
    columns = torch.arange(reach.shape[1], device=reach.device)
    sees = (columns[:, None] >= columns) & (columns[:, None] < reach[:, None, :])
    return torch.where(sees, 0.0, -torch.inf)[:, None]
