"""Runs a model with torch, on a CPU or a GPU."""

from contextlib import ExitStack
from threading import Lock

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from repcore.engine import devices
from repcore.engine.backend import EXAMPLE_TEXT, Output, Runtime
from repcore.engine.batching import Batch, BatchLayout
from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import reading
from repcore.engine.optimized import OptimizedModel, ready_mask, tree_mask
from repcore.engine.tokens import interpreter_turn
from repcore.engine.weights import load_weights, max_tokens

# Not cuDNN's, torch's first choice on an H100: it plans anew for every shape, as each batch is.
_GPU_ATTENTION = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]


class TorchBackend:
    def __init__(self, checkpoint: Checkpoint, device: str, *, packed: bool = True) -> None:
        self.device = devices.choose_device(device)
        weights = load_weights(checkpoint, self.device)
        example = checkpoint.spans.encode([EXAMPLE_TEXT]).ids.tolist()
        packed = packed and self.device.type == "cpu" and devices.has_onednn()
        with reading(checkpoint.name, "layers"):
            self.optimized = OptimizedModel(weights, example, packed=packed)
        self.depth = self.optimized.depth
        self.max_tokens = max_tokens(weights.model, checkpoint.tokenizer)
        self.why_no_head, self.causal = weights.why_no_head, checkpoint.kind == "causal"
        if self.causal and self.optimized.looks_ahead():
            self.why_no_head = "it is a decoder whose tokens see those after them"
            self.causal = False
        self._reduced_dtype = devices.fast_dtype(self.device) if self.optimized.is_fast else None
        names = {torch.bfloat16: "bf16", torch.float16: "fp16"}
        self.reduced_precision = names.get(self._reduced_dtype)
        self.description: Runtime = {"backend": "torch", "device": str(self.device)}
        if self.device.type == "cuda":
            self.description["gpu"] = torch.cuda.get_device_name(self.device)
        self._pad_id = checkpoint.spans.pad_id
        # Not tried on a decoder, which needs none: OPT would count positions from it, and an index
        # out of range ends a GPU's whole context.
        wants_ready_mask = self.device.type == "cuda" and checkpoint.kind == "masked"
        self._ready_mask_width = self.optimized.ready_mask_width if wants_ready_mask else 0
        self._batch_size = devices.batch_size(self.device.type == "cuda", checkpoint.config)
        self._running = interpreter_turn if self.device.type == "cuda" else Lock()
        devices.keep_freed_memory()

    def layout(self, output: Output) -> BatchLayout:
        tokens, overhead = self._batch_size
        with self._running:
            self.optimized.prune_point(output)
            width = self.optimized.tree_width if self.causal else 0
        width = int(min(width, self.max_tokens))
        return BatchLayout(tokens, overhead if self.optimized.pads else 0, self._pad_id, width)

    def run(self, output: Output, batch: Batch, rows: np.ndarray, reduced: bool) -> torch.Tensor:
        dtype = self._reduced_dtype if reduced else torch.float32
        with self._running, ExitStack() as settings:
            if self.device.type == "cuda":
                settings.enter_context(sdpa_kernel(_GPU_ATTENTION, set_priority=True))
                settings.enter_context(torch.autocast("cuda", self._reduced_dtype, enabled=reduced))
            mask = positions = None
            if batch.reach is not None and batch.positions is not None:
                mask = tree_mask(devices.send(batch.reach, self.device))
                positions = devices.send(batch.positions, self.device)
            elif not self.causal and batch.lengths.min() < batch.ids.shape[1]:
                # A causal model never looks to the right, where the padding is.
                mask = devices.send(batch.attention_mask(), self.device)
                if batch.ids.shape[1] <= self._ready_mask_width:
                    mask = ready_mask(mask, dtype)
            ids = devices.send(batch.ids, self.device)
            # Gathering and scattering cost more than they save where most tokens are wanted.
            prune = 2 * len(rows) < batch.ids.size
            wanted = devices.send(rows, self.device)
            return self.optimized.run(output, ids, wanted, mask, positions, dtype, prune)
