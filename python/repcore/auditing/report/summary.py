"""An audit in a screenful."""

from collections.abc import Iterator

from repcore.auditing.report import changes
from repcore.auditing.report.consistency import vocabulary_table
from repcore.auditing.report.figures import MOST_CATEGORIES
from repcore.auditing.report.models import mean_tables
from repcore.auditing.report.outcome import Outcome, closing_words
from repcore.report.blocks import Block, Findings, Note
from repcore.representation.caveats import all_caveats
from repcore.representation.findings import findings
from repcore.representation.model_audit import ModelAudit
from repcore.representation.shortfall import worst_served
from repcore.wording import counted, listed

_NAMES_LISTED = 5
_MODELS_IN_WORDS = 3


def scope(profile: ModelAudit) -> str:
    """What was audited, and in which contexts."""
    study = profile.study
    subject = f"{study.entity_set}, {counted(len(profile.entities), 'name')}"
    if study.tokenization_only:
        return f"{subject}; tokenization only"
    if not study.has_corpus:
        return f"{subject}; no corpus"
    return f"{subject}; {counted(int(profile.values('sentences').sum()), 'corpus sentence')}"


def terminal_summary(outcome: Outcome) -> Iterator[Block]:
    profiles = outcome.profiles
    for profile in profiles:
        if len(profiles) <= _MODELS_IN_WORDS:
            yield f"{profile.model} on {scope(profile)}"
            yield Findings([*findings(profile), *worst_in_words(profile), *_answers(profile)])
            yield from _vocabulary(profile)
    if len(profiles) > 1:
        yield from mean_tables(outcome.comparison)
        yield Findings([*changes.headlines(outcome.comparison)])
    yield from map(Note, all_caveats(profiles, _NAMES_LISTED))
    yield from closing_words(outcome)


def worst_in_words(profile: ModelAudit) -> Iterator[str]:
    if names := worst_served(profile.entities, _NAMES_LISTED)["entity"].to_pylist():
        yield f"Served worst: {listed(names)}."


def _answers(profile: ModelAudit) -> Iterator[str]:
    for question in profile.measured["answers"]["question"].unique().to_pylist():
        best = profile.rows("answers", question=question)[:_NAMES_LISTED]
        yield f"The likeliest names in “{question}” are {listed([row['entity'] for row in best])}."


def _vocabulary(profile: ModelAudit) -> Iterator[Block]:
    for by in profile.study.groups[:1] if profile.study.tokenization_only else ():
        if len((table := vocabulary_table(profile, by)).rows) <= MOST_CATEGORIES:
            yield table
