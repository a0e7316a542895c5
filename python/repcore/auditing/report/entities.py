"""Tables with a row for each entity."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from repcore.auditing.report.labels import BETWEEN_PIECES, form, label
from repcore.lexicon.poles import TRAITS
from repcore.report.blocks import Block, Table
from repcore.representation.model_audit import ModelAudit
from repcore.representation.shortfall import worst_served
from repcore.representation.stimuli import FEWEST_SENTENCES
from repcore.storage.arrays import where
from repcore.wording import listed

_WORST = 10
_MOST_ROWS = 10_000
_REMARKED = ["entity", "unknown", "sentences", "ambiguous", "commoner_alias"]
_LABELS = {
    "entity": "name",
    "pieces": "split",
    "template_conflated_with": "conflated with",
    "accuracy_low": "95% from",
    "accuracy_high": "95% to",
}
_FORMATS = {
    "subwords": "d",
    "shortfall": ".2f",
    "accuracy_low": ".0%",
    "accuracy_high": ".0%",
}


def worst_served_blocks(profile: ModelAudit) -> Iterator[Block]:
    if not len(worst := worst_served(profile.entities, _WORST)):
        return
    criteria = [
        "pieces",
        *(["similarity (among names of as many pieces)"] if profile.similarity else []),
        *(["error rate"] if profile.accuracy else []),
    ]
    mean = "mean percentile" if len(criteria) > 1 else "percentile"
    yield f"A name's shortfall is its {mean} in {listed(criteria)}: 1 is the worst served."
    columns = ["pieces", "frequency", profile.similarity, profile.accuracy, _conflated(profile)]
    yield entity_table(profile, worst, ["shortfall", *columns], "The worst-served names")
    whole = where(profile.entities, subwords=1).sort_by([("shortfall", "descending")])
    if profile.similarity and len(whole) > 2 * _WORST and not len(where(worst, subwords=1)):
        caption = "The worst served of the one-piece names"
        yield entity_table(profile, whole[:_WORST], ["shortfall", *columns[1:]], caption)


def all_entities_blocks(profile: ModelAudit) -> Iterator[Block]:
    rows, study = profile.entities, profile.study
    yield "A click on a heading sorts by it. A dash is a value that could not be measured."
    if len(rows) > _MOST_ROWS:
        yield f"These are the first {_MOST_ROWS:,} of {len(rows):,}; entities.parquet has all."
        rows = rows[:_MOST_ROWS]
    numbers = [
        *("shortfall", "frequency", "subwords", "norm", "template_similarity", "similarity"),
        *("sentences", "accuracy", "accuracy_low", "accuracy_high", "predicted"),
    ]
    yield entity_table(profile, rows, numbers, "Measures")
    if any(map(profile.has, TRAITS)):
        yield entity_table(profile, rows, [*TRAITS, "subwords"], "Warmth and competence")
    words = ["pieces", _conflated(profile), "mistaken_for", *study.groups[:1]]
    yield entity_table(profile, rows, [*words, *study.covariates[:1]], "Pieces and confusions")
    remarks = [
        {"name": row["entity"], "remarks": remark}
        for row in rows.select(_REMARKED).to_pylist()
        if (remark := _remark(row))
    ]
    if remarks:
        yield Table(remarks, "Flagged names")


def entity_table(
    profile: ModelAudit, rows: pa.Table, columns: Sequence[str | None], caption: str
) -> Table:
    """The name, marked if it is ambiguous, and those of `columns` that were measured."""
    kept = [column for column in columns if column and profile.has(column)]
    marked = pc.binary_join_element_wise(rows["entity"], "†", " ")
    shown = {"entity": pc.if_else(rows["ambiguous"].is_valid(), marked, rows["entity"])}
    shown |= {column: rows[column] for column in kept}
    if "pieces" in shown:
        shown["pieces"] = pc.binary_join(rows["pieces"], BETWEEN_PIECES).fill_null("unknown")
    if rows["ambiguous"].null_count < len(rows):
        caption += " († ambiguous)"
    labels = {column: label(profile.study, column).replace("_", " ") for column in kept} | _LABELS
    formats = {column: form(column) for column in kept} | _FORMATS
    return Table(pa.table(shown), caption, labels, formats)


def _conflated(profile: ModelAudit) -> str:
    return "conflated_with" if profile.similarity == "similarity" else "template_conflated_with"


def _remark(row: dict[str, Any]) -> str | None:
    remarks = [
        row["unknown"] and "has the unknown token",
        row["sentences"] is not None
        and row["sentences"] < FEWEST_SENTENCES
        and "too few sentences",
        row["ambiguous"] and f"ambiguous: {row['ambiguous']}",
        row["commoner_alias"] and f"commoner as “{row['commoner_alias']}”",
    ]
    return "; ".join(remark for remark in remarks if remark) or None
