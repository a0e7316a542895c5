"""How models differ from a baseline: on average, and name by name."""

from collections.abc import Iterator

import pyarrow as pa

from repcore.report.blocks import Block, Note, Table
from repcore.representation.comparison import ModelComparison
from repcore.representation.pieces import ALL, PIECES, SHARED
from repcore.storage.arrays import Row, where
from repcore.wording import MISSING, counted, listed, p_value, signed, span, with_span

MOST_ROWS = 10_000
_MODELS_IN_WORDS = 3
_NAMES = {ALL: "all", SHARED: "one piece in all"}
_UNCORRECTED = (
    "Each name is tested on its own, so among many names a few will be listed by chance. A rise in "
    "the z-score of similarity means that a name became less distinct, relative to the others."
)


def headlines(comparison: ModelComparison) -> Iterator[str]:
    """The change of the last few models, which in a training run are the latest."""
    others = [each for each in comparison.audits if each is not comparison.baseline]
    for audit in others if len(others) <= _MODELS_IN_WORDS else others[-1:]:
        rows = where(comparison.tables["differences"], model=audit.model)
        parts = []
        for measure in (c.name for c in comparison.leading[::-1] if not c.scale_varies):
            for row in where(rows, measure=measure).to_pylist()[-1:]:
                names = counted(row["n"], "name") + (
                    f" that are {SHARED}" if row["subset"] == SHARED else ""
                )
                change = _change(comparison, row)
                if row["better"] or row["worse"] or measure != PIECES:
                    parts.append(
                        f"a change in mean {audit.label(measure)} of {change} over {names}"
                    )
        text = f"Against {comparison.baseline.model}, {audit.model} has "
        text += f"{', and '.join(parts) or 'as many pieces for every name'}."
        worse = where(comparison.tables["worse"], model=audit.model)
        for measure in worse["measure"].unique().to_pylist():
            fallen = listed(where(worse, measure=measure)["entity"].to_pylist(), 3)
            text += f" Clearly worse off in {audit.label(measure)}: {fallen}."
        yield text if len(worse) else f"{text} No name is clearly worse off."


def _change(comparison: ModelComparison, row: Row) -> str:
    """A difference of shares is in points: as “%” it would read as a share of the baseline."""
    text = with_span(row, "difference", f"+{comparison.baseline.column(row['measure']).spec(True)}")
    return text.replace("%", "\xa0points", 1).replace("%", "")


def difference_blocks(comparison: ModelComparison) -> Iterator[Block]:
    rows = [
        {
            "model": row["model"],
            "measure": comparison.baseline.label(row["measure"]),
            "names": _NAMES[row["subset"]],
            "n": row["n"],
            "mean change": _change(comparison, row),
            "test": MISSING if row["p"] is None else p_value(row["p"]),
            "better": row["better"],
            "worse": row["worse"],
        }
        for row in comparison.tables["differences"][:MOST_ROWS].to_pylist()
    ]
    if rows:
        yield Table(rows, f"Each model minus {comparison.baseline.model}, paired by name")
        yield "A change of accuracy is in percentage points. Intervals are 95%."


def worse_blocks(comparison: ModelComparison) -> Iterator[Block]:
    baseline = comparison.baseline.model
    tables = {
        "worse": f"Names that are clearly worse off than in {baseline}",
        "setbacks": "Names that end a training run clearly below their best earlier checkpoint",
    }
    if not len(comparison.tables["worse"]):
        yield f"No name is clearly worse off than in {baseline}."
    for name, caption in tables.items():
        if len(table := comparison.tables[name]):
            cut = f" (the last {MOST_ROWS:,} of {len(table):,})" if len(table) > MOST_ROWS else ""
            yield Table(_changes(comparison, table[-MOST_ROWS:], name == "setbacks"), caption + cut)
    if any(len(comparison.tables[name]) for name in tables):
        flattered = " The best of many checkpoints is partly luck." * bool(
            len(comparison.tables["setbacks"])
        )
        yield Note(_UNCORRECTED + flattered)


def _changes(comparison: ModelComparison, table: pa.Table, with_baseline: bool) -> list[Row]:
    def cells(row: Row) -> Row:
        spec = (
            ".0f"
            if row["measure"] == PIECES
            else comparison.baseline.column(row["measure"]).spec(True)
        )
        return {
            "model": row["model"],
            "name": row["entity"],
            "measure": comparison.baseline.label(row["measure"]),
            **({"best in": row["baseline"]} if with_baseline else {}),
            "before": signed(row["before"], spec),
            "after": "unknown token" if row["after"] is None else signed(row["after"], spec),
            "change, 95% interval": span(row, f"+{spec}").replace("%", "\xa0points"),
        }

    return list(map(cells, table.to_pylist()))
