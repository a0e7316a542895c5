"""One pass of the core over files and streams, with progress, and open to Ctrl-C."""

import hashlib
import queue
import threading
from collections.abc import Callable, Collection, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from itertools import chain
from typing import TypeVar, cast

import pyarrow as pa

from repcore import _core
from repcore.corpus.batches import TextBatch
from repcore.corpus.counts import SAMPLE_SIZES, Counts, CountSettings, FileRecord
from repcore.corpus.formats.base import CorpusFile, Shard, ShardContent
from repcore.corpus.sources import Stream
from repcore.errors import InputError
from repcore.lexicon.entities import EntitySet
from repcore.options import CorpusOptions, check_seed
from repcore.progress import progress
from repcore.storage.compression import Advance

MAX_SENTENCES = 100_000_000
_TICK_SECONDS = 0.1
_QUEUED_CHUNKS = 4

T = TypeVar("T")


@dataclass(frozen=True)
class CountQuery:
    """What is looked for in a corpus. It is the same for every part."""

    entities: EntitySet
    options: CorpusOptions
    sentences: int
    ordinary_sentences: int = 0
    seed: int = 0
    words: bool = False
    skip_documents: Collection[str] = ()

    def __post_init__(self) -> None:
        check_seed(self.seed)
        for name in SAMPLE_SIZES:
            if not isinstance(size := getattr(self, name), int) or not 0 <= size <= MAX_SENTENCES:
                limits = f"from 0 to {MAX_SENTENCES:,}"
                raise InputError(f"{name} must be a whole number {limits}, not {size}")


class CorpusCounter:
    """Counts sources for one query. Each result depends on its own sources alone."""

    def __init__(self, query: CountQuery) -> None:
        self.query, entities, skip = query, query.entities, query.skip_documents
        skipped = set(map(str, [skip] if isinstance(skip, str) else skip))
        options = {name: getattr(query, name) for name in (*SAMPLE_SIZES, "words")}
        options |= {"seed": int(query.seed), **asdict(query.options)}
        spellings = (entities.names, entities.aliases, entities.exclude)
        self._counter = _core.Counter(*spellings, options, skipped)
        digest = hashlib.sha256("\n".join(sorted(skipped)).encode()).hexdigest()
        options |= {"entities": entities.label, "entities_digest": self._counter.entities_digest()}
        #: What a result records, and what must agree before two results are merged.
        skipped_digest = digest if skipped else None
        self.settings = cast(CountSettings, options | {"skipped_digest": skipped_digest})

    def count(self, files: Sequence[CorpusFile], streams: Sequence[Stream], threads: int) -> Counts:
        """After an error or an interruption, the counter is spent."""
        used: queue.SimpleQueue[float] = queue.SimpleQueue()
        # A bz2 file has a parallel decoder of its own, so such files take turns.
        together: list[Shard] = []
        turns = [together]
        for file in files:
            shards = file.format.shards(file, self.query.options, threads, used.put)
            if file.compression == "bz2":
                turns.append(shards)
            else:
                together += shards
        total = None if streams else sum(file.size for file in files)
        with progress("counting", total, "bytes") as advance:
            reported = self._counter.file_bytes()

            def tick() -> None:
                nonlocal reported
                decoded = sum(used.get() for _ in range(used.qsize()))
                advance(decoded - reported + (reported := self._counter.file_bytes()))

            for shards in filter(None, turns):
                self._read(shards, threads, tick)
            for stream in streams:
                self._read_stream(stream, threads, tick, used.put)
        # Sorting millions of words takes seconds. Ctrl-C leaves that thread to end by itself.
        totals = _awaited(_started(lambda: self._counter.finish(threads)))
        return Counts(
            counts=pa.table(totals["counts"]),
            sentences=pa.table(totals["sentences"]),
            ordinary=pa.table(totals["ordinary"]),
            description={
                "files": [*map(described, files), *map(described, streams)],
                "documents": totals["documents"],
                "bytes": totals["bytes"],
                "settings": self.settings.copy(),
            },
            words=pa.table(totals["words"]) if self.query.words else None,
        )

    def _read(
        self,
        shards: list[Shard],
        threads: int,
        tick: Callable[[], None],
        feed: Callable[[Future[None]], None] | None = None,
    ) -> None:
        with ExitStack() as stack:
            for shard in shards:
                if isinstance(shard.content, Generator):
                    stack.enter_context(closing(shard.content))
            pool = stack.enter_context(ThreadPoolExecutor(1))
            try:
                work = pool.submit(self._counter.read, shards, threads)
                if feed:
                    feed(work)
                _awaited(work, tick)
            except BaseException:
                self._counter.cancel()
                raise

    def _read_stream(
        self, stream: Stream, threads: int, tick: Callable[[], None], use: Advance
    ) -> None:
        """This thread reads: a pipe may block for ever, and a generator may be bound to it."""
        waiting: queue.Queue[bytes | TextBatch | None] = queue.Queue(_QUEUED_CHUNKS)
        ended = False

        def feed(work: Future[None]) -> None:
            nonlocal ended
            try:
                for item in chain(stream.content, [None]):
                    while not _offer(waiting, item):
                        if work.done():
                            return
                    if item:
                        use(len(item) if isinstance(item, bytes) else item[0].nbytes)
                    tick()
            finally:
                ended = True

        def received() -> ShardContent:
            while not (ended and waiting.empty()):
                with suppress(queue.Empty):
                    if (item := waiting.get(timeout=_TICK_SECONDS)) is None:
                        return
                    yield item

        self._read([Shard(stream.name, stream.format.name, received())], threads, tick, feed)


def described(source: CorpusFile | Stream) -> FileRecord:
    path, size, modified = source.name, None, None
    if isinstance(source, CorpusFile):
        path, size, modified = str(source.path.resolve()), source.size, source.modified
    kind, compression = source.format.name, source.compression
    return FileRecord(path=path, size=size, modified=modified, format=kind, compression=compression)


def _started(work: Callable[[], T]) -> Future[T]:
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def _awaited(work: Future[T], tick: Callable[[], None] = lambda: None) -> T:
    """The core works on other threads, because only this one hears Ctrl-C."""
    while not wait([work], _TICK_SECONDS).done:
        tick()
    tick()
    return work.result()


def _offer(waiting: queue.Queue[T], item: T) -> bool:
    try:
        waiting.put(item, timeout=_TICK_SECONDS)
    except queue.Full:
        return False
    return True
