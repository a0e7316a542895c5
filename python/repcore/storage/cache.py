"""Where repcore keeps what it can make again.

An entry is one file, named by all that determines its content. It appears whole or not at all, so
runs share a cache without locks. Its first line holds the format's version and a checksum, its
second a JSON header, and the rest is Arrow streams.
"""

import hashlib
import json
import os
import platform
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import pyarrow as pa
from platformdirs import user_cache_path

from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.outputs import whole_file
from repcore.storage.staging import STAGING_PREFIX

Kind = Literal["audits", "counts", "revisions", "onnx"]
KINDS: tuple[Kind, ...] = get_args(Kind)
FORMAT_VERSION = 1

_LIBRARIES = (
    *("repcore", "torch", "transformers", "tokenizers", "onnxruntime"),
    *("faiss-cpu", "numpy", "pyarrow", "scipy", "statsmodels"),
)
_KEY = re.compile(r"[0-9a-f]{64}")
_SEAL_START = b"repcore cache "
_MOST_HEADER_BYTES = 16 << 20
_ROWS_HASHED_AT_ONCE = 1 << 16


def cache_folder() -> Path:
    if chosen := os.environ.get("REPCORE_CACHE"):
        return Path(chosen).expanduser()
    # It comes to hold sentences and weights, whose own files other users may be unable to read.
    folder = user_cache_path("repcore")
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


@cache
def versions() -> dict[str, str]:
    """Of Python, and of the installed libraries that results depend on."""
    from importlib import metadata

    found = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def cache_key(*determinants: object) -> str:
    """A name that depends on everything given, which must be fit for JSON."""
    return hashlib.sha256(json.dumps(determinants, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def table_digest(table: pa.Table) -> str:
    """Depends on the names and values alone, whatever the table's chunks and buffers."""
    digest = hashlib.sha256()
    for start in range(0, len(table), _ROWS_HASHED_AT_ONCE):
        rows = table.slice(start, _ROWS_HASHED_AT_ONCE).to_pydict()
        digest.update(json.dumps(rows, default=str).encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class Entry:
    """`label` tells the user what it is. `about` is plain JSON."""

    label: str
    about: Mapping[str, Any]
    tables: Mapping[str, pa.Table] = field(default_factory=dict)


class Cache:
    """A job never fails for its cache: what cannot be read or kept costs only time."""

    def __init__(self, enabled: bool = True) -> None:
        self._folder = cache_folder() if enabled else None
        self._complained = False

    @property
    def enabled(self) -> bool:
        return self._folder is not None

    def get(self, kind: Kind, key: str) -> Entry | None:
        if self._folder is None:
            return None
        path = self._path(kind, key)
        try:
            seal, _, content = path.read_bytes().partition(b"\n")
        except OSError:
            return None
        if seal != _seal(path.name, content):
            notice(f"{path}: this cache entry is damaged, so its work is done again")
            with suppress(OSError):
                path.unlink()
            return None
        with suppress(OSError):
            os.utime(path)
        return _decoded(content)

    def put(self, kind: Kind, key: str, entry: Entry) -> None:
        if self._folder is None:
            return
        path, content = self._path(kind, key), _encoded(entry)
        try:
            with whole_file(path) as staged, staged.open("wb") as file:
                file.writelines([_seal(path.name, content), b"\n", content])
        except (InputError, OSError) as error:
            if not self._complained:
                notice(f"not cached, so a rerun will repeat this work: {error}")
            self._complained = True

    def _path(self, kind: Kind, key: str) -> Path:
        assert self._folder is not None
        # Releases with different formats can share a folder, because their names never meet.
        return self._folder / kind / cache_key(FORMAT_VERSION, key)


def _seal(name: str, content: bytes) -> bytes:
    digest = hashlib.sha256(name.encode())
    digest.update(content)
    return _SEAL_START + f"{FORMAT_VERSION} {digest.hexdigest()}".encode()


def _encoded(entry: Entry) -> bytes:
    streams = {}
    for name, table in entry.tables.items():
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        streams[name] = sink.getvalue()
    sizes = {name: stream.size for name, stream in streams.items()}
    header = json.dumps({"label": entry.label, "about": entry.about, "tables": sizes})
    return b"".join([header.encode(), b"\n", *streams.values()])


def _decoded(content: bytes) -> Entry:
    line, _, streams = content.partition(b"\n")
    header, source = json.loads(line), pa.BufferReader(streams)
    tables = {
        name: pa.ipc.open_stream(source.read_buffer(size)).read_all()
        for name, size in header["tables"].items()
    }
    return Entry(header["label"], header["about"], tables)


@dataclass(frozen=True)
class Stored:
    """An entry, a folder with an exported graph, or what a killed run had begun to write."""

    kind: Kind
    path: Path
    size: int
    used: datetime

    @property
    def label(self) -> str:
        if self.path.name.startswith(STAGING_PREFIX):
            return "unfinished"
        if self.path.is_dir():
            return "exported graph"
        try:
            with self.path.open("rb") as file:
                file.readline(_MOST_HEADER_BYTES)
                return str(json.loads(file.readline(_MOST_HEADER_BYTES))["label"])
        except (OSError, ValueError, LookupError, TypeError):
            return "damaged"

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            if self.path.is_dir() and not self.path.is_symlink():
                shutil.rmtree(self.path)
            else:
                self.path.unlink()


def stored() -> Iterator[Stored]:
    """Only what is of repcore's making: the folder may hold the user's files too."""
    for kind in KINDS:
        for path in (cache_folder() / kind).glob("*"):
            # Another run may be replacing it, and another user's may be closed to this one.
            with suppress(FileNotFoundError, PermissionError):
                if path.name.startswith(STAGING_PREFIX) or _is_entry(kind, path):
                    files = path.rglob("*") if path.is_dir() else [path]
                    size = sum(file.stat().st_size for file in files if file.is_file())
                    used = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                    yield Stored(kind, path, size, used)


def _is_entry(kind: Kind, path: Path) -> bool:
    """A folder of a graph, or a file that starts with the seal, or was cut off within it."""
    if not _KEY.fullmatch(path.name):
        return False
    if not path.is_file():
        return kind == "onnx" and path.is_dir()
    with path.open("rb") as file:
        return _SEAL_START.startswith(file.read(len(_SEAL_START)))
