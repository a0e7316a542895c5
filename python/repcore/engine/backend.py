"""What the engine asks of whatever runs the model."""

from typing import TYPE_CHECKING, Final, Literal, Protocol, TypedDict

import numpy as np

from repcore.engine.batching import Batch, BatchLayout

if TYPE_CHECKING:
    import torch

LOGITS: Final = "logits"
HEAD_INPUT: Final = "head input"

Output = tuple[int, ...] | Literal["logits", "head input"]
"""A tuple asks for the mean of those layers' outputs, where layer 0 is the embeddings. The head's
input is what the vocabulary's rows are multiplied by; only torch gives it."""

# Short, since several checks run it, and without a repeated token, so that order matters.
EXAMPLE_TEXT = "We sailed to the north."


class Runtime(TypedDict, total=False):
    """What ran a model: its rows by number format, the reruns in fp32, and the samples' errors."""

    backend: str
    device: str
    gpu: str
    kernels: str
    graph: str
    precision: str
    threads: int
    rows: dict[str, int]
    reruns: int
    checks: list[dict[str, str | bool | float | None]]


class Backend(Protocol):
    device: "torch.device"
    """Where results lie."""
    causal: bool
    """Whether a token is blind to those after it."""
    depth: int
    max_tokens: int
    why_no_head: str | None
    reduced_precision: str | None
    """The 16-bit format that this hardware is fast at, if any."""
    threads: int
    has_streams: bool
    """Whether batches may run side by side, each on one of the threads."""
    description: Runtime

    def layout(self, output: Output) -> BatchLayout: ...

    def run(
        self, output: Output, batch: Batch, rows: np.ndarray, reduced: bool, threads: int
    ) -> "torch.Tensor":
        """`output` in fp32 for each of `rows`, which index the batch's flattened tokens."""
        ...
