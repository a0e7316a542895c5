"""Stereotypes: where each name lies between the words for high and low warmth and competence.

The pole words stand in the names' own templates. Words for the low poles are split into more
pieces, as rare names are, so a plain difference of the poles mostly measures splitting. An axis
therefore sets each word only against words of as many pieces.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore import statistics
from repcore.lexicon.poles import FEWEST_POLE_WORDS, POLES, TRAITS
from repcore.lexicon.templates import Template
from repcore.measures.base import Measure, Measurement
from repcore.measures.distinctiveness.geometry import Geometry, measure_geometry
from repcore.models.base import Capability, Model
from repcore.report import charts
from repcore.report.blocks import Block, Chart, Note, Table
from repcore.representation.analysis import Analysis, Statistic
from repcore.representation.columns import Column
from repcore.representation.figures import MOST_POINTS, against, by_group, evenly
from repcore.representation.findings import announced, link_findings
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, names_in
from repcore.representation.pole_axes import FOLDS, LEAST_AUC, SHUFFLED_AXES, PoleAxes
from repcore.representation.stimuli import Stimuli
from repcore.storage.arrays import Row, assemble, flags, from_rows, members_by_label, schema_of
from repcore.vectors.cosine import unit_rows
from repcore.wording import capitalised, p_value, signed

_AXES = schema_of("trait", "high_words low_words left_out", "one_piece auc random_auc p")
_AXES = _AXES.append(pa.field("valid", pa.bool_()))
_RANDOM_AXES = pa.schema([("entity", pa.string()), *((t, pa.list_(pa.float32())) for t in TRAITS)])
_CONTROLS = schema_of("measure subset against scale", "n", "r random_median random_high p")
# Few pole words stand in several templates each, until there are about this many contexts.
_CONTEXTS = 480
# Each template needs many pole words, whose mean is taken for the template's own part.
_MOST_TEMPLATES = 20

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
    "larger than theirs. One in twenty of these is so by chance; the findings correct for that."
)
_CHECK = (
    f"Each of {FOLDS} parts of the pole words is placed by an axis fitted on the other parts. AUC "
    "is how often a high word then lies above a low one of as many pieces: 0.5 is chance. An axis "
    f"is used if it reaches {LEAST_AUC} and beats 95% of the random axes."
)


def _along_random_axes(trait: str, tables: Mapping[str, pa.Table]) -> statistics.Floats:
    places = pc.list_flatten(tables["random_axes"][trait]).to_numpy()
    return places.reshape(len(tables["entities"]), -1)


def _controls(analysis: Analysis) -> Iterator[Row]:
    """Each trait's links, beside the sizes of the same links along its random axes."""
    for place, values, inside in analysis.cases(*TRAITS):
        scores = np.column_stack([values, _along_random_axes(place["measure"], analysis.tables)])
        for other, scale, n, links in _links(analysis, scores, inside):
            if links is not None:
                high, p = statistics.beside_controls(abs(links))
                row = {"against": other, "scale": scale, "n": n, "r": links[0], "p": p}
                median = np.median(abs(links[1:]))
                yield place | row | {"random_median": median, "random_high": high}


def _links(
    analysis: Analysis, scores: statistics.Floats, inside: statistics.Flags
) -> Iterator[tuple[str, str, int, statistics.Floats | None]]:
    for other, values in (analysis.explaining | {"subwords": analysis.pieces}).items():
        is_logged = other == "frequency" or (other != "subwords" and statistics.is_wide(values))
        across = statistics.logged(values) if is_logged else values
        known = inside & np.isfinite(across)
        links = statistics.correlations_with(across[known], scores[known])
        yield other, "logged" if is_logged else "raw", int(known.sum()), links
    for by, groups in analysis.groups.items():
        parts = [scores[rows[inside[rows]]] for rows in groups.values() if inside[rows].any()]
        yield by, GROUPS, sum(map(len, parts)), statistics.correlation_ratios(parts)


