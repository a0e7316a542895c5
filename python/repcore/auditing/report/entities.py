"""Tables with a row for each entity."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from repcore.report.blocks import Block, Table
from repcore.representation.columns import NUMBERS, WORDS
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import BETWEEN_PIECES, PIECES
from repcore.representation.shortfall import worst_served
from repcore.representation.stimuli import FEWEST_SENTENCES
from repcore.storage.arrays import Row, where
from repcore.wording import listed

_WORST = 10
_MOST_ROWS = 10_000
_REMARKED = ["entity", "unknown", "sentences", "ambiguous", "commoner_alias"]


def worst_served_blocks(audit: ModelAudit) -> Iterator[Block]:
    if not len(worst := worst_served(audit.entities, _WORST)):
        return
    measured = (c for c in audit.schema.primary if c.name == PIECES or audit.fullest(c.name))
    criteria = [column.in_shortfall for column in measured if column.in_shortfall]
    mean = "mean percentile" if len(criteria) > 1 else "percentile"
    yield f"A name's shortfall is its {mean} in {listed(criteria)}: 1 is the worst served."
    leading = [column.name for column in audit.leading if column.name != PIECES]
    split, *words = _listed(audit)[WORDS]
    columns = ["frequency", *leading, *words]
    yield entity_table(audit, worst, ["shortfall", split, *columns], "The worst-served names")
    whole = where(audit.entities, **{PIECES: 1}).sort_by([("shortfall", "descending")])
    if leading and len(whole) > 2 * _WORST and not len(where(worst, **{PIECES: 1})):
        caption = "The worst served of the one-piece names"
        yield entity_table(audit, whole[:_WORST], ["shortfall", *columns], caption)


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
        shown["pieces"] = pc.binary_join(rows["pieces"], BETWEEN_PIECES).fill_null("unknown")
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
