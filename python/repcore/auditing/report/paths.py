"""Each name's path over the steps of a training run."""

from collections.abc import Iterator

import numpy as np

from repcore import statistics
from repcore.report import charts
from repcore.report.blocks import Block, Chart, Table
from repcore.representation.comparison import ModelComparison, TrainingRun, mean_of
from repcore.representation.pieces import ALL, PIECES, SHARED
from repcore.statistics import FEWEST_FOR_QUARTILES, QUARTILE_NAMES, QUARTILES, Floats, is_wide
from repcore.wording import capitalised

MOST_RUNS = 8
MOST_NAMES_DRAWN = 300
_MOST_STEPS_DRAWN = 200
_MOST_STEPS_LISTED = 12
_MOST_NAMES_LISTED = 10_000


def path_blocks(comparison: ModelComparison) -> Iterator[Block]:
    for run in comparison.runs[:MOST_RUNS]:
        for measure in (c.name for c in comparison.leading if c.name != PIECES):
            values = np.array([audit.values(measure) for audit in run.audits]).T
            if np.isfinite(values).any():
                yield _by_quartile(comparison, run, measure)
                yield _each_name(run, measure, values)
                yield _listed(run, measure, values)
    if len(comparison.runs) > MOST_RUNS:
        yield f"The first {MOST_RUNS} of {len(comparison.runs):,} runs are drawn."


def _by_quartile(comparison: ModelComparison, run: TrainingRun, measure: str) -> Chart:
    audit, enough = run.audits[0], comparison.subsets[SHARED].sum() >= FEWEST_FOR_QUARTILES
    members = comparison.subsets[SHARED if enough else ALL]
    frequency = np.where(members, run.audits[0].values("frequency"), np.nan)
    groups, divided = {"mean": members}, ""
    if np.isfinite(frequency).sum() >= FEWEST_FOR_QUARTILES and statistics.varies(frequency):
        quartile = statistics.quantile_bins(frequency, QUARTILES)
        groups = {name: quartile == int(number) for number, name in QUARTILE_NAMES.items()}
        divided = ", by quartile of frequency"
    drawn = _spread(len(run.steps), _MOST_STEPS_DRAWN)
    series = []
    for name, inside in groups.items():
        means = [mean_of(run.audits[at], audit.column(measure), inside) or {} for at in drawn]
        ends = ([mean.get(end) for mean in means] for end in ("mean", "low", "high"))
        series.append(charts.Series(name, *ends))
    whose = f"the names that are {SHARED}" if enough else "all names"
    title = capitalised(f"{audit.label(measure)} over {run.name}{divided}")
    return _over_steps(run, measure, series, title, f"Means over {whose}, with 95% intervals.")


def _each_name(run: TrainingRun, measure: str, values: Floats) -> Chart:
    """A faint line for each name, and a menu that picks one out."""
    audit, names = run.audits[0], run.audits[0].names
    rows = _worst_first(run, measure, values)
    caption = (
        "A line for each name. The menu picks one out; at first it is the one that ends worst."
    )
    if len(rows) > MOST_NAMES_DRAWN:
        caption += f" The {MOST_NAMES_DRAWN} that end worst are drawn, of {len(rows):,}."
    rows, drawn = rows[:MOST_NAMES_DRAWN], _spread(len(run.steps), _MOST_STEPS_DRAWN)
    series = [charts.Series(names[row], values[row, drawn].round(4)) for row in (*rows, rows[0])]
    title = f"Each name's {audit.label(measure)} over {run.name}"
    chart = _over_steps(run, measure, series, title, caption)
    *faint, picked = chart.figure["data"]
    for trace in chart.figure["data"]:
        on_hover = "<b>%{fullData.name}</b><br>%{x}: %{y}<extra></extra>"
        trace.update(showlegend=False, hovertemplate=on_hover)
    for trace in faint:
        trace.update(mode="lines", line={"color": "rgba(85,85,85,0.18)", "width": 1})
    picked.update(line={"color": charts.COLOURS[1], "width": 3})
    lines = sorted(({"y": [t["y"]], "name": t["name"]} for t in faint), key=lambda t: t["name"])
    buttons = [{"label": t["name"], "method": "restyle", "args": [t, [len(faint)]]} for t in lines]
    active = [line["name"] for line in lines].index(picked["name"])
    menu = {"buttons": buttons, "active": active, "bgcolor": "#ffffff", **charts.ABOVE_THE_PLOT}
    chart.figure["layout"].update(updatemenus=[menu], height=460)
    return chart


def _listed(run: TrainingRun, measure: str, values: Floats) -> Table:
    first, shown = run.audits[0], _spread(len(run.steps), _MOST_STEPS_LISTED)
    steps = {f"{run.steps[at]:,}": at for at in shown}
    rows = [
        {"name": first.names[row]} | {step: float(values[row, at]) for step, at in steps.items()}
        for row in _worst_first(run, measure, values)[:_MOST_NAMES_LISTED]
    ]
    some = f"{len(shown)} of {len(run.steps):,} steps"
    some = some if len(shown) < len(run.steps) else "each step"
    caption = f"{capitalised(first.label(measure))} at {some}"
    return Table(rows, caption, formats=dict.fromkeys(steps, first.column(measure).spec()))


def _over_steps(
    run: TrainingRun, measure: str, series: list[charts.Series], title: str, caption: str
) -> Chart:
    steps = [run.steps[at] for at in _spread(len(run.steps), _MOST_STEPS_DRAWN)]
    # Steps such as Pythia's start at 0 and then double, which neither kind of numeric axis shows.
    evenly = is_wide(np.diff(steps).astype(float))
    chart = charts.lines(
        [f"{step:,}" for step in steps] if evenly else steps,
        series,
        title=title,
        caption=caption,
        x_title="step" + " (checkpoints evenly spaced)" * evenly,
        y_title=run.audits[0].axis(measure),
        y_format=run.audits[0].column(measure).spec(),
    )
    if run.audits[0].column(measure).is_share:
        chart.figure["layout"]["yaxis"]["rangemode"] = "nonnegative"
    return chart


def _worst_first(run: TrainingRun, measure: str, values: Floats) -> np.ndarray:
    """The names that were measured at any step, by their value at the last."""
    order = np.argsort(run.audits[0].column(measure).sign * values[:, -1], kind="stable")
    return order[np.isfinite(values[order]).any(axis=1)]


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
