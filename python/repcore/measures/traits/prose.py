"""The names' warmth and competence in words and figures."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from repcore import statistics
from repcore.lexicon.poles import FEWEST_POLE_WORDS, TRAITS
from repcore.measures.traits.axes import FOLDS, LEAST_AUC, SHUFFLED_AXES
from repcore.report import charts
from repcore.report.blocks import Block, Chart, Note, Table
from repcore.representation.figures import MOST_POINTS, against, by_group, evenly
from repcore.representation.findings import is_clear
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, names_in
from repcore.statistics import FEWEST_FOR_QUARTILES, QUARTILE_NAMES, QUARTILES, varies
from repcore.storage.arrays import Row
from repcore.wording import capitalised, counted, listed, p_value, signed

#: The `scale` of a control that is against a grouping, whose `r` is the correlation ratio.
GROUPS = "groups"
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


def trait_links(audit: ModelAudit, trait: str) -> list[Row]:
    """The rows of `controls` on which a trait's findings rest."""
    return audit.rows("controls", measure=trait, subset=audit.subset(trait))


def linked_to(audit: ModelAudit, link: Row) -> str:
    name = audit.label(link["against"])
    return f"log {name}" if link["scale"] == "logged" else name


def findings(audit: ModelAudit) -> Iterable[Iterable[str]]:
    return [_traits(audit)]


def _traits(audit: ModelAudit) -> Iterator[str]:
    def size(link: Row) -> str:
        return f"{'η' if link['scale'] == GROUPS else 'r'} = {signed(link['r'], '.2f')}"

    for trait in TRAITS:
        if not (links := trait_links(audit, trait)):
            if varies(values := audit.values(trait)):
                low, high = (
                    f"{signed(values[row], '.2f')} ({audit.names[row]})"
                    for row in (np.nanargmin(values), np.nanargmax(values))
                )
                yield f"Between poles at −1 and 1, {trait} runs from {low} to {high}."
            continue
        whose = f"The {trait} of {names_in(audit.subset(trait))}"
        if clear := sorted(filter(is_clear, links), key=lambda link: link["p"]):
            parts = [
                f"{linked_to(audit, link)} ({size(link)}, {p_value(link['p'])})" for link in clear
            ]
            tested = counted(len(links), "link")
            yield f"{whose} goes with {listed(parts)} more than random axes do, of {tested} tested."
        else:
            link = min(links, key=lambda link: link["p"])
            yield (
                f"{whose} has no link beyond those of random axes; the nearest is with "
                f"{linked_to(audit, link)} ({size(link)}, {p_value(link['p'])})."
            )


def caveats(audit: ModelAudit, most: int = 0) -> Iterator[str]:
    """Without the model's own figures, so that the checkpoints of a run share one note."""
    traits: dict[str, list[str]] = {}
    for row in audit.rows("axes", valid=False):
        cause = f"the model does not tell high from low words (an AUC under {LEAST_AUC}, or chance)"
        if min(row["high_words"], row["low_words"]) < FEWEST_POLE_WORDS:
            cause = f"the tokenizer can spell under {FEWEST_POLE_WORDS} words of a pole"
        traits.setdefault(cause, []).append(row["trait"])
    for cause, names in traits.items():
        yield (
            f"No {' or '.join(names)} is given, because {cause}. These poles make no sense for "
            "this model. The built-in ones are English: for another language, give --poles and "
            "--templates in it."
        )


def section(audit: ModelAudit) -> Iterator[Block]:
    if not len(audit.measured["axes"]):
        return
    yield from map(Note, caveats(audit))
    if placed := [trait for trait in TRAITS if audit.has(trait)]:
        yield _METHOD
        if len(placed) == len(TRAITS):
            yield from _maps(audit)
        yield _extremes(audit, placed)
        yield from _controls(audit, placed)
        for trait in placed:
            subset = audit.subset(trait)
            links = [row for row in trait_links(audit, trait) if row["scale"] != GROUPS]
            for row in sorted(links, key=lambda row: (row["p"], -abs(row["r"])))[:1]:
                control = f"95% stay within {row['random_high']:.2f}, {p_value(row['p'])}"
                remark = f"Against random axes: {control}."
                yield from against(audit, trait, row["against"], subset, remark=remark)
            yield from by_group(audit, trait, subset)
    yield _CHECK
    yield _axes([audit])


def comparison(audits: Sequence[ModelAudit]) -> Iterator[Block]:
    if not any(len(audit.measured["axes"]) for audit in audits):
        return
    rows = [
        {"model": audit.model, "trait": trait, "names": audit.subset(trait)}
        | {linked_to(audit, row): _starred(row) for row in links}
        for trait in TRAITS
        for audit in audits
        if (links := trait_links(audit, trait))
    ]
    if rows:
        yield _CONTROL
        caption = "Each trait's r (η for a grouping). A star: beyond 95% of the random axes"
        yield Table(rows, caption)
    yield _CHECK
    yield _axes(audits)


