"""What a corpus format declares, and how its files reach the core."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, NamedTuple

from repcore.corpus.batches import TextBatch, item_batches
from repcore.options import CorpusOptions
from repcore.storage.compression import Advance, as_file, file_chunks, refusing

#: Bytes, for a format that the core parses, or else batches of texts.
ShardContent = Iterator[bytes | TextBatch]


class CorpusFile(NamedTuple):
    path: Path
    size: int
    format: "CorpusFormat"
    compression: str | None
    #: In nanoseconds since 1970.
    modified: int
    #: The code that a dump gives itself.
    language: str | None = None

    @property
    def name(self) -> str:
        return str(self.path).encode(errors="backslashreplace").decode()


class Shard(NamedTuple):
    """What the core reads on one thread: a range of a file's bytes, or pieces from row `start`."""

    name: str
    format: str
    content: Path | ShardContent
    start: int = 0
    end: int | None = None


class CorpusFormat:
    """A format needs a `name`, its `endings`, and `documents`. It may override the rest.

    Attributes:
        name: As `count.json` records it.
        endings: In lower case, and without a compression's. They may be patterns.
        cost: How many bytes of plain text take as long to count as one of its own.
        version: Raise it when the same file gives other texts, so that no cached count is used.
        needs_file: Whether its reader seeks, so that it cannot be piped or compressed.
        is_plain: Whether it is what any text is taken for, if no other format claims it.
    """

    name: str
    endings: tuple[str, ...] = ()
    cost = version = 1
    needs_file = is_plain = False

    def claims(self, ending: str) -> bool:
        return any(fnmatchcase(ending, pattern) for pattern in self.endings)

    def recognises(self, head: bytes, ending: str) -> bool:
        """Whether a file is of this format. `head` is its start, decompressed."""
        return self.claims(ending)

    def language(self, head: bytes) -> str | None:
        """The code of the language, if a file names its own."""
        return None

    def documents(
        self, stream: IO[bytes], options: CorpusOptions
    ) -> Iterable[str | Mapping[str, object]]:
        """Each text, or a mapping with it under `options.text_field`, and perhaps an `id`."""
        raise NotImplementedError

    def read(self, chunks: Iterator[bytes], name: str, options: CorpusOptions) -> ShardContent:
        """The content of a file, a pipe or an archive's member, as the core takes it."""
        with refusing(f"{name}: cannot be read as {self.name}", Exception):
            documents = self.documents(as_file(chunks), options)
            yield from item_batches(documents, options.text_field, name)

    def shards(
        self, file: CorpusFile, options: CorpusOptions, threads: int, advance: Advance
    ) -> list[Shard]:
        """The parts that can be read side by side. Each opens the file only when its turn comes."""

        def content() -> Generator[bytes | TextBatch, None, None]:
            with closing(file_chunks(file.path, file.compression, threads, advance)) as chunks:
                yield from self.read(chunks, file.name, options)

        return [Shard(file.name, self.name, content())]
