"""An audit in words: findings, caveats and verdicts, for a terminal, a page or a model card."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from repcore.auditing.record import AuditRecord
from repcore.auditing.report import overview
from repcore.auditing.report.comparison import headlines, mean_tables
from repcore.auditing.report.leads import compared_leads, leads
from repcore.measures import measures_of
from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.markdown import markdown
from repcore.representation.comparison import ModelComparison
from repcore.representation.findings import covariate_findings, input_caveats
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES
from repcore.representation.verdicts import Status, Verdict
from repcore.storage.arrays import Row
from repcore.wording import capitalised, counted, listed, with_span

# The broken guarantees that a terminal spells out. The page and summary.json have all.
_MOST_IN_WORDS = 20
_STATUSES: dict[Status | None, str] = {"broken": "BROKEN", "undecided": "UNDECIDED", "kept": "kept"}
_NAMES_LISTED, _NAMES_ON_A_CARD = 5, 10


def findings(audit: ModelAudit) -> list[str]:
    """A short paragraph for each result."""
    topics = [topic for measure in measures_of(audit) for topic in measure.findings(audit)]
    return [text for topic in (*topics, covariate_findings(audit)) if (text := " ".join(topic))]


def all_findings(audit: ModelAudit) -> list[str]:
    """The plain sentences, and then the details."""
    return [*leads(audit), *findings(audit)]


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
    counts = Counter(verdict.status for verdict in verdicts)
    models = len({verdict.model for verdict in verdicts})
    text = listed([f"{counts[status]:,} {status}" for status in _STATUSES if counts[status]])
    text = f"Guarantees{f' on {models:,} models' * (models > 1)}: {text}."
    return text + " An undecided one does not pass." * bool(counts["undecided"])


def verdict_table(verdicts: Sequence[Verdict], with_model: bool = True) -> Table:
    rows = [
        vars(each) | {"verdict": _STATUSES[each.status], "found": each.reason}
        for each in _worst_first(verdicts)
    ]
    return Table(rows, keys=f"verdict {'model' * with_model} guarantee found")


def _worst_first(verdicts: Sequence[Verdict]) -> list[Verdict]:
    return sorted(verdicts, key=lambda verdict: [*_STATUSES].index(verdict.status))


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
    failed = [verdict for verdict in _worst_first(outcome.verdicts) if not verdict.passed]
    lines = [f"{_STATUSES[v.status]} for {v.model}: {v.guarantee}. {v.reason}" for v in failed]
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


def opening(outcome: Outcome) -> list[str]:
    audits = outcome.audits
    return leads(audits[0]) if len(audits) == 1 else compared_leads(outcome.comparison)


def terminal_summary(outcome: Outcome, record: AuditRecord) -> Iterator[Block]:
    audits, first = outcome.audits, outcome.audits[0]
    yield f"{first.model if len(audits) == 1 else counted(len(audits), 'model')} on {scope(first)}"
    yield Findings(opening(outcome))
    for examples in overview.examples(audits):
        yield from ("For example:", examples)
    yield from overview.next_steps(audits, record)
    yield "In detail:"
    if len(audits) == 1:
        yield Findings(findings(first))
        yield from (block for measure in measures_of(first) for block in measure.in_terminal(first))
    else:
        yield from mean_tables(outcome.comparison)
        yield Findings([*headlines(outcome.comparison)])
    yield from map(Note, all_caveats(audits, _NAMES_LISTED))
    yield from closing_words(outcome)


def model_card(audit: ModelAudit, outcome: Outcome, record: AuditRecord) -> str:
    return markdown(f"Representation audit of {audit.model}", *_card_blocks(audit, outcome, record))


def _card_blocks(audit: ModelAudit, outcome: Outcome, record: AuditRecord) -> Iterator[Block]:
    yield (
        f"Entities: {scope(audit)}. Measured with repcore, by the method of Zhou, Ethayarajh and "
        "Jurafsky, “Richer Countries and Richer Representations” (2022)."
    )
    yield Findings(all_findings(audit))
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
