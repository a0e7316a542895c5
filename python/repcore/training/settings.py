"""The sizes of a repair, checked before any long work."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from repcore.errors import InputError
from repcore.training.documents import HELD_OUT_SHARE

Method = Literal["rows", "pretrain"]

MAX_ENTITIES = 10_000
#: Training and held-out sentences together. Each keeps a vector in memory.
MAX_SENTENCES = 2_000_000
#: Training sentences times chosen names: the size of the matrix that `rows` fits on.
MAX_FIT = 500_000_000
#: Sentences without names in which ordinary words are hidden. More, with names, join them.
TRAINING_WORD_SENTENCES, TEST_WORD_SENTENCES = 700, 1000
_DEFAULT_SENTENCES = {"rows": 120, "pretrain": 1000}
# A document's sentences all fall on one side, so a side can get well under its share.
_SPARE = 2


@dataclass(frozen=True)
class Pretraining:
    """The defaults are Zhou et al.'s. `mix` is the share of ordinary sentences in training."""

    epochs: int = 4
    learning_rate: float = 2e-5
    batch_size: int = 16
    mix: float = 0.0

    def __post_init__(self) -> None:
        _check("--epochs", self.epochs, 1, 1000)
        _check("--learning-rate", self.learning_rate, 1e-9, 1)
        _check("--batch-size", self.batch_size, 1, 65_536)
        _check("--mix", self.mix, 0, 0.95)

    def ordinary_sentences(self, named: int) -> int:
        return round(named * self.mix / (1 - self.mix))


@dataclass(frozen=True)
class Settings:
    method: Method
    sentences: int
    test_sentences: int
    seed: int
    pretraining: Pretraining | None

    @classmethod
    def of(
        cls,
        method: Method,
        sentences: int | None,
        test_sentences: int,
        seed: int,
        **pretraining: float | None,
    ) -> "Settings":
        if method not in get_args(Method):
            raise InputError(f"the method is rows or pretrain, not {method!r}")
        given = {name: value for name, value in pretraining.items() if value is not None}
        if given and method != "pretrain":
            raise InputError(f"--{next(iter(given)).replace('_', '-')} needs --method pretrain")
        sentences = _DEFAULT_SENTENCES[method] if sentences is None else sentences
        _check("--sentences", sentences, 1, MAX_SENTENCES)
        _check("--test-sentences", test_sentences, 1, MAX_SENTENCES)
        _check("--seed", seed, 0, 2**64 - 1)
        training = Pretraining(**given) if method == "pretrain" else None  # type: ignore[arg-type]
        return cls(method, sentences, test_sentences, seed, training)

    def check_size(self, entities: int, chosen: int) -> None:
        """Refuses a repair that could not end, or would not fit in memory."""
        if entities > MAX_ENTITIES:
            raise InputError(f"{entities:,} entities are more than the limit of {MAX_ENTITIES:,}")
        advice = "lower --sentences, or choose fewer names with --only"
        if (total := chosen * self.sentences + entities * self.test_sentences) > MAX_SENTENCES:
            limit = f"more than the limit of {MAX_SENTENCES:,}"
            raise InputError(f"{total:,} sentences in all are {limit}; {advice}")
        if self.method == "rows" and (size := chosen**2 * self.sentences) > MAX_FIT:
            limit = f"more than the limit of {MAX_FIT:,}"
            raise InputError(f"names × names × sentences is {size:,}, {limit}; {advice}")

    def to_sample(self, chosen: int) -> tuple[int, int]:
        """How many sentences to draw for each name, and of none, so that both sides fill."""
        mixed = (
            self.pretraining.ordinary_sentences(chosen * self.sentences) if self.pretraining else 0
        )
        ordinary = _enough_for(
            max(min(mixed, MAX_SENTENCES), TRAINING_WORD_SENTENCES), TEST_WORD_SENTENCES
        )
        return _enough_for(self.sentences, self.test_sentences), ordinary

    def options(self) -> dict[str, Any]:
        """As `repair` takes them."""
        options = asdict(self)
        return options | (options.pop("pretraining") or {})


def _enough_for(training: int, test: int) -> int:
    return math.ceil(_SPARE * max(training / (1 - HELD_OUT_SHARE), test / HELD_OUT_SHARE))


def _check(option: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"{option} is from {least:,} to {most:,}, not {value:,}")
