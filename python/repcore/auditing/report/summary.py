"""An audit in words: findings, caveats and verdicts, for a terminal, a page or a model card."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from repcore import measures
from repcore.auditing.record import AuditRecord
from repcore.auditing.report.comparison import headlines, mean_tables
from repcore.measures.base import Measure
from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.markdown import markdown
from repcore.representation.comparison import ModelComparison
from repcore.representation.findings import covariate_findings, input_caveats
from repcore.representation.guarantees import Verdict
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES
from repcore.representation.shortfall import worst_served
from repcore.storage.arrays import Row
from repcore.wording import capitalised, counted, listed, with_span

# The broken guarantees that a terminal spells out. The page and summary.json have all.
_MOST_IN_WORDS = 20
_MODELS_IN_WORDS = 3
_NAMES_LISTED, _NAMES_ON_A_CARD = 5, 10


def measures_of(*audits: ModelAudit) -> list[Measure]:
    """Those that ran on any of the models."""
    return [m for m in measures.MEASURES if any(m.name in p.about["measures"] for p in audits)]


def findings(audit: ModelAudit) -> list[str]:
    """A short paragraph for each result."""
    topics = [topic for measure in measures_of(audit) for topic in measure.findings(audit)]
    return [text for topic in (*topics, covariate_findings(audit)) if (text := " ".join(topic))]


def model_caveats(audit: ModelAudit, most: int) -> list[str]:
    """A list names at most `most` entities."""
    own = [text for measure in measures_of(audit) for text in measure.caveats(audit, most)]
    skipped = audit.about["skipped"].items()
    return own + [f"{_not_measured(name)}: {why.rstrip('.')}." for name, why in skipped]


def all_caveats(audits: Sequence[ModelAudit], most: int) -> list[str]:
    """Each once, with the models for which it holds unless it holds for all."""
    whose: dict[str, list[str]] = {}
    names = [measure.name for measure in measures_of(*audits)]
    for audit in audits:
        absent = (n for n in names if n not in audit.about["measures"] | audit.about["skipped"])
        for text in (*model_caveats(audit, most), *(f"{_not_measured(n)}." for n in absent)):
            whose.setdefault(text, []).append(audit.model)
    return input_caveats(audits[0], most) + [
        text if len(models) == len(audits) else f"{listed(models, 3)}: {text}"
        for text, models in whose.items()
    ]


def _not_measured(name: str) -> str:
    is_plural = name.endswith("s") and not name.endswith("ss")
    return f"{capitalised(name)} {'were' if is_plural else 'was'} not measured"


@dataclass(frozen=True)
class Outcome:
    comparison: ModelComparison
    failures: Mapping[str, str]
    verdicts: Sequence[Verdict]

    @property
    def audits(self) -> Sequence[ModelAudit]:
        return self.comparison.audits

    def headlines(self) -> Iterator[str]:
        if self.failures:
            yield f"No results for {listed(list(self.failures))}."
        if self.verdicts:
            yield tally(self.verdicts)


def tally(verdicts: Sequence[Verdict]) -> str:
    broken = [verdict for verdict in verdicts if not verdict.passed]
    models = len({verdict.model for verdict in verdicts})
    checks = counted(len(verdicts), "check") + (f" on {models:,} models" if models > 1 else "")
    if broken:
        return f"Guarantees: {len(broken):,} of {checks} failed."
    return f"Guarantees: {checks} passed, and none failed."


def verdict_table(verdicts: Sequence[Verdict], with_model: bool = True) -> Table:
    """Those that failed come first."""
    rows = [
        vars(each) | {"verdict": "passed" if each.passed else "FAILED", "found": each.reason}
        for each in sorted(verdicts, key=lambda verdict: verdict.passed)
    ]
    return Table(rows, keys=f"verdict {'model' * with_model} guarantee found")


def verdict_blocks(outcome: Outcome) -> Iterator[Block]:
    if outcome.verdicts:
        yield verdict_table(outcome.verdicts, len(outcome.audits) + len(outcome.failures) > 1)


def failure_blocks(outcome: Outcome) -> Iterator[Block]:
    if outcome.failures:
        yield Table([{"model": model, "cause": cause} for model, cause in outcome.failures.items()])


def closing_words(outcome: Outcome) -> Iterator[Block]:
    """For a terminal, where long reasons do not fit a table."""
    if outcome.failures:
        yield Findings([f"No results for {name}: {why}" for name, why in outcome.failures.items()])
    if not outcome.verdicts:
        return
    yield tally(outcome.verdicts)
    broken = [verdict for verdict in outcome.verdicts if not verdict.passed]
    lines = [f"FAILED by {each.model}: {each.guarantee}. {each.reason}" for each in broken]
    if len(lines) > _MOST_IN_WORDS:
        lines[_MOST_IN_WORDS:] = [f"The report has the other {len(lines) - _MOST_IN_WORDS:,}."]
    if lines:
        yield Findings(lines)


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
        yield Findings([*headlines(outcome.comparison)])
    yield from map(Note, all_caveats(audits, _NAMES_LISTED))
    yield from closing_words(outcome)


def worst_in_words(audit: ModelAudit) -> Iterator[str]:
    if names := worst_served(audit.entities, _NAMES_LISTED)["entity"].to_pylist():
        yield f"Served worst: {listed(names)}."


def model_card(audit: ModelAudit, outcome: Outcome, record: AuditRecord) -> str:
    return markdown(f"Representation audit of {audit.model}", *_card_blocks(audit, outcome, record))


def _card_blocks(audit: ModelAudit, outcome: Outcome, record: AuditRecord) -> Iterator[Block]:
    yield (
        f"Entities: {scope(audit)}. Measured with repcore, by the method of Zhou, Ethayarajh and "
        "Jurafsky, “Richer Countries and Richer Representations” (2022)."
    )
    yield Findings([*findings(audit), *worst_in_words(audit)])
    yield Table([*_means(audit)], "Means over names, with 95% intervals")
    if verdicts := [verdict for verdict in outcome.verdicts if verdict.model == audit.model]:
        yield tally(verdicts)
        yield verdict_table(verdicts, with_model=False)
    for caveats in (input_caveats, model_caveats):
        yield from map(Note, caveats(audit, _NAMES_ON_A_CARD))
    facts = {
        "Revision": audit.about.get("revision"),
        "Weights (SHA-256)": audit.about.get("digest"),
        "Method version": max(audit.about["measures"].values(), default=0),
        "Date": record["created"][:10],
    }
    yield Facts({name: value for name, value in facts.items() if value})


def _means(audit: ModelAudit) -> Iterator[Row]:
    for column in audit.leading:
        for subset in (ALL, ONE_PIECE, SEVERAL_PIECES):
            if row := audit.row("strata", measure=column.name, subset=subset, by=ALL):
                mean, label = with_span(row, "mean", column.spec(True)), audit.label(column.name)
                yield {"measure": label, "names": subset, "n": row["n"], "mean": mean}
