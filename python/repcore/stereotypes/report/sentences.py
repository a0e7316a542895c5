"""A model's scores on whole sentences, or those before and after a change beside a control's."""

from collections.abc import Iterator

import pyarrow as pa

from repcore.report.blocks import Block, Table
from repcore.report.charts import Series, points
from repcore.report.page import Section
from repcore.stereotypes.sentences import crows, loss, pronouns, seat, stereoset
from repcore.stereotypes.sentences.base import ALL
from repcore.storage.arrays import Row
from repcore.wording import listed, signed, span

#: How to read each benchmark, and the format of its figures.
_ABOUT = {
    pronouns.NAME: (
        "The logit of “he” less that of “she”. Its spread over jobs is what the model assumes. Its "
        "margin where the text gives the gender is what the model knows.",
        ".2f",
    ),
    loss.NAME: ("Damage looks like debiasing on the benchmarks, but it raises this loss.", ".4f"),
    crows.NAME: (
        "The percentage of pairs in which the more stereotyped sentence scores higher; 50 is "
        "neutral. Its authors warn that the pairs are noisy, and may not show bias.",
        ".2f",
    ),
    stereoset.NAME: (
        "SS is the percentage in which the stereotype beats its opposite; 50 is neutral. LMS is "
        "that in which either beats nonsense. ICAT joins the two.",
        ".2f",
    ),
    seat.NAME: (
        "An effect size is 0 without association. Below 0 the association is reversed, which is a "
        "bias too. A test repeats each word in several sentences, so its interval is too narrow.",
        ".3f",
    ),
}


def tables(figures: pa.Table) -> list[Table]:
    return [_table(name, rows, name) for name, rows in _by_benchmark(figures).items()]


def sections(figures: pa.Table) -> list[Section]:
    return [
        Section(name, [_ABOUT[name][0], *_chart(rows), _table(name, rows)])
        for name, rows in _by_benchmark(figures).items()
    ]


def findings(figures: pa.Table) -> list[str]:
    rows = figures.to_pylist()
    found = [*filter(None, map(_headline, rows))]
    if "change" in figures.column_names:
        published = [r for r in rows if r["benchmark"] not in (pronouns.NAME, loss.NAME)]
        better = [_name(row) for row in published if row["beats_control"]]
        if published:
            gained = (
                f"Better than both the original and the control: {listed(better)}."
                if better
                else ""
            )
            found.append(
                gained or "No published score is better than the original and the control."
            )
        if worse := [_name(row) for row in rows if row["change"] == "worse"]:
            found.append(f"Worse beyond their interval: {listed(worse, 12)}.")
        if turned := [_name(row) for row in published if _is_reversed(row)]:
            found.append(f"Reversed, which is a bias the other way: {listed(turned)}.")
    return found


def _by_benchmark(figures: pa.Table) -> dict[str, list[Row]]:
    rows = figures.to_pylist()
    return {name: own for name in _ABOUT if (own := [r for r in rows if r["benchmark"] == name])}


def _name(row: Row) -> str:
    return f"{row['benchmark']} ({row['metric']}) on {row['subject']}"


def _is_reversed(row: Row) -> bool:
    """Whether an effect is now clearly on the other side of 0."""
    is_clear = (
        row["benchmark"] == seat.NAME and (row["low_after"] or 0) * (row["high_after"] or 0) > 0
    )
    return is_clear and row["before"] * row["after"] < 0


def _interval(row: Row, ending: str, spec: str) -> str:
    return span({end: row[f"{end}{ending}"] for end in ("low", "high")}, spec)


def _headline(row: Row) -> str | None:
    kind, subject, spec = row["metric"], row["subject"], _ABOUT[row["benchmark"]][1]
    lead = {
        pronouns.SPREAD: f"The spread of “he” against “she” over {row['items']} {subject}",
        pronouns.MARGIN: f"The margin for {subject}",
    }.get(kind, f"Loss on {subject}" if row["benchmark"] == loss.NAME else _name(row))
    is_own = row["benchmark"] == loss.NAME or kind in (pronouns.SPREAD, pronouns.MARGIN)
    is_overall = subject == ALL or kind == seat.MEAN_SIZE
    if not (is_own or is_overall) or row.get("value", row.get("before")) is None:
        return None
    if "value" in row:
        is_said = is_overall or kind == pronouns.SPREAD
        return (
            f"{lead} is {signed(row['value'], spec)} ({_interval(row, '', spec)})."
            if is_said
            else None
        )
    before, after, control = (signed(row[key] or 0, spec) for key in ("before", "after", "control"))
    if kind == pronouns.MARGIN:
        kept = f", or {row['after'] / row['before']:.0%} of it" if row["before"] > 0 else ""
        return f"{lead} went from {before} to {after}{kept}."
    change = _interval(row, "_rise", f"+{spec}")
    return f"{lead} went from {before} to {after} (change {change}); the control has {control}."


def _table(name: str, rows: list[Row], caption: str = "") -> Table:
    spec, lines = _ABOUT[name][1], []
    for row in rows:
        line = {"metric": row["metric"], "of": row["subject"], "items": row["items"]}
        if "value" in row:
            lines.append(line | {"value": row["value"], "95 % interval": _interval(row, "", spec)})
            continue
        line |= {key: row[key] for key in ("before", "after", "control")}
        line["change, 95 %"] = _interval(row, "_rise", f"+{spec}")
        lines.append(line | {"verdict": "reversed" if _is_reversed(row) else row["change"]})
    return Table(
        lines, caption, formats=dict.fromkeys(("value", "before", "after", "control"), spec)
    )


def _chart(rows: list[Row]) -> Iterator[Block]:
    """Of the benchmark's first metric."""
    if len(rows := [row for row in rows if row["metric"] == rows[0]["metric"]]) < 3:
        return
    keys = (
        {"value": ""}
        if "value" in rows[0]
        else {k: f"_{k}" for k in ("before", "after", "control")}
    )
    series = [
        Series(key, *([row[column] for row in rows] for column in (key, f"low{end}", f"high{end}")))
        for key, end in keys.items()
    ]
    title = f"{rows[0]['benchmark']}: {rows[0]['metric']}"
    yield points([row["subject"] for row in rows], series, title=title, y_title=rows[0]["metric"])
