"""Finding a corpus's files, and telling what each holds."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from repcore.corpus import counts, formats
from repcore.corpus.formats.base import CorpusFile, CorpusFormat
from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.compression import COMPRESSED_ENDINGS, compression_of, file_chunks
from repcore.storage.files import table_ending
from repcore.storage.outputs import manifests_in
from repcore.wording import listed

_HEAD_BYTES = 64 << 10
# What Wikimedia, Hugging Face and people put beside a corpus.
_COMPANION = re.compile(
    rf"""(?ix) .*multistream-index.* | .*(md5|sha\d+|check)sums?(\.\w+)? | .*\.(md5|sha\d+|sig|asc)
    | .*-rss\.xml | .*\.(torrent|lock) | dump(status|runinfo|specialfiles)\.\w+ | index\.html
    | (.*-siteinfo-namespaces(v2)?\.json | .*\.sql)({"|".join(map(re.escape, COMPRESSED_ENDINGS))})?
    | (readme|licen[cs]e|copying)(\.\w+)? | (state|dataset_infos?|dataset_dict)\.json
    | cache-[0-9a-f_]{{16,}}(_of_\d+)?\.arrow | desktop\.ini | .*-all-titles.*"""
)
_UNFINISHED = (".part", ".partial", ".crdownload", ".incomplete", ".aria2")


class NotTextError(InputError):
    """A file is none of the kinds that a corpus comes as."""


def inspect(path: Path) -> CorpusFile:
    try:
        with path.open("rb") as raw:
            head, status = raw.read(_HEAD_BYTES), path.stat()
        if compression := compression_of(head):
            with closing(file_chunks(path, compression, 1, lambda _: None)) as chunks:
                head = next(chunks, b"")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    found = format_of(head, str(path), compression is None)
    # A failed download leaves a few bytes, or the server's page of excuses.
    if found.is_plain and not compression and _is_named_as_binary(path):
        raise InputError(f"{path}: cut off, or not what the name says: it reads as plain text")
    if not status.st_size:
        notice(f"{path} is empty")
    language = found.language(head)
    return CorpusFile(path, status.st_size, found, compression, status.st_mtime_ns, language)


def format_of(head: bytes, name: str, can_seek: bool) -> CorpusFormat:
    ending = table_ending(Path(name))
    for each in sorted(formats.FORMATS, key=lambda each: each.is_plain):
        if each.recognises(head, ending):
            if each.needs_file and not can_seek:
                cause = "is read from a file, and not compressed again"
                raise InputError(f"{name}: {each.name} {cause}")
            return each
    # A folder's pictures are skipped, but never a damaged part of the corpus.
    raise (InputError if is_named_as_corpus(name) else NotTextError)(
        f"{name}: holds NUL bytes or other binary data, and is not text, a dump, Parquet or "
        "Arrow; if it is an archive, unpack it"
    )


def is_named_as_corpus(name: str) -> bool:
    ending = table_ending(Path(name))
    return any(each.claims(ending) for each in formats.FORMATS)


def _is_named_as_binary(path: Path) -> bool:
    ending, binary = path.suffix.lower(), (each for each in formats.FORMATS if each.needs_file)
    return ending in COMPRESSED_ENDINGS or any(each.claims(ending) for each in binary)


def files_in(folder: Path, leave_out: Path | None = None) -> list[CorpusFile]:
    """The corpus in a folder and those below it, in the order of the names."""
    found, skipped, saved = [], [], set[Path]()
    for path in _walk(folder, set(), saved):
        if path.name.endswith(_UNFINISHED):
            raise InputError(f"{path}: an unfinished download; finish it or move it away")
        if not path.exists():
            raise InputError(f"{path}: a link to a file that is missing")
        is_left_out = _COMPANION.fullmatch(path.name) or (leave_out and path.samefile(leave_out))
        if path.is_file() and not is_left_out and path not in saved:
            with suppress(NotTextError):
                found.append(inspect(path))
                continue
        skipped.append(str(path.relative_to(folder)))
    if skipped:
        notice(f"{folder}: skipped, as no part of the corpus: {listed(skipped)}")
    if not found:
        raise InputError(f"{folder}: the folder holds no corpus")
    return found


def _walk(folder: Path, seen: set[Path], saved: set[Path]) -> Iterator[Path]:
    """Follows links, as Hugging Face's cache needs. Adds the results that it meets to `saved`."""
    seen.add(folder.resolve())
    saved.update(folder / name for name in _saved_names(folder))
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir() or path in saved:
            yield path
        elif path.resolve() not in seen:
            yield from _walk(path, seen, saved)


def _saved_names(folder: Path) -> list[str]:
    """The manifests in a folder, of whatever command, and the files that they list."""
    manifests = manifests_in(folder)
    if written := [name for names in manifests.values() for name in names]:
        return [*manifests, *written]
    # Version 0.2.0 listed none. Its audits, repairs and counts are known by their files' names.
    names = {path.name for path in folder.iterdir()}
    if names & {"summary.json", "repair.json"} and names >= {"entities.parquet", "report.html"}:
        return list(names)
    of_count = [counts.LAYOUT.manifest, *counts.LAYOUT.files]
    return of_count if counts.is_saved(folder) else list(manifests)
