"""The statistics of any column in words. A direction is stated only where the test supports it."""

from collections.abc import Iterator

from repcore.representation.analysis import ALONE, log_term
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, names_in
from repcore.statistics import CONFIDENCE
from repcore.storage.arrays import Row
from repcore.wording import capitalised, listed, p_value, percent, signed, with_span

COVARIATES_NAMED = 3


def slope(audit: ModelAudit, column: str, subset: str) -> Row | None:
    """The row of a column's regression on log frequency alone."""
    place = {"measure": column, "subset": subset, "predictors": ALONE}
    return audit.row("regressions", **place, term=log_term("frequency"))


def is_clear(row: Row) -> bool:
    return row["p"] is not None and row["p"] < 1 - CONFIDENCE


def frequency_link(fit: Row, rarer: tuple[str, str], unclear: str, among: str = "") -> str:
    """`rarer` says what rarer names are like if the slope falls, and if it rises."""
    evidence = f"{percent(fit['r2'])} of the variance{among} ({p_value(fit['p'])})"
    if is_clear(fit):
        return f"Rarer names {rarer[fit['coefficient'] >= 0]}: log frequency explains {evidence}."
    return f"{unclear} no clear link to frequency, which explains {evidence}."


def column_findings(audit: ModelAudit, column: str) -> Iterator[str]:
    """Its mean, and its link to frequency."""
    label, subset = audit.label(column), audit.subset(column)
    if row := audit.row("strata", measure=column, subset=ALL, by=ALL):
        mean = with_span(row, "mean", audit.column(column).spec(of_means=True))
        yield f"The mean {label} of {names_in(ALL, row['n'])} is {mean}."
    if fit := slope(audit, column, subset):
        rarer, among = (
            (f"have a higher {label}", f"have a lower {label}"),
            names_in(subset, fit["n"]),
        )
        yield frequency_link(fit, rarer, f"{capitalised(label)} shows", f" among {among}")


def covariate_findings(audit: ModelAudit) -> Iterator[str]:
    parts = [
        f"{signed(row['r'], '.2f')} with {audit.label(row['against'])}"
        + ("" if is_clear(row) else f" ({p_value(row['p'])})")
        for row in audit.rows("correlations", measure="frequency", scale="raw")[:COVARIATES_NAMED]
    ]
    if parts:
        yield f"A name's frequency has a correlation of {listed(parts)}."
