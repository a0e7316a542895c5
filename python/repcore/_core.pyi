"""The Rust core. `threads` is always the resolved budget of `repcore.threads`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Self, TypedDict, final

__all__ = [
    "MAX_MAGNITUDE",
    "Counter",
    "FileLock",
    "apply_transform",
    "available_threads",
    "check_keys",
    "count_neighbors",
    "encode_vectors",
    "mean_cosine_after",
    "mean_cosines",
    "parse_vectors",
    "row_norms",
    "solve_analogies",
    "text_format",
    "unit_rows",
]

def available_threads() -> int: ...

@final
class FileLock:
    """Raises BlockingIOError if another holds the lock, which ends with its process."""

    def __new__(cls, path: PathLike[str]) -> Self: ...
    def close(self) -> None: ...

# Vector maths. Arrays cross as Arrow: a matrix is a fixed-size list array of float32.
def row_norms(rows: object, threads: int) -> object: ...
def unit_rows(rows: object, output: object, threads: int) -> None: ...
def mean_cosines(rows: object, groups: object | None, threads: int) -> object: ...
def count_neighbors(rows: object, threshold: float, threads: int) -> object: ...
def apply_transform(
    transform: object, rows: object | None, output: object, threads: int
) -> None: ...
def mean_cosine_after(rows: object, transforms: object, threads: int) -> list[float]: ...
def solve_analogies(
    rows: object, candidates: int, questions: object, transforms: object, threads: int
) -> object: ...

# Vector files. `name` starts each error message.
MAX_MAGNITUDE: float

def parse_vectors(
    blocks: object, name: str, size: int | None, limit: int | None, threads: int
) -> tuple[list[str], Any]: ...
def check_keys(keys: object, name: str, binary: bool, header: bool) -> None: ...
def encode_vectors(keys: object, rows: object, binary: bool, threads: int) -> Any: ...

# Corpora.
class _Totals(TypedDict):
    """The tables cross as Arrow."""

    counts: object
    sentences: object
    ordinary: object
    words: object
    documents: int
    bytes: int

@final
class Counter:
    """Adds up corpora. `options` has the settings of a `repcore.corpus.reading.CountQuery`."""

    def __new__(
        cls,
        names: list[str],
        aliases: list[list[str]],
        exclude: list[list[str]],
        options: dict[str, object],
        skip_documents: set[str],
    ) -> Self: ...
    def entities_digest(self) -> str: ...
    def file_bytes(self) -> int: ...
    def cancel(self) -> None: ...
    def read(self, sources: Sequence[object], threads: int) -> None: ...
    def finish(self, threads: int) -> _Totals: ...

def text_format(head: bytes) -> str | None: ...
