"""An audit as a section of a model card."""

from collections.abc import Iterator, Mapping
from typing import Any

from repcore.auditing.report.labels import label, precise_form
from repcore.auditing.report.outcome import Outcome, tally, verdict_table
from repcore.auditing.report.summary import scope, worst_in_words
from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.markdown import markdown
from repcore.representation.caveats import input_caveats, model_caveats
from repcore.representation.findings import findings
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES
from repcore.wording import with_span

_NAMES_LISTED = 10


def model_card(profile: ModelAudit, outcome: Outcome, record: Mapping[str, Any]) -> str:
    return markdown(f"Representation audit of {profile.model}", *_blocks(profile, outcome, record))


def _blocks(profile: ModelAudit, outcome: Outcome, record: Mapping[str, Any]) -> Iterator[Block]:
    yield (
        f"Entities: {scope(profile)}. Measured with repcore, by the method of Zhou, Ethayarajh and "
        "Jurafsky, “Richer Countries and Richer Representations” (2022)."
    )
    yield Findings([*findings(profile), *worst_in_words(profile)])
    yield Table([*_means(profile)], "Means over names, with 95% intervals")
    if verdicts := [verdict for verdict in outcome.verdicts if verdict.model == profile.model]:
        yield tally(verdicts)
        yield verdict_table(verdicts, with_model=False)
    yield from map(
        Note, input_caveats(profile, _NAMES_LISTED) + model_caveats(profile, _NAMES_LISTED)
    )
    facts = {
        "Revision": profile.about["revision"],
        "Weights (SHA-256)": profile.about.get("digest"),
        "Method version": record["method_version"],
        "Date": record["created"][:10],
    }
    yield Facts({name: value for name, value in facts.items() if value})


def _means(profile: ModelAudit) -> Iterator[dict[str, Any]]:
    for measure in filter(None, ("subwords", profile.similarity, profile.accuracy)):
        for subset in (ALL, ONE_PIECE, SEVERAL_PIECES):
            if row := profile.row("strata", measure=measure, subset=subset, by=ALL):
                mean = with_span(row, "mean", precise_form(measure))
                yield {
                    "measure": label(profile.study, measure),
                    "names": subset,
                    "n": row["n"],
                    "mean": mean,
                }
