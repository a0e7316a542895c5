"""What `repair.json` says of a repair."""

from typing import NotRequired, TypedDict

from repcore.corpus.counts import CountDescription
from repcore.engine.backend import Runtime
from repcore.storage.results import Provenance


class OriginalModel(TypedDict):
    name: str
    revision: str | None
    digest: str
    kind: str


class SplitRecord(TypedDict):
    sentences: int
    ordinary_sentences: int
    documents: int
    #: Of each step of training.
    losses: NotRequired[list[float]]
    #: The share of held-out sentences in which a chosen name is still several pieces.
    still_split: NotRequired[float]


class ValidationRecord(TypedDict):
    """How far the repair backed off, and what it then changed on the validation documents."""

    #: Of the old rows' fitted change, and in nats for the new tokens.
    share: float
    lowered: float
    loss: float
    rivals: float | None
    gain: float
    is_clear: bool


class RepairRecord(Provenance):
    model: OriginalModel
    #: The fields of a `Study`.
    study: dict[str, object]
    corpus: CountDescription
    new_tokens: int
    training: SplitRecord
    held_out: SplitRecord
    runtime: Runtime
    validation: NotRequired[ValidationRecord]
    #: The rival names that are most like the set's.
    rivals: NotRequired[list[str]]
