"""The page of an audit: findings first, then each criterion, then how it was made."""

from collections.abc import Iterator, Mapping, Sequence

from repcore.auditing.record import AuditRecord
from repcore.auditing.report import comparison as compared, overview, summary
from repcore.auditing.report.entities import all_entities_blocks, worst_served_blocks
from repcore.auditing.report.leads import leads
from repcore.auditing.report.paths import path_blocks
from repcore.auditing.report.statistics import covariate_blocks, statistics_blocks
from repcore.measures import measures_of
from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.page import Page, Section
from repcore.representation.comparison import ModelComparison
from repcore.representation.model_audit import ModelAudit
from repcore.wording import capitalised

# A page with every figure of more models than this would be too slow to open. Then only the
# baseline and the last model get a section.
MODELS_IN_DETAIL = 8
_NAMES_LISTED = 40

_METHOD = (
    "The measures follow Zhou, Ethayarajh and Jurafsky, “Richer Countries and Richer "
    "Representations” (2022). A mention's vector is the mean of the last four layers, pooled over "
    "the name's pieces. Intervals are 95%. Those of a mean over names treat the names as the "
    "sample; permutation tests shuffle the names."
)


def audit_page(outcome: summary.Outcome, record: AuditRecord) -> Page:
    audits, first = outcome.audits, outcome.audits[0]
    opening = [
        Section("Models without results", [*summary.failure_blocks(outcome)]),
        Section("Guarantees", [*summary.verdict_blocks(outcome)]),
    ]
    provenance = Section("How this was made", [*_provenance(audits, record)], folded=True)
    title = f"Audit of {first.model}" if len(audits) == 1 else f"Audit of {len(audits):,} models"
    sections = _alone(first) if len(audits) == 1 else _compared(outcome.comparison)
    return Page(
        title,
        summary.scope(first),
        [*outcome.headlines(), *summary.opening(outcome)],
        [*opening, *sections, provenance],
        overview.figure(audits),
        [
            Section("For example", [*overview.examples(audits)]),
            Section("What to do next", [*overview.next_steps(audits, record)]),
        ],
    )


def _alone(audit: ModelAudit) -> list[Section]:
    return [
        Section("Worst served", [*worst_served_blocks(audit)]),
        Section("Findings in detail", [Findings(summary.findings(audit))]),
        Section("Read with care", [*map(Note, summary.all_caveats([audit], _NAMES_LISTED))]),
        *(Section(capitalised(m.name), [*m.section(audit)]) for m in measures_of(audit)),
        Section("Frequency and covariates", [*covariate_blocks(audit)]),
        Section("All names", [*all_entities_blocks(audit)]),
        Section("Statistics", [*statistics_blocks(audit)], folded=True),
    ]


def _compared(comparison: ModelComparison) -> list[Section]:
    audits = own = comparison.audits
    if len(audits) > MODELS_IN_DETAIL:
        own = [each for each in audits if each is comparison.baseline or each is audits[-1]]
    measures = measures_of(*audits)
    is_long = own is not audits and bool(comparison.runs)
    return [
        Section("Over training", [*path_blocks(comparison)]),
        Section("Models", [*compared.comparison_blocks(comparison)], folded=is_long),
        Section("Paired differences", [*compared.difference_blocks(comparison)]),
        Section("Names that changed", [*compared.moved_blocks(comparison)]),
        *(Section(capitalised(m.name), [*m.comparison(audits)]) for m in measures),
        Section("Read with care", [*map(Note, summary.all_caveats(audits, _NAMES_LISTED))]),
        *map(_one_of_many, own),
    ]


def _one_of_many(audit: ModelAudit) -> Section:
    worst, detail, _caveats, *rest = _alone(audit)
    blocks = [block for section in (worst, detail, *rest) for block in section.blocks]
    return Section(audit.model, [Findings(leads(audit)), *blocks], folded=True)


def _provenance(audits: Sequence[ModelAudit], record: AuditRecord) -> Iterator[Block]:
    yield _METHOD
    described = []
    for audit in audits:
        about = audit.about
        facts = {
            "model": audit.model,
            "revision": about.get("revision"),
            "weights' digest": about.get("digest"),
            "tokenizer's digest": about.get("tokenizer_digest"),
            "ran with": _pairs(about.get("runtime", {})),
        }
        described.append({name: value for name, value in facts.items() if value})
    yield from map(Facts, described) if len(audits) <= MODELS_IN_DETAIL else [Table(described)]
    for run in record.get("joined") or [record]:
        facts = {
            "command": run["command"],
            "date": run["created"],
            "settings": _pairs(run["settings"]),
            "frequencies": audits[0].study.frequency_source,
            "versions": _pairs(run["versions"]),
        }
        yield Facts({name: value for name, value in facts.items() if value})
    if (corpus := record["corpus"]) and corpus["files"]:
        yield Table(corpus["files"], "Corpus")
    if corpus and (skipped := corpus.get("training_documents")):
        yield f"No sentence was taken from the {skipped:,} documents that a repair trained on."
    for kind, texts in (("template", record["templates"]), ("prompt", record["prompts"])):
        if texts:
            yield Table([{kind: text} for text in texts], f"{kind.capitalize()}s")
    if poles := record.get("poles"):
        sides = ((f"{pole} {trait}", own[pole]) for trait, own in poles.items() for pole in own)
        yield Table([{"pole": name, "words": words} for name, words in sides], "Pole words")


def _pairs(values: Mapping[str, object]) -> str:
    given = ((name, value) for name, value in values.items() if value is not None)
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in given)
