"""Chooses the device, and says what it is fast at."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch

from repcore.errors import InputError, RepcoreError

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

_BASE_WIDTH = 768


def parse_device(name: str) -> tuple[str, int | None]:
    kind, _, number = str(name).partition(":")
    if kind not in ("auto", "cpu", "cuda") or not (number.isdecimal() or not number):
        raise InputError(f"the device is auto, cpu, cuda or cuda:N, not {name}")
    return kind, int(number) if number else None


def choose_device(name: str) -> torch.device:
    kind, number = parse_device(name)
    if kind == "cpu" or (kind == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if (found := torch.cuda.device_count()) <= (number or 0):
        raise InputError(f"there is no device {name}: torch finds {found} GPUs")
    return torch.device("cuda", torch.cuda.current_device() if number is None else number)


def has_tensor_cores(device: torch.device) -> bool:
    """They run fp16 and bf16 at one speed, and fp16 rounds eight times less."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)


def batch_size(on_gpu: bool, config: "PreTrainedConfig") -> tuple[int, int]:
    """The tokens in a batch, and what one more batch costs in tokens.

    A CPU's products are at full speed from a few hundred rows, and larger batches fall out of its
    cache. A GPU needs far more to hide the time that Python takes to launch its kernels.
    """
    if on_gpu:
        return 65_536, 4096
    width = getattr(config.get_text_config(), "hidden_size", _BASE_WIDTH)
    narrower = min(max(_BASE_WIDTH / width, 1), 8)
    return round(768 * narrower), round(32 * narrower**2)


def keep_freed_memory() -> None:
    """Stops glibc from returning each layer's tensors to the system, to fault them in again.

    It keeps up to twice the largest block that it has freed, of at most 32 MB (see mallopt(3)).
    """
    np.empty(31 << 20, np.uint8)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    previous = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous)


@contextmanager
def out_of_memory_as_error() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        advice = "use smaller sizes, or --device cpu"
        raise RepcoreError(f"the GPU ran out of memory; {advice}") from None


def receive(tensor: torch.Tensor) -> np.ndarray:
    """From a GPU, through pinned memory, and without waiting for work that was queued later."""
    if not tensor.is_cuda:
        return tensor.numpy()
    pinned = tensor.to("cpu", non_blocking=True)
    torch.cuda.current_stream(tensor.device).record_event().synchronize()
    return pinned.numpy().copy()


def send(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """From pinned memory, a copy to a GPU waits for nothing and overlaps with what is running."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor
