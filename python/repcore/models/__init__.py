"""Models as measures see them: text in, tables out. Each kind is a module and a line of KINDS."""

from repcore.errors import InputError
from repcore.models.base import Model
from repcore.models.stored import StoredTransformer
from repcore.models.transformer import Transformer
from repcore.options import RunOptions

#: Asked in this order. The last takes any name.
KINDS: tuple[type[Model], ...] = (Transformer, StoredTransformer)


def model_of(source: object, tokenizer: object, options: RunOptions) -> Model:
    """The model that a user named or passed. Nothing is loaded yet."""
    for kind in KINDS:
        if (model := kind.of(source, tokenizer, options)) is not None:
            return model
    cause = f"a model is a name, a folder or a transformers model, not {type(source).__name__}"
    raise InputError(cause)
