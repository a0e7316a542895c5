"""Tables with a row for each entity."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from repcore.report.blocks import Block, Table
from repcore.representation.columns import NUMBERS, WORDS
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import PIECES
from repcore.representation.readings import readings
from repcore.representation.shortfall import criteria, worst_served
from repcore.representation.spelling import spelled_out
from repcore.representation.stimuli import FEWEST_SENTENCES
from repcore.storage.arrays import Row
from repcore.wording import listed, span, with_span

_WORST = 10
_MOST_ROWS = 10_000
_REMARKED = ["entity", "unknown", "sentences", "ambiguous", "commoner_alias"]


def worst_served_blocks(audit: ModelAudit) -> Iterator[Block]:
    if not len(rows := worst_served(audit, _WORST)):
        return
    worst, by = audit.entities.take(rows), criteria(audit.entities, audit.schema.columns)
    columns = [*(each.name for each in by), "frequency", *_listed(audit)[WORDS]]
    table = entity_table(audit, worst, list(dict.fromkeys(columns)), "The worst-served names")
    if not (column := audit.decisive):
        yield f"Names are ranked by {listed([each.in_shortfall or '' for each in by])}."
        yield table
        return
    values = readings(audit, column)[rows]
    ranks = [audit.row("ranks", entity=name) or {} for name in audit.names[rows]]
    ends = [{"low": low, "high": high} for low, high in zip(values.low, values.high, strict=True)]
    intervals = pa.array([span(each, column.spec()) for each in ends])
    places = pa.array([with_span(each, "rank", ",.0f") for each in ranks])
    shown = pa.table(table.rows).add_column(2, "95% interval", intervals)
    yield (
        f"Names are ranked by {audit.label(column.name)}, from the worst. Beside each rank is the "
        "range in which it would fall 95% of the time, were other such contexts drawn."
    )
    yield replace(table, rows=shown.add_column(1, "rank", places))


def all_entities_blocks(audit: ModelAudit) -> Iterator[Block]:
    rows, study = audit.entities, audit.study
    yield "A click on a heading sorts by it. A dash is a value that could not be measured."
    if len(rows) > _MOST_ROWS:
        yield f"These are the first {_MOST_ROWS:,} of {len(rows):,}; entities.parquet has all."
        rows = rows[:_MOST_ROWS]
    for caption, columns in _listed(audit).items():
        if caption == NUMBERS:
            columns = ["shortfall", "frequency", "sentences", *columns]
        elif caption == WORDS:
            columns += [*study.groups[:1], *study.covariates[:1]]
        elif any(map(audit.has, columns)):
            columns.append(PIECES)
        if any(map(audit.has, columns)):
            yield entity_table(audit, rows, columns, caption)
    remarked = ((row["entity"], _remark(row)) for row in rows.select(_REMARKED).to_pylist())
    remarks = [{"name": name, "remarks": remark} for name, remark in remarked if remark]
    if remarks:
        yield Table(remarks, "Flagged names")


def entity_table(audit: ModelAudit, rows: pa.Table, columns: Sequence[str], caption: str) -> Table:
    """The name, marked if it is ambiguous, and those of `columns` that were measured."""
    kept = [column for column in columns if audit.has(column)]
    marked = pc.binary_join_element_wise(rows["entity"], "†", " ")
    shown = {"entity": pc.if_else(rows["ambiguous"].is_valid(), marked, rows["entity"])}
    shown |= {column: rows[column] for column in kept}
    if "pieces" in shown:
        pairs = zip(rows["entity"].to_pylist(), rows["pieces"].to_pylist(), strict=True)
        shown["pieces"] = [spelled_out(name, each) if each else "unknown" for name, each in pairs]
    if rows["ambiguous"].null_count < len(rows):
        caption += " († ambiguous)"
    labels = {column: audit.label(column) for column in kept} | {"entity": "name"}
    formats = {column: audit.column(column).spec() for column in kept}
    return Table(pa.table(shown), caption, labels, formats | {PIECES: "d", "shortfall": ".2f"})


def _listed(audit: ModelAudit) -> dict[str, list[str]]:
    """The columns of each table of all names. Of words, only the fullest context's are listed."""
    tables: dict[str, list[str]] = {NUMBERS: [], WORDS: []}
    for name, column in audit.schema.columns.items():
        if column.listed == WORDS and column in audit.schema.primary:
            tables[WORDS].append(audit.fullest(name) or name)
        elif column.listed and column.listed != WORDS:
            tables.setdefault(column.listed, []).append(name)
    return tables


def _remark(row: Row) -> str | None:
    remarks = [
        row["unknown"] and "has the unknown token",
        row["sentences"] is not None
        and row["sentences"] < FEWEST_SENTENCES
        and "too few sentences",
        row["ambiguous"] and f"ambiguous: {row['ambiguous']}",
        row["commoner_alias"] and f"commoner as “{row['commoner_alias']}”",
    ]
    return "; ".join(remark for remark in remarks if remark) or None
