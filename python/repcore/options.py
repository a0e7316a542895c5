"""The options that several commands and functions share. Each is declared here, and only here.

The command line takes its flags and their help from these classes. A `…Keywords` type only tells
type checkers what a function's `**options` may hold.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Literal, TypedDict, get_args

from repcore.errors import InputError

BackendName = Literal["torch", "onnx"]
Precision = Literal["auto", "fp32"]
MAX_THREADS = 4096


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How a model is run. Every function that runs one takes these as keywords.

    Attributes:
        device: auto, cpu, cuda or cuda:N.
        backend: What runs the model.
        precision: auto uses 16 bits where that is faster, and reruns close calls in fp32.
        threads: Threads for all the work. By default, every CPU that is allowed.
        allow_pickle: Read weights that exist only as pytorch_model.bin, if you trust them.
    """

    # A field enters cache keys as it is, unless `in_key` gives what of it matters. The threads, and
    # which of several GPUs, change no more than the rounding; the weights have their own digest.
    device: str = field(default="auto", metadata={"in_key": lambda name: name.partition(":")[0]})
    backend: BackendName = "torch"
    precision: Precision = "auto"
    threads: int | None = field(default=None, metadata={"in_key": lambda _: None})
    allow_pickle: bool = field(default=False, metadata={"in_key": lambda _: None})

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, get_args(BackendName))
        check_choice("precision", self.precision, get_args(Precision))
        if self.threads is not None:
            thread_budget(self.threads)

    def _key(self) -> dict[str, object]:
        """All of the options that a result depends on."""
        return {
            each.name: each.metadata.get("in_key", lambda value: value)(getattr(self, each.name))
            for each in fields(self)
        }


@dataclass(frozen=True, kw_only=True)
class CorpusOptions:
    """How a corpus is read. Every function that reads one takes these as keywords.

    Attributes:
        ignore_case: Match names, and count words, whatever their case.
        text_field: The field or column of JSON Lines, Parquet and Arrow that holds the text.
        language: The corpus's language code, for finding sentences. A dump names its own.
    """

    ignore_case: bool = False
    text_field: str = "text"
    language: str = "en"


class RunKeywords(TypedDict, total=False):
    device: str
    backend: BackendName
    precision: Precision
    threads: int | None
    allow_pickle: bool


class CorpusKeywords(TypedDict, total=False):
    ignore_case: bool
    text_field: str
    language: str


class RunAndCorpusKeywords(RunKeywords, CorpusKeywords):
    pass


def split_options(keywords: RunAndCorpusKeywords) -> tuple[RunOptions, CorpusOptions]:
    """An unknown keyword is a TypeError, as it is for any function."""
    run: dict = dict(keywords)
    corpus = {each.name: run.pop(each.name) for each in fields(CorpusOptions) if each.name in run}
    return RunOptions(**run), CorpusOptions(**corpus)


def check_choice(setting: str, value: object, choices: Iterable[str]) -> None:
    if value not in (allowed := list(choices)):
        raise InputError(f"{setting} is one of {', '.join(allowed)}, not {value!r}")


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**64:
        raise InputError(f"the seed must be a whole number from 0 to 2⁶⁴ − 1, not {seed}")


def thread_budget(threads: int | None = None) -> int:
    """The one budget that all libraries share: by default, the CPUs that this process may use."""
    if threads is None:
        from repcore import _core

        return _core.available_threads()
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads must be between 1 and {MAX_THREADS}, not {threads}")
    return threads