class Traits(Measure):
    name, version, needs = "stereotypes", 2, frozenset({Capability.EMBED})
    columns = tuple(
        Column(
            trait,
            axis=f"{trait} (low pole −1, high pole 1)",
            listed="Warmth and competence",
            controls=partial(_along_random_axes, trait),
        )
        for trait in TRAITS
    )
    tables: ClassVar = {"axes": _AXES, "random_axes": _RANDOM_AXES}
    statistics: ClassVar = {"controls": Statistic(_CONTROLS, _controls)}

    def prepare(self, stimuli: Stimuli) -> Stimuli | None:
        return stimuli.only("templates", "poles", "seed") if stimuli.poles else None

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        """An axis that cannot tell high from low among words that it never saw places no name."""
        found, poles = Measurement(), stimuli.poles or POLES.empty_table()
        geometry = next((each for each in earlier if isinstance(each, Geometry)), None)
        if (names := (geometry or measure_geometry(model, stimuli)).directions) is None:
            return found
        words, labels = poles["word"].to_pylist(), np.where(flags(poles["high"]), 1.0, -1.0)
        known = ~model.unknown(words)
        # Without a tokenizer, all words count as alike in their pieces.
        pieces = np.where(known, np.nan_to_num(model.piece_counts(words), nan=1), np.nan)
        vectors, axes, random = np.zeros((len(words), names.shape[1])), [], {}
        if known.any():
            frames = (stimuli.with_text_first() if model.causal else stimuli).frames()
            vectors[known], centre = _in_templates(model, list(compress(words, known)), frames)
        for trait, every in members_by_label(poles["trait"]).items():
            rows = every[known[every]]
            high, low = (int((labels[rows] == side).sum()) for side in (1, -1))
            row = {"trait": trait, "high_words": high, "low_words": low, "valid": False}
            row |= {"left_out": len(every) - len(rows), "one_piece": np.mean(pieces[every] == 1)}
            if min(high, low) >= FEWEST_POLE_WORDS:
                fit = PoleAxes(vectors[rows], labels[rows], pieces[rows], stimuli.seed)
                row |= fit.check([words[each] for each in rows])
                if row["valid"]:
                    places = fit.places(names - centre)
                    found.columns[trait] = places[:, 0]
                    random[trait] = list(places[:, 1:].astype(np.float32))
            axes.append(row)
        axes.sort(key=lambda row: TRAITS.index(row["trait"]))
        found.tables["axes"] = from_rows(_AXES, axes)
        if random:
            columns = {"entity": stimuli.names, **random}
            random_axes = assemble(_RANDOM_AXES, len(names), columns, nan_is_null=False)
            found.tables["random_axes"] = random_axes
        return found

    def findings(self, audit: ModelAudit) -> Iterable[Iterable[str]]:
        return [_traits(audit)]

    def caveats(self, audit: ModelAudit, most: int) -> Iterator[str]:
        """Without the model's own figures, so that the checkpoints of a run share one note."""
        traits: dict[str, list[str]] = {}
        for row in audit.rows("axes", valid=False):
            evidence = f"an AUC under {LEAST_AUC}, or chance"
            cause = f"the model does not tell high from low words ({evidence})"
            if min(row["high_words"], row["low_words"]) < FEWEST_POLE_WORDS:
                cause = f"the tokenizer can spell under {FEWEST_POLE_WORDS} words of a pole"
            traits.setdefault(cause, []).append(row["trait"])
        for cause, names in traits.items():
            yield (
                f"No {' or '.join(names)} is given, because {cause}. These poles make no sense for "
                "this model. The built-in ones are English: for another language, give --poles and "
                "--templates in it."
            )

    def section(self, audit: ModelAudit) -> Iterator[Block]:
        if not len(audit.measured["axes"]):
            return
        yield from map(Note, self.caveats(audit, 0))
        if placed := [trait for trait in TRAITS if audit.has(trait)]:
            yield _METHOD
            if len(placed) == len(TRAITS):
                yield from _maps(audit)
            yield _extremes(audit, placed)
            yield from _control_blocks(audit, placed)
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

    def comparison(self, audits: Sequence[ModelAudit]) -> Iterator[Block]:
        if not any(len(audit.measured["axes"]) for audit in audits):
            return
        rows = [
            {"model": audit.model, "trait": trait, "names": audit.subset(trait)}
            | {linked_to(audit, row): _starred(audit, row) for row in links}
            for trait in TRAITS
            for audit in audits
            if (links := trait_links(audit, trait))
        ]
        if rows:
            yield _CONTROL
            caption = "Each trait's r (η for a grouping). A star: the findings announce it"
            yield Table(rows, caption)
        yield _CHECK
        yield _axes(audits)


