"""The bytes of a stream that can be read only once, such as standard input."""

import io
import os
import select
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from repcore.storage.compression import compression_of, stream_chunks


def pipe_chunks(pipe: IO[bytes], name: str) -> tuple[str | None, Iterator[bytes]]:
    """The stream's compression, and its content."""
    head = io.BufferedReader(_Pipe(pipe), 1).read(16)
    compression = compression_of(head)
    return compression, stream_chunks(io.BufferedReader(_Pipe(pipe, head)), compression, name)


class _Pipe(io.RawIOBase):
    """A stream after `head`, which was taken from its start. Waiting for it never hides Ctrl-C."""

    def __init__(self, stream: IO[bytes], head: bytes = b"") -> None:
        self._head, self._stream, self._may_block = io.BytesIO(head), stream, False
        self._read = getattr(stream, "readinto1" if hasattr(stream, "readinto1") else "readinto")
        with suppress(OSError, AttributeError):
            mode = os.fstat(stream.fileno()).st_mode
            self._may_block = os.name == "posix" and stat.S_ISFIFO(mode)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if length := self._head.readinto(buffer):
            return length
        # A signal that comes just before a read does not end it.
        while self._may_block and not select.select([self._stream], [], [], 0.1)[0]:
            pass
        return self._read(buffer)
