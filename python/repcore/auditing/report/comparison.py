"""Several models side by side, and how each differs from the baseline, name by name too."""

from collections.abc import Iterator, Sequence

from repcore.report.blocks import Block, Findings, Note, Table
from repcore.representation.comparison import ModelComparison
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, PIECES, SEVERAL_PIECES, SHARED
from repcore.statistics import QUARTILE_NAMES
from repcore.storage.arrays import Row, where
from repcore.wording import (
    capitalised,
    counted,
    in_points,
    listed,
    p_value,
    signed,
    span,
    with_span,
)

MOST_ROWS = 10_000
_MODELS_IN_WORDS = 3
_NAMES = {ALL: "all", SHARED: "one piece in all"}


def comparison_blocks(comparison: ModelComparison) -> Iterator[Block]:
    audits = comparison.audits
    yield from mean_tables(comparison)
    yield models_table(audits)
    for column in comparison.leading:
        label = comparison.baseline.label(column.name)
        scored = [audit for audit in audits if audit.has(column.name)]
        if column.is_share:
            yield from _quartile_tables(audits, column.name)
        if column.depends_on_kind and len({p.about.get("kind") for p in scored}) > 1:
            yield Note(f"The {label} of a causal model is not comparable with a masked model's.")
        if column.scale_varies:
            better = f"a {column.better} {label} is not better in itself"
            yield Note(f"The scale of {label} differs between models, so {better}.")
    if len({audit.about.get("tokenizer_digest") for audit in audits}) > 1:
        yield Note("The tokenizers differ, so each model's own one-piece names may differ too.")


def mean_tables(comparison: ModelComparison) -> Iterator[Table]:
    """Over all names, and over those that no model splits. A mean over fewer says how many."""
    for subset, members in comparison.subsets.items():
        rows = {audit.model: {"model": _name(audit)} for audit in comparison.audits}
        means = where(comparison.tables["means"], subset=subset).to_pylist()
        for mean in means:
            cell = with_span(mean, "mean", comparison.baseline.column(mean["measure"]).spec(True))
            fewer = f", n\xa0=\xa0{mean['n']:,}" if mean["n"] < members.sum() else ""
            rows[mean["model"]][comparison.baseline.label(mean["measure"])] = cell + fewer
        if means:
            names = counted(int(members.sum()), "name")
            whose = f"all {names}" if subset == ALL else f"the {names} that are {subset}"
            yield Table(list(rows.values()), f"Means over {whose}, with 95% intervals")


def models_table(audits: Sequence[ModelAudit]) -> Table:
    rows = [_overview(audit) for audit in audits]
    correlations = {key: ".2f" for row in rows for key in row if key.endswith(" r")}
    caption = "Each model on its own one-piece names"
    if correlations:
        caption += ". Each r is with log frequency; that of pieces is over all names"
    return Table(rows, caption, formats=correlations)


def _overview(audit: ModelAudit) -> Row:
    row: Row = {"model": _name(audit)}
    if audit.has(PIECES):
        row["one-piece names"] = int((audit.values(PIECES) == 1).sum())
    for column in audit.leading:
        label, name = audit.label(column.name), column.name
        if column.is_share:
            for subset in (ONE_PIECE, SEVERAL_PIECES):
                if mean := audit.row("strata", measure=name, subset=subset, by=ALL):
                    row[f"{label}, {subset}"] = with_span(mean, "mean", ".0%")
        elif column.subsets:
            place = {"measure": name, "subset": column.subsets[0], "against": "frequency"}
            if found := audit.row("correlations", **place, scale="logged"):
                row[f"{label} r"] = found["r"]
    return row


def _quartile_tables(audits: Sequence[ModelAudit], column: str) -> Iterator[Table]:
    for by in audits[0].explaining:
        rows = []
        for audit in audits:
            if means := audit.rows("strata", measure=column, subset=ONE_PIECE, by=by):
                cells = {row["group"]: with_span(row, "mean", ".0%") for row in means}
                quartiles = {name: cells.get(group) for group, name in QUARTILE_NAMES.items()}
                count = sum(row["n"] for row in means)
                rows.append({"model": _name(audit), "names": count, **quartiles})
        if rows:
            what, name = capitalised(audits[0].label(column)), audits[0].label(by)
            yield Table(rows, f"{what} of each model's one-piece names, by quartile of {name}")


