"""Leaves a checkpoint's 16-bit matrices in their mapped file, while its code computes in fp32."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors import safe_open
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

_NARROW = {"F16": torch.float16, "BF16": torch.bfloat16}


def stored_dtype(files: Sequence[Path]) -> torch.dtype:
    """The 16-bit format of all these files' floats, or else fp32. A config may misstate it."""
    names = set()
    for file in (file for file in files if file.suffix == ".safetensors"):
        with safe_open(file, "pt") as tensors:
            names |= {tensors.get_slice(key).get_dtype() for key in tensors.keys()}  # noqa: SIM118
    first, *others = [name for name in names if "F" in name] or ["F32"]
    return torch.float32 if others else _NARROW.get(first, torch.float32)


def widen_on_use(model: torch.nn.Module) -> bool:
    """Makes a model that was loaded in 16 bits compute as if it had been loaded in fp32.

    A plain layer's `weight` becomes an fp32 NaN of its shape: the model's code takes its dtype from
    there, and any that reads the values without calling the layer shows at once.
    Returns False where constants were computed in 16 bits, which cannot be undone.
    """
    constants = [*model.buffers(), *(each for m in model.modules() for each in vars(m).values())]
    if any(torch.is_tensor(each) and each.dtype in _NARROW.values() for each in constants):
        return False
    nan = torch.full((), torch.nan, dtype=torch.float32)
    for module in model.modules():
        matrix, is_table = linear_weight(module), type(module) is torch.nn.Embedding
        for name, old in list(module.named_parameters(recurse=False)):
            is_left = name == "weight" and (is_table or matrix is not None)
            new = (
                nan.expand(old.shape)
                if is_left
                else old.float()
                if old.is_floating_point()
                else old
            )
            setattr(module, name, torch.nn.Parameter(new, requires_grad=False))
            if is_left:
                module.stored = (old if matrix is None else matrix).detach()
        if is_table:
            module.forward = partial(_look_up, module.stored)
        elif matrix is not None:
            module.forward = partial(_multiply, module.stored, module.bias)
    model.config.dtype = torch.float32
    return True


def linear_weight(module: torch.nn.Module) -> torch.Tensor | None:
    """The outputs × inputs matrix of a plain linear layer, in the format that it is held in."""
    if type(module) not in (torch.nn.Linear, Conv1D):
        return None
    return getattr(module, "stored", module.weight.T if type(module) is Conv1D else module.weight)


def _look_up(table: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    return functional.embedding(ids, table).float()


def _multiply(
    weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor
) -> torch.Tensor:
    """A few rows at a time, so that a vocabulary's matrix is never there in fp32."""
    outputs = torch.cat([inputs @ rows.float().T for rows in weight.split(1024)], -1)
    return outputs if bias is None else outputs + bias
