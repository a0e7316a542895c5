"""Methods beside their controls: the paper's two tables, bias against utility, and verdicts."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import pyarrow as pa

from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.charts import scatter
from repcore.report.page import Page, Section
from repcore.stereotypes.report.scores import MEANINGS, NAMES, UTILITY_SCORES, Row, scaled
from repcore.stereotypes.verdicts import LEAST_ECT_LEAD, LEAST_GAP_LEAD
from repcore.wording import MISSING

_CONTROLS = (
    "A control runs a method without the knowledge that it is meant to use. “shift” only adds the "
    "mean vector that PP adds. “random direction” keeps all but the axis's direction. “random "
    "pairs” fits on pairs of unrelated words. A method beats its controls if it leads the best of "
    "them, and the original vectors, with a 95 % interval above zero and by at least "
    f"{LEAST_ECT_LEAD} of ECT or {LEAST_GAP_LEAD:.0%} of the original gap."
)
_INTERVALS = "Each cell is the mean over the runs ± half of its 95 % interval."
_MEASURED = {"ect": "held-out ECT", "gap": "the stereotype gap"}
_FAMILIES = {"hd": "HD", "sub": "Sub", "lp": "LP", "pp": "PP", "none": "original"}
#: A fall in mean utility that is worth a sentence.
_COSTLY = 0.03


def summary(scores: pa.Table, verdicts: pa.Table, notes: Sequence[Note]) -> list[Block]:
    rows = scores.to_pylist()
    shown = [row for row in rows if row["control"] in (None, "shift")]
    tables = [
        _wide(shown, ["ect", "eqt"], "Bias (mean of the runs)", intervals=False),
        _wide(shown, UTILITY_SCORES, "Utility", intervals=False),
        _verdicts(verdicts.to_pylist(), "Each method against the best of its controls"),
    ]
    return [*(t for t in tables if t.rows), *notes, Findings(findings(rows, verdicts.to_pylist()))]


def page(
    scores: pa.Table, verdicts: pa.Table, notes: Sequence[Note], facts: Mapping[str, object]
) -> Page:
    rows, judged = scores.to_pylist(), verdicts.to_pylist()
    coverage = [
        {"score": NAMES[row["score"]], "of": row["subject"], "coverage": row["coverage"]}
        for row in rows
        if row["method"] == "none" and not row["held_out"]
    ]

    def split(scores: Iterable[str], held_out: bool = False) -> list[Block]:
        tables = (
            _wide([r for r in rows if bool(r["control"]) == is_control], scores, caption, held_out)
            for is_control, caption in ((False, "Methods"), (True, "Controls"))
        )
        return [table for table in tables if table.rows]

    bias = f"{MEANINGS['ect']} {MEANINGS['eqt']} {_INTERVALS}"
    held = "The same scores on only the pairs that each run's sample left out of the fit."
    sections = [
        Section("Bias against utility", _plots(rows)),
        Section("Verdicts", [_CONTROLS, _verdicts(judged), Findings([*map(_sentence, judged)])]),
        Section("Bias", [bias, *split(["ect", "eqt"])]),
        Section("Held-out pairs", [held, *split(["ect", "eqt"], held_out=True)]),
        Section("Utility", [_INTERVALS, *split(UTILITY_SCORES)]),
        Section("Stereotype gap", [MEANINGS["gap"], *split(["gap"])]),
        Section("WEAT", [MEANINGS["weat"], *split(["weat"])], folded=True),
        Section(
            "Coverage", [*notes, Table(coverage, formats={"coverage": ".0%"})], folded=not notes
        ),
        Section("Settings", [Facts(facts)], folded=True),
    ]
    title = "Debiasing methods and their controls"
    return Page(title, str(facts["vectors"]), findings(rows, judged), sections)


def findings(rows: list[Row], verdicts: list[Row]) -> list[str]:
    if any(verdict["beats"] is None for verdict in verdicts):
        return ["One run gives no intervals, so no method can be said to beat its controls."]
    found = []
    for score, measured in _MEASURED.items():
        judged = [verdict for verdict in verdicts if verdict["score"] == score]
        for beats, opening in (
            (True, "These beat their controls"),
            (False, "These do not beat their controls"),
        ):
            if chosen := [verdict for verdict in judged if verdict["beats"] == beats]:
                found.append(f"{opening} on {measured}: {_listed(chosen)}.")
    found += [
        _sentence(verdict)
        for verdict in verdicts
        if (verdict["method"], verdict["score"], verdict["beats"]) == ("pp", "ect", False)
        and verdict["value"] > verdict["original"] + LEAST_ECT_LEAD
    ]
    utility = _means(rows, ("analogy", "similarity"))
    methods = {row["treatment"]: row for row in rows if not row["control"]}
    if costly := [
        methods[t] for t in methods if utility and utility[t] < utility["original"] - _COSTLY
    ]:
        found.append(
            f"These lower the mean of the utility scores by more than {_COSTLY}: {_listed(costly)}."
        )
    return found


def _listed(rows: Iterable[Row]) -> str:
    axes: dict[str, list[str]] = {}
    for row in rows:
        axes.setdefault(_FAMILIES.get(row["method"], "the default"), []).append(row["axes"])
    return "; ".join(
        f"{name} on {', '.join(own)}" if any(own) else name for name, own in axes.items()
    )


def _sentence(verdict: Row) -> str:
    score = verdict["score"]
    original, value, rival = (
        f"{scaled(score, verdict[key]):.{2 if score == 'ect' else 1}f}"
        for key in ("original", "value", "rival_value")
    )
    name = "The default" if verdict["method"] == "default" else verdict["treatment"]
    outcome = {True: "beats", False: "does not beat", None: "was run too few times to beat"}
    moved = f"{name} takes {_MEASURED[score]} from {original} to {value}"
    if verdict["rival"] == "original":
        return (
            f"{moved}. No control improves on the original, which it {outcome[verdict['beats']]}."
        )
    return (
        f"{moved}. It {outcome[verdict['beats']]} its best control ({verdict['rival']}: {rival})."
    )


def _verdicts(verdicts: list[Row], caption: str = "") -> Table:
    lines: dict[str, dict[str, Any]] = {}
    for verdict in verdicts:
        score = verdict["score"]
        name = "held-out ECT" if score == "ect" else NAMES["gap"]
        short = "ECT" if score == "ect" else "gap"
        lines.setdefault(verdict["treatment"], {"treatment": verdict["treatment"]}).update(
            {
                name: scaled(score, verdict["value"]),
                f"control's {short}": scaled(score, verdict["rival_value"]),
                f"beats on {short}": verdict["beats"],
            }
        )
    formats = {
        "held-out ECT": ".3f",
        "control's ECT": ".3f",
        NAMES["gap"]: ".1f",
        "control's gap": ".1f",
    }
    return Table(list(lines.values()), caption, formats=formats)


def _wide(
    rows: list[Row],
    scores: Iterable[str],
    caption: str,
    held_out: bool = False,
    *,
    intervals: bool = True,
) -> Table:
    lines: dict[str, dict[str, Any]] = {}
    for score in scores:
        for row in (r for r in rows if r["score"] == score and r["held_out"] == held_out):
            column = f"{NAMES[score]} {row['subject']}"
            if score in (*UTILITY_SCORES, "gap"):
                column = NAMES[score] if score == "mean_cosine" else row["subject"]
            line = lines.setdefault(row["treatment"], {"treatment": row["treatment"]})
            line[column] = _with_interval(row) if intervals else row["value"]
    columns = {column for line in lines.values() for column in line}
    labels = {column: column for column in columns}
    return Table(list(lines.values()), caption, labels, dict.fromkeys(columns, ".3f"))


def _with_interval(row: Row) -> str:
    digits = 1 if row["score"] == "gap" else 3
    value, high = (scaled(row["score"], row[key]) for key in ("value", "high"))
    if value is None:
        return MISSING
    # The original and the default do not depend on the sample.
    reach = "" if high is None or high - value < 1e-9 else f"\xa0±{high - value:.{digits}f}"
    return f"{value:.{digits}f}{reach}"


def _means(rows: list[Row], scores: Sequence[str], held_out: bool = False) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for row in rows:
        if row["score"] in scores and row["held_out"] == held_out:
            values.setdefault(row["treatment"], []).append(scaled(row["score"], row["value"]) or 0)
    return {treatment: fmean(own) for treatment, own in values.items()}


def _plots(rows: list[Row]) -> list[Block]:
    utility, across = _means(rows, ("analogy", "similarity")), "mean of the utility scores"
    if not utility:
        utility, across = _means(rows, ["mean_cosine"]), "mean cosine (no benchmark was given)"
    families = {
        row["treatment"]: "control" if row["control"] else _FAMILIES.get(row["method"], "default")
        for row in rows
    }
    plots: list[Block] = []
    for bias, title, up, better in (
        (_means(rows, ["ect"], True), "ECT", "mean ECT on held-out pairs", "Higher"),
        (_means(rows, ["gap"]), "Stereotype gap", "mean gap ×1000", "Lower"),
    ):
        if names := [name for name in bias if name in utility]:
            caption = (
                f"{better} is less bias, averaged over the groups. A method that lies among the "
                "controls has gained nothing from its axis."
            )
            x, y, kinds = ([of[name] for name in names] for of in (utility, bias, families))
            chart = scatter(
                x, y, names, kinds, title=title, caption=caption, x_title=across, y_title=up
            )
            for trace in chart.figure["data"]:
                if trace["name"] == "control":
                    trace["marker"].update(color="#555555", symbol="circle-open", size=10)
            plots.append(chart)
    return plots
