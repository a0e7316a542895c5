"""What an audit saves of its inputs and settings, which is what a rerun needs."""

from typing import Any, NotRequired, TypedDict

from repcore.representation.guarantees import Verdict

#: Words by trait, and then by `high` and `low`.
Poles = dict[str, dict[str, list[str]]]


class Provenance(TypedDict):
    """`command` is None if an input was an object that only Python can give."""

    command: str | None
    created: str
    versions: dict[str, str]
    settings: dict[str, str | int | bool | None]


class EntitiesRecord(TypedDict):
    label: str
    count: int
    digest: str


class InputsRecord(TypedDict):
    entities: EntitiesRecord
    corpus: dict[str, Any] | None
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
