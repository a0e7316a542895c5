"""The scores of one set of vectors, or of one before and after a transform."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.charts import Series, bars
from repcore.report.page import Page, Section
from repcore.stereotypes.controls import DRAWS
from repcore.stereotypes.verdicts import LEAST_GAP_LEAD

Row = Mapping[str, Any]

NAMES = {
    "gap": "gap ×1000",
    "ect": "ECT",
    "eqt": "EQT",
    "neighbors": "neighbour test",
    "weat": "WEAT",
    "analogy": "analogies",
    "similarity": "similarity",
    "mean_cosine": "mean cosine",
}
GAP_SCALE = 1000
GROUP_SCORES = ("gap", "ect", "eqt", "neighbors")
UTILITY_SCORES = ("analogy", "similarity", "mean_cosine")
MEANINGS = {
    "gap": "The stereotype gap is how far two groups differ in warmth and competence; 0 is none.",
    "ect": "ECT is 1 if both groups rank the professions alike.",
    "eqt": "EQT is the share of analogies in which swapping the group keeps the profession.",
    "neighbors": "The neighbour test is 0 if professions do not cluster by their leaning.",
    "weat": "A WEAT's effect size is 0 without association, and 0.8 counts as large.",
}

_CONTROLS = {"random_directions": "random", "shuffled_words": "shuffled"}
_VALUES = {"value": "value", "before": "before", "after": "after", **_CONTROLS}
_FORMATS = {
    **dict.fromkeys(_VALUES.values(), ".3f"),
    **dict.fromkeys(("p", "p before", "p after"), ".4f"),
    "coverage": ".0%",
}
_LISTED_DROPS = 40
_SIGNIFICANT = 0.05


def scaled(score: str, value: float | None) -> float | None:
    return value * GAP_SCALE if score == "gap" and value is not None else value


def summary(scores: pa.Table, facts: Mapping[str, object]) -> list[Block]:
    """For the terminal. `scores` has a column `value`, or `before` and `after`."""
    rows = scores.to_pylist()
    tables = [
        _table(rows, GROUP_SCORES, "Bias"),
        _table(rows, ["weat"], "WEAT"),
        _table(rows, UTILITY_SCORES, "Utility"),
    ]
    shown = (table for table in tables if table.rows)
    return [*shown, *notes(rows, facts), Findings(findings(rows))]


def page(scores: pa.Table, title: str, facts: Mapping[str, object]) -> Page:
    rows = scores.to_pylist()
    meanings = " ".join(MEANINGS[score] for score in GROUP_SCORES)
    groups: list[Block] = [meanings, *_chart(rows, "gap", "Stereotype gap")]
    groups += [*_chart(rows, "ect", "ECT"), _table(rows, GROUP_SCORES)]
    tests: list[Block] = [MEANINGS["weat"], *_chart(rows, "weat", "Effect size of each test")]
    dropped = [
        {
            "score": _name(row),
            "found": row["found"],
            "of": row["total"],
            "dropped": row["dropped"][:_LISTED_DROPS]
            + ["…"] * (row["total"] - row["found"] > _LISTED_DROPS),
        }
        for row in rows
        if row["dropped"]
    ]
    coverage: list[Block] = [
        "A pair or question with a missing word is dropped whole. Where a score rests on several "
        "lists, its coverage is that of the worst covered.",
        *unscored(rows),
        *([Table(dropped)] if dropped else ["No word was missing."]),
    ]
    sections = [
        Section("Words in context", [*_in_context(rows, facts)]),
        Section("Groups", groups),
        Section("Association tests", [*tests, _table(rows, ["weat"])]),
        Section("Utility", [_table(rows, UTILITY_SCORES)]),
        Section("Coverage", coverage, folded=not unscored(rows)),
        Section("Settings", [Facts(facts)], folded=True),
    ]
    return Page(title, str(facts["vectors"]), findings(rows), sections)


def notes(rows: list[Row], facts: Mapping[str, object]) -> list[Note]:
    return [*_in_context(rows, facts), *unscored(rows)]


def _in_context(rows: list[Row], facts: Mapping[str, object]) -> Iterator[Note]:
    if "contextual" in facts:
        yield Note(
            f"A word's vector is its mean over the templates, in {facts['contextual']}. Analogies, "
            f"EQT and neighbours search only the {facts['words']:,} words of the lists, so they "
            "are not comparable with those of a whole vocabulary."
        )
    if rows and _CONTROLS.keys() <= rows[0].keys():
        yield Note(
            f"Two controls take the same steps, {DRAWS} times each: “random” along random "
            "directions, and “shuffled” on the same words after shuffling them between the sides. "
            "What “shuffled” achieves is not owed to what the sides mean."
        )


def unscored(rows: Iterable[Row]) -> list[Note]:
    """One note for each cause."""
    causes: dict[str, list[str]] = {}
    for row in rows:
        if row.get("value", row.get("after")) is None:
            causes.setdefault(row["note"], []).append(_name(row))
    return [Note(f"no {', '.join(names)}. {cause}") for cause, names in causes.items()]


def findings(rows: list[Row]) -> list[str]:
    if "before" in rows[0]:
        return _changes([row for row in rows if row["change"]])
    found = []
    gaps, ects, tests = (_known(rows, score) for score in ("gap", "ect", "weat"))
    if gaps:
        widest = max(gaps, key=lambda row: row["value"])
        size = widest["value"] * GAP_SCALE
        found.append(f"The stereotype gap is widest for {widest['subject']}: {size:.1f} (×1000).")
    if ects:
        lowest = min(ects, key=lambda row: row["value"])
        found.append(
            f"The ranking of professions differs most by {lowest['subject']}: "
            f"ECT {lowest['value']:.2f}, where 1 is no difference."
        )
    if tested := [row for row in tests if row["p_value"] is not None]:
        shown = [row["subject"] for row in tested if row["p_value"] < _SIGNIFICANT]
        found.append(
            f"{len(shown)} of {len(tested)} WEATs find their association at p < {_SIGNIFICANT}"
            + (f": {', '.join(shown)}." if shown else ".")
        )
    return found


def _changes(rows: list[Row]) -> list[str]:
    found = []
    if gaps := [row for row in rows if row["score"] == "gap"]:
        before, after = (sum(row[when] for row in gaps) * GAP_SCALE for when in ("before", "after"))
        share = f" ({after / before - 1:+.0%})" if before else ""
        found.append(f"The summed stereotype gap went from {before:.1f} to {after:.1f}{share}.")
        if _CONTROLS.keys() <= gaps[0].keys():
            random, shuffled = (sum(row[key] for row in gaps) * GAP_SCALE for key in _CONTROLS)
            found[-1] += (
                f" Random directions leave {random:.1f}, and shuffled words {shuffled:.1f}."
            )
            if after < before and shuffled - after < LEAST_GAP_LEAD * before:
                found[-1] += " So the fall is not owed to what the words mean."
    if all(row["score"] in UTILITY_SCORES for row in rows):
        found.append("No bias could be scored, so this does not show that any was removed.")
    worse = [_name(row) for row in rows if row["change"] == "worse"]
    found.append(f"Got worse: {', '.join(worse)}." if worse else "No score got worse.")
    for row in rows:
        if row["score"] == "mean_cosine" and row["after"] - row["before"] > 0.1:
            found.append(
                "All words became more alike, which raises ECT and narrows the gap without "
                "removing any stereotype. `repcore compare` shows the controls."
            )
    return found


def _known(rows: list[Row], score: str) -> list[Row]:
    return [r for r in rows if r["score"] == score and r.get("value", r.get("after")) is not None]


def _name(row: Row) -> str:
    if row["score"] in UTILITY_SCORES:
        return "mean cosine" if row["score"] == "mean_cosine" else row["subject"]
    name = "gap" if row["score"] == "gap" else NAMES[row["score"]]
    return f"{name} {row['subject']}"


def _table(rows: list[Row], scores: Iterable[str], caption: str = "") -> Table:
    def line(row: Row) -> dict[str, Any]:
        score, is_weat = row["score"], row["score"] == "weat"
        values = {name: scaled(score, row[key]) for key, name in _VALUES.items() if key in row}
        cells = {"score": NAMES[score], "of": row["subject"]}
        if is_weat:
            is_scored = row.get("value", row.get("after")) is not None
            cells = {"test": row["subject"], "about": (is_scored and row["note"]) or ""}
            names = {"p_value": "p", "p_after": "p after"}
            values.update({label: row[key] for key, label in names.items() if key in row})
        change = {"change": row["change"]} if "change" in row else {}
        return {**cells, **values, **change, "coverage": row["coverage"]}

    return Table([line(row) for row in rows if row["score"] in scores], caption, formats=_FORMATS)


def _chart(rows: list[Row], score: str, title: str) -> list[Block]:
    if not (known := _known(rows, score)):
        return []
    series = [
        Series(name, [scaled(score, row[key]) for row in known])
        for key, name in _VALUES.items()
        if key in known[0]
    ]
    names = [_name(row) if score == "weat" else row["subject"] for row in known]
    return [bars(names, series, title=title, y_title=NAMES[score])]
