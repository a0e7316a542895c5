"""The devices that checkpoints can be spread over."""

import gc
import sys


def devices_for(device: str, backend: str) -> list[str]:
    """Every GPU that the setting allows, or else the setting itself."""
    # ONNX Runtime may lack the GPUs that torch finds, so there they have to be asked for.
    if device == "cuda" or (device == "auto" and backend == "torch"):
        import torch

        if (count := torch.cuda.device_count()) > 1 and torch.cuda.is_available():
            return [f"cuda:{number}" for number in range(count)]
    if backend == "torch":
        from repcore.engine.devices import choose_device

        # A device that does not exist is one error, and not a failure of every model.
        choose_device(device)
    return [device]


def release_memory() -> None:
    """Frees a model that is no longer used. Its modules refer to each other in cycles."""
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
