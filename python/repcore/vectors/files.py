"""Vector files: word2vec binary and text, fastText's `.vec`, GloVe and Parquet."""

import bz2
import lzma
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import IO, Literal, get_args

import numpy as np
import pyarrow as pa

from repcore import _core
from repcore.errors import InputError
from repcore.options import check_choice
from repcore.progress import progress
from repcore.storage.compression import ARROW_CODECS
from repcore.storage.files import batched, open_bytes, table_ending
from repcore.storage.outputs import PathLike, whole_file
from repcore.vectors.buffers import Matrix, as_arrow
from repcore.vectors.tables import write_parquet

Format = Literal["binary", "text", "glove", "parquet"]

FORMATS: dict[str, Format] = {
    ".bin": "binary",
    ".txt": "text",
    ".vec": "text",
    ".glove": "glove",
    ".parquet": "parquet",
}
_READ_BYTES = 4 << 20
_WRITE_VALUES = 1 << 18
# Keys may hold spaces, so such a file would pass for one long key and its vector.
_BARE_CARRIAGE_RETURN = re.compile(rb"[^\r\n]*+(?<=[\d \t])\r++\S")


def parse_vectors(path: PathLike, limit: int | None, threads: int) -> tuple[list[str], Matrix]:
    """The keys and checked values of a word2vec or GloVe file, whose contents tell its format."""
    file = Path(path)
    try:
        size = file.stat().st_size if file.is_file() and not _is_compressed(file) else None
        with (
            open_bytes(file) as stream,
            progress(f"reading {file.name}", size, "bytes") as advance,
            ThreadPoolExecutor(1) as reader,
        ):
            blocks = _blocks(stream, str(path), reader if threads > 1 else None, advance)
            return _core.parse_vectors(blocks, str(path), size, limit, threads)
    except (OSError, EOFError, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error


def output_format(path: PathLike, format: Format | None = None) -> Format:
    """`format`, or else the one that the ending names."""
    file = Path(path)
    chosen = format or FORMATS.get(table_ending(file))
    if chosen is None:
        raise InputError(f"{path}: the output's name must end in {', '.join(FORMATS)}")
    check_choice("the format", chosen, get_args(Format))
    if (chosen == "parquet") != (table_ending(file) == ".parquet"):
        raise InputError(f"{path}: the ending .parquet goes with the format parquet, and no other")
    if chosen == "parquet" and _is_compressed(file):
        raise InputError(f"{path}: Parquet is not compressed from outside; drop {file.suffix}")
    return chosen


def check_writable(words: Sequence[str], path: PathLike, format: Format | None = None) -> Format:
    """Refuse words that the format cannot store."""
    chosen = output_format(path, format)
    if chosen != "parquet":
        _core.check_keys(words, str(path), chosen == "binary", chosen != "glove")
    return chosen


def write_vectors(
    words: Sequence[str], matrix: Matrix, path: PathLike, format: Format | None, threads: int
) -> None:
    chosen, dimension = check_writable(words, path, format), matrix.shape[1]
    with whole_file(path) as staged:
        if chosen == "parquet":
            return write_parquet(words, matrix, staged)
        compress, step = _compressor(staged), max(_WRITE_VALUES // dimension, 1)

        def encoded(start: int) -> bytes:
            keys, rows = words[start : start + step], as_arrow(matrix[start : start + step])
            return compress(_core.encode_vectors(keys, rows, chosen == "binary", threads))

        with (
            staged.open("wb") as file,
            progress(f"writing {staged.name}", len(words), "words") as advance,
            ThreadPoolExecutor(threads) as encoders,
        ):
            if chosen != "glove":
                file.write(compress(f"{len(words)} {dimension}\n".encode()))
            for starts in batched(range(0, len(words), step), 4 * threads):
                file.writelines(encoders.map(encoded, starts))
                advance(len(starts) * step)
    return None


def _is_compressed(file: Path) -> bool:
    return table_ending(file) != file.suffix.lower()


def _blocks(
    stream: IO[bytes],
    name: str,
    reader: ThreadPoolExecutor | None,
    advance: Callable[[float], None],
) -> Iterator[np.ndarray]:
    """With a `reader`, the next block is read and decompressed while the last is parsed."""
    buffers = cycle([np.empty(_READ_BYTES, np.uint8) for _ in range(2)])

    def read() -> np.ndarray:
        buffer = next(buffers)
        return buffer[: stream.readinto(buffer)]  # type: ignore[attr-defined]

    block = read()
    if _BARE_CARRIAGE_RETURN.match(block.data):
        raise InputError(f"{name}: line 1 ends in a carriage return alone; save it with LF or CRLF")
    while len(block):
        upcoming = reader.submit(read).result if reader else read
        yield block
        advance(len(block))
        block = upcoming()


def _compressor(file: Path) -> Callable[[bytes], bytes]:
    """Each block becomes a member of its own. Numbers gain little from the slower levels."""
    ending = file.suffix.lower()
    if ending == ".bz2":
        # Arrow has bzip2 only as a stream.
        return bz2.compress
    if codec := ARROW_CODECS.get(ending):
        return lambda block: pa.Codec(codec, compression_level=1).compress(block)
    return partial(lzma.compress, preset=1) if ending == ".xz" else lambda block: block
