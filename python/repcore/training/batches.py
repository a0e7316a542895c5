"""Batches for passes that need gradients, which the engine's fast paths do not give."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from repcore.engine.devices import fast_dtype
from repcore.engine.spans import Spans

# Sorting only this many batches at a time leaves little padding, and other batches every epoch.
_SORTED_TOGETHER = 16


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


def mixed_precision(device: torch.device, reduced: bool) -> AbstractContextManager[Any]:
    """bf16 where it is fast. Small gradients would vanish in fp16."""
    if device.type == "cuda":
        is_fast = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        is_fast = fast_dtype(device) is not None
    return torch.autocast(device.type, torch.bfloat16, enabled=reduced and is_fast)
