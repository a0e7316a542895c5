"""Counting a corpus in parts of a few seconds each, which are cached and can run on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import cast

from repcore import _core
from repcore.corpus.counts import CountDescription, Counts
from repcore.corpus.formats.base import CorpusFile
from repcore.corpus.merging import merge_counts
from repcore.corpus.reading import CorpusCounter, CountQuery, described
from repcore.corpus.sources import Stream
from repcore.execution.tasks import Executor, Failure, Slot
from repcore.progress import notice, progress
from repcore.storage.cache import Cache, Entry, cache_key, file_digest
from repcore.wording import listed

# In bytes of plain text, or of what takes as long to read. A sample starts anew in each part, so
# smaller ones would spend their time on sentences that the merge drops.
PART_SIZE = 8 << 30

_COST_OF_COMPRESSION = {None: 1, "gz": 16, "zst": 16, "bz2": 64, "xz": 64}
# A stream of gzip, zstd or xz occupies one thread, so a part needs several to keep all busy.
_STREAMS_PER_THREAD = 4
_MERGED_AT_ONCE = 32


@dataclass(frozen=True)
class CountRunner:
    """Where a count is run. A corpus of one part has nothing to resume, unless `always_cached`."""

    threads: int
    cache: Cache
    cluster: Executor | None = None
    always_cached: bool = False
    before_reading: Callable[[], None] = lambda: None

    def count(
        self, files: Sequence[CorpusFile], streams: Sequence[Stream], counter: CorpusCounter
    ) -> Iterator[Counts]:
        """Counts that add up to those of all the files and streams."""
        is_worth_caching = self.always_cached or len(parts_of(files, self.threads)) > 1
        if files and (self.cluster or (self.cache.enabled and is_worth_caching)):
            yield self._in_parts(files, counter)
            files = ()
        if files or streams:
            self.before_reading()
            yield counter.count(files, streams, self.threads)

    def _in_parts(self, files: Sequence[CorpusFile], counter: CorpusCounter) -> Counts:
        """What `counter` would find in all the files, though it is not used up."""
        merged: list[Counts] = []
        with progress("counting", sum(file.size for file in files), "bytes") as advance:
            for counts in self._each_part(files, counter):
                advance(sum(file["size"] or 0 for file in counts.description["files"]))
                merged.append(counts)
                if len(merged) == _MERGED_AT_ONCE:
                    merged = [merge_counts(merged)]
        whole = merge_counts(merged)
        whole.description.update({"files": [*map(described, files)], "settings": counter.settings})
        return whole

    def _each_part(self, files: Sequence[CorpusFile], counter: CorpusCounter) -> Iterator[Counts]:
        query, entities = counter.query, counter.query.entities
        sought = [entities.names, entities.aliases, entities.exclude]
        method = cache_key(_method(), sought, {**counter.settings, "entities": None})
        if self.cluster:
            files = [file._replace(path=file.path.absolute()) for file in files]
        missing: dict[tuple[CorpusFile, ...], str] = {}
        for part in parts_of(files, 1 if self.cluster else self.threads):
            # Reading a file to hash it would take as long as counting it.
            stamps = [(described(f), f.format.version, f.path.stat().st_ctime_ns) for f in part]
            if entry := self.cache.get("counts", key := cache_key(method, stamps)):
                yield Counts(**entry.tables, description=cast(CountDescription, entry.about))
            else:
                missing[part] = key
        if not missing:
            return
        if cached := len(files) - sum(map(len, missing)):
            notice(f"the counts of {cached:,} of {len(files):,} files came from the cache")
        self.before_reading()
        if self.cluster:
            outcomes = self.cluster.map(count_part, query, missing, light=True)
        else:
            slot = Slot("cpu", self.threads)
            outcomes = ((part, count_part(query, part, slot)) for part in missing)
        for part, counts in outcomes:
            label = listed([file.name for file in part], 1)
            if isinstance(counts, Failure):
                place = "" if any(file.name in counts.message for file in part) else f"{label}: "
                raise replace(counts, message=place + counts.message).error()
            tables = {name: value for name, value in vars(counts).items() if value is not None}
            entry = Entry(f"{entities.label} in {label}", tables.pop("description"), tables)
            self.cache.put("counts", missing[part], entry)
            yield counts


def count_part(query: CountQuery, files: tuple[CorpusFile, ...], slot: Slot) -> Counts:
    return CorpusCounter(query).count(files, (), slot.threads)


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
        size += file.size * max(file.format.cost, _COST_OF_COMPRESSION[file.compression])
        streams += file.compression not in (None, "bz2")
    return list(map(tuple, parts))


@cache
def _method() -> str:
    """What counts as prose, a mention or a sentence is decided by the compiled core."""
    return file_digest(Path(_core.__file__))
