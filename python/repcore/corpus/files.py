"""Finding a corpus's files, and telling what each holds. Content decides, not the name."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from repcore import _core
from repcore.corpus import streams
from repcore.corpus.counts import FILE_NAMES, is_saved
from repcore.errors import InputError
from repcore.progress import notice

_HEAD_BYTES = 64 << 10
PLAIN_FORMATS = ("text", "wrapped")
_COMPRESSED = r"(\.(gz|bz2|zst|xz))?"
_JSON_NAME = re.compile(rf"(?i).*\.(json|jsonl|ndjson){_COMPRESSED}")
# What Wikimedia, Hugging Face and people put beside a corpus.
_COMPANION = re.compile(
    rf"""(?ix) .*multistream-index.* | .*(md5|sha\d+|check)sums?(\.\w+)? | .*\.(md5|sha\d+|sig|asc)
    | .*-rss\.xml | .*\.(torrent|lock) | dump(status|runinfo|specialfiles)\.\w+ | index\.html
    | .*-siteinfo-namespaces(v2)?\.json{_COMPRESSED} | .*-all-titles.* | .*\.sql{_COMPRESSED}
    | (readme|licen[cs]e|copying)(\.\w+)? | (state|dataset_infos?|dataset_dict)\.json
    | cache-[0-9a-f_]{{16,}}(_of_\d+)?\.arrow | desktop\.ini"""
)
_BINARY_ENDINGS = (".gz", ".bz2", ".zst", ".xz", ".parquet", ".arrow")
_CORPUS_NAME = re.compile(rf"(?i).*\.(txt|jsonl?|ndjson|xml[^.]*|parquet|arrow){_COMPRESSED}")
_DUMP_LANGUAGE = re.compile(rb'<mediawiki [^>]*xml:lang="([\w-]+)"')
# The folder of an audit or a repair has one of the first, and both of the second.
_MANIFESTS, _RESULT_FILES = ("summary.json", "repair.json"), ("entities.parquet", "report.html")
_UNFINISHED = (".part", ".partial", ".crdownload", ".incomplete", ".aria2")


@dataclass(frozen=True)
class CorpusFile:
    path: Path
    size: int
    #: text, wrapped, jsonl, cirrussearch, mediawiki, parquet or arrow.
    format: str
    compression: str | None
    #: In nanoseconds since 1970.
    modified: int
    #: The code that a dump gives itself.
    language: str | None = None


class NotTextError(InputError):
    """A file is none of the kinds that a corpus comes as."""


def inspect(path: Path) -> CorpusFile:
    try:
        with path.open("rb") as raw:
            status = os.fstat(raw.fileno())
            head = raw.read(_HEAD_BYTES)
        if compression := streams.compression_of(head):
            with closing(streams.file_chunks(path, compression, 1, lambda _: None)) as chunks:
                head = next(chunks, b"")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    content = format_of(head, str(path), compression is None)
    # A failed download leaves a few bytes, or the server's page of excuses.
    if content in PLAIN_FORMATS and not compression and path.suffix.lower() in _BINARY_ENDINGS:
        raise InputError(f"{path}: cut off, or not what the name says: it reads as plain text")
    if not status.st_size:
        notice(f"{path} is empty")
    # Without its NUL bytes, ASCII in UTF-16 reads as ASCII.
    named = content == "mediawiki" and _DUMP_LANGUAGE.search(head[:4096].replace(b"\0", b""))
    language = named[1].decode() if named else None
    return CorpusFile(path, status.st_size, content, compression, status.st_mtime_ns, language)


def format_of(head: bytes, name: str, is_plain_file: bool) -> str:
    for table, start in {"parquet": b"PAR1\x15", "arrow": (b"ARROW1\0", b"\xff" * 4)}.items():
        if head.startswith(start):  # type: ignore[arg-type]
            if not is_plain_file:
                raise InputError(f"{name}: {table} is read from a file, and not compressed again")
            return table
    text_format = _core.text_format(head)
    if text_format is None or head.startswith(b"%PDF"):
        # A folder's pictures are skipped, but never a damaged part of the corpus.
        error = InputError if _CORPUS_NAME.fullmatch(name) else NotTextError
        raise error(
            f"{name}: holds NUL bytes or other binary data, and is not text, a dump, Parquet or "
            "Arrow; if it is an archive, unpack it"
        )
    # Damage at the start of such a file must not get it counted as plain text.
    return "jsonl" if text_format in PLAIN_FORMATS and _JSON_NAME.fullmatch(name) else text_format


def files_in(folder: Path, leave_out: Path | None = None) -> list[CorpusFile]:
    """The corpus in a folder and those below it, in the order of the names."""
    found, skipped = [], []
    for path in _walk(folder, set()):
        if path.name.endswith(_UNFINISHED):
            raise InputError(f"{path}: an unfinished download; finish it or move it away")
        if not path.exists():
            raise InputError(f"{path}: a link to a file that is missing")
        is_left_out = _COMPANION.fullmatch(path.name) or (leave_out and path.samefile(leave_out))
        if path.is_file() and not is_left_out:
            with suppress(NotTextError):
                found.append(inspect(path))
                continue
        skipped.append(str(path.relative_to(folder)))
    if skipped:
        more = f" and {len(skipped) - 5:,} more" if len(skipped) > 5 else ""
        notice(f"{folder}: skipped, as no part of the corpus: {', '.join(skipped[:5])}{more}")
    if not found:
        raise InputError(f"{folder}: the folder holds no corpus")
    return found


def _holds_results(folder: Path) -> bool:
    has_manifest = any((folder / name).is_file() for name in _MANIFESTS)
    return has_manifest and all((folder / name).is_file() for name in _RESULT_FILES)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follows links, as Hugging Face's cache needs. Leaves out what `count` wrote, and does not
    enter the folder of an audit or a repair.
    """
    seen.add(folder.resolve())
    results = FILE_NAMES if is_saved(folder) else ()
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in results:
            continue
        if not path.is_dir() or _holds_results(path):
            yield path
        elif path.resolve() not in seen:
            yield from _walk(path, seen)
