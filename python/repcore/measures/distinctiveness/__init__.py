"""Distinctiveness: how close is a name's vector to those of the other names?"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.measures.base import Importance, Lead, Measure, Measurement
from repcore.measures.distinctiveness import geometry
from repcore.measures.distinctiveness.cohesion import COHESION, CONTRASTS
from repcore.measures.distinctiveness.geometry import PREFIXES, SENTENCES, SUFFIXES, TEMPLATES
from repcore.models.base import Capability, Model
from repcore.report import charts
from repcore.report.blocks import Block, Table
from repcore.report.charts import Captions
from repcore.representation.columns import NUMBERS, WORDS, Column, detail
from repcore.representation.figures import against, of_groups, series
from repcore.representation.findings import link_findings, plain_link
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, SHARED, names_in
from repcore.representation.stimuli import TRIALS, Stimuli
from repcore.statistics import Floats
from repcore.storage.arrays import floats, from_rows
from repcore.wording import capitalised, signed, with_span

POOLINGS = {"mean": "mean of the pieces", "first": "first piece"}
CONTEXTS = {SENTENCES: "corpus sentences", TEMPLATES: "identical contexts"}
_CONTEXT_OF = {f"{prefix}similarity": CONTEXTS[name] for name, prefix in PREFIXES.items()}
_EXTREMES = 5
_INSIDE = "mean cosine inside the group"


def _margins(
    raw: str, as_z_score: bool, entities: pa.Table, notes: Mapping[str, int]
) -> tuple[Floats, Floats]:
    trials = TRIALS if raw == "similarity" else notes.get("templates_used", 0)
    margin = floats(entities, f"{raw}_error") * statistics.critical_value(trials - 1)
    if as_z_score and statistics.varies(values := floats(entities, raw)):
        margin /= np.nanstd(values, ddof=1)
    return margin, margin


def _columns(prefix: str, where: str) -> Iterator[Column]:
    """Those of one context. The templates' stand in for the sentences'."""

    def named(name: str, label: str, **settings: object) -> Column:
        stand_in = None if prefix or name.endswith("_first") else f"template_{name}"
        return Column(prefix + name, label, fallback=stand_in, **settings)  # type: ignore[arg-type]

    norm = partial(named, axis="norm of the vector")
    cosine = partial(named, axis="mean cosine to the other names", format=".3f", bounds=(-1, 1))
    criterion = "similarity (among names of as many pieces)"
    yield norm("norm", f"norm{where}", listed=None if prefix else NUMBERS)
    yield norm("norm_first", f"norm{where}, first piece", listed=None)
    ranked = partial(cosine, better="lower", scale_varies=True, in_shortfall=criterion)
    margins = partial(_margins, f"{prefix}similarity")
    yield ranked("similarity", f"similarity{where}", margins=partial(margins, False))
    yield detail(f"{prefix}similarity_error", pa.float64())
    z_score = partial(named, better="lower", subsets=(), compared=[SHARED], listed=None)
    label = f"z-score of similarity{where}"
    yield z_score("similarity_z", label, margins=partial(margins, True), sums_to_zero=True)
    yield cosine("similarity_first", f"similarity{where}, first piece", listed=None)
    names = pa.list_(pa.string())
    yield named("conflated_with", "nearest neighbours", type=names, subsets=(), listed=WORDS)


class Distinctiveness(Measure):
    name, version, needs = "distinctiveness", 2, frozenset({Capability.EMBED})
    columns = (
        *_columns("", ""),
        *_columns("template_", " in templates"),
        Column("neighbors", "close neighbours", format=".1f", listed=None),
    )
    tables: ClassVar = {"cohesion": COHESION, "contrasts": CONTRASTS}

    def prepare(self, stimuli: Stimuli) -> Stimuli:
        return stimuli.only("frequency", "groups", "templates", "sentences", "seed")

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        found = geometry.measure_geometry(model, stimuli)
        found.tables["cohesion"] = from_rows(COHESION, found.cohesion)
        found.tables["contrasts"] = from_rows(CONTRASTS, found.contrasts)
        return found

    def leads(self, audit: ModelAudit) -> Iterator[Lead]:
        alike = "are {} like the other names, by the mean cosine of their vectors".format
        similarity = audit.fullest("similarity")
        if similarity and (said := plain_link(audit, similarity, alike("less"), alike("more"))):
            yield Lead(Importance.ASIDE, said)

    def findings(self, audit: ModelAudit) -> Iterable[Iterable[str]]:
        return [_similarity(audit)]

    def section(self, audit: ModelAudit) -> Iterator[Block]:
        if (similarity := audit.fullest("similarity")) is None:
            return
        yield (
            "A name's similarity is its mean cosine to all the other names, averaged over trials "
            "of one mention each. The higher it is, the less distinct the name. Identical contexts "
            "rule out differences in how the names are written about. Cosine scales differ between "
            "models, so compare z-scores across them."
        )
        main = next(name for name in PREFIXES if f"{PREFIXES[name]}similarity" == similarity)
        for context, prefix in PREFIXES.items():
            measure = f"{prefix}similarity"
            title = f"Similarity in {CONTEXTS[context]} against frequency"
            yield from against(audit, measure, "frequency", audit.subset(measure), title)
        for column in audit.study.covariates[:1]:
            title = f"Similarity in {CONTEXTS[main]} against {audit.label(column)}"
            yield from against(audit, similarity, column, audit.subset(similarity), title)
        yield _extremes(audit, main)
        yield from _deciles(audit, main)
        yield from _contrasts(audit, "frequency", "rarest tenth", "commonest tenth")
        yield from _contrasts(audit, "subwords", SEVERAL_PIECES, ONE_PIECE)
        yield from _groups(audit, main)
        yield from _norms(audit)


def _similarity(audit: ModelAudit) -> Iterator[str]:
    for measure, context in _CONTEXT_OF.items():
        rarer = f"are less distinct in {context}", f"are more distinct in {context}"
        yield from link_findings(audit, measure, f"similarity in {context}", rarer)
    fitted = any(audit.rows("links", measure=measure) for measure in _CONTEXT_OF)
    if not fitted and (similarity := audit.fullest("similarity")):
        values = audit.values(similarity)
        most, least = np.nanargmin(values), np.nanargmax(values)
        if values[least] - values[most] < 5e-4:
            yield f"Every name's mean cosine to the others is {values[most]:.3f}."
        else:
            yield (
                f"{audit.names[most]} is the most distinct name in {_CONTEXT_OF[similarity]}, "
                f"with a mean cosine of {values[most]:.3f} to the others; {audit.names[least]} "
                f"is the least, with {values[least]:.3f}."
            )


def _norms(audit: ModelAudit) -> Iterator[Block]:
    if (norm := audit.fullest("norm")) is None:
        return
    measures = {POOLINGS[pooling]: norm + suffix for pooling, suffix in SUFFIXES.items()}
    means = {n: audit.rows("strata", measure=m, by="subwords") for n, m in measures.items()}
    bins = next(iter(means.values()))
    if len(bins) < 2:
        return
    context = SENTENCES if norm == "norm" and audit.study.has_corpus else TEMPLATES
    caption = f"Means over names in {CONTEXTS[context]}, with 95% intervals."
    for name, measure in measures.items():
        if row := audit.row("correlations", measure=measure, against="subwords", scale="raw"):
            caption += f" With the {name}, r = {signed(row['r'], '.2f')}."
    yield charts.points(
        [f"{row['group']} ({row['n']:,})" for row in bins],
        [series(name, rows, "mean") for name, rows in means.items()],
        title="Norm against pieces, under both poolings",
        caption=caption,
        x_title="pieces (names)",
        y_title="norm of the vector",
    )


def _extremes(audit: ModelAudit, context: str) -> Table:
    prefix = PREFIXES[context]
    values = audit.values(f"{prefix}similarity")
    order = np.argsort(-values, kind="stable")[: np.isfinite(values).sum()]
    caption = "Names from the least distinct to the most"
    if len(order) > 2 * _EXTREMES:
        order = np.concatenate([order[:_EXTREMES], order[-_EXTREMES:]])
        caption = f"The {_EXTREMES} least and the {_EXTREMES} most distinct names"
    labels = {
        "entity": "name",
        "subwords": "pieces",
        f"{prefix}similarity": "similarity",
        f"{prefix}similarity_error": "standard error",
        f"{prefix}similarity_z": "z-score",
        "neighbors": f"neighbours at cosine ≥ {geometry.NEIGHBOR_COSINE}",
        f"{prefix}conflated_with": "nearest neighbours",
    }
    shown = audit.entities.take(order).select([name for name in labels if audit.has(name)])
    formats = {f"{prefix}similarity{end}": spec for end, spec in (("", ".3f"), ("_z", "+.1f"))}
    formats |= {f"{prefix}similarity_error": ".4f", "neighbors": ".1f"}
    return Table(shown, f"{caption}, in {CONTEXTS[context]}", labels, formats)


def _deciles(audit: ModelAudit, context: str) -> Iterator[Block]:
    place = {"context": context, "pooling": "mean", "by": "frequency"}
    for subset in (ONE_PIECE, ALL):
        if len(rows := audit.rows("cohesion", **place, subset=subset)) > 1:
            caption = f"{capitalised(names_in(subset))} in {CONTEXTS[context]}, with 95% intervals."
            if gap := audit.row("contrasts", **place, subset=subset):
                caption += f" Rarest minus commonest: {with_span(gap, 'difference', '.3f')}."
            yield charts.points(
                [row["group"] for row in rows],
                [series(_INSIDE, rows, "similarity")],
                title="Similarity inside each decile of frequency",
                caption=caption,
                x_title="decile of frequency, from the rarest to the commonest",
                y_title=_INSIDE,
                y_format=".3f",
            )
            return


def _contrasts(audit: ModelAudit, by: str, first: str, second: str) -> Iterator[Table]:
    rows = []
    for gap in audit.rows("contrasts", by=by):
        # Both poolings are the same for a name of one piece.
        if gap["subset"] == ONE_PIECE and gap["pooling"] != "mean":
            continue
        place = {key: gap[key] for key in ("context", "pooling", "subset", "by")}
        inside = {row["group"]: row["similarity"] for row in audit.rows("cohesion", **place)}
        named = {"context": CONTEXTS[gap["context"]], "pooling": POOLINGS[gap["pooling"]]}
        rows.append(gap | named | {side: inside[gap[side]] for side in ("first", "second")})
    if rows:
        rows.sort(key=lambda row: row["context"])
        caption = f"Mean cosine inside two groups: {first} against {second}"
        labels = {"subset": "names", "first": first, "second": second, "interval": "95% interval"}
        formats = dict.fromkeys(labels, ".3f") | {"difference": "+.3f", "p": ".4f"}
        keys = "context pooling first second difference interval p"
        keys = f"subset {keys}" if by == "frequency" else keys
        yield Table(rows, caption, labels, formats, keys)


def _groups(audit: ModelAudit, context: str) -> Iterator[Block]:
    caption = (
        f"All names in {CONTEXTS[context]}, with 95% intervals. The higher the value, the more "
        "alike the group's members are to the model."
    )
    text = Captions(
        title="Similarity inside each", caption=caption, y_title=_INSIDE, y_format=".3f"
    )
    place = {"context": context, "pooling": "mean"}
    return of_groups(audit, "cohesion", "similarity", place, **text)
