"""Plotly figures as plain dicts: importing Plotly's classes would take longer than a report."""

import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, TypedDict, Unpack

import numpy as np

from repcore.report.blocks import Chart, finite

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
ABOVE_THE_PLOT = {"x": 0, "xanchor": "left", "y": 1.01, "yanchor": "bottom"}

_SYMBOLS = ("circle", "diamond", "square")
MAX_GROUPS = len(COLOURS) * len(_SYMBOLS)
# Past this, a browser stalls on a drawing with an element for each point.
_MAX_DRAWN_POINTS = 5000
_LABEL_CANDIDATES = 300
# A label's height and a character's width, as shares of the plotting area.
_LABEL_HEIGHT, _CHARACTER_WIDTH = 0.06, 0.009

Values = Iterable[Any]


class Captions(TypedDict, total=False):
    title: str
    caption: str
    x_title: str
    y_title: str
    # A format such as ".0%", which Python and Plotly write alike.
    y_format: str


@dataclass(frozen=True)
class Series:
    """Values, with the ends of their intervals if they have any."""

    name: str
    values: Values
    low: Values | None = None
    high: Values | None = None


def scatter(
    x: Values,
    y: Values,
    labels: Values,
    groups: Values | None = None,
    fit: Sequence[Values] | None = None,
    log_x: bool = False,
    **captions: Unpack[Captions],
) -> Chart:
    """Each point is named on hover, and outlying ones in print. One with no value is left out.

    `fit` is a curve in the data's own units: its x, its y, and the edges of its band.
    """
    names = _listed(labels)
    kinds = [""] * len(names) if groups is None else _listed(groups)
    marks = [
        (across, up, str(name), "unknown" if kind is None else str(kind))
        for across, up, name, kind in zip(_numbers(x), _numbers(y), names, kinds, strict=True)
        if across is not None and up is not None and (across > 0 or not log_x)
    ]
    if len({mark[3] for mark in marks}) > MAX_GROUPS:
        marks = [(*mark[:3], "") for mark in marks]
    printed = _printed_labels(marks, log_x)
    is_dense = len(marks) > _MAX_DRAWN_POINTS
    traces = _curve(fit[0], Series("fit", *fit[1:]), "#333333") if fit else []
    for trace in traces:
        trace.update(showlegend=False, hoverinfo="skip")
    for index, kind in enumerate(sorted({mark[3] for mark in marks})):
        across, up, named, _ = zip(*(mark for mark in marks if mark[3] == kind), strict=True)
        marker = {"color": COLOURS[index % len(COLOURS)], "symbol": _SYMBOLS[index // len(COLOURS)]}
        trace = {"type": "scatter", "mode": "markers", "x": [*across], "y": [*up]}
        trace |= {"name": _escaped(kind), "showlegend": bool(kind), "text": [*map(_escaped, named)]}
        trace["hovertemplate"] = "<b>%{text}</b><br>%{x:,.6~r}, %{y}<extra></extra>"
        size = {"size": 4, "opacity": 0.5} if is_dense else {"size": 7, "opacity": 0.8}
        traces.append(trace | {"marker": marker | size})
    chart = _chart(traces, captions, "log" if log_x else "linear")
    chart.figure["layout"].update(annotations=printed, height=460)
    return chart


def bars(categories: Values, series: Sequence[Series], **captions: Unpack[Captions]) -> Chart:
    chart = _by_category(categories, series, {"type": "bar"}, captions)
    # Around bars of no height, Plotly would draw an axis from −1 to 1.
    if not any(value for trace in chart.figure["data"] for value in trace["y"]):
        chart.figure["layout"]["yaxis"]["rangemode"] = "nonnegative"
    return chart


def points(categories: Values, series: Sequence[Series], **captions: Unpack[Captions]) -> Chart:
    """As `bars`, for values whose distance from zero means nothing."""
    chart = _by_category(categories, series, {"type": "scatter", "mode": "markers"}, captions)
    # Plotly starts the axis of grouped points at zero, as it would for bars.
    ends = []
    for trace in chart.figure["data"]:
        values = np.array(trace["y"], float)
        errors = trace.get("error_y", {"array": 0, "arrayminus": 0})
        above, below = (np.array(errors[side], float) for side in ("array", "arrayminus"))
        ends += [end for end in (*values, *(values + above), *(values - below)) if np.isfinite(end)]
    if ends:
        low, high = float(min(ends)), float(max(ends))
        margin = 0.1 * (high - low or abs(high) or 1)
        chart.figure["layout"]["yaxis"]["range"] = [low - margin, high + margin]
    return chart


def sideways(chart: Chart) -> Chart:
    """`points` with the categories down the side, where a narrow page has room for their names."""
    layout = chart.figure["layout"]
    layout["xaxis"], layout["yaxis"] = layout["yaxis"], layout["xaxis"] | {"autorange": "reversed"}
    for trace in chart.figure["data"]:
        trace.update(x=trace["y"], y=trace["x"], orientation="h")
        if "error_y" in trace:
            trace["error_x"] = trace.pop("error_y")
    del layout["yaxis"]["title"]
    layout["height"] = max(240, 100 + 22 * len(chart.figure["data"][0]["y"]))
    return chart


def lines(x: Values, series: Sequence[Series], **captions: Unpack[Captions]) -> Chart:
    """`x` holds numbers, or names such as those of checkpoints."""
    places = _listed(x)
    traces = []
    for one, colour in zip(series, cycle(COLOURS), strict=False):
        traces += _curve(places, one, colour)
        traces[-1].update(mode="lines+markers", showlegend=len(series) > 1)
    is_named = any(isinstance(place, str) for place in places)
    return _chart(traces, captions, "category" if is_named else "linear")


def _escaped(text: object) -> str:
    """Plotly reads a few HTML tags in any text, links among them, and `%{x}` in some."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def _listed(values: Values) -> list[Any]:
    for method in ("to_pylist", "tolist"):
        if hasattr(values, method):
            return getattr(values, method)()
    return list(values)


def _numbers(values: Values) -> list[float | None]:
    return [finite(value) for value in _listed(values)]


def _chart(traces: list[dict[str, Any]], captions: Captions, x_type: str) -> Chart:
    def axis(title: str) -> dict[str, object]:
        grid = {"automargin": True, "gridcolor": "#e8eaed", "zerolinecolor": "#b8bdc4"}
        return grid | {"title": {"text": _escaped(title), "standoff": 10}}

    across, up = axis(captions.get("x_title", "")), axis(captions.get("y_title", ""))
    y_format = captions.get("y_format", "")
    layout = {
        "height": 360,
        "margin": {"l": 60, "r": 20, "t": 30, "b": 50},
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#1f2328"},
        "legend": {"orientation": "h", "traceorder": "normal", **ABOVE_THE_PLOT},
        "hovermode": "closest",
        "xaxis": across | {"type": x_type, "minorloglabels": "complete"},
        "yaxis": up | {"tickformat": y_format, "hoverformat": y_format or ".4~r"},
    }
    figure = {"data": traces, "layout": layout}
    return Chart(figure, captions.get("title", ""), captions.get("caption", ""))


def _by_category(
    categories: Values, series: Sequence[Series], style: dict[str, str], captions: Captions
) -> Chart:
    names = [_escaped(category) for category in _listed(categories)]
    traces = []
    for index, (one, colour) in enumerate(zip(series, cycle(COLOURS), strict=False)):
        values = _numbers(one.values)
        trace: dict[str, Any] = {
            **style,
            "name": _escaped(one.name),
            "showlegend": len(series) > 1,
            "offsetgroup": index,
            "x": names,
            "y": values,
            "marker": {"color": colour} if style["type"] == "bar" else {"color": colour, "size": 9},
        }
        if one.low is not None and one.high is not None:
            trace["error_y"] = {
                "array": _differences(_numbers(one.high), values),
                "arrayminus": _differences(values, _numbers(one.low)),
                "color": "#333333" if style["type"] == "bar" else colour,
                "thickness": 1.3,
            }
        traces.append(trace)
    chart = _chart(traces, captions, "category")
    chart.figure["layout"].update(scattermode="group", scattergap=0.6, bargap=0.35)
    chart.figure["layout"]["xaxis"]["showgrid"] = False
    return chart


def _differences(highs: list[float | None], lows: list[float | None]) -> list[float | None]:
    pairs = zip(highs, lows, strict=True)
    return [None if high is None or low is None else high - low for high, low in pairs]


def _curve(x: Values, series: Series, colour: str) -> list[dict[str, Any]]:
    places = [_escaped(place) if isinstance(place, str) else finite(place) for place in _listed(x)]
    name = _escaped(series.name)
    line = {"type": "scatter", "mode": "lines", "name": name, "legendgroup": name}
    traces: list[dict[str, Any]] = []
    if series.low is not None and series.high is not None:
        edges = zip(places, _numbers(series.low), _numbers(series.high), strict=True)
        known = [edge for edge in edges if None not in edge]
        outline = [(at, low) for at, low, _ in known] + [(at, high) for at, _, high in known[::-1]]
        faint = "rgba({}, {}, {}, 0.13)".format(*bytes.fromhex(colour[1:]))
        band = {"fill": "toself", "fillcolor": faint, "line": {"width": 0}}
        hidden = {"showlegend": False, "hoverinfo": "skip"}
        corners = {"x": [at for at, _ in outline], "y": [height for _, height in outline]}
        traces.append({**line, **band, **hidden, **corners})
    values = _numbers(series.values)
    return [*traces, {**line, "x": places, "y": values, "line": {"color": colour, "width": 2}}]


def _printed_labels(
    marks: list[tuple[float, float, str, str]], log_x: bool
) -> list[dict[str, Any]]:
    """Names for the points farthest from the middle, as many as cover no name and no point."""
    if not marks:
        return []
    places = np.array([(math.log10(x) if log_x else x, y) for x, y, _, _ in marks])
    shares = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-300)
    distances = np.linalg.norm(shares - np.median(shares, axis=0), axis=1)
    taken: list[tuple[float, float, float]] = []
    labels = []
    for index in np.argsort(-distances, kind="stable")[:_LABEL_CANDIDATES]:
        across, up = shares[index]
        name = marks[index][2]
        width = _CHARACTER_WIDTH * (len(name) + 1)
        is_right = across + width < 1
        left, right = (across, across + width) if is_right else (across - width, across)
        beside = (shares[:, 0] > left) & (shares[:, 0] < right)
        covers_point = (beside & (abs(shares[:, 1] - up) < _LABEL_HEIGHT / 2)).any()
        if covers_point or any(
            left < end and start < right and abs(up - height) < _LABEL_HEIGHT
            for start, end, height in taken
        ):
            continue
        taken.append((left, right, up))
        side = {"xanchor": "left", "xshift": 4} if is_right else {"xanchor": "right", "xshift": -4}
        text = {"text": _escaped(name), "font": {"size": 11, "color": "#57606a"}}
        x, y = places[index].tolist()
        labels.append({"x": x, "y": y, "showarrow": False, **side, **text})
    return labels