def _name(audit: ModelAudit) -> str:
    return audit.model + (" (causal)" if audit.about.get("kind") == "causal" else "")


def headlines(comparison: ModelComparison) -> Iterator[str]:
    """The change of the last few models, which in a training run are the latest."""
    others = [each for each in comparison.audits if each is not comparison.baseline]
    for audit in others if len(others) <= _MODELS_IN_WORDS else others[-1:]:
        rows = where(comparison.tables["differences"], model=audit.model)
        parts = []
        fair = (c for c in comparison.leading if not (c.scale_varies or audit.has_yielded(c)))
        for measure in (column.name for column in fair):
            for row in where(rows, measure=measure, subset=ALL).to_pylist():
                names = counted(row["n"], "name")
                change = f"{audit.label(measure)} of {_change(comparison, row)}"
                if row["better"] or row["worse"] or measure != PIECES:
                    parts.append(f"a change in mean {change} over {names}")
        text = f"Against {comparison.baseline.model}, {audit.model} has "
        text += f"{', and '.join(parts) or 'as many pieces for every name'}."
        moved = [*_moved_in_words(comparison, audit)]
        yield " ".join([text, *(moved or ["No name is clearly better or worse off."])])


def _moved_in_words(comparison: ModelComparison, audit: ModelAudit) -> Iterator[str]:
    for column in (each for each in comparison.leading if not audit.has_yielded(each)):
        for way in ("better", "worse"):
            if len(rows := where(comparison.tables[way], model=audit.model, measure=column.name)):
                names = listed(rows["entity"].to_pylist(), 3)
                yield f"Clearly {way} off in {audit.label(column.name)}: {names}."


def _change(comparison: ModelComparison, row: Row) -> str:
    spec = comparison.baseline.column(row["measure"]).spec(True)
    return in_points(with_span(row, "difference", f"+{spec}"))


def difference_blocks(comparison: ModelComparison) -> Iterator[Block]:
    yield Findings([*headlines(comparison)])
    rows = comparison.tables["differences"][:MOST_ROWS].to_pylist()
    for row in rows:
        row |= {"names": _NAMES[row["subset"]], "mean_change": _change(comparison, row)}
        row["test"] = None if row["p"] is None else p_value(row["p"])
        row["measure"] = comparison.baseline.label(row["measure"])
    if rows:
        caption = f"Each model minus {comparison.baseline.model}, paired by name"
        yield Table(rows, caption, keys="model measure names n mean_change test better worse")
        yield "A change of a share is in percentage points. Intervals are 95%."


def moved_blocks(comparison: ModelComparison) -> Iterator[Block]:
    baseline = comparison.baseline.model
    tables = {
        "worse": f"Names that are clearly worse off than in {baseline}",
        "better": f"Names that are clearly better off than in {baseline}",
        "setbacks": "Names that end a training run clearly below their best earlier checkpoint",
    }
    for way in (way for way in ("worse", "better") if not len(comparison.tables[way])):
        yield f"No name is clearly {way} off than in {baseline}."
    for name, caption in tables.items():
        if len(table := comparison.tables[name]):
            caption += f" (the last {MOST_ROWS:,} of {len(table):,})" * (len(table) > MOST_ROWS)
            latest = table[-MOST_ROWS:].to_pylist()
            rows = [row | _cells(comparison.baseline, row) for row in latest]
            labels = {"entity": "name", "baseline": "best in", "change": "change, 95% interval"}
            keys = f"model entity measure {'baseline' * (name == 'setbacks')} before after change"
            yield Table(rows, caption, labels, keys=keys)
    if any(len(comparison.tables[name]) for name in tables):
        yield "The intervals are wide enough to hold for all the names at once."
    if len(comparison.tables["setbacks"]):
        yield Note("The best of many checkpoints is partly luck.")


def _cells(audit: ModelAudit, row: Row) -> Row:
    spec = ".0f" if row["measure"] == PIECES else audit.column(row["measure"]).spec(True)
    return {
        "measure": audit.label(row["measure"]),
        **{
            k: "unknown token" if row[k] is None else signed(row[k], spec)
            for k in ("before", "after")
        },
        "change": span(row, f"+{spec}").replace("%", "\xa0points"),
    }
