"""A model and its batches for passes that need gradients, which the engine's fast paths lack."""

import numpy as np
import torch

from repcore.engine.backend import EXAMPLE_TEXT
from repcore.engine.checkpoint import Checkpoint
from repcore.engine.devices import choose_device, keep_freed_memory
from repcore.engine.heads import Head
from repcore.engine.hub import reading
from repcore.engine.spans import Spans
from repcore.engine.trace import is_close, trace_model
from repcore.engine.weights import load_weights, max_tokens
from repcore.errors import InputError
from repcore.options import RunOptions
from repcore.training.checkpoints import check_savable

# Sorting only this many batches at a time leaves little padding, and other batches every epoch.
_SORTED_TOGETHER = 16


class TrainableModel:
    """A private copy of a checkpoint's weights, which starts out frozen."""

    def __init__(self, checkpoint: Checkpoint, options: RunOptions) -> None:
        check_savable(checkpoint)
        keep_freed_memory()
        self.device, causal = choose_device(options.device), checkpoint.kind == "causal"
        self._reduced = options.precision == "auto"
        weights = load_weights(checkpoint, self.device)
        self.network = network = weights.model.requires_grad_(False)
        #: None for a causal model, from which a token is hidden by coming later.
        self.mask_id = None if causal else checkpoint.spans.mask_id
        self.max_tokens = max_tokens(network, checkpoint.tokenizer)

        def refuse_if(is_faulty: object, cause: str | None) -> None:
            if is_faulty:
                raise InputError(f"{checkpoint.name} cannot be changed: {cause}")

        refuse_if(weights.why_no_head, weights.why_no_head)
        refuse_if(not causal and self.mask_id is None, "the tokenizer has no mask token")
        refuse_if(any(each.isnan().any() for each in network.parameters()), "its weights hold NaN")
        [ids] = self.tensors(checkpoint.spans.encode([EXAMPLE_TEXT]).ids[None].astype(np.int64))
        with reading(checkpoint.name, "layers"):
            self.trace = trace_model(network, ids, with_head=True)
            whole, cut = (
                network.base_model(ids)[0][0, -2],
                network.base_model(ids[:, :-1])[0][0, -1],
            )
        looks_ahead = causal and not is_close(cut, whole)
        refuse_if(looks_ahead, "it is a decoder whose tokens see those after them")
        decoder = network.get_output_embeddings()
        inputs = [call.inputs for call in self.trace.calls if call.module is decoder]
        #: Whether the logits are one linear layer's output, neither scaled nor capped.
        self.has_plain_head = len(inputs) == 1 and torch.allclose(
            Head.of(network).logits(inputs[0]), self.trace.logits, atol=1e-3
        )

    def tensors(self, *arrays: np.ndarray) -> list[torch.Tensor]:
        return [torch.from_numpy(array).to(self.device) for array in arrays]

    def mixed_precision(self) -> torch.autocast:
        """bf16 where it is fast. Small gradients would vanish in fp16."""
        is_fast = torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()
        if self.device.type == "cuda":
            is_fast = torch.cuda.get_device_capability(self.device) >= (8, 0)
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._reduced and is_fast)


def by_length(spans: Spans, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """Every row once, in shuffled batches of similar lengths."""
    order = random.permutation(len(spans))
    pool = np.arange(len(order)) // (size * _SORTED_TOGETHER)
    order = order[np.lexsort((spans.lengths[order], pool))]
    starts = random.permutation(np.arange(0, len(order), size))
    return [order[start : start + size] for start in starts]


def padded(spans: Spans, pad_id: int) -> tuple[np.ndarray, np.ndarray]:
    """The sequences as a matrix, and where it has a token."""
    present = np.arange(spans.lengths.max()) < spans.lengths[:, None]
    ids = np.full(present.shape, pad_id, np.int64)
    ids[present] = spans.ids
    return ids, present
