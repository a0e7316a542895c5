"""One pass of the core over files and streams, with progress, and open to Ctrl-C."""

import hashlib
import queue
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from repcore import _core
from repcore.corpus.counts import Counts
from repcore.corpus.files import CorpusFile
from repcore.corpus.shards import Shard, shards_of
from repcore.corpus.sources import Stream
from repcore.errors import InputError
from repcore.lexicon.entities import EntitySet
from repcore.progress import progress

MAX_SENTENCES = 100_000_000
_TICK_SECONDS = 0.1
_QUEUED_CHUNKS = 4


@dataclass(frozen=True)
class Options:
    sentences: int = 100
    ordinary_sentences: int = 0
    seed: int = 0
    words: bool = False
    ignore_case: bool = False
    text_field: str = "text"
    language: str = "en"

    def __post_init__(self) -> None:
        limits = {
            "sentences": MAX_SENTENCES,
            "ordinary_sentences": MAX_SENTENCES,
            "seed": 2**64 - 1,
        }
        for name, limit in limits.items():
            value = getattr(self, name)
            if not isinstance(value, int) or not 0 <= value <= limit:
                raise InputError(f"{name} must be a whole number from 0 to {limit:,}, not {value}")


class Reader:
    """Counts sources for one entity set. Each result depends on its own sources alone."""

    def __init__(
        self, entities: EntitySet, options: Options, skip_documents: Collection[str] = ()
    ) -> None:
        is_one = isinstance(skip_documents, str)
        skipped = set(map(str, [skip_documents] if is_one else skip_documents))
        self._options = options
        self._counter = _core.Counter(
            entities.names, entities.aliases, entities.exclude, asdict(options), skipped
        )
        listed = "\n".join(sorted(skipped)).encode()
        #: What a result records, and what must agree before two results are merged.
        self.settings: dict[str, Any] = {
            "entities": entities.label,
            "entities_digest": self._counter.entities_digest(),
            **asdict(options),
            "skipped_digest": hashlib.sha256(listed).hexdigest() if skipped else None,
        }

    def count(self, files: Sequence[CorpusFile], streams: Sequence[Stream], threads: int) -> Counts:
        """After an error or an interruption, the reader is spent."""
        used: queue.SimpleQueue[float] = queue.SimpleQueue()
        # A bz2 file has a parallel decoder of its own, so such files take turns.
        together: list[Shard] = []
        turns = [together]
        for file in files:
            shards = shards_of(file, self._options.text_field, threads, used.put)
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
        return self._result(files, streams, threads)

    def _read(
        self,
        shards: list[Shard],
        threads: int,
        tick: Callable[[], None],
        feed: Callable[[Future[None]], None] | None = None,
    ) -> None:
        """The core works on other threads, because only this one hears Ctrl-C."""
        with ExitStack() as stack:
            for shard in shards:
                if hasattr(shard.content, "close"):
                    stack.enter_context(closing(shard.content))
            pool = stack.enter_context(ThreadPoolExecutor(1))
            try:
                work = pool.submit(self._counter.read, shards, threads)
                if feed:
                    feed(work)
                while not wait([work], _TICK_SECONDS).done:
                    tick()
                tick()
                work.result()
            except BaseException:
                self._counter.cancel()
                raise

    def _read_stream(
        self, stream: Stream, threads: int, tick: Callable[[], None], use: Callable[[float], None]
    ) -> None:
        """This thread reads: a pipe may block for ever, and a generator may be bound to it."""
        waiting: queue.Queue[Any] = queue.Queue(_QUEUED_CHUNKS)
        ended = False

        def feed(work: Future[None]) -> None:
            nonlocal ended
            try:
                for item in stream.content:
                    while not _offer(waiting, item):
                        if work.done():
                            return
                    use(len(item) if isinstance(item, bytes) else item[0].nbytes)
                    tick()
                while not work.done() and not _offer(waiting, None):
                    pass
            finally:
                ended = True

        def received() -> Iterator[Any]:
            while not (ended and waiting.empty()):
                with suppress(queue.Empty):
                    if (item := waiting.get(timeout=_TICK_SECONDS)) is None:
                        return
                    yield item

        self._read([Shard(stream.name, stream.format, received())], threads, tick, feed)

    def _result(
        self, files: Sequence[CorpusFile], streams: Sequence[Stream], threads: int
    ) -> Counts:
        totals = _interruptibly(lambda: self._counter.finish(threads))
        return Counts(
            counts=pa.table(totals["counts"]),
            sentences=pa.table(totals["sentences"]),
            ordinary=pa.table(totals["ordinary"]),
            words=pa.table(totals["words"]) if self._options.words else None,
            description={
                "files": [described(source) for source in (*files, *streams)],
                "documents": totals["documents"],
                "bytes": totals["bytes"],
                "settings": dict(self.settings),
            },
        )


def described(source: Any) -> dict[str, Any]:
    """A file or a stream, as a result's description lists it."""
    kind = {"format": source.format, "compression": source.compression}
    if isinstance(source, Stream):
        return {"path": source.name, "size": None, "modified": None, **kind}
    return {
        "path": str(source.path.resolve()),
        "size": source.size,
        "modified": source.modified,
        **kind,
    }


def _interruptibly(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Sorting millions of words takes seconds. Ctrl-C leaves that thread to end by itself."""
    result: Future[dict[str, Any]] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([result], _TICK_SECONDS).done:
        pass
    return result.result()


def _offer(waiting: queue.Queue[Any], item: Any) -> bool:
    try:
        waiting.put(item, timeout=_TICK_SECONDS)
    except queue.Full:
        return False
    return True
