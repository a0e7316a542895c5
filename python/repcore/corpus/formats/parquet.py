"""Parquet, whose row groups are read side by side."""

from itertools import pairwise

import pyarrow.parquet as pq

from repcore.corpus.batches import BATCH_BYTES, batch_rows, reading_table, sliced, text_columns
from repcore.corpus.formats.base import CorpusFile, CorpusFormat, Shard, ShardContent
from repcore.options import CorpusOptions
from repcore.storage.compression import Advance
from repcore.storage.files import PARQUET_ROWS


class Parquet(CorpusFormat):
    name, endings, cost, needs_file = "parquet", (".parquet",), 16, True

    def recognises(self, head: bytes, ending: str) -> bool:
        return head.startswith(b"PAR1\x15")

    def shards(
        self, file: CorpusFile, options: CorpusOptions, threads: int, advance: Advance
    ) -> list[Shard]:
        with reading_table(file.name), pq.ParquetFile(file.path) as table:
            columns = text_columns(table.schema_arrow, options.text_field, file.name)
            sizes = [table.metadata.row_group(n).num_rows for n in range(table.num_row_groups)]

        def content(groups: range) -> ShardContent:
            # Without a buffer size, a whole column of a row group would be read into memory.
            buffering = {"buffer_size": BATCH_BYTES, "pre_buffer": False}
            with reading_table(file.name), pq.ParquetFile(file.path, **buffering) as table:
                for group in groups:
                    size = table.metadata.row_group(group).total_byte_size
                    rows = min(batch_rows(sizes[group], size), PARQUET_ROWS)
                    for batch in table.iter_batches(rows, [group], columns, use_threads=False):
                        advance(file.size * batch.num_rows / max(table.metadata.num_rows, 1))
                        yield from sliced(batch)

        cuts = sorted({len(sizes) * part // threads for part in range(threads + 1)})
        return [
            Shard(file.name, self.name, content(range(first, end)), sum(sizes[:first]))
            for first, end in pairwise(cuts)
        ]
