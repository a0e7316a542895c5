"""The result of counting: its tables, its folder on disk, and adding up the results of parts."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from repcore.corpus import merging
from repcore.errors import InputError
from repcore.storage.outputs import PathLike, whole_files

FORMAT_VERSION = 1
MANIFEST = "count.json"
_COLUMNS = {
    "counts": ["entity", "count", "documents", "spellings", "name_count"],
    "sentences": ["entity", "text", "start", "end", "document", "hash", "tie_break"],
    "ordinary": ["text", "document", "hash", "tie_break"],
    "words": ["word", "count"],
}
FILE_NAMES = (MANIFEST, *(f"{table}.parquet" for table in _COLUMNS))
_MUST_AGREE = {
    "entities_digest": "other names, aliases or excluded phrases; give the same --entities, or",
    "ignore_case": "another setting of --ignore-case; use the same, or",
    "skipped_digest": "other documents skipped; skip the same, or",
}
_SAMPLE_SIZES = ("sentences", "ordinary_sentences")


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    #: One row per entity: `entity`, `count`, `documents`, `spellings` and `name_count`.
    counts: pa.Table
    #: Each entity's sample in hash order, so that any prefix of it is a uniform sample too.
    sentences: pa.Table
    #: A sample of the sentences that name no entity, likewise.
    ordinary: pa.Table
    #: `word` and `count`, commonest first. None unless words were asked for.
    words: pa.Table | None
    #: `files`, `documents`, `bytes` (of prose) and `settings`, ready for JSON.
    description: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        return self.description["settings"]

    def save(self, folder: PathLike) -> None:
        """Write a folder that `load`, `count` and `audit` take in place of the corpus."""
        tables = {name: getattr(self, name) for name in _stored_tables(self.settings)}
        rows = {name: table.num_rows for name, table in tables.items()}
        manifest = {"format_version": FORMAT_VERSION, "rows": rows, **self.description}
        with whole_files(folder, replaces=FILE_NAMES) as staging:
            for name, table in tables.items():
                pq.write_table(table, staging / f"{name}.parquet", use_dictionary=False)
            (staging / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        path = Path(folder, MANIFEST)
        try:
            description = json.loads(path.read_bytes())
            if (version := description.pop("format_version")) > FORMAT_VERSION:
                raise InputError(f"{path}: format {version} needs a newer repcore")
            rows, tables = description.pop("rows"), {}
            _check_description(description)
            for name in _stored_tables(description["settings"]):
                path = Path(folder, f"{name}.parquet")
                with pq.ParquetFile(path) as file:
                    tables[name] = file.read().select(_COLUMNS[name])
                if tables[name].num_rows != rows[name]:
                    raise ValueError(f"{MANIFEST} expects {rows[name]:,} rows")
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            cause = "it is missing" if isinstance(error, FileNotFoundError) else error
            raise InputError(f"{path}: not as `repcore count` wrote it ({cause})") from error
        tables.setdefault("ordinary", tables["sentences"].select(_COLUMNS["ordinary"]).slice(0, 0))
        return cls(**{"words": None, **tables}, description=description)

    @classmethod
    def merge(
        cls,
        parts: Iterable["Counts"],
        entities: pa.ChunkedArray | None = None,
        limits: Mapping[str, Any] | None = None,
    ) -> Self:
        """What counting all the parts' sources at once gives, in the order of `entities`.

        A sample is as large as the smallest part's, or as `limits` has it if that is smaller.
        Words are kept if every part has them.
        """
        if not (parts := list(parts)):
            raise InputError("there are no counts to merge")
        settings = dict(parts[0].settings)
        for number, part in enumerate(parts, 1):
            check_agreement(part.settings, settings, f"part {number}")
        for key in (*_SAMPLE_SIZES, "words"):
            values = [part.settings[key] for part in parts]
            settings[key] = min(*values, (limits or settings).get(key, values[0]))
        seeds = sorted({part.settings["seed"] for part in parts})
        if len(seeds) > 1 and any(settings[size] for size in _SAMPLE_SIZES):
            raise InputError(f"samples with different seeds cannot be merged: {seeds}")
        files = [file for part in parts for file in part.description["files"]]
        check_distinct(files)
        order = parts[0].counts["entity"] if entities is None else entities
        return cls(
            counts=merging.add_counts([part.counts for part in parts], order),
            sentences=merging.smallest([p.sentences for p in parts], settings["sentences"], order),
            ordinary=merging.smallest([p.ordinary for p in parts], settings["ordinary_sentences"]),
            words=merging.add_words([part.words for part in parts]) if settings["words"] else None,
            description={
                "files": files,
                "documents": sum(part.description["documents"] for part in parts),
                "bytes": sum(part.description["bytes"] for part in parts),
                "settings": settings,
            },
        )


def is_saved(path: Path) -> bool:
    """Whether `save` wrote into this folder."""
    return (path / MANIFEST).is_file() and (path / "counts.parquet").is_file()


def check_agreement(settings: Mapping[str, Any], expected: Mapping[str, Any], name: str) -> None:
    for key, difference in _MUST_AGREE.items():
        if settings[key] != expected[key]:
            raise InputError(f"{name}: counted with {difference} count the corpus again")


def check_distinct(files: Iterable[Mapping[str, Any]]) -> None:
    """Refuse to add a file to itself. Streams have no size, and cannot be told apart."""
    seen = Counter((f["path"], f["size"], f["modified"]) for f in files if f["size"])
    for (path, _, _), times in seen.items():
        if times > 1:
            raise InputError(f"{path}: in {times} of the parts, so it would be counted again")


def _stored_tables(settings: Mapping[str, Any]) -> list[str]:
    optional = {"ordinary": settings["ordinary_sentences"], "words": settings["words"]}
    return [name for name in _COLUMNS if optional.get(name, True)]


def _check_description(description: dict[str, Any]) -> None:
    settings = description["settings"]
    numbers = [description["documents"], description["bytes"]]
    numbers += [settings[key] for key in (*_SAMPLE_SIZES, "seed", "words")]
    if not all(isinstance(number, int) for number in numbers) or _MUST_AGREE.keys() - settings:
        raise ValueError("a setting is missing or is no number")
    check_distinct(description["files"])
