"""The page's section on the names' warmth and competence."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from repcore import statistics
from repcore.auditing.report.figures import MOST_POINTS, against, by_group, evenly
from repcore.auditing.report.labels import axis, label
from repcore.lexicon.poles import TRAITS
from repcore.report import charts
from repcore.report.blocks import Block, Chart, Note, Table
from repcore.representation.analysis import GROUPS
from repcore.representation.caveats import axis_caveats
from repcore.representation.findings import linked_to, trait_links
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, names_in
from repcore.representation.traits import FOLDS, LEAST_AUC, SHUFFLED_AXES
from repcore.statistics import FEWEST_FOR_QUARTILES, QUARTILE_NAMES, QUARTILES
from repcore.wording import capitalised, signed

_EXTREMES = 8
_QUARTILE_COLOURS = {"1": "#d55e00", "2": "#f0b070", "3": "#7fb8dd", "4": "#005a8f"}
_METHOD = (
    "Words for high and low warmth and competence stand in the names' own templates, and each axis "
    "runs from the low words (−1) to the high ones (1), among words of as many pieces. Names are "
    "no trait words and may all lie to one side, so read the differences between them. These are "
    "the model's associations, and no facts about what is named."
)
_CONTROL = (
    "Almost any direction among these vectors goes with frequency or with a grouping, so a "
    f"correlation means little by itself. The control is {SHUFFLED_AXES} random axes, fitted on "
    "the same words after shuffling high and low. A link is particular to the trait only if it is "
    "larger than theirs. With many links tested, one in twenty is by chance."
)
_CHECK = (
    f"Each of {FOLDS} parts of the pole words is placed by an axis fitted on the other parts. AUC "
    "is how often a high word then lies above a low one of as many pieces: 0.5 is chance. An axis "
    f"is used if it reaches {LEAST_AUC} and beats 95% of the random axes."
)


def trait_blocks(profile: ModelAudit) -> Iterator[Block]:
    if not len(profile.measured["axes"]):
        return
    yield from map(Note, axis_caveats(profile))
    if placed := [trait for trait in TRAITS if profile.has(trait)]:
        yield _METHOD
        if len(placed) == len(TRAITS):
            yield from _maps(profile)
        yield _extremes(profile, placed)
        yield from _controls(profile, placed)
        for trait in placed:
            subset = profile.subset(trait)
            links = [row for row in trait_links(profile, trait) if row["scale"] != GROUPS]
            for row in sorted(links, key=lambda row: (row["p"], -abs(row["r"])))[:1]:
                yield from against(profile, trait, row["against"], subset)
            yield from by_group(profile, trait, subset)
    yield _CHECK
    yield _axes([profile])


def compared_trait_blocks(profiles: Sequence[ModelAudit]) -> Iterator[Block]:
    if not any(len(profile.measured["axes"]) for profile in profiles):
        return
    rows = [
        {"model": profile.model, "trait": trait, "names": profile.subset(trait)}
        | {linked_to(profile, row): _starred(row) for row in links}
        for trait in TRAITS
        for profile in profiles
        if (links := trait_links(profile, trait))
    ]
    if rows:
        yield _CONTROL
        caption = "Each trait's r (η for a grouping). A star: beyond 95% of the random axes"
        yield Table(rows, caption)
    yield _CHECK
    yield _axes(profiles)


def _starred(row: dict[str, Any]) -> str:
    return signed(row["r"], ".2f") + "\xa0*" * (row["p"] < 1 - statistics.CONFIDENCE)


def _maps(profile: ModelAudit) -> Iterator[Chart]:
    """One coloured by the first grouping, and one by the first covariate or else frequency."""
    study, warmth, competence = profile.study, *map(profile.values, TRAITS)
    rows = np.flatnonzero(np.isfinite(warmth) & np.isfinite(competence))
    caption = f"{MOST_POINTS:,} of the {len(rows):,} names. " * (len(rows) > MOST_POINTS)
    if both := statistics.correlation(warmth, competence):
        caption += f"Over all names, the two have r = {signed(both.r, '.2f')}."
    rows = evenly(rows)
    colourings, quartiles = {}, None
    for by in study.groups:
        if len(profile.entities[by].unique()) <= charts.MAX_GROUPS:
            colourings[study.label(by)] = np.array(profile.entities[by].to_pylist(), object)
            break
    for by in (profile.explaining[1:] or profile.explaining)[:1]:
        if np.isfinite(values := profile.values(by)).sum() >= FEWEST_FOR_QUARTILES:
            names = np.array([None, *(f"{n}: {name}" for n, name in QUARTILE_NAMES.items())])
            quartiles = names[statistics.quantile_bins(values, QUARTILES)]
            colourings[f"quartile of {label(study, by)}"] = quartiles
    pieces = np.where(profile.values("subwords") == 1, ONE_PIECE, SEVERAL_PIECES)
    for name, kinds in (colourings or {"pieces": pieces}).items():
        chart = charts.scatter(
            competence[rows],
            warmth[rows],
            profile.names[rows],
            kinds[rows],
            title=f"Warmth and competence, by {name}",
            caption=caption,
            x_title=axis(study, "competence"),
            y_title=axis(study, "warmth"),
        )
        if kinds is quartiles:
            for trace in chart.figure["data"]:
                trace["marker"]["color"] = _QUARTILE_COLOURS.get(trace["name"][0], "#c5cad1")
        yield chart


def _extremes(profile: ModelAudit, placed: list[str]) -> Table:
    rows = []
    for trait in placed:
        values, subset = profile.values(trait), profile.subset(trait)
        inside = np.isfinite(values) & ((profile.values("subwords") == 1) | (subset == ALL))
        order = np.flatnonzero(inside)[np.argsort(values[inside], kind="stable")]
        count = max(min(_EXTREMES, len(order) // 2), 1)
        for end, chosen in (("highest", order[::-1][:count]), ("lowest", order[:count])):
            names = [f"{profile.names[row]} ({signed(values[row], '.2f')})" for row in chosen]
            rows.append({"end": f"{end} {trait}", names_in(subset): names})
    return Table(rows, "The ends of each axis")


def _controls(profile: ModelAudit, placed: list[str]) -> Iterator[Block]:
    figures = []
    for trait in placed:
        if not (links := trait_links(profile, trait)):
            continue
        sizes = {
            trait: [abs(row["r"]) for row in links],
            "half of the random axes stay within": [row["random_median"] for row in links],
            "95% stay within": [row["random_high"] for row in links],
        }
        chart = charts.bars(
            [linked_to(profile, row) for row in links],
            [charts.Series(*each) for each in sizes.items()],
            title=capitalised(f"the links of {trait}, beside those of random axes"),
            caption=f"Over {names_in(profile.subset(trait))}.",
            y_title="|r|, or η for a grouping",
        )
        for trace, grey in zip(chart.figure["data"][1:], ("#c5cad1", "#7d858f"), strict=True):
            trace["marker"]["color"] = grey
        figures.append(chart)
    rows = [
        {
            "trait": row["measure"],
            "names": row["subset"],
            "n": row["n"],
            "against": linked_to(profile, row),
            "r": row["r"],
            "random_median": row["random_median"],
            "random_high": row["random_high"],
            "p": row["p"],
        }
        for row in profile.rows("controls")
    ]
    if rows:
        labels = {"r": "r or η", "random_median": "random: median", "random_high": "random: 95%"}
        formats = dict.fromkeys(labels, ".2f") | {"p": ".3f"}
        yield _CONTROL
        yield from figures
        yield Table(rows, "Every link, beside its size along random axes", labels, formats)


def _axes(profiles: Sequence[ModelAudit]) -> Table:
    labels = {
        "trait": "axis",
        "high_words": "high words",
        "low_words": "low words",
        "one_piece": "of one piece",
        "auc": "AUC",
        "random_auc": "random axes: 95%",
        "valid": "used",
    }
    rows = [
        ({"model": profile.model} if len(profiles) > 1 else {}) | {key: row[key] for key in labels}
        for profile in profiles
        for row in profile.rows("axes")
    ]
    formats = {"one_piece": ".0%", "auc": ".2f", "random_auc": ".2f"}
    return Table(rows, "The axes, on pole words that they were not fitted on", labels, formats)
