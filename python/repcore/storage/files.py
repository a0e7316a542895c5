"""Opening a user's text file, compressed or not, and going through it in bounded memory."""

import io
import lzma
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

import pyarrow as pa

from repcore.errors import InputError

MAX_LINE_CHARACTERS = 16_000_000
ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

# The decoder turns each byte that is not UTF-8 into one of these, so that its line can be named.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")

T = TypeVar("T")


def table_ending(path: Path) -> str:
    """The ending that names the format: `.csv` for `names.CSV.gz`."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in (*ARROW_CODECS, ".xz") else name.suffix


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, or of standard input for `-`, each with its own line end."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else _open(path) as stream:
            text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")
            try:
                yield from _checked_lines(text, path)
            finally:
                text.detach()
    except (OSError, EOFError, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def _open(path: Path) -> IO[bytes]:
    ending = path.suffix.lower()
    if ending in ARROW_CODECS:
        return pa.input_stream(path, compression=ARROW_CODECS[ending])
    return lzma.open(path) if ending == ".xz" else path.open("rb")


def _checked_lines(text: IO[str], path: Path) -> Iterator[str]:
    number = 0
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        number += 1
        if ("\0" in line or not line.isascii()) and _NOT_TEXT.search(line):
            cause = "a NUL character, or" if "\0" in line else "bytes that are"
            raise InputError(f"{path}, line {number}: {cause} not UTF-8; save it as UTF-8 text")
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"{path}, line {number}: over {MAX_LINE_CHARACTERS:,} characters")
        yield line
