"""Dividing a file into shards, which the core reads side by side."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from repcore.corpus import rows, streams
from repcore.corpus.files import CorpusFile

# One reader cannot copy plain text as fast as several threads search it.
SHARD_BYTES = 64 << 20
_LINE_SEARCH_BYTES = 1 << 20


@dataclass(frozen=True)
class Shard:
    """A path and a range of its bytes, an iterator of bytes, or one of batches from row `start`."""

    name: str
    format: str
    content: Any
    start: int = 0
    end: int | None = None


def shards_of(
    file: CorpusFile, text_field: str, threads: int, advance: streams.Advance
) -> list[Shard]:
    """A shard opens its file only when its turn comes."""
    path, name = file.path, str(file.path).encode(errors="backslashreplace").decode()
    if file.compression:
        return [
            Shard(name, file.format, streams.file_chunks(path, file.compression, threads, advance))
        ]
    if file.format == "arrow":
        rows.check_arrow_file(path, text_field)
        return [Shard(name, file.format, rows.arrow_file_batches(path, text_field, advance))]
    if file.format == "parquet":
        sizes = rows.parquet_row_groups(path, text_field)
        cuts = sorted({len(sizes) * part // threads for part in range(threads + 1)})
        return [
            Shard(
                name,
                file.format,
                rows.parquet_batches(path, range(first, end), text_field, advance),
                sum(sizes[:first]),
            )
            for first, end in pairwise(cuts)
        ]
    return [
        Shard(name, file.format, path, *span) for span in pairwise([0, *_cuts(file), file.size])
    ]


def _cuts(file: CorpusFile) -> list[int]:
    """Starts of lines, about a shard apart."""
    if file.format in ("mediawiki", "wrapped") or file.size <= SHARD_BYTES:
        return []
    cuts = set()
    with file.path.open("rb") as raw:
        if raw.read(2) in (BOM_UTF16_LE, BOM_UTF16_BE):
            return []
        for offset in range(SHARD_BYTES, file.size, SHARD_BYTES):
            raw.seek(offset)
            if raw.readline(_LINE_SEARCH_BYTES).endswith(b"\n"):
                cuts.add(raw.tell())
    return sorted(cuts)
