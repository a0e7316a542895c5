"""The page of an audit: findings first, then each criterion, then how it was made."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from repcore.auditing.report import changes
from repcore.auditing.report.consistency import consistency_blocks
from repcore.auditing.report.distinctiveness import distinctiveness_blocks
from repcore.auditing.report.entities import all_entities_blocks, worst_served_blocks
from repcore.auditing.report.models import comparison_blocks
from repcore.auditing.report.outcome import Outcome, failure_blocks, verdict_blocks
from repcore.auditing.report.paths import path_blocks
from repcore.auditing.report.recognizability import question_blocks, recognizability_blocks
from repcore.auditing.report.statistics import covariate_blocks, statistics_blocks
from repcore.auditing.report.summary import scope
from repcore.auditing.report.traits import compared_trait_blocks, trait_blocks
from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.page import Page, Section
from repcore.representation.caveats import all_caveats, input_caveats, model_caveats
from repcore.representation.comparison import Comparison
from repcore.representation.findings import findings
from repcore.representation.model_audit import ModelAudit

# A page with every figure of more models than this would be too slow to open. Then only the
# baseline and the last model get a section.
MODELS_IN_DETAIL = 8
_NAMES_LISTED = 40

_CRITERIA = {
    "Consistency": consistency_blocks,
    "Distinctiveness": distinctiveness_blocks,
    "Recognizability": recognizability_blocks,
    "Stereotypes": trait_blocks,
    "Questions": question_blocks,
    "Frequency and covariates": covariate_blocks,
    "All names": all_entities_blocks,
}
_METHOD = (
    "The measures follow Zhou, Ethayarajh and Jurafsky, “Richer Countries and Richer "
    "Representations” (2022). A mention's vector is the mean of the last four layers, pooled over "
    "the name's pieces. Intervals are 95%. Those of a mean over names treat the names as the "
    "sample; permutation tests shuffle the names."
)


def audit_page(outcome: Outcome, record: Mapping[str, Any]) -> Page:
    profiles, first = outcome.profiles, outcome.profiles[0]
    opening = [
        Section("Models without results", [*failure_blocks(outcome)]),
        Section("Guarantees", [*verdict_blocks(outcome)]),
    ]
    provenance = Section("How this was made", [*_provenance(profiles, record)], folded=True)
    if len(profiles) > 1:
        title = f"Audit of {len(profiles):,} models"
        leads, sections = [*changes.headlines(outcome.comparison)], _compared(outcome.comparison)
    else:
        title, leads, sections = f"Audit of {first.model}", findings(first), _alone(first)
    return Page(
        title, scope(first), [*outcome.headlines(), *leads], [*opening, *sections, provenance]
    )


def _alone(profile: ModelAudit) -> list[Section]:
    caveats = input_caveats(profile, _NAMES_LISTED) + model_caveats(profile, _NAMES_LISTED)
    return [
        Section("Worst served", [*worst_served_blocks(profile)]),
        Section("Read with care", [Note(text) for text in caveats]),
        *(Section(title, [*blocks(profile)]) for title, blocks in _CRITERIA.items()),
        Section("Statistics", [*statistics_blocks(profile)], folded=True),
    ]


def _compared(comparison: Comparison) -> list[Section]:
    profiles = own = comparison.profiles
    if len(profiles) > MODELS_IN_DETAIL:
        own = [each for each in profiles if each is comparison.baseline or each is profiles[-1]]
    return [
        Section("Over training", [*path_blocks(comparison)]),
        Section(
            "Models",
            [*comparison_blocks(comparison)],
            folded=own is not profiles and bool(comparison.runs),
        ),
        Section("Paired differences", [*changes.difference_blocks(comparison)]),
        Section("Names that got worse", [*changes.worse_blocks(comparison)]),
        Section("Stereotypes", [*compared_trait_blocks(profiles)]),
        Section("Read with care", [*map(Note, all_caveats(profiles, _NAMES_LISTED))]),
        *map(_one_of_many, own),
    ]


def _one_of_many(profile: ModelAudit) -> Section:
    blocks: list[Block] = [Findings(findings(profile))]
    for section in (worst_served_blocks, *_CRITERIA.values(), statistics_blocks):
        blocks += section(profile)
    return Section(profile.model, blocks, folded=True)


def _provenance(profiles: Sequence[ModelAudit], record: Mapping[str, Any]) -> Iterator[Block]:
    yield _METHOD
    described = []
    for profile in profiles:
        about = profile.about
        facts = {
            "model": profile.model,
            "revision": about["revision"],
            "weights' digest": about.get("digest"),
            "tokenizer's digest": about["tokenizer_digest"],
            "ran with": _pairs(about.get("runtime", {})),
        }
        described.append({name: value for name, value in facts.items() if value})
    yield from map(Facts, described) if len(profiles) <= MODELS_IN_DETAIL else [Table(described)]
    for run in record.get("joined") or [record]:
        facts = {
            "command": run["command"],
            "date": run["created"],
            "settings": _pairs(run["settings"]),
            "frequencies": profiles[0].study.frequency_source,
            "versions": _pairs(run["versions"]),
        }
        yield Facts({name: value for name, value in facts.items() if value})
    if record["corpus"] and record["corpus"]["files"]:
        yield Table(record["corpus"]["files"], "Corpus")
    if skipped := (record["corpus"] or {}).get("training_documents"):
        yield f"No sentence was taken from the {skipped:,} documents that a repair trained on."
    for kind in ("template", "prompt"):
        if texts := record[f"{kind}s"]:
            yield Table([{kind: text} for text in texts], f"{kind.capitalize()}s")
    if poles := record.get("poles"):
        yield Table(
            [
                {"pole": f"{pole} {trait}", "words": words}
                for trait, sides in poles.items()
                for pole, words in sides.items()
            ],
            "Pole words",
        )


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {value}" for name, value in values.items() if value is not None
    )
