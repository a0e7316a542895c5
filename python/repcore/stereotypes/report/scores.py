"""The scores of one set of vectors, or of one before and after a transform."""

from collections.abc import Iterable, Iterator
from typing import NotRequired, TypedDict

import pyarrow as pa

from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.charts import Series, bars
from repcore.report.page import Page, Section
from repcore.stereotypes.plans import CONTROL_FITS, CONTROLS
from repcore.stereotypes.report import selection
from repcore.stereotypes.report.findings import findings, is_scored, name_of, scored_by
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.scores.base import UTILITY, Scorer
from repcore.storage.arrays import Row
from repcore.wording import MISSING, span

_VALUES = {name: name.partition("_")[0] for name in ("value", "before", "after", *CONTROLS)}
_FORMATS = {**dict.fromkeys(_VALUES.values(), ".3f"), "p": ".4f", "p after": ".4f", "chance": ".2f"}
_LISTED_DROPS = 40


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


def summary(
    scores: pa.Table,
    facts: ScoringFacts,
    totals: pa.Table | None = None,
    candidates: pa.Table | None = None,
) -> list[Block]:
    """For the terminal. `scores` has a column `value`, or `before` and `after`."""
    rows = rows_of(scores)
    tables = [
        _table(rows, scorers("group").values(), "Bias"),
        *(_table(rows, [scorer], scorer.label) for scorer in scorers("test").values()),
        _table(rows, scorers(*UTILITY).values(), "Utility"),
    ]
    found = [*selection.findings(candidates), *findings(rows, totals)]
    return [*(t for t in tables if t.rows), *notes(rows, facts), Findings(found)]


def page(
    scores: pa.Table,
    title: str,
    facts: ScoringFacts,
    totals: pa.Table | None = None,
    candidates: pa.Table | None = None,
) -> Page:
    rows, unscored = rows_of(scores), _unscored(rows_of(scores))

    def blocks(chosen: Iterable[Scorer]) -> list[Block]:
        charts = (_chart(rows, s) for s in chosen if s.has_verdict or s.kind == "test")
        return [meanings(chosen), *(c for own in charts for c in own), _table(rows, chosen)]

    dropped = [
        {"score": name_of(row), "found": row["found"], "of": row["total"]}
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
        Section("How to read it", [*_how_to_read(rows, facts)]),
        Section("Groups", blocks(scorers("group").values())),
        Section("Association tests", [b for s in scorers("test").values() for b in blocks([s])]),
        Section("Utility", blocks(scorers(*UTILITY).values())),
        Section("How the default chose", selection.blocks(candidates)),
        Section("Coverage", coverage, folded=not unscored),
        settings_section(facts),
    ]
    found = [*selection.findings(candidates), *findings(rows, totals)]
    return Page(title, facts["vectors"], found, sections)


def settings_section(facts: ScoringFacts) -> Section:
    vectors = {name: value for name, value in facts.items() if name != "settings"}
    return Section("Settings", [Facts(vectors | facts["settings"])], folded=True)


def meanings(chosen: Iterable[Scorer]) -> str:
    return " ".join(scorer.meaning for scorer in chosen)


def notes(rows: list[Row], facts: ScoringFacts) -> list[Note]:
    return [*_how_to_read(rows, facts), *_unscored(rows)]


def _how_to_read(rows: list[Row], facts: ScoringFacts) -> Iterator[Note]:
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
            "What “shuffled” achieves is not owed to what the sides mean. Where 0 is ideal, the "
            "controls give the mean distance from it."
        )
    if any(row.get("low", row.get("low_after")) is not None for row in rows):
        yield Note(
            "Intervals are 95 %, from drawing the lists' words anew. 95 % of the tests with random "
            "words for attributes stay within the size under “chance”."
        )


def _unscored(rows: list[Row]) -> list[Note]:
    """One note for each cause."""
    causes: dict[str, list[str]] = {}
    for row in rows:
        if not is_scored(row):
            causes.setdefault(row["note"], []).append(name_of(row))
    return [Note(f"no {', '.join(names)}. {cause}") for cause, names in causes.items()]


def _table(rows: list[Row], chosen: Iterable[Scorer], caption: str = "") -> Table:
    def line(scorer: Scorer, row: Row) -> dict[str, object]:
        cells, last = {"score": scorer.heading, "of": row["subject"]}, "_after" * ("after" in row)
        plain = {"change": "change", "coverage": "coverage"}
        if scorer.kind == "test":
            cells = {"test": row["subject"], "about": (is_scored(row) and row["note"]) or ""}
            plain = {"p_value": "p", "p_after": "p after", **plain}
        values: dict[str, object] = {
            name: scorer.shown(row[key]) for key, name in _VALUES.items() if key in row
        }
        if f"low{last}" in row:
            ends = {end: scorer.shown(row[f"{end}{last}"]) for end in ("low", "high")}
            own: dict[str, object] = {
                name: values.pop(name) for name in ("value", "before", "after") if name in values
            }
            values = {**own, "interval": span(ends, ".3f"), **values}
        if scorer.kind == "test" and f"random_attributes{last}" in row:
            values["chance"] = row[f"random_attributes{last}"]
        return {**cells, **values, **{name: row[key] for key, name in plain.items() if key in row}}

    lines = [line(scorer, row) for scorer in chosen for row in rows if row["score"] == scorer.name]
    # A column that says nothing of any of these scores is left out.
    said = {name for line in lines for name, cell in line.items() if cell not in (None, MISSING)}
    lines = [{name: cell for name, cell in line.items() if name in said} for line in lines]
    return Table(lines, caption, formats={**_FORMATS, "coverage": ".0%"})


def _chart(rows: list[Row], scorer: Scorer) -> Iterator[Block]:
    if known := scored_by(rows, scorer):
        keys = [key for key in _VALUES if key in known[0]]
        series = [_series(known, scorer, key) for key in keys]
        names = [name_of(row) if scorer.kind == "test" else row["subject"] for row in known]
        yield bars(names, series, title=scorer.title, y_title=scorer.heading)


def _series(rows: list[Row], scorer: Scorer, key: str) -> Series:
    ending = "" if key == "value" else f"_{key}"
    values, low, high = (
        [scorer.shown(row.get(name)) for row in rows]
        for name in (key, f"low{ending}", f"high{ending}")
    )
    return Series(_VALUES[key], values, *((low, high) if any(high) else ()))