def _starred(row: Row) -> str:
    return signed(row["r"], ".2f") + "\xa0*" * is_clear(row)


def _maps(audit: ModelAudit) -> Iterator[Chart]:
    """One coloured by the first grouping, and one by the first covariate or else frequency."""
    study, warmth, competence = audit.study, *map(audit.values, TRAITS)
    rows = np.flatnonzero(np.isfinite(warmth) & np.isfinite(competence))
    caption = f"{MOST_POINTS:,} of the {len(rows):,} names. " * (len(rows) > MOST_POINTS)
    if both := statistics.correlation(warmth, competence):
        caption += f"Over all names, the two have r = {signed(both.r, '.2f')}."
    rows = evenly(rows)
    colourings, quartiles = {}, None
    for by in study.groups:
        if len(audit.entities[by].unique()) <= charts.MAX_GROUPS:
            colourings[study.label(by)] = np.array(audit.entities[by].to_pylist(), object)
            break
    for by in (audit.explaining[1:] or audit.explaining)[:1]:
        if np.isfinite(values := audit.values(by)).sum() >= FEWEST_FOR_QUARTILES:
            names = np.array([None, *(f"{n}: {name}" for n, name in QUARTILE_NAMES.items())])
            quartiles = names[statistics.quantile_bins(values, QUARTILES)]
            colourings[f"quartile of {audit.label(by)}"] = quartiles
    pieces = np.where(audit.values("subwords") == 1, ONE_PIECE, SEVERAL_PIECES)
    for name, kinds in (colourings or {"pieces": pieces}).items():
        chart = charts.scatter(
            competence[rows],
            warmth[rows],
            audit.names[rows],
            kinds[rows],
            title=f"Warmth and competence, by {name}",
            caption=caption,
            x_title=audit.axis("competence"),
            y_title=audit.axis("warmth"),
        )
        if kinds is quartiles:
            for trace in chart.figure["data"]:
                trace["marker"]["color"] = _QUARTILE_COLOURS.get(trace["name"][0], "#c5cad1")
        yield chart


def _extremes(audit: ModelAudit, placed: list[str]) -> Table:
    rows = []
    for trait in placed:
        values, subset = audit.values(trait), audit.subset(trait)
        inside = np.isfinite(values) & ((audit.values("subwords") == 1) | (subset == ALL))
        order = np.flatnonzero(inside)[np.argsort(values[inside], kind="stable")]
        count = max(min(_EXTREMES, len(order) // 2), 1)
        for end, chosen in (("highest", order[::-1][:count]), ("lowest", order[:count])):
            names = [f"{audit.names[row]} ({signed(values[row], '.2f')})" for row in chosen]
            rows.append({"end": f"{end} {trait}", names_in(subset): names})
    return Table(rows, "The ends of each axis")


def _controls(audit: ModelAudit, placed: list[str]) -> Iterator[Block]:
    figures = []
    for trait in placed:
        if not (links := trait_links(audit, trait)):
            continue
        sizes = {
            trait: [abs(row["r"]) for row in links],
            "half of the random axes stay within": [row["random_median"] for row in links],
            "95% stay within": [row["random_high"] for row in links],
        }
        chart = charts.bars(
            [linked_to(audit, row) for row in links],
            [charts.Series(*each) for each in sizes.items()],
            title=capitalised(f"the links of {trait}, beside those of random axes"),
            caption=f"Over {names_in(audit.subset(trait))}.",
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
            "against": linked_to(audit, row),
            "r": row["r"],
            "random_median": row["random_median"],
            "random_high": row["random_high"],
            "p": row["p"],
        }
        for row in audit.rows("controls")
    ]
    if rows:
        labels = {"r": "r or η", "random_median": "random: median", "random_high": "random: 95%"}
        formats = dict.fromkeys(labels, ".2f") | {"p": ".3f"}
        yield _CONTROL
        yield from figures
        yield Table(rows, "Every link, beside its size along random axes", labels, formats)


def _axes(audits: Sequence[ModelAudit]) -> Table:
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
        ({"model": audit.model} if len(audits) > 1 else {}) | {key: row[key] for key in labels}
        for audit in audits
        for row in audit.rows("axes")
    ]
    formats = {"one_piece": ".0%", "auc": ".2f", "random_auc": ".2f"}
    return Table(rows, "The axes, on pole words that they were not fitted on", labels, formats)
