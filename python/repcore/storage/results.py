"""The folder of a saved result: its manifest, its tables, and whose files may be replaced.

A manifest lists the digest of every file that was written with it. Saving replaces only files that
an earlier result of the same kind lists, and only while they still have that digest.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict, TypeVar

import pyarrow as pa

from repcore.errors import InputError, first_line
from repcore.storage.cache import file_digest
from repcore.storage.outputs import PathLike, check_output_folder, is_among, writing
from repcore.storage.staging import staging_folder, written_files

REPORT = "report.html"
MAX_JSON_BYTES = 1 << 30
# Saving, copying or checking out a folder gives its files times that are about this close at most.
_SECONDS_TO_COPY = 10

T = TypeVar("T")


class Provenance(TypedDict):
    """`command` is None if an input was an object that only Python can give."""

    command: str | None
    created: str
    versions: dict[str, str]
    settings: dict[str, object]


@dataclass(frozen=True)
class Document:
    """A JSON file that `repcore {command}` wrote, with a version that this release reads."""

    path: Path
    command: str
    content: dict[str, Any]

    @classmethod
    def read(
        cls, path: Path, command: str, version: int = 1, version_key: str = "format_version"
    ) -> "Document":
        with _reading(path, command), path.open("rb") as file:
            content = json.loads(file.read(min(path.stat().st_size, MAX_JSON_BYTES) + 1))
            if (found := content[version_key]) > version:
                raise InputError(f"{path}: its format {found} needs a newer repcore; upgrade")
        return cls(path, command, content)

    def record(self, kind: type[T]) -> T:
        """The content as a dataclass or TypedDict, checked, and without the keys that it lacks."""
        import msgspec

        with self.reading():
            return msgspec.convert(self.content, kind)

    def reading(self) -> AbstractContextManager[None]:
        """Inside it, content that is missing or of another shape is one line of error."""
        return _reading(self.path, self.command)


@dataclass(frozen=True)
class Saved(Document):
    """A result's manifest. `files` has the digest of each other file, if it is known."""

    files: Mapping[str, str | None]

    def file(self, name: str) -> Path:
        """One of the result's files, as it was written."""
        with _reading(path := self.path.parent / name, self.command):
            if self.files.get(name) not in (None, file_digest(path)):
                raise ValueError(f"it has changed, or belongs with another {self.path.name}")
        return path

    def has_changed(self, name: str) -> bool:
        """Without a digest, a file counts as changed if it is clearly newer than the manifest."""
        path = self.path.parent / name
        if digest := self.files[name]:
            return digest != file_digest(path)
        return path.stat().st_mtime > self.path.stat().st_mtime + _SECONDS_TO_COPY

    def table(self, name: str, columns: Iterable[str] = ()) -> pa.Table:
        """The table in `name`.parquet, which must have at least these columns."""
        from pyarrow.parquet import ParquetFile

        path = self.file(f"{name}.parquet")
        with _reading(path, self.command), ParquetFile(path) as file:
            for column in set(columns).difference(file.schema_arrow.names):
                raise ValueError(f"it has no column {column}")
            return file.read().replace_schema_metadata()


@dataclass(frozen=True)
class Draft:
    """A result that is being written: files go in `folder`, the manifest's keys in `record`."""

    folder: Path
    record: dict[str, object] = field(default_factory=dict)

    def add_tables(self, tables: Mapping[str, pa.Table], *, dictionary: bool = True) -> None:
        """Each as `name`.parquet. Without a `dictionary`, unique values are written faster."""
        from pyarrow.parquet import write_table

        for name, table in tables.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            write_table(table, self.folder / f"{name}.parquet", use_dictionary=dictionary)

    def add_text(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text, "utf-8", "backslashreplace")