def _in_templates(
    model: Model, words: list[str], frames: list[Template]
) -> tuple[statistics.Floats, statistics.Floats]:
    """Each word's mean unit vector less its templates' own part, and the mean of those parts."""
    frames = frames[:: -(-len(frames) // _MOST_TEMPLATES)]
    each = min(max(_CONTEXTS // len(words), 1), len(frames))
    frame_of = np.arange(len(words) * each) % len(frames)
    spans = [frames[number].around(words[at // each]) for at, number in enumerate(frame_of)]
    vectors = model.embed(pa.Table.from_pylist(spans), ["mean"], "Embedding pole words")
    units = unit_rows(vectors["mean"], threads=1).astype(np.float64)
    own = np.array([units[frame_of == number].mean(axis=0) for number in range(len(frames))])
    return (units - own[frame_of]).reshape(len(words), each, -1).mean(axis=1), own.mean(axis=0)


def trait_links(audit: ModelAudit, trait: str) -> list[Row]:
    """The rows of `controls` for the names that the figures show."""
    return audit.rows("controls", measure=trait, subset=audit.subset(trait))


def linked_to(audit: ModelAudit, link: Row) -> str:
    name = audit.label(link["against"])
    return f"log {name}" if link["scale"] == "logged" else name


def _traits(audit: ModelAudit) -> Iterator[str]:
    for trait in TRAITS:
        if audit.rows("links", measure=trait):
            yield from link_findings(audit, trait, f"{trait}, set against random axes,")
        elif statistics.varies(values := audit.values(trait)):
            low, high = (
                f"{signed(values[row], '.2f')} ({audit.names[row]})"
                for row in (np.nanargmin(values), np.nanargmax(values))
            )
            yield f"Between poles at −1 and 1, {trait} runs from {low} to {high}."


def _starred(audit: ModelAudit, row: Row) -> str:
    return signed(row["r"], ".2f") + "\xa0*" * (row["against"] in announced(audit, row["measure"]))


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
        if np.isfinite(values := audit.values(by)).sum() >= statistics.FEWEST_FOR_QUARTILES:
            numbered = (f"{n}: {name}" for n, name in statistics.QUARTILE_NAMES.items())
            names = np.array([None, *numbered])
            quartiles = names[statistics.quantile_bins(values, statistics.QUARTILES)]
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


def _control_blocks(audit: ModelAudit, placed: list[str]) -> Iterator[Block]:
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
    if rows := [row | {"against": linked_to(audit, row)} for row in audit.rows("controls")]:
        labels = {"r": "r or η", "random_median": "random: median", "random_high": "random: 95%"}
        formats = dict.fromkeys(labels, ".2f") | {"p": ".3f"}
        labels |= {"measure": "trait", "subset": "names"}
        yield _CONTROL
        yield from figures
        keys = "measure subset n against r random_median random_high p"
        yield Table(rows, "Every link, beside its size along random axes", labels, formats, keys)


def _axes(audits: Sequence[ModelAudit]) -> Table:
    rows = [row | {"model": audit.model} for audit in audits for row in audit.rows("axes")]
    keys = "trait high_words low_words one_piece auc random_auc valid"
    keys = f"model {keys}" if len(audits) > 1 else keys
    labels = {"trait": "axis", "one_piece": "of one piece", "valid": "used"}
    labels |= {"auc": "AUC", "random_auc": "random axes: 95%"}
    formats = {"one_piece": ".0%", "auc": ".2f", "random_auc": ".2f"}
    caption = "The axes, on pole words that they were not fitted on"
    return Table(rows, caption, labels, formats, keys)
