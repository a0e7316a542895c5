"""Vector files: word2vec binary and text, fastText's `.vec`, GloVe and Parquet."""

import lzma
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import IO, Any, Literal, get_args

import numpy as np
import pyarrow as pa

from repcore import _core
from repcore.errors import InputError
from repcore.progress import progress
from repcore.storage.compression import ARROW_CODECS
from repcore.storage.files import batched, open_bytes, table_ending
from repcore.storage.outputs import PathLike, whole_file
from repcore.threads import thread_budget
from repcore.vectors.buffers import as_arrow
from repcore.vectors.tables import read_parquet, write_parquet
from repcore.vectors.words import WordVectors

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


def read_vectors(
    path: PathLike, *, limit: int | None = None, threads: int | None = None
) -> WordVectors:
    """The vectors of a file, or its first `limit`. Its contents tell the word2vec formats apart."""
    file, threads = Path(path), thread_budget(threads)
    if table_ending(file) in (".parquet", ".pq"):
        return read_parquet(file, limit)
    try:
        size = file.stat().st_size if file.is_file() and not _is_compressed(file) else None
        with (
            open_bytes(file) as stream,
            progress(f"reading {file.name}", size, "bytes") as advance,
            ThreadPoolExecutor(1) as reader,
        ):
            blocks = _blocks(stream, str(path), reader if threads > 1 else None, advance)
            keys, matrix = _core.parse_vectors(blocks, str(path), size, limit, threads)
    except (OSError, EOFError, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error
    return WordVectors.of_parsed(keys, matrix, str(path))


def output_format(path: PathLike, format: Format | None = None) -> Format:
    """`format`, or else the one that the ending names."""
    file = Path(path)
    chosen = format or FORMATS.get(table_ending(file))
    if chosen is None:
        raise InputError(f"{path}: the output's name must end in {', '.join(FORMATS)}")
    if chosen not in get_args(Format):
        raise InputError(f"the format must be one of {', '.join(get_args(Format))}, not {chosen!r}")
    if (chosen == "parquet") != (table_ending(file) == ".parquet"):
        raise InputError(f"{path}: the ending .parquet goes with the format parquet, and no other")
    if chosen == "parquet" and _is_compressed(file):
        raise InputError(f"{path}: Parquet is not compressed from outside; drop {file.suffix}")
    return chosen


def check_writable(vectors: WordVectors, path: PathLike, format: Format | None = None) -> Format:
    """Refuse words that the format cannot store."""
    chosen = output_format(path, format)
    if chosen != "parquet":
        _core.check_keys(vectors.words, str(path), chosen == "binary", chosen != "glove")
    return chosen


def write_vectors(
    vectors: WordVectors,
    path: PathLike,
    format: Format | None = None,
    *,
    threads: int | None = None,
) -> None:
    chosen, threads = check_writable(vectors, path, format), thread_budget(threads)
    with whole_file(path) as staged:
        if chosen == "parquet":
            return write_parquet(vectors, staged)
        compress, step = _compressor(staged), max(_WRITE_VALUES // vectors.dimension, 1)

        def encoded(start: int) -> Any:
            keys, rows = vectors.words[start : start + step], vectors.matrix[start : start + step]
            return compress(_core.encode_vectors(keys, as_arrow(rows), chosen == "binary", threads))

        with (
            staged.open("wb") as file,
            progress(f"writing {staged.name}", len(vectors), "words") as advance,
            ThreadPoolExecutor(threads) as encoders,
        ):
            if chosen != "glove":
                file.write(compress(f"{len(vectors)} {vectors.dimension}\n".encode()))
            for starts in batched(range(0, len(vectors), step), 4 * threads):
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


def _compressor(file: Path) -> Callable[[Any], Any]:
    """Each block becomes a member of its own. Numbers gain little from the slower levels."""
    ending = file.suffix.lower()
    if ending in ARROW_CODECS:
        return partial(_one_member, ARROW_CODECS[ending])
    return partial(lzma.compress, preset=1) if ending == ".xz" else lambda block: block


def _one_member(codec: str, block: Any) -> Any:
    if codec == "bz2":
        # Arrow has bzip2 only as a stream.
        import bz2

        return bz2.compress(block)
    return pa.Codec(codec, compression_level=1).compress(block)