@dataclass(frozen=True)
class Layout:
    """The folder that `repcore {command}` writes.

    Attributes:
        files: The names, or patterns, of all that it may hold beside the `manifest`.
        unlisted: Gives the files of a stored manifest that lists no digests.
        read: Reads such a result, and so shows whether its tables belong with its manifest.
    """

    command: str
    manifest: str
    files: Sequence[str]
    version: int = 1
    unlisted: Callable[[Mapping[str, Any]], Iterable[str]] | None = None
    read: Callable[[Saved], object] = lambda _: None

    @property
    def header(self) -> dict[str, object]:
        return {"format": f"repcore {self.command}", "format_version": self.version}

    @property
    def _unfinished(self) -> str:
        """The manifest's name while files move, so that its own name means a whole result."""
        return f".{self.manifest}.repcore-partial"

    def open(self, folder: PathLike, manifest: str = "") -> Saved:
        path, own = Path(folder, manifest or self.manifest), self.header["format"]
        content = Document.read(path, self.command, self.version).content
        with _reading(path, self.command):
            if content.get("format", own) != own:
                raise ValueError(f"its format is {content['format']}")
            is_listed = "written" in content or not self.unlisted
            files = dict(content["written"]) if is_listed else dict.fromkeys(self.unlisted(content))  # type: ignore[misc]
            files.pop(self.manifest, None)
            inside = path.parent.resolve()
            if not all((inside / name).parent.resolve().is_relative_to(inside) for name in files):
                raise ValueError("it lists a file outside its folder")
        return Saved(path, self.command, content, files)

    def check(self, folder: PathLike, inputs: Iterable[object] = ()) -> Path:
        """Refuse, before the work, a folder where saving would fail or touch another's files."""
        place = check_output_folder(folder, sources := list(inputs))
        with writing(place):
            for name in self._replaceable(place):
                if is_among(place / name, sources):
                    raise InputError(f"{place / name}: the output would replace its own input")
        return place

    @contextmanager
    def writing(self, folder: PathLike) -> Iterator[Draft]:
        """Yield a draft, which replaces the folder's earlier result only if the block succeeds."""
        place = Path(folder)
        with writing(place), staging_folder(place) as staging, ExitStack() as undo:

            def move(source: Path, target: Path) -> None:
                target.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(lambda: os.path.lexists(source) or target.replace(source))
                source.replace(target)

            yield (draft := Draft(staging))
            written = {name: file_digest(staging / name) for name in written_files(staging)}
            manifest = self.header | draft.record | {"written": written}
            text = json.dumps(manifest, indent=2, ensure_ascii=False, allow_nan=False)
            draft.add_text(self.manifest, text + "\n")
            written_files(staging)
            # In this order, wherever a kill falls, each file is listed by the manifest beside it.
            unfinished, earlier = place / self._unfinished, self._replaceable(place, written)
            if self.manifest in earlier:
                move(place / self.manifest, unfinished)
            for name in (*earlier, self._unfinished):
                if os.path.lexists(place / name):
                    move(place / name, staging.with_name("old") / name)
            move(staging / self.manifest, unfinished)
            for name in written:
                move(staging / name, place / name)
            move(unfinished, place / self.manifest)
            undo.pop_all()

    def _replaceable(self, folder: Path, new: Iterable[str] = ()) -> list[str]:
        """The files of an earlier result, its manifest last. Any other in the way is refused."""
        advice = "so nothing is replaced; name another folder, or move the file away"
        for inner in {(folder / name).parent for name in (*self.files, *new)} - {folder}:
            if inner.is_symlink() or (inner.exists() and not inner.is_dir()):
                raise InputError(f"{inner}: it is not an ordinary folder, {advice}")
        own = [n for n in (self.manifest, self._unfinished) if os.path.lexists(folder / n)][:1]
        try:
            earlier = (saved := self.open(folder, *own)).files if own else {}
            if self.manifest in own and None in earlier.values():
                self.read(saved)
        except InputError as error:
            raise InputError(f"{error}, {advice}") from error
        matches = (path.relative_to(folder) for each in self.files for path in folder.glob(each))
        names = {*earlier, *new, *self.files, *(match.as_posix() for match in matches)}
        present = sorted(n for n in names - {self.manifest} if os.path.lexists(folder / n))
        for name in present:
            if name not in earlier or not (folder / name).is_file():
                raise InputError(f"{folder / name}: no `repcore {self.command}` wrote it, {advice}")
            if saved.has_changed(name):
                raise InputError(f"{folder / name}: it has changed since it was saved, {advice}")
        return present + own


@contextmanager
def _reading(path: Path, command: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        cause = "it is missing" if isinstance(error, FileNotFoundError) else cause
        raise InputError(f"{path}: not as `repcore {command}` wrote it ({cause})") from error
