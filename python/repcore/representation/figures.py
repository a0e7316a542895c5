"""The kinds of figure that can be drawn of any column."""

from collections.abc import Iterator, Sequence
from typing import Unpack

import numpy as np

from repcore.report import charts
from repcore.report.blocks import Chart
from repcore.representation.columns import Column
from repcore.representation.findings import slope
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, PIECES, SEVERAL_PIECES, names_in, subsets
from repcore.statistics import QUARTILE_NAMES, fitted_line, is_wide, logged
from repcore.storage.arrays import Row
from repcore.wording import capitalised, p_value, signed, span

# A chart with more categories than this has no room for their names.
MOST_CATEGORIES = 25
# A browser slows down under more points, so a larger set is drawn from an even sample.
MOST_POINTS = 10_000
_MARGIN = 0.07


def series(
    name: str, rows: Sequence[Row], key: str, groups: Sequence[str] | None = None
) -> charts.Series:
    """Values with their intervals, in the rows' order or else in that of `groups`."""
    if groups is not None:
        by_group = {row["group"]: row for row in rows}
        rows = [by_group.get(group, {}) for group in groups]
    return charts.Series(name, *([row.get(end) for row in rows] for end in (key, "low", "high")))


def evenly(rows: np.ndarray) -> np.ndarray:
    """As many of the rows as are drawn."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).round().astype(int)]


def _from_zero(chart: Chart, column: Column, values: Sequence[float]) -> Chart:
    """Around shares that are all 0, the axis would reach to −100%."""
    if column.bounds[0] == 0 and not any(values):
        chart.figure["layout"]["yaxis"]["range"] = [-0.03, 1]
    return chart


def against(
    audit: ModelAudit, measure: str, explaining: str, subset: str, title: str = "", remark: str = ""
) -> Iterator[Chart]:
    """A point for each name, and the least-squares line through those of `subset`."""
    x, y = audit.values(explaining), audit.values(measure)
    log_x = is_wide(x) or explaining == "frequency"
    across = logged(x) if log_x else x
    log_y = measure == "frequency" and log_x
    y = logged(y) / np.log(10) if log_y else y
    drawn = np.flatnonzero(np.isfinite(across) & np.isfinite(y))
    if len(drawn) < 2:
        return
    chosen = subsets(audit.values(PIECES))
    fit, caption = None, []
    if line := fitted_line(across[chosen[subset]], y[chosen[subset]]):
        fit = np.exp(line[0]) if log_x else line[0], *line[1:]
        caption.append(_evidence(audit, measure, explaining, subset, log_x, log_y))
    caption += [remark] * bool(remark)
    if len(drawn) > MOST_POINTS:
        caption.append(f"{MOST_POINTS:,} of the {len(drawn):,} names are drawn.")
        drawn = evenly(drawn)
    chart = charts.scatter(
        x[drawn],
        y[drawn],
        audit.names[drawn],
        np.where(chosen[ONE_PIECE], ONE_PIECE, SEVERAL_PIECES)[drawn]
        if audit.has(PIECES)
        else None,
        fit,
        log_x,
        title=title or capitalised(f"{audit.label(measure)} against {audit.label(explaining)}"),
        caption=" ".join(caption),
        x_title=audit.axis(explaining) + (" (log scale)" if log_x else ""),
        y_title="log₁₀ " * log_y + audit.axis(measure),
        y_format="" if measure == PIECES else audit.column(measure).spec(),
    )
    if fit is not None:
        # Left to itself, the axis would follow the line into negative counts and shares.
        low, high = y[drawn].min(), y[drawn].max()
        margin = _MARGIN * (high - low)
        chart.figure["layout"]["yaxis"]["range"] = [float(low - margin), float(high + margin)]
    yield _from_zero(chart, audit.column(measure), y[drawn].tolist())


def _evidence(
    audit: ModelAudit, measure: str, explaining: str, subset: str, log_x: bool, log_y: bool
) -> str:
    name = audit.label(explaining)
    place = {"measure": measure, "subset": subset, "against": explaining}
    scale = "both logged" if log_y else "logged" if log_x else "raw"
    row = audit.row("correlations", **place, scale=scale)
    if row is None:
        return ""
    text = f"Least squares, with its 95% band, over {names_in(subset, row['n'])}: "
    if explaining == "frequency" and (fit := slope(audit, measure, subset)):
        estimate = f"{signed(fit['coefficient'], '.3g')} ({span(fit, '.2g')})"
        evidence = f"R² = {fit['r2']:.3f}, {p_value(row['p'] if fit['p'] is None else fit['p'])}"
        return f"{text}slope {estimate} on log frequency, {evidence}."
    how = "with both logged" if log_y else f"with {'log ' * log_x}{name}"
    text += f"r = {signed(row['r'], '.2f')} {how}, {p_value(row['p'])}"
    return f"{text}."


def of_groups(
    audit: ModelAudit, table: str, key: str, place: Row, **text: Unpack[charts.Captions]
) -> Iterator[Chart]:
    """A value for each group of the first grouping that fits, whose name ends the title."""
    for by in audit.study.groups:
        rows = [row for row in audit.rows(table, by=by, **place) if row[key] is not None]
        if 1 < len(rows) <= MOST_CATEGORIES:
            rows.sort(key=lambda row: row[key])
            text["title"] += f" {audit.label(by)}"
            text["x_title"] = f"{audit.label(by)} (names)"
            groups = [f"{row['group']} ({row['n']:,})" for row in rows]
            yield charts.points(groups, [series(text["y_title"], rows, key)], **text)
            return


def by_group(audit: ModelAudit, measure: str, subset: str = ALL) -> Iterator[Chart]:
    """A column's mean in each group."""
    column, place = audit.column(measure), {"measure": measure, "subset": subset}
    text = charts.Captions(title=capitalised(f"{audit.label(measure)} by"), y_format=column.spec())
    text["caption"] = f"Means over {names_in(subset)}, with 95% intervals."
    text["y_title"] = audit.axis(measure)
    for chart in of_groups(audit, "strata", "mean", place, **text):
        yield _from_zero(chart, column, chart.figure["data"][0]["y"])


def quartile_bars(shares: Sequence[charts.Series], label: str, of: str, whose: str) -> Chart:
    """Shares in each quartile `of` one column or, with no name, of one for each series."""
    quartile = f"quartile of {of}" if of else "quartile"
    text = charts.Captions(title=f"{label} by {quartile}", x_title=quartile, y_title=label.lower())
    text |= {"caption": f"Means over {whose}, with 95% intervals.", "y_format": ".0%"}
    return charts.bars(QUARTILE_NAMES.values(), shares, **text)
