"""A transformers model as files: known by their content without importing it, and then opened."""

import copy
import hashlib
import json
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path

import numpy as np

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import SMALL_FILES, VOCABULARIES, ModelFiles
from repcore.engine.spans import Spans
from repcore.errors import InputError
from repcore.models.base import Capability, Identity, Model
from repcore.models.training_documents import read_documents
from repcore.models.transformer import Transformer
from repcore.options import RunOptions
from repcore.storage.cache import cache_key, file_digest, versions

# transformers applies an adapter that it finds in a folder.
_DESCRIBING = (*SMALL_FILES, "adapter_*")
_MOST_REMEMBERED_TOKENS = 32_000_000
_LIBRARIES = ("transformers", "tokenizers", "torch", "onnxruntime")


@dataclass
class StoredTransformer(Model):
    """`tokenizer` is the location of one that replaces its own."""

    name: str
    location: str
    tokenizer: str | None = None
    allow_pickle: bool = False

    @classmethod
    def of(cls, source: object, tokenizer: object, options: RunOptions) -> Model | None:
        if not isinstance(source, str):
            return None
        named = os.fspath(tokenizer) if isinstance(tokenizer, str | os.PathLike) else None
        other = None if named is None else _location(named)
        return cls(source, _location(source), other, options.allow_pickle)

    def identify(self, weights: bool, known: Identity | None = None) -> Identity:
        """Hashes the files, unless they are untouched since `known` was read."""
        files = self._files(known)
        small = _describing(files.folder)
        if other := self._other_tokenizer(files):
            small += _describing(other.folder)
        at_hand = files if known else replace(files, repository=None)
        local = Checkpoint(at_hand, allow_pickle=self.allow_pickle)
        if known and weights and not known.weights:
            local._start_fetching(hashing=True)
            import_module("transformers.modeling_utils")
        try:
            large = local.weight_files if weights else []
        except InputError:
            if known or not files.repository:
                raise
            large = []
        stamps = tuple(map(_stamp, [*small, *large]))
        libraries = {name: versions().get(name, "") for name in _LIBRARIES[: 4 if weights else 2]}
        if known and known.stamps == stamps:
            return replace(known, libraries=libraries)
        setup = cache_key([[path.name, file_digest(path)] for path in small])
        digest = local.digest if large else None
        trained_on = read_documents(files.folder)
        return Identity(setup, digest, files.commit, stamps, libraries, trained_on)

    def open(self, options: RunOptions, needs: Collection[Capability], known: Identity) -> Model:
        """It shares its tokenizer, and what that has done, with the last model if that is equal."""
        files = self._files(known)
        checkpoint = Checkpoint(files, allow_pickle=self.allow_pickle)
        checkpoint.check()
        if (owner := _last_tokenizer.get(known.setup)) is None:
            _last_tokenizer.clear()
            other = self._other_tokenizer(files)
            owner = Checkpoint(other) if other else checkpoint
            owner.spans.encode = _Remembering(owner.spans.encode)  # type: ignore[method-assign]
            _last_tokenizer[known.setup] = owner
        checkpoint.tokenizer, checkpoint.spans = owner.tokenizer, owner.spans
        checkpoint.tokenizer_digest = owner.tokenizer_digest
        if known.weights:
            checkpoint.digest = known.weights
        return Transformer(checkpoint).open(options, needs, known)

    def _files(self, known: Identity | None) -> ModelFiles:
        """Of the commit that is `known`, however its branch has moved since."""
        location = self.location
        if known and known.commit:
            location = f"{location.partition('@')[0]}@{known.commit}"
        return replace(ModelFiles.locate(location), name=self.name)

    def _other_tokenizer(self, files: ModelFiles) -> ModelFiles | None:
        if self.tokenizer:
            folder = Path(self.tokenizer).expanduser()
            if folder.is_dir():
                return ModelFiles(self.tokenizer, folder)
            return ModelFiles.locate(self.tokenizer)
        # A Trainer saves a tokenizer with each checkpoint only if it was handed one.
        parent = files.folder.absolute().parent
        is_step = files.folder.name.startswith("checkpoint-")
        if (
            is_step
            and not _describing(files.folder, VOCABULARIES)
            and _describing(parent, VOCABULARIES)
        ):
            return ModelFiles(self.name, parent)
        return None


_last_tokenizer: dict[str, Checkpoint] = {}


class _Remembering:
    """Every checkpoint of an audit is shown the same texts in the same parts."""

    def __init__(self, encode: Callable[..., Spans]) -> None:
        self._encode, self._tokens = encode, 0
        self._known: dict[bytes, Spans] = {}

    def __call__(
        self, texts: Sequence[str], starts: np.ndarray | None = None, ends: np.ndarray | None = None
    ) -> Spans:
        edges = [None if edge is None else edge.tolist() for edge in (starts, ends)]
        key = hashlib.sha256(json.dumps([list(texts), edges]).encode()).digest()
        if key in self._known:
            return copy.deepcopy(self._known[key])
        spans = self._encode(texts, starts, ends)
        if self._tokens < _MOST_REMEMBERED_TOKENS:
            self._tokens += len(spans.ids)
            self._known[key] = copy.deepcopy(spans)
        return spans


def _describing(folder: Path, patterns: Sequence[str] = _DESCRIBING) -> list[Path]:
    paths = (p for p in folder.iterdir() if any(fnmatchcase(p.name, each) for each in patterns))
    return sorted(path for path in paths if path.is_file())


def _stamp(path: Path) -> tuple[str, int, int, int]:
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _location(name: str) -> str:
    # pathlib raises on a name that is too long, and on a home that it cannot find.
    is_local = os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111
    return str(Path(name).expanduser().absolute()) if is_local else name
