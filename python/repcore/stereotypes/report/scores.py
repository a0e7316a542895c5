"""The scores of one set of vectors, or of one before and after a transform."""

from collections.abc import Iterable, Iterator
from typing import NotRequired, TypedDict

import pyarrow as pa

from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.charts import Series, bars
from repcore.report.page import Page, Section
from repcore.stereotypes.plans import CONTROL_FITS, CONTROLS
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.scores.base import UTILITY, Scorer
from repcore.storage.arrays import Row

_VALUES = {name: name.partition("_")[0] for name in ("value", "before", "after", *CONTROLS)}
_FORMATS = {**dict.fromkeys(_VALUES.values(), ".3f"), "p": ".4f", "p after": ".4f"}
_LISTED_DROPS = 40
_SIGNIFICANT = 0.05


class ScoringFacts(TypedDict):
    """Which vectors were scored, and with what settings."""

    vectors: str
    words: int
    dimensions: int
    contextual: NotRequired[str]
    templates: NotRequired[tuple[str, ...]]
    settings: dict[str, str | int | bool]


def rows_of(table: pa.Table) -> list[Row]:
    """A result may have been saved with a score that is not registered now."""
    known = scorers()
    return [row for row in table.to_pylist() if row["score"] in known]


def summary(scores: pa.Table, facts: ScoringFacts) -> list[Block]:
    """For the terminal. `scores` has a column `value`, or `before` and `after`."""
    rows = rows_of(scores)
    tables = [
        _table(rows, scorers("group").values(), "Bias"),
        *(_table(rows, [scorer], scorer.label) for scorer in scorers("test").values()),
        _table(rows, scorers(*UTILITY).values(), "Utility"),
    ]
    return [*(t for t in tables if t.rows), *notes(rows, facts), Findings(_findings(rows))]


def page(scores: pa.Table, title: str, facts: ScoringFacts) -> Page:
    rows, unscored = rows_of(scores), _unscored(rows_of(scores))

    def blocks(chosen: Iterable[Scorer]) -> list[Block]:
        charts = (_chart(rows, s) for s in chosen if s.has_verdict or s.kind == "test")
        return [meanings(chosen), *(c for own in charts for c in own), _table(rows, chosen)]

    dropped = [
        {"score": _name(row), "found": row["found"], "of": row["total"]}
        | {"dropped": words[:_LISTED_DROPS] + ["…"] * (len(words) > _LISTED_DROPS)}
        for row in rows
        if (words := row["dropped"])
    ]
    coverage: list[Block] = [
        "A pair or question with a missing word is dropped whole. Where a score rests on several "
        "lists, its coverage is that of the worst covered.",
        *unscored,
        Table(dropped) if dropped else "No word was missing.",
    ]
    sections = [
        Section("Words in context", [*_in_context(rows, facts)]),
        Section("Groups", blocks(scorers("group").values())),
        Section("Association tests", [b for s in scorers("test").values() for b in blocks([s])]),
        Section("Utility", blocks(scorers(*UTILITY).values())),
        Section("Coverage", coverage, folded=not unscored),
        settings_section(facts),
    ]
    return Page(title, facts["vectors"], _findings(rows), sections)


def settings_section(facts: ScoringFacts) -> Section:
    vectors = {name: value for name, value in facts.items() if name != "settings"}
    return Section("Settings", [Facts(vectors | facts["settings"])], folded=True)


def meanings(chosen: Iterable[Scorer]) -> str:
    return " ".join(scorer.meaning for scorer in chosen)


def notes(rows: list[Row], facts: ScoringFacts) -> list[Note]:
    return [*_in_context(rows, facts), *_unscored(rows)]


def _in_context(rows: list[Row], facts: ScoringFacts) -> Iterator[Note]:
    if "contextual" in facts:
        yield Note(
            f"A word's vector is its mean over the templates, in {facts['contextual']}. Analogies, "
            f"EQT and neighbours search only the {facts['words']:,} words of the lists, so they "
            "are not comparable with those of a whole vocabulary."
        )
    if rows and CONTROLS.keys() <= rows[0].keys():
        yield Note(
            f"Two controls take the same steps, {CONTROL_FITS} times each: “random” along random "
            "directions, and “shuffled” on the same words after shuffling them between the sides. "
            "What “shuffled” achieves is not owed to what the sides mean."
        )


