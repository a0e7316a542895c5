"""An audit as a section of a model card."""

from collections.abc import Iterator

from repcore.auditing.record import AuditRecord
from repcore.auditing.report.outcome import Outcome, tally, verdict_table
from repcore.auditing.report.prose import findings, model_caveats
from repcore.auditing.report.summary import scope, worst_in_words
from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.markdown import markdown
from repcore.representation.caveats import input_caveats
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES
from repcore.storage.arrays import Row
from repcore.wording import with_span

_NAMES_LISTED = 10


def model_card(audit: ModelAudit, outcome: Outcome, record: AuditRecord) -> str:
    return markdown(f"Representation audit of {audit.model}", *_blocks(audit, outcome, record))


def _blocks(audit: ModelAudit, outcome: Outcome, record: AuditRecord) -> Iterator[Block]:
    yield (
        f"Entities: {scope(audit)}. Measured with repcore, by the method of Zhou, Ethayarajh and "
        "Jurafsky, “Richer Countries and Richer Representations” (2022)."
    )
    yield Findings([*findings(audit), *worst_in_words(audit)])
    yield Table([*_means(audit)], "Means over names, with 95% intervals")
    if verdicts := [verdict for verdict in outcome.verdicts if verdict.model == audit.model]:
        yield tally(verdicts)
        yield verdict_table(verdicts, with_model=False)
    yield from map(Note, input_caveats(audit, _NAMES_LISTED) + model_caveats(audit, _NAMES_LISTED))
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
