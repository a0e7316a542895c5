"""Decompression, for tables, vectors and corpora alike."""

import io
import lzma
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from repcore.errors import InputError, first_line

CHUNK_BYTES = 256 << 10
ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_SIGNATURES = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    # The second is a skippable frame, with which pzstd starts.
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "xz": rb"\xfd7zXZ\x00",
}
COMPRESSED_ENDINGS = tuple(f".{name}" for name in _SIGNATURES)

#: Told how many bytes of the input, as it is stored, have just been used.
Advance = Callable[[float], None]


def compression_of(head: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head)), None)


def open_stored(path: Path, compression: str | None) -> IO[bytes]:
    """Arrow's decoders read its own kind of file without the interpreter's lock."""
    return pa.OSFile(os.fsencode(path)) if f".{compression}" in ARROW_CODECS else path.open("rb")


def decompressed(raw: IO[bytes], compression: str | None) -> IO[bytes]:
    """Every member of a compressed stream, decoded by the calling thread."""
    if compression == "xz":
        return as_file(_xz_members(raw))
    return pa.CompressedInputStream(raw, ARROW_CODECS[f".{compression}"]) if compression else raw


def stream_chunks(raw: IO[bytes], compression: str | None, name: str) -> Iterator[bytes]:
    with _decoding(name, compression):
        stream = decompressed(raw, compression)
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk


def file_chunks(
    path: Path, compression: str | None, threads: int, advance: Advance
) -> Generator[bytes, None, None]:
    """The file is opened when the first chunk is asked for."""
    if compression == "bz2":
        yield from _parallel_bz2(path, threads, advance)
        return
    position = 0
    with open_stored(path, compression) as raw:
        for chunk in stream_chunks(raw, compression, str(path)):
            advance(-position + (position := raw.tell()))
            yield chunk


def as_file(chunks: Iterable[bytes]) -> IO[bytes]:
    return io.BufferedReader(_ChunkReader(chunks))


@contextmanager
def refusing(fault: str, *errors: type[Exception]) -> Iterator[None]:
    """Reports these errors of a decoder as a fault of its input, in one line."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except errors as error:
        raise InputError(f"{fault} ({first_line(error)})") from error


def _decoding(name: str, compression: str | None) -> AbstractContextManager[None]:
    fault = f"the {compression} data is cut off or damaged" if compression else "cannot be read"
    return refusing(f"{name}: {fault}", OSError, EOFError, ValueError, RuntimeError, lzma.LZMAError)


def _xz_members(raw: IO[bytes]) -> Iterator[bytes]:
    """`lzma.open` would end without a word at a damaged header of a later member."""
    stored = b""
    while stored or (stored := raw.read(CHUNK_BYTES)):
        # Zeros may pad the space between two members.
        if not (stored := stored.lstrip(b"\0")):
            continue
        member = lzma.LZMADecompressor(lzma.FORMAT_XZ)
        while not member.eof:
            if member.needs_input and not (stored := stored or raw.read(CHUNK_BYTES)):
                raise EOFError("it ends too soon")
            yield member.decompress(stored, CHUNK_BYTES)
            stored = member.unused_data


def _parallel_bz2(path: Path, threads: int, advance: Advance) -> Iterator[bytes]:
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


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._current = filter(None, chunks), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if length := self._current.readinto(buffer):
            return length
        self._current = io.BytesIO(next(self._chunks, b""))
        return self._current.readinto(buffer)
