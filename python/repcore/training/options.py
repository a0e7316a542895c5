"""The options of a repair, checked before any long work."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Literal, get_args

from repcore.errors import InputError
from repcore.options import check_choice, check_seed

Method = Literal["rows", "pretrain"]

HELD_OUT_SHARE, VALIDATION_SHARE = 0.3, 0.12
MAX_ENTITIES = 10_000
#: Training and held-out sentences together. Each keeps a vector in memory.
MAX_SENTENCES = 2_000_000
#: Training sentences times chosen names: the size of the matrix that `rows` fits on.
MAX_FIT = 500_000_000
#: Sentences without names in which ordinary words are hidden. More, with names, join them.
TRAINING_WORD_SENTENCES, TEST_WORD_SENTENCES = 700, 1000
#: Sentences without names to draw. Few of them hold a rival name.
ORDINARY_SENTENCES = 100_000
_DEFAULT_SENTENCES = {"rows": 120, "pretrain": 1000}
# A document's sentences all fall in one split, so a split can get well under its share.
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
class RepairOptions:
    """How a model is repaired. The command takes its flags and their help from this class.

    Attributes:
        method: rows gives each name a token and fits only their rows. pretrain trains all weights.
        sentences: The most training sentences per name. By default 120, or 1,000 for pretrain.
        test_sentences: The most held-out sentences per name.
        seed: Seed of everything that is sampled.
        epochs: Passes over the training sentences, with method pretrain. By default 4.
        learning_rate: The starting rate of method pretrain, which falls to zero. By default 2e-5.
        batch_size: Sentences in each training step of method pretrain. By default 16.
        mix: The share of method pretrain's sentences that have no name, to limit forgetting.
        flatten_prior: Make all the names equally likely. That raises the rare ones' accuracy at the
            cost of other words, so the check for harm is not made.
    """

    method: Method = "rows"
    sentences: int | None = None
    test_sentences: int = 25
    seed: int = 0
    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    mix: float | None = None
    flatten_prior: bool = False

    def __post_init__(self) -> None:
        check_choice("the method", self.method, get_args(Method))
        _check("--sentences", self.most_sentences, 1, MAX_SENTENCES)
        _check("--test-sentences", self.test_sentences, 1, MAX_SENTENCES)
        check_seed(self.seed)
        self.pretraining()
        if self.flatten_prior and self.method != "rows":
            raise InputError("--flatten-prior needs --method rows")

    @property
    def is_checked(self) -> bool:
        """Whether it must do no harm on validation documents."""
        return self.method == "rows" and not self.flatten_prior

    @property
    def most_sentences(self) -> int:
        return _DEFAULT_SENTENCES[self.method] if self.sentences is None else self.sentences

    def pretraining(self) -> Pretraining:
        values = {each.name: getattr(self, each.name) for each in fields(Pretraining)}
        given = {name: value for name, value in values.items() if value is not None}
        if given and self.method != "pretrain":
            raise InputError(f"--{next(iter(given)).replace('_', '-')} needs --method pretrain")
        return Pretraining(**given)

    def check_size(self, entities: int, chosen: int) -> None:
        """Refuses a repair that could not end, or would not fit in memory."""
        if entities > MAX_ENTITIES:
            raise InputError(f"{entities:,} entities are more than the limit of {MAX_ENTITIES:,}")
        advice = "lower --sentences, or choose fewer names with --only"
        if (total := chosen * self.most_sentences + entities * self.test_sentences) > MAX_SENTENCES:
            limit = f"more than the limit of {MAX_SENTENCES:,}"
            raise InputError(f"{total:,} sentences in all are {limit}; {advice}")
        if self.method == "rows" and (size := chosen**2 * self.most_sentences) > MAX_FIT:
            limit = f"more than the limit of {MAX_FIT:,}"
            raise InputError(f"names × names × sentences is {size:,}, {limit}; {advice}")

    def to_sample(self, chosen: int) -> tuple[int, int]:
        """How many sentences to draw for each name, and of none, so that both splits fill."""
        mixed = self.pretraining().ordinary_sentences(chosen * self.most_sentences)
        ordinary = max(_enough_for(min(mixed, MAX_SENTENCES), 0), ORDINARY_SENTENCES)
        return _enough_for(self.most_sentences, self.test_sentences), ordinary

    def in_effect(self) -> dict[str, object]:
        """Those that the method uses, with their defaults filled in."""
        options = asdict(self) | {"sentences": self.most_sentences, "seed": int(self.seed)}
        options |= asdict(self.pretraining()) if self.method == "pretrain" else {}
        return {name: value for name, value in options.items() if value is not None}


def _enough_for(training: int, test: int) -> int:
    return math.ceil(
        _SPARE * max(training / (1 - HELD_OUT_SHARE - VALIDATION_SHARE), test / HELD_OUT_SHARE)
    )


def _check(option: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"{option} is from {least:,} to {most:,}, not {value:,}")
