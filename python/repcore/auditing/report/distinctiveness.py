"""The page's section on how alike the names' vectors are."""

from collections.abc import Iterator

import numpy as np

from repcore.auditing.report.figures import MOST_CATEGORIES, against, series
from repcore.auditing.report.labels import CONTEXTS, POOLINGS, label
from repcore.report import charts
from repcore.report.blocks import Block, Table
from repcore.representation.distinctiveness import NEIGHBOR_COSINE, PREFIXES
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, names_in
from repcore.wording import capitalised, span, with_span

_EXTREMES = 5
_INSIDE = "mean cosine inside the group"


def distinctiveness_blocks(profile: ModelAudit) -> Iterator[Block]:
    if (similarity := profile.similarity) is None:
        return
    yield (
        "A name's similarity is its mean cosine to all the other names, averaged over trials of "
        "one mention each. The higher it is, the less distinct the name. Identical contexts rule "
        "out differences in how the names are written about. Cosine scales differ between models, "
        "so compare z-scores across them."
    )
    main = next(name for name, prefix in PREFIXES.items() if f"{prefix}similarity" == similarity)
    for context, prefix in PREFIXES.items():
        measure = f"{prefix}similarity"
        title = f"Similarity in {CONTEXTS[context]} against frequency"
        yield from against(profile, measure, "frequency", profile.subset(measure), title)
    for column in profile.study.covariates[:1]:
        title = f"Similarity in {CONTEXTS[main]} against {label(profile.study, column)}"
        yield from against(profile, similarity, column, profile.subset(similarity), title)
    yield _extremes(profile, main)
    yield from _deciles(profile, main)
    yield from _contrasts(profile, "frequency", "rarest tenth", "commonest tenth")
    yield from _contrasts(profile, "subwords", SEVERAL_PIECES, ONE_PIECE)
    yield from _groups(profile, main)


def _extremes(profile: ModelAudit, context: str) -> Table:
    prefix = PREFIXES[context]
    values = profile.values(f"{prefix}similarity")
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
        "neighbors": f"neighbours at cosine ≥ {NEIGHBOR_COSINE}",
        f"{prefix}conflated_with": "conflated with",
    }
    shown = profile.entities.take(order).select([name for name in labels if profile.has(name)])
    formats = {f"{prefix}similarity{end}": spec for end, spec in (("", ".3f"), ("_z", "+.1f"))}
    formats |= {f"{prefix}similarity_error": ".4f", "neighbors": ".1f"}
    return Table(shown, f"{caption}, in {CONTEXTS[context]}", labels, formats)


def _deciles(profile: ModelAudit, context: str) -> Iterator[Block]:
    place = {"context": context, "pooling": "mean", "by": "frequency"}
    for subset in (ONE_PIECE, ALL):
        if len(rows := profile.rows("cohesion", **place, subset=subset)) > 1:
            caption = f"{capitalised(names_in(subset))} in {CONTEXTS[context]}, with 95% intervals."
            if gap := profile.row("contrasts", **place, subset=subset):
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


def _contrasts(profile: ModelAudit, by: str, first: str, second: str) -> Iterator[Table]:
    rows = []
    for gap in profile.rows("contrasts", by=by):
        # Both poolings are the same for a name of one piece.
        if gap["subset"] == ONE_PIECE and gap["pooling"] != "mean":
            continue
        place = {key: gap[key] for key in ("context", "pooling", "subset", "by")}
        inside = {row["group"]: row["similarity"] for row in profile.rows("cohesion", **place)}
        rows.append(
            ({"names": gap["subset"]} if by == "frequency" else {})
            | {
                "context": CONTEXTS[gap["context"]],
                "pooling": POOLINGS[gap["pooling"]],
                first: inside[gap["first"]],
                second: inside[gap["second"]],
                "difference": gap["difference"],
                "95% interval": span(gap, ".3f"),
                "p": gap["p"],
            }
        )
    if rows:
        rows.sort(key=lambda row: row["context"])
        caption = f"Mean cosine inside two groups: {first} against {second}"
        formats = {first: ".3f", second: ".3f", "difference": "+.3f", "p": ".4f"}
        yield Table(rows, caption, formats=formats)


def _groups(profile: ModelAudit, context: str) -> Iterator[Block]:
    for by in profile.study.groups:
        rows = profile.rows("cohesion", context=context, pooling="mean", by=by)
        if 1 < len(rows) <= MOST_CATEGORIES:
            rows.sort(key=lambda row: row["similarity"])
            grouping = profile.study.label(by)
            yield charts.points(
                [f"{row['group']} ({row['n']:,})" for row in rows],
                [series(_INSIDE, rows, "similarity")],
                title=f"Similarity inside each {grouping}",
                caption=(
                    f"All names in {CONTEXTS[context]}, with 95% intervals. The higher the value, "
                    "the more alike the group's members are to the model."
                ),
                x_title=f"{grouping} (names)",
                y_title=_INSIDE,
                y_format=".3f",
            )
            return
