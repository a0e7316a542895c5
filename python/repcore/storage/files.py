"""Opening a user's text file, compressed or not, and going through it in bounded memory."""

import io
import lzma
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import IO, TypeVar

import pyarrow as pa

from repcore.errors import InputError

MAX_LINE_CHARACTERS = 16_000_000
ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_CHUNK_CHARACTERS = 1 << 16


T = TypeVar("T")


def table_ending(path: Path) -> str:
    """The ending that names the format: `.csv` for `names.CSV.gz`."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in (*ARROW_CODECS, ".xz") else name.suffix


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, or of standard input for `-`, each with its own line end."""
    return chain.from_iterable(_chunks(path))


def _chunks(path: Path) -> Iterator[list[str]]:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else open_bytes(path) as stream:
            text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")
            try:
                yield from _checked_chunks(text, path)
            finally:
                text.detach()
    except (OSError, EOFError, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def open_bytes(path: Path) -> IO[bytes]:
    ending = path.suffix.lower()
    if ending in ARROW_CODECS:
        return pa.input_stream(path, compression=ARROW_CODECS[ending])
    return lzma.open(path) if ending == ".xz" else path.open("rb")


def _checked_chunks(text: IO[str], path: Path) -> Iterator[list[str]]:
    done = 0
    while chunk := text.read(_CHUNK_CHARACTERS):
        chunk += text.readline(MAX_LINE_CHARACTERS + 1)
        lines = io.StringIO(chunk, newline="").readlines()
        if len(chunk) > MAX_LINE_CHARACTERS or _is_not_text(chunk):
            for number, line in enumerate(lines, done + 1):
                _check_line(line, f"{path}, line {number}")
        done += len(lines)
        yield lines


def _is_not_text(text: str) -> bool:
    """The decoder turns each byte that is not UTF-8 into a surrogate, so its line can be named."""
    try:
        return b"\0" in text.encode()
    except UnicodeEncodeError:
        return True


def _check_line(line: str, place: str) -> None:
    if _is_not_text(line):
        cause = "a NUL character, or" if "\0" in line else "bytes that are"
        raise InputError(f"{place}: {cause} not UTF-8; save it as UTF-8 text")
    if len(line) > MAX_LINE_CHARACTERS:
        raise InputError(f"{place}: over {MAX_LINE_CHARACTERS:,} characters")
