"""A checkpoint as files: known by its content without importing transformers, and then opened."""

import copy
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import SMALL_FILES, VOCABULARIES, ModelFiles
from repcore.engine.spans import Spans
from repcore.errors import InputError
from repcore.storage.cache import file_digest

# transformers applies an adapter that it finds in a folder.
_DESCRIBING = (*SMALL_FILES, "adapter_*")
_MOST_REMEMBERED_TOKENS = 32_000_000

Stamp = tuple[str, int, int, int]


@dataclass(frozen=True)
class Content:
    """What a model's files held when they were read.

    `setup` is the digest of the configuration and the tokenizer's files. `weights` is
    `Checkpoint.digest`, or None if they were not wanted or are not downloaded yet. `stamps` change
    whenever a file does.
    """

    setup: str
    weights: str | None
    commit: str | None
    stamps: tuple[Stamp, ...]


@dataclass(frozen=True)
class StoredModel:
    """`location` finds the model from any process. `tokenizer` finds one to replace its own."""

    name: str
    location: str
    tokenizer: str | None = None
    allow_pickle: bool = False

    def content(
        self, weights: bool, download: bool = False, known: Content | None = None
    ) -> Content:
        """Hashes the files, unless they are untouched since `known` was read."""
        files = self.files(known)
        small = _describing(files.folder)
        if other := self._other_tokenizer(files):
            small += _describing(other.folder)
        at_hand = files if download else replace(files, repository=None)
        local = Checkpoint(at_hand, allow_pickle=self.allow_pickle)
        try:
            large = local.weight_files if weights else []
        except InputError:
            if download or not files.repository:
                raise
            large = []
        stamps = tuple(map(_stamp, [*small, *large]))
        if known and known.stamps == stamps:
            return known
        setup = hashlib.sha256(json.dumps([[p.name, file_digest(p)] for p in small]).encode())
        return Content(setup.hexdigest(), local.digest if large else None, files.commit, stamps)

    def open(self, content: Content) -> Checkpoint:
        """It shares its tokenizer, and what that has done, with the last model if that is equal."""
        files = self.files(content)
        checkpoint = Checkpoint(files, allow_pickle=self.allow_pickle)
        checkpoint.check()
        if (shared := _last_tokenizer.get(content.setup)) is None:
            _last_tokenizer.clear()
            other = self._other_tokenizer(files)
            owner = Checkpoint(other) if other else checkpoint
            owner.spans.encode = _Remembering(owner.spans.encode)  # type: ignore[method-assign]
            shared = _last_tokenizer[content.setup] = (
                owner.tokenizer,
                owner.spans,
                owner.tokenizer_digest,
            )
        checkpoint.tokenizer, checkpoint.spans, checkpoint.tokenizer_digest = shared
        if content.weights:
            checkpoint.digest = content.weights
        return checkpoint

    def files(self, content: Content | None) -> ModelFiles:
        """Of the commit that `content` was read from, however its branch has moved since."""
        location = self.location
        if content and content.commit:
            location = f"{location.partition('@')[0]}@{content.commit}"
        return replace(ModelFiles.locate(location), name=self.name)

    def _other_tokenizer(self, files: ModelFiles) -> ModelFiles | None:
        if self.tokenizer:
            folder = Path(self.tokenizer).expanduser()
            is_local = folder.is_dir()
            return (
                ModelFiles(self.tokenizer, folder)
                if is_local
                else ModelFiles.locate(self.tokenizer)
            )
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


_last_tokenizer: dict[str, tuple[Any, Any, str]] = {}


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


def _stamp(path: Path) -> Stamp:
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns
