"""Counting a corpus in parts of a few seconds each, which are cached and can run on a cluster."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from repcore import _core
from repcore.corpus.counts import Counts
from repcore.corpus.files import CorpusFile
from repcore.corpus.reading import Options, Reader, described
from repcore.execution.tasks import Executor, Failure, Slot
from repcore.lexicon.entities import EntitySet
from repcore.progress import notice, progress
from repcore.storage.cache import Cache, Entry, cache_key, file_digest

# In bytes of plain text, or of what takes as long to read. A sample starts anew in each part, so
# smaller ones would spend their time on sentences that the merge drops.
PART_SIZE = 8 << 30

_SLOWEST, _SLOW = 64, 16
# A stream of gzip, zstd or xz occupies one thread, so a part needs several to keep all busy.
_STREAMS_PER_THREAD = 4
_MERGED_AT_ONCE = 32
_TABLES = ("counts", "sentences", "ordinary", "words")


@dataclass(frozen=True)
class Search:
    """What is looked for. It is the same for every part."""

    entities: EntitySet
    options: Options
    skip_documents: Collection[str] = ()

    def reader(self) -> Reader:
        return Reader(self.entities, self.options, self.skip_documents)


@dataclass(frozen=True)
class Counting:
    """How a corpus is read. A corpus of one part has nothing to resume, unless `always_cached`."""

    threads: int
    cache: Cache
    cluster: Executor | None = None
    always_cached: bool = False
    before_reading: Callable[[], None] = lambda: None

    def is_simple(self, files: Sequence[CorpusFile]) -> bool:
        """Whether one pass in this process does all that is wanted."""
        if not files or self.cluster:
            return not files
        in_parts = self.always_cached or len(parts_of(files, self.threads)) > 1
        return not (self.cache.enabled and in_parts)

    def count(self, files: Sequence[CorpusFile], search: Search, reader: Reader) -> Counts:
        """What `reader` would find in all the files, though it is not used up."""
        merged: list[Counts] = []
        with progress("counting", sum(file.size for file in files), "bytes") as advance:
            for counts in self._each_part(files, search, reader):
                advance(sum(file["size"] for file in counts.description["files"]))
                merged.append(counts)
                if len(merged) == _MERGED_AT_ONCE:
                    merged = [Counts.merge(merged)]
        whole = Counts.merge(merged)
        described_anew = {"files": list(map(described, files)), "settings": dict(reader.settings)}
        return replace(whole, description=whole.description | described_anew)

    def _each_part(
        self, files: Sequence[CorpusFile], search: Search, reader: Reader
    ) -> Iterator[Counts]:
        entities = search.entities
        sought = [entities.names, entities.aliases, entities.exclude]
        method = cache_key(_method(), sought, reader.settings | {"entities": None})
        missing: dict[tuple[CorpusFile, ...], str] = {}
        for part in parts_of(files, 1 if self.cluster else self.threads):
            # Reading a file to hash it would take as long as counting it.
            key = cache_key(method, [(described(f), f.path.stat().st_ctime_ns) for f in part])
            if entry := self.cache.get("counts", key):
                yield Counts(**{"words": None, **entry.tables}, description=dict(entry.about))
            else:
                missing[
                    tuple(
                        replace(file, path=file.path.absolute()) if self.cluster else file
                        for file in part
                    )
                ] = key
        if not missing:
            return
        if cached := len(files) - sum(map(len, missing)):
            notice(f"the counts of {cached:,} of {len(files):,} files came from the cache")
        self.before_reading()
        if self.cluster:
            outcomes = self.cluster.map(count_part, search, missing, light=True)
        else:
            outcomes = (
                (part, count_part(search, part, Slot("cpu", self.threads))) for part in missing
            )
        for part, counts in outcomes:
            if isinstance(counts, Failure):
                named = any(str(file.path) in counts.message for file in part)
                raise replace(
                    counts, message=counts.message if named else f"{_label(part)}: {counts.message}"
                ).error()
            tables = {
                name: table for name in _TABLES if (table := getattr(counts, name)) is not None
            }
            label = f"{entities.label} in {_label(part)}"
            self.cache.put("counts", missing[part], Entry(label, counts.description, tables))
            yield counts


def count_part(search: Search, files: tuple[CorpusFile, ...], slot: Slot) -> Counts:
    return search.reader().count(files, (), slot.threads)


def parts_of(files: Sequence[CorpusFile], threads: int) -> list[tuple[CorpusFile, ...]]:
    """Runs of whole files, so that files added at the end leave the earlier parts as they were."""
    parts: list[list[CorpusFile]] = [[]]
    size = streams = 0
    for file in files:
        keeps_all_busy = threads == 1 or not streams or streams >= _STREAMS_PER_THREAD * threads
        if size >= PART_SIZE and keeps_all_busy:
            parts.append([])
            size = streams = 0
        parts[-1].append(file)
        size += file.size * _slowness(file)
        streams += file.compression not in (None, "bz2")
    return list(map(tuple, parts))


def _slowness(file: CorpusFile) -> int:
    if file.compression in ("bz2", "xz"):
        return _SLOWEST
    return _SLOW if file.compression or file.format in ("parquet", "mediawiki") else 1


def _label(files: Sequence[CorpusFile]) -> str:
    return str(files[0].path) + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")


@cache
def _method() -> str:
    """What counts as prose, a mention or a sentence is decided by the compiled core."""
    return file_digest(Path(_core.__file__))