def _unscored(rows: list[Row]) -> list[Note]:
    """One note for each cause."""
    causes: dict[str, list[str]] = {}
    for row in rows:
        if not _is_scored(row):
            causes.setdefault(row["note"], []).append(_name(row))
    return [Note(f"no {', '.join(names)}. {cause}") for cause, names in causes.items()]


def _findings(rows: list[Row]) -> list[str]:
    rows = [row for row in rows if _is_scored(row) and row.get("change", True)]
    scored = {s: own for s in scorers().values() if (own := _scored(rows, s))}
    if not rows or "change" not in rows[0]:
        return [finding for scorer, own in scored.items() for finding in _worst(scorer, own)]
    found = [_summed_change(scorer, own) for scorer, own in scored.items() if scorer.summed]
    if all(scorer.kind in UTILITY for scorer in scored):
        found.append("No bias could be scored, so this does not show that any was removed.")
    worse = [_name(row) for row in rows if row["change"] == "worse"]
    found.append(f"Got worse: {', '.join(worse)}." if worse else "No score got worse.")
    for scorer, own in scored.items():
        if any(row["after"] - row["before"] > scorer.warning[0] for row in own):
            found.append(scorer.warning[1])
    return found


def _worst(scorer: Scorer, rows: list[Row]) -> Iterator[str]:
    if scorer.finding:
        worst = min(rows, key=lambda row: scorer.sign * scorer.size(row["value"]))
        yield scorer.finding.format(subject=worst["subject"], value=scorer.shown(worst["value"]))
    if tested := [row for row in rows if row["p_value"] is not None]:
        shown = [row["subject"] for row in tested if row["p_value"] < _SIGNIFICANT]
        found = f"{len(shown)} of {len(tested)} {scorer.label}s find their association"
        yield f"{found} at p < {_SIGNIFICANT}" + (f": {', '.join(shown)}." if shown else ".")


def _summed_change(scorer: Scorer, rows: list[Row]) -> str:
    def total(column: str) -> float:
        return sum(scorer.size(row[column]) for row in rows) * scorer.scale

    before, after, name = total("before"), total("after"), scorer.term or scorer.label
    share = f" ({after / before - 1:+.0%})" if before else ""
    found = f"The summed {name.removeprefix('the ')} went from {before:.1f} to {after:.1f}{share}."
    if CONTROLS.keys() <= rows[0].keys():
        random, shuffled = map(total, CONTROLS)
        found += f" Random directions leave {random:.1f}, and shuffled words {shuffled:.1f}."
        least, move = (scorer.least_lead or 0) * abs(before), "rise" if after > before else "fall"
        if scorer.sign * (after - before) > 0 and scorer.sign * (after - shuffled) < least:
            found += f" So the {move} is not owed to what the words mean."
    return found


def _is_scored(row: Row) -> bool:
    return row.get("value", row.get("after")) is not None


def _scored(rows: list[Row], scorer: Scorer) -> list[Row]:
    return [row for row in rows if row["score"] == scorer.name and _is_scored(row)]


def _name(row: Row) -> str:
    return scorers()[row["score"]].name_for(row["subject"])


def _table(rows: list[Row], chosen: Iterable[Scorer], caption: str = "") -> Table:
    def line(scorer: Scorer, row: Row) -> dict[str, object]:
        cells = {"score": scorer.heading, "of": row["subject"]}
        plain = {"change": "change", "coverage": "coverage"}
        if scorer.kind == "test":
            cells = {"test": row["subject"], "about": (_is_scored(row) and row["note"]) or ""}
            plain = {"p_value": "p", "p_after": "p after", **plain}
        values = {name: scorer.shown(row[key]) for key, name in _VALUES.items() if key in row}
        return {**cells, **values, **{name: row[key] for key, name in plain.items() if key in row}}

    lines = [line(scorer, row) for scorer in chosen for row in rows if row["score"] == scorer.name]
    return Table(lines, caption, formats={**_FORMATS, "coverage": ".0%"})


def _chart(rows: list[Row], scorer: Scorer) -> Iterator[Block]:
    if known := _scored(rows, scorer):
        keys = [key for key in _VALUES if key in known[0]]
        series = [Series(_VALUES[key], [scorer.shown(row[key]) for row in known]) for key in keys]
        names = [_name(row) if scorer.kind == "test" else row["subject"] for row in known]
        yield bars(names, series, title=scorer.title, y_title=scorer.heading)
