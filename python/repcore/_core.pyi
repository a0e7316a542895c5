"""The Rust core. `threads` is always the resolved budget of `repcore.options`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Self, TypedDict, final

__all__ = [
    "MAX_MAGNITUDE", "Counter", "FileLock", "Int16Rows", "Int16Weights", "apply_transform",
    "attention", "available_threads", "check_keys", "count_neighbors", "encode_vectors",
    "kernel_variants", "linear_fp32", "linear_int16", "mean_cosine_after", "mean_cosines",
    "normalize", "parse_vectors", "row_norms", "solve_analogies", "text_format", "unit_rows",
]  # fmt: skip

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
def encode_vectors(keys: object, rows: object, binary: bool, threads: int) -> bytes: ...

# A model's layers. Arrays cross as NumPy's, and are float32 and C-contiguous unless said otherwise.
# Rows lie along the last axis. Results go to `output`, which must share no memory with an input.
# Weights and biases need no alignment.
# A `variant` is one of `kernel_variants()`, by default the first. One thread uses no pool.
def kernel_variants() -> list[str]:
    """The instruction sets that this CPU can run, the fastest first."""

@final
class Int16Weights:
    """A rounded and packed copy of a `weight` like that of `linear_fp32`."""

    def __new__(cls, weight: object, *, variant: str | None = None, threads: int = 1) -> Self: ...

@final
class Int16Rows:
    """Rounded inputs for several layers of one variant. Filling it again reuses its memory."""

    def __new__(cls) -> Self: ...
    def fill(self, inputs: object, *, variant: str | None = None, threads: int = 1) -> None: ...

def linear_int16(
    inputs: object,
    weights: Int16Weights,
    output: object,
    bias: object | None = None,
    activation: str = "none",
    residual: object | None = None,
    *,
    threads: int = 1,
) -> None:
    """As `linear_fp32`, in 16-bit integers. `inputs` is an array or `Int16Rows`."""

def linear_fp32(
    inputs: object,
    weight: object,
    output: object,
    bias: object | None = None,
    activation: str = "none",
    residual: object | None = None,
    *,
    variant: str | None = None,
    threads: int = 1,
) -> None:
    """Computes `activation(inputs @ weight.T + bias) + residual`.

    `weight` is outputs × inputs, in C or Fortran order, of float32, float16 or uint16 that
    holds bfloat16. `activation` is none, relu, gelu, gelu_tanh or silu.
    """

def attention(
    query: object,
    key: object,
    value: object,
    output: object,
    mask: object | None = None,
    causal: bool = False,
    scale: float | None = None,
    *,
    variant: str | None = None,
    threads: int = 1,
) -> None:
    """Computes torch's `scaled_dot_product_attention`, with grouped key heads.

    The inputs are batch × heads × tokens × width, and `output` is batch × tokens × heads × width.
    `mask` is float32 or bool, and its first three axes may have size 1. Only the last axis of each
    input has to be contiguous.
    """

def normalize(
    inputs: object,
    weight: object,
    output: object,
    bias: object | None,
    epsilon: float,
    centered: bool,
    *,
    variant: str | None = None,
    threads: int = 1,
) -> None:
    """Computes a layer norm if `centered`, and otherwise an RMS norm."""

# Corpora. The tables cross as Arrow.
class _Totals(TypedDict):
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
