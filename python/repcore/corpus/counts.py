"""The result of counting: its tables, its description, and its folder on disk."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NotRequired, Self, TypedDict

import pyarrow as pa

from repcore.errors import InputError
from repcore.options import CorpusKeywords
from repcore.storage.results import Draft, Layout, Saved

SAMPLE_SIZES: Final = ("sentences", "ordinary_sentences")
_COLUMNS = {
    "counts": ["entity", "count", "documents", "spellings", "name_count"],
    "sentences": ["entity", "text", "start", "end", "document", "hash", "tie_break"],
    "ordinary": ["text", "document", "hash", "tie_break"],
    "words": ["word", "count"],
}
_MUST_AGREE = {
    "entities_digest": "other names, aliases or excluded phrases; give the same --entities, or",
    "ignore_case": "another setting of --ignore-case; use the same, or",
    "skipped_digest": "other documents skipped; skip the same, or",
}
LAYOUT = Layout(
    "count",
    "count.json",
    [f"{table}.parquet" for table in _COLUMNS],
    unlisted=lambda manifest: [f"{table}.parquet" for table in manifest["rows"]],
    read=lambda saved: Counts._read(saved),
)


class FileRecord(TypedDict):
    """A stream has a name for its `path`, and neither size nor time."""

    path: str
    size: int | None
    modified: int | None
    format: str
    compression: str | None


class CountSettings(CorpusKeywords):
    entities: str
    entities_digest: str
    sentences: int
    ordinary_sentences: int
    seed: int
    words: bool
    skipped_digest: str | None


class CountDescription(TypedDict):
    files: list[FileRecord]
    documents: int
    bytes: int
    settings: CountSettings
    #: How many documents a repair trained on, if an audit has left their sentences out.
    training_documents: NotRequired[int]


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """The data of a `CountResult`, which says what each field holds."""

    counts: pa.Table
    sentences: pa.Table
    ordinary: pa.Table
    description: CountDescription
    words: pa.Table | None = None

    @property
    def settings(self) -> CountSettings:
        """The options of the count, and digests of its entities and its skipped documents."""
        return self.description["settings"]

    def _write(self, draft: Draft) -> None:
        tables = {name: getattr(self, name) for name in _stored_tables(self.settings)}
        draft.add_tables(tables, dictionary=False)
        draft.record.update(rows={name: len(tables[name]) for name in tables}, **self.description)

    @classmethod
    def _read(cls, saved: Saved) -> Self:
        description, tables = saved.record(CountDescription), {}
        for name in _stored_tables(description["settings"]):
            tables[name] = saved.table(name, _COLUMNS[name]).select(_COLUMNS[name])
        # Where a manifest lists no digests, this is all that ties the tables to it.
        if saved.content.get("rows") != {name: len(table) for name, table in tables.items()}:
            raise InputError(f"{saved.path}: not as `repcore count` wrote it (the rows differ)")
        tables.setdefault("ordinary", tables["sentences"].select(_COLUMNS["ordinary"]).slice(0, 0))
        return cls(**tables, description=description)


def is_saved(folder: Path) -> bool:
    return (folder / LAYOUT.manifest).is_file() and (folder / "counts.parquet").is_file()


def check_agreement(found: Mapping[str, object], expected: Mapping[str, object], name: str) -> None:
    for key, difference in _MUST_AGREE.items():
        if found.get(key) != expected.get(key):
            raise InputError(f"{name}: counted with {difference} count the corpus again")


def check_distinct(files: Iterable[FileRecord]) -> None:
    """Refuse to add a file to itself. Streams have no size, and cannot be told apart."""
    seen = Counter((f["path"], f["size"], f["modified"]) for f in files if f["size"])
    for (path, _, _), times in seen.items():
        if times > 1:
            raise InputError(f"{path}: in {times} of the parts, so it would be counted again")


def _stored_tables(settings: CountSettings) -> list[str]:
    optional = {"ordinary": settings["ordinary_sentences"], "words": settings["words"]}
    return [name for name in _COLUMNS if optional.get(name, True)]
