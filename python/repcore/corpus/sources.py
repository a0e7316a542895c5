"""Sorting what a user passes as a corpus into files, streams and earlier counts."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from repcore.corpus import files, rows, streams
from repcore.corpus.counts import Counts, is_saved
from repcore.corpus.files import CorpusFile
from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.files import standard_input

#: A path, "-", texts, an Arrow stream, earlier counts, or a list of any of those.
CorpusSource = str | os.PathLike[str] | Iterable[Any] | Any

_LOOKS_LIKE_PATH = re.compile(
    r"(?i)-|[^\s]*[/\\][^\s]*|.*\.(txt|jsonl?|ndjson|xml|gz|bz2|zst|xz|parquet|arrow)"
)
_MARKED_UP_NAME = re.compile(r"(?i).*\.(csv|tsv|html?|xml)(\.(gz|bz2|zst|xz))?")
_ITEMS_TO_JUDGE = 100


@dataclass(frozen=True)
class Stream:
    """A source that can be read only once, and only by the calling thread."""

    name: str
    format: str
    compression: str | None
    content: Iterator[Any]


@dataclass
class Sources:
    files: list[CorpusFile] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)
    #: Each with a name for messages.
    counted: list[tuple[str, Counts]] = field(default_factory=list)


def gather(source: CorpusSource, text_field: str, entity_file: Path | None = None) -> Sources:
    """Look at every source, so that a wrong one is refused before any is counted."""
    found = Sources()
    _add(source, found, text_field, entity_file)
    distinct = {file.path.resolve(): file for file in found.files}
    if repeats := len(found.files) - len(distinct):
        notice(f"a file that is given twice is counted once ({repeats:,} of them)")
    found.files = list(distinct.values())
    if not (found.files or found.streams or found.counted):
        raise InputError("no corpus was given")
    _check_plain_text(found, text_field)
    return found


def _check_plain_text(found: Sources, text_field: str) -> None:
    """Whatever is no known format is counted whole, which its owner may not expect."""
    formats = {file.format for file in found.files} | {stream.format for stream in found.streams}
    if text_field != "text" and formats and formats.issubset(files.PLAIN_FORMATS):
        raise InputError(
            f"the corpus is plain text, which has no field {text_field!r}; "
            "convert a CSV file to JSON Lines or Parquet, or leave out --text-field"
        )
    plain = (file.path for file in found.files if file.format in files.PLAIN_FORMATS)
    if marked_up := [path for path in plain if _MARKED_UP_NAME.fullmatch(path.name)]:
        more = f" and {len(marked_up) - 1:,} more" if len(marked_up) > 1 else ""
        notice(f"{marked_up[0]}{more}: counted as plain text, with all columns and markup")


def _add(source: Any, found: Sources, text_field: str, entity_file: Path | None) -> None:
    if isinstance(source, Counts):
        found.counted.append(("earlier counts", source))
    elif isinstance(source, str | os.PathLike):
        _add_path(Path(source), found, entity_file)
    elif hasattr(source, "readinto"):
        found.streams.append(_pipe(source, str(getattr(source, "name", "the stream"))))
    elif hasattr(source, "__arrow_c_stream__"):
        batches = rows.arrow_stream_batches(source, text_field, "the table")
        found.streams.append(Stream("the table", "arrow", None, batches))
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        items = iter(source)
        # Texts from a generator are never taken for paths, and are not read ahead.
        is_listed = isinstance(source, list | tuple | set)
        first = list(islice(items, _ITEMS_TO_JUDGE if is_listed else 1))
        if _are_sources(first, is_listed):
            for item in chain(first, items):
                _add(item, found, text_field, entity_file)
        elif first or not is_listed:
            texts = map(_as_text, chain(first, items))
            batches = rows.item_batches(texts, text_field, "the texts")
            found.streams.append(Stream("the texts", "arrow", None, batches))
    else:
        raise InputError(f"a corpus is a path, texts or a table, not {type(source).__name__}")


def _as_text(item: Any) -> Any:
    return item.as_py() if hasattr(item, "as_py") else item


def _are_sources(items: list[Any], is_listed: bool) -> bool:
    """Whether these are paths and tables rather than texts. A mistyped path must not be counted."""
    for item in items:
        if isinstance(item, os.PathLike | Counts) or hasattr(item, "__arrow_c_stream__"):
            return True
    if not is_listed or not items or not all(isinstance(item, str) for item in items):
        return False
    exist = [bool(item.strip(". /")) and os.path.exists(item) for item in items]  # noqa: PTH110
    return any(exist) or all(_LOOKS_LIKE_PATH.fullmatch(item[:4096]) for item in items)


def _add_path(path: Path, found: Sources, entity_file: Path | None) -> None:
    if str(path) == "-":
        if any(stream.name == "standard input" for stream in found.streams):
            raise InputError("standard input is given twice")
        found.streams.append(_pipe(standard_input(), "standard input"))
    elif not os.path.exists(path):  # noqa: PTH110 (pathlib raises on a name that is too long)
        raise InputError(f"{str(path)[:300]}: no such file or folder")
    elif is_saved(path) and not _holds_its_corpus(path, counts := Counts.load(path)):
        found.counted.append((str(path), counts))
    elif path.is_dir():
        found.files += files.files_in(path, entity_file)
    elif path.is_file():
        found.files.append(files.inspect(path))
    else:
        found.streams.append(_pipe(path.open("rb"), str(path), close=True))


def _holds_its_corpus(folder: Path, counts: Counts) -> bool:
    """Counts that were saved among their own sources must not hide later changes to those."""
    sources = (Path(file["path"]) for file in counts.description["files"] if file["size"])
    return any(source.is_relative_to(folder.resolve()) for source in sources)


def _pipe(pipe: IO[bytes], name: str, close: bool = False) -> Stream:
    compression, chunks = streams.pipe_chunks(pipe, name)
    head = next(chunks, b"")

    def content() -> Iterator[bytes]:
        try:
            yield head
            yield from chunks
        finally:
            if close:
                pipe.close()

    return Stream(name, files.format_of(head, name, is_plain_file=False), compression, content())
