"""Loads a checkpoint as a torch model that computes in fp32, and finds out what it can do."""

import copy
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import reading
from repcore.engine.narrow import stored_dtype, widen_on_use
from repcore.errors import InputError, RepcoreError

# Attention's memory grows with the square of the length, whatever a model says it accepts.
MAX_TOKENS = 8192

_NO_HEAD = "the checkpoint has no trained language-model head"
_OTHER_TASKS = ("Classification", "QuestionAnswering", "MultipleChoice")


@dataclass(frozen=True)
class Weights:
    """A model in evaluation mode whose modules are ours to change."""

    model: PreTrainedModel
    why_no_head: str | None


def load_weights(
    checkpoint: Checkpoint, device: str | torch.device = "cpu", as_stored: bool = False
) -> Weights:
    """With `as_stored`, a 16-bit matrix stays in its file, and only its layer can read it."""
    if checkpoint.loaded is not None:
        model = _copy(checkpoint.loaded, device)
        has_head = model.get_output_embeddings() is not None
    else:
        files = checkpoint.weight_files
        with reading(checkpoint.name, "weights"):
            dtype = stored_dtype(files) if as_stored else torch.float32
        model, has_head = _read(checkpoint, dtype)
        if dtype != torch.float32 and not (widen_on_use(model) and _runs(model)):
            model, has_head = _read(checkpoint, torch.float32)
        model.to(device)
    model.config.use_cache = False
    model.config.return_dict = True
    rows = model.get_input_embeddings().weight.shape[0]
    if (tokens := checkpoint.spans.ordinary_size) > rows:
        raise InputError(
            f"{checkpoint.name}: its tokenizer has {tokens:,} tokens and its weights only {rows:,}"
        )
    return Weights(model.eval(), None if has_head else _NO_HEAD)


class MappedFiles:
    """Files whose pages a model reads as it runs. A new file in the place of one does no harm."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._found = {path: path.stat() for path in paths}

    def check(self) -> None:
        for path, then in self._found.items():
            with suppress(OSError):
                now = path.stat()
                is_same = (now.st_size, now.st_mtime_ns) == (then.st_size, then.st_mtime_ns)
                if os.path.samestat(now, then) and not is_same:
                    raise RepcoreError(f"{path}: it was written to while in use; load it again")


def has_users_hooks(model: torch.nn.Module) -> bool:
    """They may keep state from one call to the next, and no copy of the model copies that."""
    return any(
        not getattr(hook, "__module__", "").startswith("transformers.")
        for module in model.modules()
        for hook in (*module._forward_hooks.values(), *module._forward_pre_hooks.values())
    ) or any("forward" in vars(module) for module in model.modules())


def word_embeddings(checkpoint: Checkpoint) -> tuple[list[str], np.ndarray]:
    """The words that are one token in mid-sentence, and their input embeddings."""
    words, ids = checkpoint.spans.whole_words()
    return words, load_weights(checkpoint).model.get_input_embeddings().weight.detach()[ids].numpy()


def max_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> int:
    """The longest input that the model takes, special tokens included."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    if positions <= 0:
        return min(tokenizer.model_max_length, MAX_TOKENS)
    # RoBERTa and its kin number positions from after the padding index: 514 positions hold 512.
    for name, module in model.named_modules():
        if "position" in name and getattr(module, "padding_idx", None) is not None:
            return min(positions - module.padding_idx - 1, MAX_TOKENS)
    return min(positions, MAX_TOKENS)


@torch.inference_mode()
def _runs(model: PreTrainedModel) -> bool:
    try:
        return bool(model(input_ids=torch.arange(4)[None], return_dict=True)[0].isfinite().all())
    except Exception:  # If the fault is the model's own, it is reported when that runs in fp32.
        return False


def _read(checkpoint: Checkpoint, dtype: torch.dtype) -> tuple[PreTrainedModel, bool]:
    assert checkpoint.files is not None
    stored = checkpoint.weight_files[0].suffix
    if stored == ".onnx":
        raise InputError(f"{checkpoint.name}: its weights are ONNX alone; use --backend onnx")
    config = checkpoint.config
    if checkpoint.kind == "causal":
        loader = transformers.AutoModelForCausalLM
    elif type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        loader = transformers.AutoModelForMaskedLM
    else:
        loader = transformers.AutoModel

    def load(attention: str) -> tuple[PreTrainedModel, dict[str, list[str]]]:
        assert checkpoint.files is not None
        return loader.from_pretrained(
            checkpoint.files.folder,
            config=copy.deepcopy(config),
            dtype=dtype,
            # Naming it overrules a configuration that asks for a kernel to be downloaded and run.
            attn_implementation=attention,
            use_safetensors=stored == ".safetensors",
            trust_remote_code=False,
            output_loading_info=True,
        )

    with reading(checkpoint.name, "weights"):
        try:
            model, report = load("sdpa")
        except ValueError:
            model, report = load("eager")
    prefix = "" if model.base_model is model else f"{model.base_model_prefix}."
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    if in_body := [key for key in missing if key.startswith(prefix)]:
        raise InputError(
            f"{checkpoint.name}: its weights lack {len(in_body)} tensors, such as {in_body[0]}"
        )
    # A head tied to the embeddings is never missing, but training for another task has ruined it.
    retrained = any(name.endswith(_OTHER_TASKS) for name in config.architectures or ())
    return model, bool(prefix) and not missing and not retrained


def _copy(model: PreTrainedModel, device: str | torch.device) -> PreTrainedModel:
    """Each tensor is copied once, straight to its place; later training leaves the copy alone."""
    copies: dict[int, torch.Tensor] = {}
    for tensor in (*model.parameters(), *model.buffers()):
        dtype = torch.float32 if tensor.is_floating_point() else None
        moved = tensor.detach().to(device, dtype, copy=True)
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        copies[id(tensor)] = torch.nn.Parameter(moved, False) if is_parameter else moved
    return copy.deepcopy(model, copies)
