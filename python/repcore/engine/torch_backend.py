"""Runs a model with torch, on a CPU or a GPU."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from repcore.engine import devices
from repcore.engine.backend import EXAMPLE_TEXT, Output, Runtime
from repcore.engine.batching import Batch, BatchLayout
from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import reading
from repcore.engine.kernels import chosen_variant
from repcore.engine.optimized import OptimizedModel, ready_mask, tree_mask
from repcore.engine.tokens import interpreter_turn
from repcore.engine.weights import MappedFiles, has_users_hooks, load_weights, max_tokens

# Not cuDNN's, torch's first choice on an H100: it plans anew for every shape, as each batch is.
_GPU_ATTENTION = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]


class TorchBackend:
    def __init__(
        self, checkpoint: Checkpoint, device: str, threads: int, *, use_core: bool = True
    ) -> None:
        self.device = devices.choose_device(device)
        self._on_gpu = on_gpu = self.device.type == "cuda"
        self._variant = variant = chosen_variant() if use_core and not on_gpu else None
        is_shareable = checkpoint.loaded is None or not has_users_hooks(checkpoint.loaded)
        self.threads, self.has_streams = threads, is_shareable and not on_gpu
        self._mapped = MappedFiles(
            checkpoint.weight_files if checkpoint.files and not on_gpu else ()
        )
        weights = load_weights(checkpoint, self.device, variant is not None)
        example = checkpoint.spans.encode([EXAMPLE_TEXT]).ids.tolist()
        with reading(checkpoint.name, "layers"):
            self.optimized = OptimizedModel(weights, example, variant)
        self.depth = self.optimized.depth
        self.max_tokens = max_tokens(weights.model, checkpoint.tokenizer)
        self.why_no_head, self.causal = weights.why_no_head, checkpoint.kind == "causal"
        if self.causal and self.optimized.looks_ahead():
            self.why_no_head = "it is a decoder whose tokens see those after them"
            self.causal = False
        offered = "int16" if variant else "fp16" if devices.has_tensor_cores(self.device) else None
        self.reduced_precision = offered if self.optimized.is_fast else None
        self.description: Runtime = {"backend": "torch", "device": str(self.device)}
        if on_gpu:
            self.description["gpu"] = torch.cuda.get_device_name(self.device)
        elif variant:
            self.description["kernels"] = variant
        self._pad_id = checkpoint.spans.pad_id
        # Not tried on a decoder, which needs none: OPT would count positions from it, and an index
        # out of range ends a GPU's whole context.
        wants_ready_mask = on_gpu and checkpoint.kind == "masked"
        self._ready_mask_width = self.optimized.ready_mask_width if wants_ready_mask else 0
        self._batch_size = devices.batch_size(on_gpu, checkpoint.config)
        self._running = interpreter_turn if on_gpu else Lock()
        self._idle_replicas: list[OptimizedModel] = []
        devices.keep_freed_memory()

    def layout(self, output: Output) -> BatchLayout:
        tokens, overhead = self._batch_size
        self._mapped.check()
        with self._running:
            self.optimized.prune_point(output)
            width = self.optimized.tree_width if self.causal else 0
        width = int(min(width, self.max_tokens))
        return BatchLayout(tokens, overhead if self.optimized.pads else 0, self._pad_id, width)

    def run(
        self, output: Output, batch: Batch, rows: np.ndarray, reduced: bool, threads: int
    ) -> torch.Tensor:
        with self._model(threads) as optimized, ExitStack() as settings:
            if self._on_gpu:
                settings.enter_context(sdpa_kernel(_GPU_ATTENTION, set_priority=True))
                settings.enter_context(torch.autocast("cuda", torch.float16, enabled=reduced))
            elif self._variant and optimized.is_fast and threads > 1:
                # torch's idle threads would spin on the cores that the kernels need.
                settings.enter_context(devices.torch_threads(1))
            mask = positions = None
            if batch.reach is not None and batch.positions is not None:
                mask = tree_mask(devices.send(batch.reach, self.device))
                positions = devices.send(batch.positions, self.device)
            elif not self.causal and batch.lengths.min() < batch.ids.shape[1]:
                # A causal model never looks to the right, where the padding is.
                mask = devices.send(batch.attention_mask(), self.device)
                if batch.ids.shape[1] <= self._ready_mask_width:
                    mask = ready_mask(mask, torch.float16 if reduced else torch.float32)
            ids = devices.send(batch.ids, self.device)
            # Gathering and scattering cost more than they save where most tokens are wanted.
            prune = 2 * len(rows) < batch.ids.size
            wanted = devices.send(rows, self.device)
            outputs = optimized.run(output, ids, wanted, mask, positions, reduced, threads, prune)
            self._mapped.check()
            return outputs

    @contextmanager
    def _model(self, threads: int) -> Iterator[OptimizedModel]:
        """The model itself for a batch that has the whole device, and else an idle replica."""
        with self._running:
            if threads == self.threads:
                yield self.optimized
                return
            replica = self._idle_replicas.pop() if self._idle_replicas else self.optimized.replica()
        try:
            yield replica
        finally:
            self._idle_replicas.append(replica)
