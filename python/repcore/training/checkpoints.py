"""Changes the shape of a loaded model, and writes it as an ordinary checkpoint."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from transformers.modeling_utils import load_state_dict

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.heads import Head
from repcore.engine.hub import CONFIG, quietly
from repcore.errors import first_line
from repcore.training.vocabulary import ExtendedVocabulary


@torch.no_grad()
def add_rows(model: torch.nn.Module, vocabulary: ExtendedVocabulary) -> None:
    """Gives each new token the mean of its pieces' rows, and unties inputs from outputs.

    Untied, a name's output row can move while the model reads the name exactly as before.
    """
    embeddings, decoder = model.get_input_embeddings(), model.get_output_embeddings()
    rows = len(embeddings.weight)
    size = max([rows, *(token + 1 for token in vocabulary.pieces)])
    in_body = {id(module) for module in model.base_model.modules()}
    for module in model.modules():
        if module is not embeddings and id(module) in in_body:
            continue
        for name, old in list(module.named_parameters(recurse=False)):
            # A head may hold its bias a second time, beside the decoder.
            if module in (embeddings, decoder) or (name == "bias" and old.shape == (rows,)):
                new = torch.cat([old, old.new_zeros(size - rows, *old.shape[1:])])
                for token, pieces in vocabulary.pieces.items():
                    new[token] = old[pieces].mean(0)
                setattr(module, name, torch.nn.Parameter(new, requires_grad=False))
    embeddings.num_embeddings = decoder.out_features = size
    for config in (model.config, model.config.get_text_config()):
        config.tie_word_embeddings = False
    model.config.get_text_config().vocab_size = size


@torch.no_grad()
def set_head(model: torch.nn.Module, head: Head) -> None:
    decoder = model.get_output_embeddings()
    decoder.weight.copy_(head.weight)
    if decoder.bias is not None:
        former = decoder.bias.clone()
        for name, bias in model.named_parameters():
            if name.endswith("bias") and bias.shape == former.shape and bias.equal(former):
                bias.copy_(head.bias)


def save_checkpoint(
    model: torch.nn.Module, vocabulary: ExtendedVocabulary, original: Checkpoint, folder: Path
) -> None:
    if hasattr(original.config, "use_cache"):
        model.config.use_cache = original.config.use_cache
    tensors = _pooler(original, model.base_model_prefix) | model.state_dict()
    with quietly(), failing_as_a_write():
        model.save_pretrained(folder, state_dict=tensors)
        vocabulary.save(folder)
    # safetensors closes its files to other users, whatever the umask.
    for file in folder.glob("*.safetensors"):
        shutil.copymode(folder / CONFIG, file)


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


def _pooler(original: Checkpoint, prefix: str) -> dict[str, torch.Tensor]:
    """A language model is loaded without its pooler, which a classifier made from it will need."""
    files = original.weight_files if original.files else []
    return {
        name: tensor.float().clone()
        for file in files
        for name, tensor in load_state_dict(str(file)).items()
        if name.startswith(f"{prefix}.pooler.")
    }
