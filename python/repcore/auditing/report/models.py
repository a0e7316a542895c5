"""Several models side by side."""

from collections.abc import Iterator, Sequence

from repcore.report.blocks import Block, Note, Table
from repcore.representation.comparison import ModelComparison
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, PIECES, SEVERAL_PIECES
from repcore.statistics import QUARTILE_NAMES
from repcore.storage.arrays import Row, where
from repcore.wording import capitalised, counted, with_span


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
    caption += ". Each r is with log frequency; that of pieces is over all names" * bool(
        correlations
    )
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
