"""The page of an audit: findings first, then each criterion, then how it was made."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.page import Page, Section
from repcore.report.representation.consistency import consistency_blocks
from repcore.report.representation.distinctiveness import distinctiveness_blocks
from repcore.report.representation.entities import all_entities_blocks, worst_served_blocks
from repcore.report.representation.models import comparison_blocks
from repcore.report.representation.recognizability import question_blocks, recognizability_blocks
from repcore.report.representation.statistics import covariate_blocks, statistics_blocks
from repcore.report.representation.summary import scope
from repcore.representation.caveats import input_caveats, model_caveats
from repcore.representation.findings import findings
from repcore.representation.profile import Profile

# A page with every figure of more models than this would be too slow to open.
MODELS_IN_DETAIL = 8
_NAMES_LISTED = 40

_CRITERIA = {
    "Consistency": consistency_blocks,
    "Distinctiveness": distinctiveness_blocks,
    "Recognizability": recognizability_blocks,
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


def audit_page(profiles: Sequence[Profile], record: Mapping[str, Any]) -> Page:
    first = profiles[0]
    provenance = Section("How this was made", [*_provenance(profiles, record)], folded=True)
    caveats = input_caveats(first, _NAMES_LISTED)
    if len(profiles) > 1:
        sections = [
            Section("Models", [*comparison_blocks(profiles)]),
            Section("Read with care", [Note(text) for text in caveats]),
            *(_one_of_many(profile, at < MODELS_IN_DETAIL) for at, profile in enumerate(profiles)),
        ]
        leads = [f"{each.model}: {findings(each)[0]}" for each in profiles[:MODELS_IN_DETAIL]]
        return Page(
            f"Audit of {len(profiles)} models", scope(first), leads, [*sections, provenance]
        )
    caveats += model_caveats(first, _NAMES_LISTED)
    sections = [
        Section("Worst served", [*worst_served_blocks(first)]),
        Section("Read with care", [Note(text) for text in caveats]),
        *(Section(title, [*blocks(first)]) for title, blocks in _CRITERIA.items()),
        Section("Statistics", [*statistics_blocks(first)], folded=True),
    ]
    return Page(f"Audit of {first.model}", scope(first), findings(first), [*sections, provenance])


def _one_of_many(profile: Profile, in_detail: bool) -> Section:
    blocks: list[Block] = [Findings(findings(profile))]
    blocks += map(Note, model_caveats(profile, _NAMES_LISTED))
    blocks += worst_served_blocks(profile)
    if in_detail:
        for section in (*_CRITERIA.values(), statistics_blocks):
            blocks += section(profile)
    return Section(profile.model, blocks, folded=True)


def _provenance(profiles: Sequence[Profile], record: Mapping[str, Any]) -> Iterator[Block]:
    yield _METHOD
    for profile in profiles:
        about = profile.about
        facts = {
            "model": profile.model,
            "revision": about["revision"],
            "weights' digest": about.get("digest"),
            "tokenizer's digest": about["tokenizer_digest"],
            "ran with": _pairs(about.get("runtime", {})),
        }
        yield Facts({name: value for name, value in facts.items() if value})
    facts = {
        "command": record["command"],
        "date": record["created"],
        "settings": _pairs(record["settings"]),
        "frequencies": profiles[0].study.frequency_source,
        "versions": _pairs(record["versions"]),
    }
    yield Facts({name: value for name, value in facts.items() if value})
    if record["corpus"] and record["corpus"]["files"]:
        yield Table(record["corpus"]["files"], "Corpus")
    for kind in ("template", "prompt"):
        if texts := record[f"{kind}s"]:
            yield Table([{kind: text} for text in texts], f"{kind.capitalize()}s")


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {value}" for name, value in values.items() if value is not None
    )
