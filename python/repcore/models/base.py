"""What a measure may ask of a model, which need have neither a tokenizer nor torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, TypedDict

import numpy as np
import pyarrow as pa

from repcore.engine.backend import Runtime
from repcore.options import RunOptions


class Capability(Enum):
    """Each stands for a method of `Model`. Its value says why a model without it is skipped."""

    TOKENIZE = "the model has no tokenizer"
    EMBED = "the model gives no vectors"
    PREDICT = "the model predicts no hidden words"
    SCORE = "the model gives no probabilities"


class ModelRecord(TypedDict, total=False):
    """What an audit saves about a model. `digest` is of its weights."""

    name: str
    revision: str | None
    tokenizer_digest: str
    kind: str
    digest: str
    runtime: Runtime


@dataclass(frozen=True)
class Identity:
    """What a model was when it was looked at. Its results are cached under this.

    Attributes:
        setup: The digest of its configuration and tokenizer.
        weights: Their digest, or None if they were not wanted or are not downloaded yet.
        commit: Of its repository, if it has one.
        stamps: They change whenever one of its files does.
        libraries: The versions of those that run it, where it was looked at.
        trained_on: The documents that it was repaired on.
    """

    setup: str = ""
    weights: str | None = None
    commit: str | None = None
    stamps: Sequence[object] = ()
    libraries: dict[str, str] = field(default_factory=dict)
    trained_on: frozenset[str] = frozenset()

    @property
    def content(self) -> tuple[object, ...]:
        """All of it that a result depends on."""
        return self.setup, self.weights, self.libraries


def piece_counts(pieces: Sequence[list[str] | None]) -> np.ndarray:
    """A name with the unknown token has no number of pieces."""
    return np.array([len(name) if name else np.nan for name in pieces])


class Model:
    """A kind of model defines `of`, `name`, `can`, and the method of each of its capabilities."""

    name: str
    can: frozenset[Capability] = frozenset()
    #: Whether a token is blind to those after it.
    causal = False
    #: For the maths on its vectors. It is set when the model is opened.
    threads: int | None = None
    #: Finds it from any process. Without one it runs in this process, and is never cached.
    location: str | None = None

    @classmethod
    def of(cls, source: object, tokenizer: object, options: RunOptions) -> "Model | None":
        """The model that `source` stands for, unopened, or None if it is of another kind."""
        raise NotImplementedError

    def identify(self, weights: bool, known: Identity | None = None) -> Identity:
        """Look at it without running it. With `known`, fetch that same version and look again."""
        return Identity()

    def open(self, options: RunOptions, needs: Collection[Capability], known: Identity) -> "Model":
        """The model, ready for those of `needs` that it can meet."""
        return self

    def why_not(self, capability: Capability) -> str:
        return capability.value

    def record(self) -> ModelRecord:
        """Its `runtime` covers the work since the last call."""
        return {}

    def pieces(self, names: Sequence[str]) -> list[list[str] | None]:
        """Each name's tokens in mid-sentence, or None where one is the unknown token."""
        raise NotImplementedError

    def piece_counts(self, names: Sequence[str]) -> np.ndarray:
        """NaN for a name with the unknown token, and for all if there is no tokenizer."""
        has_tokenizer = Capability.TOKENIZE in self.can
        return piece_counts(self.pieces(names) if has_tokenizer else [None] * len(names))

    def unknown(self, names: Sequence[str]) -> np.ndarray:
        """Whether each name holds the unknown token, whose vector and chances are not its own."""
        return np.isnan(self.piece_counts(names)) & (Capability.TOKENIZE in self.can)

    def embed(
        self, spans: pa.Table, poolings: Sequence[Literal["mean", "first"]], description: str
    ) -> dict[str, np.ndarray]:
        """For each pooling, a float32 vector for each row's `start` to `end` of its `text`."""
        raise NotImplementedError

    def predict(self, spans: pa.Table, names: Sequence[str], description: str) -> pa.Table:
        """With each span hidden: `correct`, `log_prob`, and the index of the name `predicted`."""
        raise NotImplementedError

    def score(self, prompts: Sequence[tuple[str, str]], names: Sequence[str]) -> pa.Table:
        """Each name between each pair of texts, with the columns of `Encoder.rank`."""
        raise NotImplementedError

    def substitute(
        self, spans: pa.Table, names: Sequence[str], level_on: pa.Table | None, description: str
    ) -> np.ndarray:
        """The log-probabilities of other names in each span's place, end to end.

        The column `names` lists them for each row, as indexes. With `level_on`, they are scores
        that a name's prior moves only by a constant, fitted on those spans. It needs SCORE.
        """
        raise NotImplementedError
