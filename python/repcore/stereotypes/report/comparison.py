"""Methods beside their controls: the paper's two tables, bias against utility, and verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

import pyarrow as pa

from repcore.report.blocks import Block, Findings, Note, Table
from repcore.report.charts import scatter
from repcore.report.page import Page, Section
from repcore.stereotypes import debiasers
from repcore.stereotypes.debiasers.base import SHUFFLED_WORDS
from repcore.stereotypes.report.scores import ScoringFacts, meanings, rows_of, settings_section
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.scores.base import UTILITY, Kind, Scorer
from repcore.stereotypes.tables import judged_scorers
from repcore.stereotypes.treatments import DEFAULT, ORIGINAL
from repcore.storage.arrays import Row

_INTERVALS = "Each cell is the mean over the runs ± half of its 95 % interval."
#: A fall in mean utility that is worth a sentence.
_COSTLY = 0.03


def summary(scores: pa.Table, verdicts: pa.Table, notes: Sequence[Note]) -> list[Block]:
    rows, judged = rows_of(scores), rows_of(verdicts)
    # A control that is a part of a method is shown among the methods.
    shown = [row for row in rows if row["control"] in (None, row["method"])]
    averaged = [scorer for scorer in _compared("group") if not scorer.summed]
    tables = [
        _wide(_of(shown, averaged), "Bias (mean of the runs)", intervals=False),
        _wide(_of(shown, _compared(*UTILITY)), "Utility", intervals=False),
        _verdicts(judged, "Each method against the best of its controls"),
    ]
    return [*(table for table in tables if table.rows), *notes, Findings(_findings(rows, judged))]


def page(scores: pa.Table, verdicts: pa.Table, notes: Sequence[Note], facts: ScoringFacts) -> Page:
    rows, judged, groups = rows_of(scores), rows_of(verdicts), _compared("group")
    original = [row for row in rows if row["treatment"] == str(ORIGINAL) and not row["held_out"]]
    coverage = [
        {"score": scorers()[r["score"]].heading, "of": r["subject"], "coverage": r["coverage"]}
        for r in original
    ]

    def split(chosen: list[Scorer], held_out: bool = False) -> list[Table]:
        parts: dict[str, list[tuple[Scorer, Row]]] = {"Methods": [], "Controls": []}
        for scorer, row in _of(rows, chosen, held_out):
            parts["Controls" if row["control"] else "Methods"].append((scorer, row))
        return [_wide(part, caption) for caption, part in parts.items() if part]

    averaged = [scorer for scorer in groups if not scorer.summed]
    held = "The same scores on only the pairs that each run's sample left out of the fit."
    sections = [
        Section("Bias against utility", [*_plots(rows)]),
        Section("Verdicts", [_rules(), _verdicts(judged), Findings([*map(_sentence, judged)])]),
        Section("Bias", [f"{meanings(averaged)} {_INTERVALS}", *split(averaged)]),
        Section("Held-out pairs", [held, *split(groups, held_out=True)]),
        Section("Utility", [_INTERVALS, *split(_compared(*UTILITY))]),
        *(Section(s.title, [s.meaning, *split([s])]) for s in groups if s.summed),
        *(Section(s.label, [s.meaning, *split([s])], folded=True) for s in _compared("test")),
        Section("Coverage", [*notes, Table(coverage, formats={"coverage": ".0%"})], not notes),
        settings_section(facts),
    ]
    title = "Debiasing methods and their controls"
    return Page(title, facts["vectors"], _findings(rows, judged), sections)


def _compared(*kinds: Kind) -> list[Scorer]:
    return [scorer for scorer in scorers(*kinds).values() if scorer.compared]


def _rules() -> str:
    every = (*(c for debiaser in debiasers.DEBIASERS for c in debiaser.controls), SHUFFLED_WORDS)
    controls = {control.name: f"“{control.name}” {control.meaning}." for control in every}
    leads = " or ".join(
        ("{:.0%} of the original {}" if s.summed else "{} of {}").format(s.least_lead, s.label)
        for s in judged_scorers()
    )
    return (
        "A control runs a method without the knowledge that it is meant to use. "
        f"{' '.join(controls.values())} A method beats its controls if it leads the best of them, "
        f"and the original vectors, with a 95 % interval above zero and by at least {leads}."
    )


def _findings(rows: list[Row], verdicts: list[Row]) -> list[str]:
    if any(verdict["beats"] is None for verdict in verdicts):
        return ["One run gives no intervals, so no method can be said to beat its controls."]
    found = [
        f"These {verb} their controls on {_measured(scorer)}: {_by_method(chosen)}."
        for scorer in judged_scorers()
        for beats, verb in ((True, "beat"), (False, "do not beat"))
        if (chosen := [v for v in verdicts if (v["score"], v["beats"]) == (scorer.name, beats)])
    ]
    # A method has a part of itself for a control because that part is known to flatter it.
    flattered = {d.name for d in debiasers.DEBIASERS if any(c.debiaser for c in d.controls)}
    for verdict in (v for v in verdicts if v["method"] in flattered and not v["beats"]):
        scorer, rise = scorers()[verdict["score"]], verdict["value"] - verdict["original"]
        if scorer.held_out and scorer.sign * rise > scorer.least_lead:
            found.append(_sentence(verdict))
    utility = _means(rows, _compared("benchmark"))
    methods = {row["treatment"]: row for row in rows if not row["control"] and utility}
    if costly := [r for t, r in methods.items() if utility[t] < utility[str(ORIGINAL)] - _COSTLY]:
        fall = f"lower the mean of the utility scores by more than {_COSTLY}"
        found.append(f"These {fall}: {_by_method(costly)}.")
    return found


def _measured(scorer: Scorer) -> str:
    return f"held-out {scorer.label}" if scorer.held_out else scorer.term or scorer.label


def _family(row: Row) -> str:
    return row["treatment"].removesuffix(f" on {row['axes']}")


def _by_method(rows: Iterable[Row]) -> str:
    axes: dict[str, list[str]] = {}
    for row in rows:
        axes.setdefault(_family(row), []).append(row["axes"])
    return "; ".join(f"{m} on {', '.join(on)}" if any(on) else f"the {m}" for m, on in axes.items())


def _sentence(verdict: Row) -> str:
    scorer = scorers()[verdict["score"]]
    original, value, rival = (
        f"{scorer.shown(verdict[key]):.{min(_digits(scorer), 2)}f}"
        for key in ("original", "value", "rival_value")
    )
    name = "The default" if verdict["treatment"] == str(DEFAULT) else verdict["treatment"]
    verbs = {True: "beats", False: "does not beat", None: "was run too few times to beat"}
    moved = f"{name} takes {_measured(scorer)} from {original} to {value}"
    if verdict["rival"] == str(ORIGINAL):
        return f"{moved}. No control improves on the original, which it {verbs[verdict['beats']]}."
    return f"{moved}. It {verbs[verdict['beats']]} its best control ({verdict['rival']}: {rival})."


def _digits(scorer: Scorer) -> int:
    return 3 if scorer.scale == 1 else 1


def _verdicts(verdicts: list[Row], caption: str = "") -> Table:
    lines: dict[str, dict[str, object]] = {}
    formats = {}
    for verdict in verdicts:
        scorer = scorers()[verdict["score"]]
        own, rival = "held-out " * scorer.held_out + scorer.heading, f"control's {scorer.label}"
        line = lines.setdefault(verdict["treatment"], {"treatment": verdict["treatment"]})
        line[own], line[rival] = (scorer.shown(verdict[key]) for key in ("value", "rival_value"))
        line[f"beats on {scorer.label}"] = verdict["beats"]
        formats[own] = formats[rival] = f".{_digits(scorer)}f"
    return Table(list(lines.values()), caption, formats=formats)


def _of(rows: list[Row], chosen: list[Scorer], held_out: bool = False) -> list[tuple[Scorer, Row]]:
    rows = [row for row in rows if row["held_out"] == held_out]
    return [(s, r) for s in chosen for r in rows if r["score"] == s.name]


def _wide(rows: list[tuple[Scorer, Row]], caption: str, *, intervals: bool = True) -> Table:
    lines: dict[str, dict[str, object]] = {}
    for scorer, row in rows:
        line = lines.setdefault(row["treatment"], {"treatment": row["treatment"]})
        cell = _with_interval(scorer, row) if intervals else scorer.shown(row["value"])
        line[row["subject"] if scorer.summed else scorer.name_for(row["subject"])] = cell
    labels = {column: column for line in lines.values() for column in line}
    return Table(list(lines.values()), caption, labels, dict.fromkeys(labels, ".3f"))


def _with_interval(scorer: Scorer, row: Row) -> str:
    value, spec = row["value"] * scorer.scale, f".{_digits(scorer)}f"
    # The original and the default do not depend on the sample.
    reach = 0 if row["high"] is None else row["high"] * scorer.scale - value
    return f"{value:{spec}}" + (f"\xa0±{reach:{spec}}" if reach >= 1e-9 else "")


def _means(rows: list[Row], chosen: list[Scorer], held_out: bool = False) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for scorer, row in _of(rows, chosen, held_out):
        values.setdefault(row["treatment"], []).append(scorer.size(row["value"]) * scorer.scale)
    return {treatment: fmean(own) for treatment, own in values.items()}


def _plots(rows: list[Row]) -> Iterator[Block]:
    utility, across = _means(rows, _compared("benchmark")), "mean of the utility scores"
    if not utility and (whole := _compared("whole")[:1]):
        utility, across = _means(rows, whole), f"{whole[0].label} (no benchmark was given)"
    families = {row["treatment"]: "control" if row["control"] else _family(row) for row in rows}
    for scorer in judged_scorers():
        bias = _means(rows, [scorer], scorer.held_out)
        if names := [name for name in bias if name in utility]:
            caption = (
                f"{'Higher' if scorer.sign > 0 else 'Lower'} is less bias, averaged over the "
                "groups. A method that lies among the controls has gained nothing from its axis."
            )
            up = f"mean {scorer.heading}" + " on held-out pairs" * scorer.held_out
            x, y, kinds = ([of[name] for name in names] for of in (utility, bias, families))
            chart = scatter(
                x, y, names, kinds, title=scorer.title, caption=caption, x_title=across, y_title=up
            )
            for trace in chart.figure["data"]:
                if trace["name"] == "control":
                    trace["marker"].update(color="#555555", symbol="circle-open", size=10)
            yield chart
