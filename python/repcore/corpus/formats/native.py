"""The formats that the core recognises and parses itself. It knows them by these names."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from functools import lru_cache
from itertools import pairwise

from repcore import _core
from repcore.corpus.formats.base import CorpusFile, CorpusFormat, Shard, ShardContent
from repcore.options import CorpusOptions
from repcore.storage.compression import Advance

# One reader cannot copy plain text as fast as several threads search it.
SHARD_BYTES = 64 << 20
_LINE_SEARCH_BYTES = 1 << 20


class NativeFormat(CorpusFormat):
    #: Whether each line is a record, so that a file can be cut at any line's start.
    has_line_records = True

    def recognises(self, head: bytes, ending: str) -> bool:
        return _text_format(head) == self.name

    def read(self, chunks: ShardContent, name: str, options: CorpusOptions) -> ShardContent:
        return chunks

    def shards(
        self, file: CorpusFile, options: CorpusOptions, threads: int, advance: Advance
    ) -> list[Shard]:
        if file.compression:
            return super().shards(file, options, threads, advance)
        cuts = _line_starts(file) if self.has_line_records and file.size > SHARD_BYTES else []
        return [Shard(file.name, self.name, file.path, *s) for s in pairwise([0, *cuts, file.size])]


class PlainText(NativeFormat):
    name, endings, is_plain = "text", (".txt",), True


class WrappedText(PlainText):
    name, has_line_records = "wrapped", False


class JsonLines(NativeFormat):
    name, endings = "jsonl", (".json", ".jsonl", ".ndjson")

    def recognises(self, head: bytes, ending: str) -> bool:
        # Damage at the start of such a file must not get it counted as plain text.
        is_plain = _text_format(head) in (PlainText.name, WrappedText.name)
        return self.claims(ending) if is_plain else super().recognises(head, ending)


class CirrusSearch(NativeFormat):
    name = "cirrussearch"


class MediaWiki(NativeFormat):
    name, endings, cost, has_line_records = "mediawiki", (".xml", ".xml-p*"), 16, False

    def language(self, head: bytes) -> str | None:
        # Without its NUL bytes, ASCII in UTF-16 reads as ASCII.
        named = re.search(rb'<mediawiki [^>]*xml:lang="([\w-]+)"', head[:4096].replace(b"\0", b""))
        return named[1].decode() if named else None


@lru_cache(maxsize=1)
def _text_format(head: bytes) -> str | None:
    return None if head.startswith(b"%PDF") else _core.text_format(head)


def _line_starts(file: CorpusFile) -> list[int]:
    """About a shard apart."""
    cuts = set()
    with file.path.open("rb") as raw:
        if raw.read(2) in (BOM_UTF16_LE, BOM_UTF16_BE):
            return []
        for offset in range(SHARD_BYTES, file.size, SHARD_BYTES):
            raw.seek(offset)
            if raw.readline(_LINE_SEARCH_BYTES).endswith(b"\n"):
                cuts.add(raw.tell())
    return sorted(cuts)
