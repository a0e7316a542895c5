"""What an audit saves of its inputs and settings, which is what a rerun needs."""

from typing import NotRequired, TypedDict

from repcore.corpus.counts import CountDescription
from repcore.representation.verdicts import Verdict
from repcore.storage.results import Provenance

#: Words by trait, and then by `high` and `low`.
Poles = dict[str, dict[str, list[str]]]


class EntitiesRecord(TypedDict):
    label: str
    count: int
    digest: str


class InputsRecord(TypedDict):
    entities: EntitiesRecord
    corpus: CountDescription | None
    templates: list[str]
    prompts: list[str]
    questions: list[str]
    poles: NotRequired[Poles | None]
    sentences_digest: NotRequired[str | None]


class AuditRecord(Provenance, InputsRecord, total=False):
    failures: dict[str, str]
    shards: list[tuple[int, int]]
    baseline: str | None
    guarantees: list[Verdict] | None
    #: The audits that this one was joined from.
    joined: list[Provenance]
