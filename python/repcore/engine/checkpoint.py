"""A model's identity, configuration and tokenizer, which need no weights in memory."""

import hashlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from repcore.engine.hub import CONFIG, ONNX_FILES, PICKLE, SAFETENSORS, ModelFiles, reading
from repcore.engine.tokens import SpanTokenizer
from repcore.errors import InputError
from repcore.storage.cache import file_digest

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

#: A Hugging Face name, `name@revision`, a folder, or a model that is already loaded.
ModelSource: TypeAlias = "str | os.PathLike[str] | PreTrainedModel"
Tokenizer: TypeAlias = "PreTrainedTokenizerBase"


class Checkpoint:
    """A checkpoint gives a model's configuration, tokenizer and digests without running it.

    Args:
        model: A Hugging Face name, `name@revision`, a folder, or a loaded transformers model. A
            model's own code is never run.
        tokenizer: A loaded tokenizer, to use in place of the model's own.
        allow_pickle: Read weights that exist only as a pickle, with torch's restricted unpickler.
    """

    def __init__(
        self,
        model: "ModelSource | ModelFiles",
        tokenizer: "Tokenizer | None" = None,
        *,
        allow_pickle: bool = False,
    ) -> None:
        self.allow_pickle = allow_pickle
        self.loaded: Any = None
        self.files: ModelFiles | None = None
        self._given_tokenizer = tokenizer
        self._fetching: Future[list[Path]] | None = None
        if isinstance(model, ModelFiles):
            self.name, self.files, self.revision = model.name, model, model.commit
            return
        if isinstance(model, str | os.PathLike):
            self.name = os.fspath(model)
            self.files = ModelFiles.locate(self.name)
            self.revision = self.files.commit
        elif hasattr(model, "config") and hasattr(model, "base_model"):
            self.name = model.name_or_path or type(model).__name__
            self.loaded = model
            self.revision = getattr(model.config, "_commit_hash", None)
        else:
            raise InputError(
                f"a model is a name, a folder or a transformers model, not {type(model).__name__}"
            )
        self.check()

    def check(self) -> None:
        """Refuses a model of a kind that cannot be run. `ModelFiles` are taken without this."""
        if self.config.is_encoder_decoder:
            raise InputError(f"{self.name}: encoder-decoder models are not supported")

    def _start_fetching(self, hashing: bool = False) -> None:
        """Downloads the weights during the seconds that torch and transformers take to load."""

        def fetch(outcome: Future[list[Path]]) -> None:
            try:
                files = self._fetch_weights()
                if hashing:
                    self.digest = _digest_of_files(files)
                outcome.set_result(files)
            except Exception as error:  # It is raised to whoever asks for the weights.
                outcome.set_exception(error)

        if self.files and not self._fetching and "weight_files" not in vars(self):
            self._fetching = Future()
            # Unlike an executor's thread, it does not keep a failed command from ending.
            Thread(target=fetch, args=[self._fetching], daemon=True).start()

    def __repr__(self) -> str:
        return f"Checkpoint({self.name!r})"

    @cached_property
    def config(self) -> "PreTrainedConfig":
        """The model's transformers configuration, read on first use since its imports are slow."""
        return self.loaded.config if self.files is None else _read_config(self.files)

    @cached_property
    def kind(self) -> Literal["masked", "causal"]:
        """What the configuration implies. `Encoder.kind` is checked on the running model."""
        from transformers.models.auto import modeling_auto as auto

        family = self.config.model_type
        if family in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES:
            return "causal" if getattr(self.config, "is_decoder", False) else "masked"
        return "causal" if family in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES else "masked"

    @cached_property
    def home(self) -> ModelFiles | None:
        """Its small files. A model that was loaded with its tokenizer is not looked up."""
        if self.files or self._given_tokenizer is not None or not self.loaded.name_or_path:
            return self.files
        return ModelFiles.locate(self.name)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The transformers tokenizer."""
        if self._given_tokenizer is not None:
            return self._given_tokenizer
        from transformers import AutoTokenizer

        if (files := self.home) is None:
            raise InputError(f"{self.name}: this model has no name, so pass its tokenizer too")
        with reading(self.name, "tokenizer"):
            tokenizer = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
        # Without files, transformers makes a tokenizer that knows only the special tokens.
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise InputError(
                f"{self.name}: there are no tokenizer files; save the tokenizer beside the model"
            )
        return tokenizer

    @cached_property
    def spans(self) -> SpanTokenizer:
        """The engine's own copy of the tokenizer."""
        if getattr(self.tokenizer, "backend_tokenizer", None) is None:
            raise InputError(f"{self.name}: its tokenizer does not tell where its tokens lie")
        return SpanTokenizer(self.tokenizer)

    def pieces(self, names: Sequence[str]) -> list[list[str] | None]:
        """Give each name's tokens in mid-sentence, or None where one is the unknown token.

        Args:
            names: The texts to split.
        """
        return self.spans.pieces(names)

    @cached_property
    def weight_files(self) -> list[Path]:
        """The stored weights, fetched if need be: safetensors, else a pickle, else ONNX."""
        fetching, self._fetching = self._fetching, None
        return fetching.result() if fetching else self._fetch_weights()

    def _fetch_weights(self) -> list[Path]:
        assert self.files is not None
        if shards := self.files.fetch_shards(SAFETENSORS):
            return shards
        if self.allow_pickle and (shards := self.files.fetch_shards(PICKLE)):
            return shards
        for name in ONNX_FILES:
            if graph := self.files.fetch(name):
                external = (self.files.fetch(name + ending) for ending in ("_data", ".data"))
                return [graph, *filter(None, external)]
        advice = "" if self.allow_pickle else f"; a {PICKLE} is read only with --allow-pickle"
        raise InputError(f"{self.name}: it has no weights in {SAFETENSORS}{advice}")

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the weights' file, of its shards' digests, or of a loaded model's tensors."""
        if self.loaded is not None:
            return _digest_of_tensors(self.loaded.state_dict())
        return _digest_of_files(self.weight_files)

    @cached_property
    def tokenizer_digest(self) -> str:
        """SHA-256 of all that decides how text becomes tokens."""
        return _digest_of_text(self.spans.definition())

    @cached_property
    def config_digest(self) -> str:
        """SHA-256 of the configuration, less where it came from and what wrote it."""
        settings = json.loads(self.config.to_json_string(use_diff=False))
        kept = {k: v for k, v in settings.items() if k[0] != "_" and k != "transformers_version"}
        return _digest_of_text(json.dumps(kept, sort_keys=True))


def _read_config(files: ModelFiles) -> "PreTrainedConfig":
    from transformers import AutoConfig

    with reading(files.name, CONFIG):
        try:
            config = AutoConfig.from_pretrained(files.folder, trust_remote_code=False)
        except ValueError as error:
            if "trust_remote_code" not in str(error):
                raise
            raise InputError(
                f"{files.name}: the model needs its own code, which repcore does not run; "
                "load it yourself in Python and pass the loaded model"
            ) from error
    # This setting would send transformers to a file other than the one that was checked and hashed.
    vars(config).pop("transformers_weights", None)
    return config


def _digest_of_files(files: Sequence[Path]) -> str:
    digests = [file_digest(path) for path in files]
    return digests[0] if len(digests) == 1 else _digest_of_text("".join(digests))


def _digest_of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _digest_of_tensors(tensors: dict[str, "Tensor"]) -> str:
    import torch

    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())
    return digest.hexdigest()
