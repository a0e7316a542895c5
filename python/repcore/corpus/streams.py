"""The bytes of a file or a pipe, decompressed, in chunks."""

import bz2
import io
import lzma
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from repcore.errors import InputError

CHUNK_BYTES = 256 << 10

_SIGNATURES = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    # The second is a skippable frame, with which pzstd starts.
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "xz": rb"\xfd7zXZ\x00",
}
_ARROW_CODECS = {"gz": "gzip", "zst": "zstd"}
_DECODING_ERRORS = (OSError, EOFError, ValueError, RuntimeError, lzma.LZMAError)

#: Told how many bytes of the input, as it is stored, have just been used.
Advance = Callable[[float], None]


def compression_of(head: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head)), None)


def pipe_chunks(pipe: IO[bytes], name: str) -> tuple[str | None, Iterator[bytes]]:
    """The compression and the content of a stream that can be read only once."""
    head = pipe.read(16)
    compression = compression_of(head)
    return compression, decoded(io.BufferedReader(_Rejoined(head, pipe)), compression, name)


def decoded(raw: IO[bytes], compression: str | None, name: str) -> Generator[bytes, None, None]:
    """Every member of a compressed stream, decoded by the calling thread."""
    stream: Any = raw
    with _decoding(name, compression):
        if compression in _ARROW_CODECS:
            stream = pa.CompressedInputStream(raw, _ARROW_CODECS[compression])
        elif compression:
            stream = (bz2.BZ2File if compression == "bz2" else lzma.LZMAFile)(raw)
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk


def file_chunks(
    path: Path, compression: str, threads: int, advance: Advance
) -> Generator[bytes, None, None]:
    if compression == "bz2":
        yield from _parallel_bz2(path, threads, advance)
        return
    position = 0
    with pa.OSFile(os.fsencode(path)) if compression in _ARROW_CODECS else path.open("rb") as raw:
        for chunk in decoded(raw, compression, str(path)):
            advance(-position + (position := raw.tell()))
            yield chunk


def _parallel_bz2(path: Path, threads: int, advance: Advance) -> Generator[bytes, None, None]:
    import indexed_bzip2

    position = 0
    with (
        _decoding(str(path), "bz2"),
        path.open("rb") as raw,
        indexed_bzip2.open(raw.fileno(), threads) as stream,
    ):
        while chunk := stream.read(CHUNK_BYTES):
            advance(-position + (position := stream.tell_compressed() // 8))
            yield chunk
        # The library ends without a word at a damaged header of a later stream.
        if (end := -(-stream.tell_compressed() // 8)) < path.stat().st_size:
            raise EOFError(f"nothing can be read after byte {end:,}")


@contextmanager
def _decoding(name: str, compression: str | None) -> Iterator[None]:
    try:
        yield
    except _DECODING_ERRORS as error:
        fault = f"the {compression} data is cut off or damaged" if compression else "cannot be read"
        raise InputError(f"{name}: {fault} ({str(error).strip()})") from error


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were taken from its start put back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._rest: Any = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)
