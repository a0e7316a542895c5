"""Writes a changed model as an ordinary checkpoint, which keeps all that the original had."""

import copy
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from huggingface_hub import split_torch_state_dict_into_shards
from safetensors import SafetensorError
from safetensors.torch import save_file
from transformers import PreTrainedConfig
from transformers.modeling_utils import load_state_dict

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import CONFIG, SAFETENSORS, quietly
from repcore.errors import InputError, first_line
from repcore.training.vocabulary import ExtendedVocabulary, save_tokenizer

Tensors = dict[str, torch.Tensor]

_SHARD_SIZE = "50GB"


def save_checkpoint(
    model: torch.nn.Module,
    original: Checkpoint,
    folder: Path,
    vocabulary: ExtendedVocabulary | None = None,
) -> None:
    """`model` was loaded from `original`, perhaps without a vision tower or a further head.

    Its tensors replace the stored ones, each in that one's precision. All others stay as they are.
    """
    with quietly(), failing_as_a_write():
        stored = _saved(original.loaded) if original.loaded else _read(original.weight_files)
        tensors = _merged(stored, _saved(model), model.base_model_prefix)
        shards = split_torch_state_dict_into_shards(tensors, max_shard_size=_SHARD_SIZE)
        _config(model, original).save_pretrained(folder)
        for name, keys in shards.filename_to_tensors.items():
            own = {key: tensors[key].contiguous().clone() for key in keys}
            save_file(own, folder / name, {"format": "pt"})
            # safetensors closes its files to other users, whatever the umask.
            shutil.copymode(folder / CONFIG, folder / name)
        if shards.is_sharded:
            index = {"metadata": shards.metadata, "weight_map": shards.tensor_to_filename}
            (folder / f"{SAFETENSORS}.index.json").write_text(json.dumps(index, indent=2))
        save_tokenizer((vocabulary or original).tokenizer, folder)
        if original.files:
            for file in original.files.companions():
                copied = folder / file.relative_to(original.files.folder)
                copied.parent.mkdir(exist_ok=True)
                shutil.copyfile(file, copied)
        elif original.loaded.can_generate():
            original.loaded.generation_config.save_pretrained(folder)


def check_savable(original: Checkpoint) -> None:
    if hasattr(original.loaded, "peft_config"):
        advice = "merge it into its base first, with merge_and_unload()"
        raise InputError(f"{original.name}: an adapter cannot be changed; {advice}")
    if getattr(original.config, "quantization_config", None):
        raise InputError(f"{original.name}: quantised weights cannot be changed; use the originals")


@contextmanager
def failing_as_a_write() -> Iterator[None]:
    """A full disk, as the writer of an output expects to hear of it."""
    try:
        yield
    except Exception as error:
        # The tokenizers library raises a bare Exception, with Rust's words for the cause.
        if not isinstance(error, SafetensorError) and "(os error" not in str(error):
            raise
        raise OSError(first_line(error)) from error


def _read(files: list[Path]) -> Tensors:
    return {name: tensor for file in files for name, tensor in load_state_dict(str(file)).items()}


def _saved(model: torch.nn.Module) -> Tensors:
    """Only saving undoes what transformers renamed and fused as it loaded the model."""
    with TemporaryDirectory(prefix="repcore-weights-") as scratch:
        # Saving writes the model's class and precision into its configuration.
        twin = copy.copy(model)
        twin.config = copy.deepcopy(model.config)
        twin.save_pretrained(scratch)
        found = _read(sorted(Path(scratch).glob("*.safetensors")))
        return {name: tensor.clone() for name, tensor in found.items()}


def _merged(stored: Tensors, changed: Tensors, prefix: str) -> Tensors:
    # A body that was stored by itself, as GPT-2's is, needs its prefix once a head joins it.
    if not stored.keys() & changed.keys():
        stored = {f"{prefix}.{name}": tensor for name, tensor in stored.items()}
    largest = max(stored.values(), key=lambda tensor: tensor.numel() * tensor.is_floating_point())
    return stored | {
        name: tensor.to(stored.get(name, largest).dtype) if tensor.is_floating_point() else tensor
        for name, tensor in changed.items()
    }


def _config(model: torch.nn.Module, original: Checkpoint) -> PreTrainedConfig:
    """The original's, with the model's sizes of vocabulary and its tying."""
    config, text = copy.deepcopy(original.config), model.config.get_text_config()
    for key, value in text.to_dict().items():
        if key.startswith("vocab_size"):
            setattr(config.get_text_config(), key, value)
    if not getattr(text, "tie_word_embeddings", True):
        config.tie_word_embeddings = config.get_text_config().tie_word_embeddings = False
    config.architectures = config.architectures or [type(model).__name__]
    return config
