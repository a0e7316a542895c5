"""The devices that checkpoints can be spread over."""


def devices_for(device: str, backend: str) -> list[str]:
    """Every GPU that the setting allows, or else the setting itself."""
    # ONNX Runtime may lack the GPUs that torch finds, so there they have to be asked for.
    if device == "cuda" or (device == "auto" and backend == "torch"):
        import torch

        if (count := torch.cuda.device_count()) > 1 and torch.cuda.is_available():
            return [f"cuda:{number}" for number in range(count)]
    return [device]


def release_memory() -> None:
    """Frees a model that is no longer used. Its modules refer to each other in cycles."""
    import gc
    import sys

    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
