"""The page's tables of regressions and correlations."""

from collections.abc import Iterator

from repcore.report.blocks import Block, Table
from repcore.representation.analysis import ALONE, JOINT, log_term
from repcore.representation.columns import NUMBERS
from repcore.representation.figures import against
from repcore.representation.findings import robust, strength
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, PIECES, subsets
from repcore.storage.arrays import Row
from repcore.wording import signed, with_span

_DIAGNOSTICS = (
    "adjusted_r2 f log_likelihood aic bic omnibus jarque_bera skew kurtosis durbin_watson condition"
)
_LABELS = {"subset": "names", "r2": "R²", "adjusted_r2": "adjusted R²", "error": "standard error"}
_LABELS |= {"f": "F", "aic": "AIC", "bic": "BIC", "condition": "condition number"}
_LABELS |= {"jarque_bera": "Jarque–Bera", "durbin_watson": "Durbin–Watson", "spearman": "Spearman"}
_FORMATS = dict.fromkeys(("spearman", *_DIAGNOSTICS.split()), ".2f")
_FORMATS |= dict.fromkeys(("constant", "slope", "coefficient", "error"), ".4g")
_FORMATS |= {"r2": ".3f", "adjusted_r2": ".3f", "p": ".2g", "interval": ".3g"}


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


def _link_blocks(audit: ModelAudit) -> Iterator[Block]:
    rows = [
        row
        | {key: audit.label(row[key]) for key in ("measure", "column")}
        | {"effect": strength(row)}
        for row in audit.rows("links")
    ]
    if rows:
        yield (
            "The findings announce a link only if its p-value is under 0.05 after Holm's "
            "correction over all of these. An effect is a rank correlation r, or the correlation "
            "ratio η for a grouping, with its 95% interval. Errors allow for the names of one "
            "group being alike."
        )
        keys = "measure column held_equal n effect p p_corrected announced"
        formats = dict.fromkeys(("p", "p_corrected"), ".2g")
        yield Table(
            rows, "Every link that was tried", {"p_corrected": "corrected p"}, formats, keys
        )


def statistics_blocks(audit: ModelAudit) -> Iterator[Block]:
    yield from _link_blocks(audit)
    terms = _rows(audit, "regressions", predictors=ALONE)
    fits = [
        robust(slope) | {"constant": constant["coefficient"], "slope": slope["coefficient"]}
        for constant, slope in zip(terms[::2], terms[1::2], strict=True)
    ]
    correlations = [
        row | {"against": audit.label(row["against"]), "r": with_span(row, "r", ".2f")}
        for row in _rows(audit, "correlations")
    ]
    joint = "r2 term coefficient interval p dropped_as_redundant"
    parts = [
        (fits, "Regressions on log frequency", "left_out r2 constant slope error interval p"),
        (fits, "Diagnostics of the regressions on log frequency", _DIAGNOSTICS),
        (_joint(audit), "Joint regressions on frequency, covariates and pieces", joint),
        (correlations, "Correlations", "against scale r p spearman"),
    ]
    if fits or correlations:
        yield (
            "Regressions are ordinary least squares with HC3's errors, and logarithms are natural. "
            "A name without a value, or with no logarithm, is left out of that row alone. "
            "Intervals are 95%, and p-values are not corrected for the number of tests."
        )
    for rows, caption, keys in parts:
        if rows:
            yield Table(rows, caption, _LABELS, _FORMATS, f"measure subset n {keys}")


def _rows(audit: ModelAudit, table: str, **wanted: object) -> list[Row]:
    """Without those of a column that, in their subset, only repeats an earlier one."""
    rows, members = audit.rows(table, **wanted), subsets(audit.values(PIECES))
    first: dict[tuple[str, bytes], tuple[str, str]] = {}
    for name, subset in dict.fromkeys((row["measure"], row["subset"]) for row in rows):
        first.setdefault((subset, audit.values(name)[members[subset]].tobytes()), (name, subset))
    rows = [row for row in rows if (row["measure"], row["subset"]) in first.values()]
    return [row | {"measure": audit.label(row["measure"])} for row in rows]


def _joint(audit: ModelAudit) -> list[Row]:
    terms = {PIECES: "pieces"}
    for column in audit.explaining:
        name = audit.label(column)
        terms |= {column: name, log_term(column): f"log {name}"}
    joint = _rows(audit, "regressions", predictors=JOINT)
    rows = [robust(row) for row in joint if row["term"] in terms]
    for row in rows:
        row["term"] = terms[row["term"]]
        row["dropped_as_redundant"] = row["redundant"] and [terms[t] for t in row["redundant"]]
    return rows
