"""Opening a user's text file, compressed or not, and going through it in bounded memory."""

import io
import lzma
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from repcore.errors import InputError
from repcore.storage.compression import COMPRESSED_ENDINGS, decompressed, open_stored

MAX_LINE_CHARACTERS = 16_000_000
#: In a row. A sheet that was saved down to its last row ends in a million lines of separators.
MAX_BLANK_CHARACTERS = 100_000_000
#: Decoded at once. Parquet stores a repeated text once, so its size says little of theirs.
PARQUET_ROWS = 1024

_BLOCK_CHARACTERS = 1 << 18
_FILLED = re.compile(r"[^\s,;|]")

T = TypeVar("T")


def table_ending(path: Path) -> str:
    """The ending that names the format: `.csv` for `names.CSV.gz`."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSED_ENDINGS else name.suffix


def is_pipe(path: Path) -> bool:
    """Whether it can be read only once."""
    return str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir()))


def standard_input() -> IO[bytes]:
    if sys.stdin is None:
        raise InputError("-: standard input is closed")
    return sys.stdin.buffer


class Block(NamedTuple):
    """Whole lines of a file, and the number of the first."""

    number: int
    text: str

    def lines(self) -> list[str]:
        """Each with its own line end."""
        return io.StringIO(self.text, newline="").readlines()

    def line_ends(self) -> int:
        feeds = self.text.count("\n")
        if "\r" not in self.text:
            return feeds
        return feeds + self.text.count("\r") - self.text.count("\r\n")


def text_lines(path: Path) -> Iterator[str]:
    return chain.from_iterable(map(Block.lines, text_blocks(path)))


def text_blocks(path: Path) -> Iterator[Block]:
    """The text of a UTF-8 file, or of standard input for `-`."""
    try:
        with nullcontext(standard_input()) if str(path) == "-" else open_bytes(path) as stream:
            text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")
            try:
                yield from _checked_blocks(text, path)
            finally:
                text.detach()
    except (OSError, EOFError, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, decompressed as its ending says."""
    ending = path.suffix.lower()
    compression = ending[1:] if ending in COMPRESSED_ENDINGS else None
    with open_stored(path, compression) as raw:
        yield decompressed(raw, compression)


def _checked_blocks(text: IO[str], path: Path) -> Iterator[Block]:
    first, blank = 1, 0
    while start := text.read(_BLOCK_CHARACTERS):
        block = Block(first, start + text.readline(MAX_LINE_CHARACTERS + 1))
        if len(block.text) > MAX_LINE_CHARACTERS or _is_not_text(block.text):
            for number, line in enumerate(block.lines(), first):
                _check_line(line, f"{path}, line {number}")
        blank = 0 if _FILLED.search(block.text) else blank + len(block.text)
        if blank > MAX_BLANK_CHARACTERS:
            cause = f"over {MAX_BLANK_CHARACTERS:,} characters of empty rows"
            raise InputError(f"{path}, line {first}: {cause}")
        first += block.line_ends()
        yield block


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
