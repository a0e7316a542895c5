"""Arrow's files and streams, as Hugging Face saves its data sets."""

import os
from collections.abc import Iterable

import pyarrow as pa

from repcore.corpus.batches import reading_table, sliced, text_columns
from repcore.corpus.formats.base import CorpusFile, CorpusFormat, Shard, ShardContent
from repcore.options import CorpusOptions
from repcore.storage.compression import Advance

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class Arrow(CorpusFormat):
    name, endings, needs_file = "arrow", (".arrow",), True

    def recognises(self, head: bytes, ending: str) -> bool:
        return head.startswith((b"ARROW1\0", b"\xff" * 4))

    def shards(
        self, file: CorpusFile, options: CorpusOptions, threads: int, advance: Advance
    ) -> list[Shard]:
        with reading_table(file.name), pa.OSFile(os.fsencode(file.path)) as raw:
            columns = text_columns(_open(raw)[0], options.text_field, file.name)

        def content() -> ShardContent:
            position = 0
            with reading_table(file.name), pa.OSFile(os.fsencode(file.path)) as raw:
                for batch in _open(raw)[1]:
                    advance(-position + (position := min(position + batch.nbytes, file.size)))
                    yield from sliced(batch.select(columns))

        return [Shard(file.name, self.name, content())]


def _open(raw: pa.NativeFile) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    if raw.read_at(6, 0) == b"ARROW1":
        reader = pa.ipc.open_file(raw)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    # A stream that is cut between two batches would read without an error.
    if raw.read_at(8, max(raw.size() - 8, 0)) != _END_OF_STREAM:
        raise pa.ArrowInvalid("the stream has no end")
    raw.seek(0)
    stream = pa.ipc.open_stream(raw)
    return stream.schema, stream
