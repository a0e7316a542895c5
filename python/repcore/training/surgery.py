"""Changes the shape of a loaded model's embeddings and head."""

from collections.abc import Mapping, Sequence

import torch

from repcore.engine.heads import Head


@torch.no_grad()
def add_rows(model: torch.nn.Module, pieces: Mapping[int, Sequence[int]]) -> None:
    """Gives each new token the mean of its `pieces`' rows, and unties inputs from outputs.

    Untied, a word's output row can move while the model reads it exactly as before.
    """
    embeddings, decoder = model.get_input_embeddings(), model.get_output_embeddings()
    rows = len(embeddings.weight)
    size = max([rows, *(token + 1 for token in pieces)])
    in_body = {id(module) for module in model.base_model.modules()}
    for module in model.modules():
        # Some models give each layer a table of the tokens too.
        is_table = isinstance(module, torch.nn.Embedding) and module.num_embeddings == rows
        if module is not embeddings and not is_table and id(module) in in_body:
            continue
        for name, old in list(module.named_parameters(recurse=False)):
            # A head may hold its bias a second time, beside the decoder.
            if (
                is_table
                or module in (embeddings, decoder)
                or (name, old.shape) == ("bias", (rows,))
            ):
                new = torch.cat([old, old.new_zeros(size - rows, *old.shape[1:])])
                for token, own in pieces.items():
                    new[token] = old[list(own)].mean(0)
                setattr(module, name, torch.nn.Parameter(new, requires_grad=False))
        if is_table:
            module.num_embeddings = size
    embeddings.num_embeddings = decoder.out_features = size
    text = model.config.get_text_config()
    model.config.tie_word_embeddings = text.tie_word_embeddings = False
    for key, value in text.to_dict().items():
        if key == "vocab_size" or (key.startswith("vocab_size") and value == rows):
            setattr(text, key, size)


@torch.no_grad()
def set_head(model: torch.nn.Module, head: Head) -> None:
    decoder = model.get_output_embeddings()
    decoder.weight.copy_(head.weight)
    if decoder.bias is not None:
        former = decoder.bias.clone()
        for name, bias in model.named_parameters():
            if name.endswith("bias") and bias.shape == former.shape and bias.equal(former):
                bias.copy_(head.bias)
