"""What `repair` returns, and the folder that holds it beside the checkpoint."""

import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from repcore.engine.hub import SAFETENSORS, SMALL_FILES
from repcore.errors import InputError
from repcore.report import terminal
from repcore.report.blocks import Block
from repcore.report.page import Page
from repcore.storage.outputs import PathLike, check_output_folder, whole_files
from repcore.training.report import page as repair_page
from repcore.training.report.reading import Reading

FORMAT_VERSION = 1
MANIFEST, REPORT = "repair.json", "report.html"
TABLES = ("effects", "entities", "sentences", "words")
_RESULTS = (MANIFEST, REPORT, *(f"{table}.parquet" for table in TABLES))


class Destination:
    """The folder of a repair: one that was given and is safe to write, or else a temporary one."""

    def __init__(
        self, folder: PathLike | None, original: object, inputs: Iterable[object] = ()
    ) -> None:
        # The original may itself be a repair, which would otherwise be replaced as an earlier one.
        inputs = [os.path.expanduser(str(original)), *inputs]  # noqa: PTH111 (pathlib may raise)
        self.given = None if folder is None else check_output_folder(folder, _RESULTS, inputs)
        self.folder = self.given or Path(tempfile.mkdtemp(prefix="repcore-repair-"))
        if self.given is None:
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self._earlier_files()

    def staging(self) -> AbstractContextManager[Path]:
        return whole_files(self.folder, replaces=self._earlier_files())

    def _earlier_files(self) -> list[str]:
        """An earlier repair is replaced whole. Any other model or result is refused."""
        if (self.folder / MANIFEST).is_file():
            return _read_manifest(self.folder)["files"]
        patterns = (*SMALL_FILES, SAFETENSORS, *_RESULTS)
        for path in sorted(self.folder.glob("*")):
            if any(fnmatchcase(path.name, pattern) for pattern in patterns):
                raise InputError(
                    f"{self.folder}: it holds {path.name}, which no repair wrote; "
                    "name another folder"
                )
        return []


@dataclass(frozen=True, repr=False, eq=False)
class Repair:
    """A repaired checkpoint in `folder`, and what the repair changed on held-out documents."""

    folder: Path
    #: The original, the settings, the corpus and the sizes, ready for JSON.
    record: Mapping[str, Any]
    #: A row for each measure and group of names or words, with intervals.
    effects: pa.Table
    #: A row for each name.
    entities: pa.Table
    #: Each held-out sentence, and each hidden ordinary word, with every model's answer.
    sentences: pa.Table
    words: pa.Table
    # A temporary folder lasts as long as this does.
    _destination: Destination | None = None

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Reads a folder that `repair` wrote. No model is loaded."""
        folder = Path(folder)
        record, tables = _read_manifest(folder), {}
        for name in TABLES:
            try:
                tables[name] = pq.read_table(path := folder / f"{name}.parquet")
            except (OSError, ValueError) as error:
                raise _damaged(path, error) from error
        del record["format_version"], record["files"]
        return cls(folder, record, **tables)

    def save(self, folder: PathLike) -> Path:
        """Copies the checkpoint, the tables and the report into another folder."""
        if Path(folder).resolve() != self.folder.resolve():
            with Destination(folder, self.record["model"]["name"]).staging() as staging:
                for name in _read_manifest(self.folder)["files"]:
                    (staging / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self.folder / name, staging / name)
        return Path(folder)

    def write_beside_checkpoint(self, staging: Path) -> None:
        for name in TABLES:
            pq.write_table(getattr(self, name), staging / f"{name}.parquet")
        self.report().save(staging / REPORT)
        files = [p.relative_to(staging).as_posix() for p in staging.rglob("*") if p.is_file()]
        manifest = {"format_version": FORMAT_VERSION, "files": sorted([*files, MANIFEST])}
        text = json.dumps(manifest | dict(self.record), indent=2)
        (staging / MANIFEST).write_text(text + "\n", "utf-8")

    def summary(self) -> list[Block]:
        return repair_page.summary(self._reading())

    def report(self) -> Page:
        return repair_page.page(self._reading())

    def _reading(self) -> Reading:
        return Reading(self.record, self.effects, self.entities)

    def __repr__(self) -> str:
        return terminal.render(*self.summary())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path}: format {version} needs a newer repcore")
        # These files are copied, and removed by the next repair.
        if not all(
            (folder / name).parent.resolve().is_relative_to(folder.resolve())
            for name in manifest["files"]
        ):
            raise ValueError("it lists a file outside its folder")
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _damaged(path, error) from error
    return manifest


def _damaged(path: Path, error: Exception) -> InputError:
    cause = "it is missing" if isinstance(error, FileNotFoundError) else error
    return InputError(f"{path}: not as `repcore repair` wrote it ({cause})")
