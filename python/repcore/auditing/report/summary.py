"""An audit in a screenful."""

from collections.abc import Iterator

from repcore.auditing.report import changes
from repcore.auditing.report.models import mean_tables
from repcore.auditing.report.outcome import Outcome, closing_words
from repcore.auditing.report.prose import all_caveats, findings, measures_of
from repcore.report.blocks import Block, Findings, Note
from repcore.representation.model_audit import ModelAudit
from repcore.representation.shortfall import worst_served
from repcore.wording import counted, listed

_NAMES_LISTED = 5
_MODELS_IN_WORDS = 3


def scope(audit: ModelAudit) -> str:
    """What was audited, and in which contexts."""
    study = audit.study
    subject = f"{study.entity_set}, {counted(len(audit.entities), 'name')}"
    if study.tokenization_only:
        return f"{subject}; tokenization only"
    if not study.has_corpus:
        return f"{subject}; no corpus"
    return f"{subject}; {counted(int(audit.values('sentences').sum()), 'corpus sentence')}"


def terminal_summary(outcome: Outcome) -> Iterator[Block]:
    audits = outcome.audits
    for audit in audits:
        if len(audits) <= _MODELS_IN_WORDS:
            yield f"{audit.model} on {scope(audit)}"
            yield Findings([*findings(audit), *worst_in_words(audit)])
            for measure in measures_of(audit):
                yield from measure.in_terminal(audit)
    if len(audits) > 1:
        yield from mean_tables(outcome.comparison)
        yield Findings([*changes.headlines(outcome.comparison)])
    yield from map(Note, all_caveats(audits, _NAMES_LISTED))
    yield from closing_words(outcome)


def worst_in_words(audit: ModelAudit) -> Iterator[str]:
    if names := worst_served(audit.entities, _NAMES_LISTED)["entity"].to_pylist():
        yield f"Served worst: {listed(names)}."
