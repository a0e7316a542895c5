"""Sorting what a user passes as a corpus into files, streams and earlier counts."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

from repcore.corpus import files
from repcore.corpus.batches import item_batches, table_batches
from repcore.corpus.counts import LAYOUT, Counts, is_saved
from repcore.corpus.formats.arrow import Arrow
from repcore.corpus.formats.base import CorpusFile, CorpusFormat, ShardContent
from repcore.corpus.pipes import pipe_chunks
from repcore.errors import InputError
from repcore.options import CorpusOptions
from repcore.progress import notice
from repcore.storage.compression import COMPRESSED_ENDINGS
from repcore.storage.files import standard_input, table_ending
from repcore.storage.outputs import PathLike
from repcore.storage.tables import ArrowStream
from repcore.wording import listed

#: A path, "-", a binary file, texts, an Arrow stream, earlier counts, or a list of any of those.
CorpusSource = PathLike | IO[bytes] | ArrowStream | Counts | Iterable[object]

_MARKED_UP = (".csv", ".tsv", ".htm", ".html", ".xml")
_ITEMS_TO_JUDGE = 100


class Stream(NamedTuple):
    """A source that can be read only once, and only by the calling thread."""

    name: str
    format: CorpusFormat
    compression: str | None
    content: ShardContent


@dataclass
class Sources:
    options: CorpusOptions
    #: It may lie in a folder of the corpus, and is no part of that.
    entity_file: Path | None
    files: list[CorpusFile] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)
    #: Each with a name for messages.
    counted: list[tuple[str, Counts]] = field(default_factory=list)
    #: What an output must not replace: the paths that were given, and the links in those folders.
    paths: list[Path] = field(default_factory=list)


def gather(source: CorpusSource, options: CorpusOptions, entity_file: Path | None) -> Sources:
    """Look at every source, so that a wrong one is refused before any is counted."""
    _add(source, found := Sources(options, entity_file))
    distinct = {file.path.resolve(): file for file in found.files}
    if repeats := len(found.files) - len(distinct):
        notice(f"a file that is given twice is counted once ({repeats:,} of them)")
    found.files = list(distinct.values())
    if not (found.files or found.streams or found.counted):
        raise InputError("no corpus was given")
    _check_plain_text(found, options.text_field)
    return found


def _check_plain_text(found: Sources, text_field: str) -> None:
    """Whatever is no known format is counted whole, which its owner may not expect."""
    are_plain = {file.format.is_plain for file in found.files}
    if text_field != "text" and are_plain.union(s.format.is_plain for s in found.streams) == {True}:
        raise InputError(
            f"the corpus is plain text, which has no field {text_field!r}; "
            "convert a CSV file to JSON Lines or Parquet, or leave out --text-field"
        )
    plain = (file.path for file in found.files if file.format.is_plain)
    if marked_up := [str(path) for path in plain if table_ending(path) in _MARKED_UP]:
        notice(f"{listed(marked_up, 1)}: counted as plain text, with all columns and markup")


def _add(source: object, found: Sources) -> None:
    text_field = found.options.text_field
    if isinstance(source, Counts):
        found.counted.append(("earlier counts", source))
    elif isinstance(source, str | os.PathLike):
        _add_path(Path(source), found)
    elif hasattr(source, "readinto"):
        _add_pipe(source, str(getattr(source, "name", "the stream")), found)  # type: ignore[arg-type]
    elif hasattr(source, "__arrow_c_stream__"):
        batches = table_batches(source, text_field, "the table")
        found.streams.append(Stream("the table", Arrow(), None, batches))
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        items = iter(source)
        # Texts from a generator are never taken for paths, and are not read ahead.
        is_listed = isinstance(source, list | tuple | set)
        first = list(islice(items, _ITEMS_TO_JUDGE if is_listed else 1))
        if _are_sources(first, is_listed):
            for item in chain(first, items):
                _add(item, found)
        elif first or not is_listed:
            texts = (x.as_py() if hasattr(x, "as_py") else x for x in chain(first, items))
            batches = item_batches(texts, text_field, "the texts")
            found.streams.append(Stream("the texts", Arrow(), None, batches))
    else:
        raise InputError(f"a corpus is a path, texts or a table, not {type(source).__name__}")


def _are_sources(items: list[object], is_listed: bool) -> bool:
    """Whether these are paths and tables rather than texts. A mistyped path must not be counted."""
    for item in items:
        if isinstance(item, os.PathLike | Counts) or hasattr(item, "__arrow_c_stream__"):
            return True
    texts = [item for item in items if isinstance(item, str)]
    if not is_listed or not items or len(texts) < len(items):
        return False
    exist = (text.strip(". /") and os.path.exists(text) for text in texts)  # noqa: PTH110
    return any(exist) or all(_looks_like_path(text[:4096]) for text in texts)


def _looks_like_path(text: str) -> bool:
    has_ending = text.lower().endswith(COMPRESSED_ENDINGS) or files.is_named_as_corpus(text)
    return (has_ending and "\n" not in text) or bool(re.fullmatch(r"-|\S*[/\\]\S*", text))


def _add_path(path: Path, found: Sources) -> None:
    found.paths.append(path)
    if str(path) == "-":
        if any(stream.name == "standard input" for stream in found.streams):
            raise InputError("standard input is given twice")
        _add_pipe(standard_input(), "standard input", found)
    elif not os.path.exists(path):  # noqa: PTH110 (pathlib raises on a name that is too long)
        raise InputError(f"{str(path)[:300]}: no such file or folder")
    elif is_saved(path) and not _holds_its_corpus(path, counts := Counts._read(LAYOUT.open(path))):
        found.counted.append((str(path), counts))
    elif path.is_dir():
        found.files += (inside := files.files_in(path, found.entity_file))
        # An earlier result's files are skipped, so only a link can lead to one of them.
        found.paths += [file.path for file in inside if file.path.is_symlink()]
    elif path.is_file():
        found.files.append(files.inspect(path))
    else:
        _add_pipe(path.open("rb"), str(path), found, close=True)


def _holds_its_corpus(folder: Path, counts: Counts) -> bool:
    """Counts that were saved among their own sources must not hide later changes to those."""
    sources = (Path(file["path"]) for file in counts.description["files"] if file["size"])
    return any(source.is_relative_to(folder.resolve()) for source in sources)


def _add_pipe(pipe: IO[bytes], name: str, found: Sources, close: bool = False) -> None:
    compression, chunks = pipe_chunks(pipe, name)
    kind = files.format_of(head := next(chunks, b""), name, can_seek=False)

    def content() -> ShardContent:
        with pipe if close else nullcontext():
            yield from kind.read(chain([head], chunks), name, found.options)

    found.streams.append(Stream(name, kind, compression, content()))
