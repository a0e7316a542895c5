"""The bytes of a file or a pipe, decompressed, in chunks."""

import io
import lzma
import os
import re
import select
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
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
_ARROW_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
_DECODING_ERRORS = (OSError, EOFError, ValueError, RuntimeError, lzma.LZMAError)

#: Told how many bytes of the input, as it is stored, have just been used.
Advance = Callable[[float], None]


def compression_of(head: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head)), None)


def pipe_chunks(pipe: IO[bytes], name: str) -> tuple[str | None, Iterator[bytes]]:
    """The compression and the content of a stream that can be read only once."""
    head = io.BufferedReader(_Pipe(pipe), 1).read(16)
    compression = compression_of(head)
    return compression, decoded(io.BufferedReader(_Pipe(pipe, head)), compression, name)


def decoded(raw: IO[bytes], compression: str | None, name: str) -> Generator[bytes, None, None]:
    """Every member of a compressed stream, decoded by the calling thread."""
    with _decoding(name, compression):
        if compression == "xz":
            yield from _xz_members(raw)
            return
        stream = pa.CompressedInputStream(raw, _ARROW_CODECS[compression]) if compression else raw
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk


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
            if chunk := member.decompress(stored, CHUNK_BYTES):
                yield chunk
            stored = member.unused_data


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


class _Pipe(io.RawIOBase):
    """A stream after `head`, which was taken from its start. Waiting for it never hides Ctrl-C."""

    def __init__(self, stream: Any, head: bytes = b"") -> None:
        self._head = io.BytesIO(head)
        self._stream = stream
        self._may_block = False
        with suppress(OSError, AttributeError):
            self._may_block = os.name == "posix" and stat.S_ISFIFO(
                os.fstat(stream.fileno()).st_mode
            )

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if length := self._head.readinto(buffer):
            return length
        # A signal that comes just before a read does not end it.
        while self._may_block and not select.select([self._stream], [], [], 0.1)[0]:
            pass
        return getattr(self._stream, "readinto1", self._stream.readinto)(buffer)
