"""The page's tables of regressions and correlations."""

from collections.abc import Iterator

from repcore.report.blocks import Block, Table
from repcore.representation.analysis import ALONE, JOINT, log_term
from repcore.representation.columns import NUMBERS
from repcore.representation.figures import against
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, PIECES, subsets
from repcore.storage.arrays import Row
from repcore.wording import signed, span, with_span

_DIAGNOSTICS = {
    "adjusted_r2": ("adjusted R²", ".3f"),
    "f": ("F", ".2f"),
    "log_likelihood": ("log likelihood", ".2f"),
    "aic": ("AIC", ".1f"),
    "bic": ("BIC", ".1f"),
    "omnibus": ("omnibus", ".2f"),
    "jarque_bera": ("Jarque–Bera", ".2f"),
    "skew": ("skew", ".2f"),
    "kurtosis": ("kurtosis", ".2f"),
    "durbin_watson": ("Durbin–Watson", ".2f"),
    "condition": ("condition number", ".1f"),
}
_FORMATS = {"R²": ".3f", "p": ".2g", "t": ".2f"} | dict.fromkeys(
    ("constant", "slope", "coefficient", "standard error"), ".4g"
)


def covariate_blocks(audit: ModelAudit) -> Iterator[Block]:
    """How frequency goes with the covariates, and each criterion with all of them."""
    if not audit.study.covariates:
        return
    yield (
        "A covariate that goes with frequency inherits its effects. The joint regressions, under "
        "Statistics, show what is left of each when the others are held fixed."
    )
    yield from against(audit, "frequency", audit.study.covariates[0], ALL)
    listed = [c.name for c in audit.schema.columns.values() if c.subsets and c.listed == NUMBERS]
    headlines = [("frequency", ALL), *((name, audit.subset(name)) for name in listed)]
    rows = []
    for measure, subset in headlines:
        row: Row = {"measure": audit.label(measure), "names": subset}
        for column in audit.explaining:
            found = audit.rows("correlations", measure=measure, subset=subset, against=column)
            by_scale = {each["scale"]: signed(each["r"], ".2f") for each in found}
            cell = by_scale.get("raw")
            if cell and "logged" in by_scale:
                cell += f" / {by_scale['logged']}"
            row[f"with {audit.label(column)}"] = cell
        if any(list(row.values())[2:]):
            rows.append(row)
    if rows:
        yield Table(rows, "Pearson's r with each column as it is / with its logarithm")


def statistics_blocks(audit: ModelAudit) -> Iterator[Block]:
    tables = [
        *_on_frequency(audit),
        Table(_joint(audit), "Joint regressions on frequency, covariates and pieces", {}, _FORMATS),
        Table(_correlations(audit), "Correlations", formats=_FORMATS | {"Spearman": ".2f"}),
    ]
    if tables := [table for table in tables if table.rows]:
        yield (
            "Regressions are ordinary least squares, and logarithms are natural. A name without a "
            "value, or with no logarithm, is left out of that row alone. Intervals are 95%, and "
            "p-values are not corrected for the number of tests."
        )
        yield from tables


def _rows(audit: ModelAudit, table: str, **wanted: object) -> list[Row]:
    """Without those of a column that, in their subset, only repeats an earlier one."""
    rows, members = audit.rows(table, **wanted), subsets(audit.values(PIECES))
    first: dict[tuple[str, bytes], tuple[str, str]] = {}
    for name, subset in dict.fromkeys((row["measure"], row["subset"]) for row in rows):
        first.setdefault((subset, audit.values(name)[members[subset]].tobytes()), (name, subset))
    return [row for row in rows if (row["measure"], row["subset"]) in first.values()]


def _place(audit: ModelAudit, row: Row) -> Row:
    return {"measure": audit.label(row["measure"]), "names": row["subset"], "n": row["n"]}


def _on_frequency(audit: ModelAudit) -> Iterator[Table]:
    terms = _rows(audit, "regressions", predictors=ALONE)
    fits = list(zip(terms[::2], terms[1::2], strict=True))
    rows = [
        _place(audit, slope)
        | {
            "left out": slope["left_out"],
            "R²": slope["r2"],
            "constant": constant["coefficient"],
            "slope": slope["coefficient"],
            "standard error": slope["error"],
            "interval": span(slope, ".3g"),
            "t": slope["t"],
            "p": slope["p"],
        }
        for constant, slope in fits
    ]
    yield Table(rows, "Regressions on log frequency", formats=_FORMATS)
    rows = [_place(audit, slope) | {key: slope[key] for key in _DIAGNOSTICS} for _, slope in fits]
    labels, formats = ({key: pair[side] for key, pair in _DIAGNOSTICS.items()} for side in (0, 1))
    yield Table(rows, "Diagnostics of the regressions on log frequency", labels, formats)


def _joint(audit: ModelAudit) -> list[Row]:
    terms = {PIECES: "pieces"}
    for column in audit.explaining:
        name = audit.label(column)
        terms |= {column: name, log_term(column): f"log {name}"}
    return [
        _place(audit, row)
        | {
            "R²": row["r2"],
            "term": terms[row["term"]],
            "coefficient": row["coefficient"],
            "interval": span(row, ".3g"),
            "p": row["p"],
            "dropped as redundant": row["redundant"] and [terms[term] for term in row["redundant"]],
        }
        for row in _rows(audit, "regressions", predictors=JOINT)
        if row["term"] in terms
    ]


def _correlations(audit: ModelAudit) -> list[Row]:
    return [
        _place(audit, row)
        | {
            "against": audit.label(row["against"]),
            "scale": row["scale"],
            "r": with_span(row, "r", ".2f"),
            "p": row["p"],
            "Spearman": row["spearman"],
        }
        for row in _rows(audit, "correlations")
    ]
