"""Every link of a measure to a fact that a finding could announce, corrected as one family."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from repcore import associations
from repcore.associations import Association, Codes, ranks_within
from repcore.representation.analysis import Analysis, Statistic
from repcore.representation.columns import has_yielded
from repcore.representation.floors import bound_reached
from repcore.representation.pieces import PIECES, word_counts
from repcore.statistics import CONFIDENCE, Floats
from repcore.storage.arrays import Row, floats, schema_of

#: The `kind` of a link: to a column of numbers, or to a grouping.
RANKS, GROUPS = "rank correlation", "correlation ratio"
#: A grouping with fewer groups says too little about what a group's names share.
FEWEST_CLUSTERS = 10

_LINKS = schema_of("measure column kind held_equal", "n", "effect low high p p_corrected")


def links(analysis: Analysis) -> list[Row]:
    entities = analysis.tables["entities"]
    groupings = {by: _codes(members, len(entities)) for by, members in analysis.groups.items()}
    # A name without a group is a cluster by itself.
    clusterings = [
        np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
        for codes in groupings.values()
        if codes.max() + 1 >= FEWEST_CLUSTERS
    ]
    rows: list[Row] = []
    for measure, held, strata, scores in _outcomes(analysis):
        facts = {by: (RANKS, values) for by, values in analysis.explaining.items() if by != measure}
        if measure != "frequency":
            facts |= {by: (GROUPS, np.where(c < 0, np.nan, c)) for by, c in groupings.items()}
        ranks_of: dict[bytes, Floats] = {}
        for column, (kind, fact) in facts.items():
            inside = associations.has_company(strata, np.isfinite(fact + scores[:, 0]))
            if not inside.any():
                continue
            own, clusters = strata[inside], [each[inside] for each in clusterings]
            # Most facts are known for the same names, and a trait has hundreds of controls.
            if (key := inside.tobytes()) not in ranks_of:
                ranks_of[key] = np.array([ranks_within(each, own) for each in scores[inside].T])
            if found := _link(kind, fact[inside], ranks_of[key], own, clusters):
                place = {"measure": measure, "column": column, "kind": kind}
                rows.append(place | {"held_equal": held} | found._asdict())
    corrected = associations.holm([row["p"] for row in rows])
    return [
        row | {"p_corrected": p, "announced": bool(p < 1 - CONFIDENCE)}
        for row, p in zip(rows, corrected, strict=True)
    ]


def held_equal(entities: pa.Table, column: str) -> tuple[str, Codes]:
    """What names must have as many of to be set against each other, and each name's number."""
    if column == PIECES:
        return "words", word_counts(entities)
    return "pieces", np.nan_to_num(floats(entities, PIECES)).astype(int)


def _outcomes(analysis: Analysis) -> Iterator[tuple[str, str | None, Codes, Floats]]:
    """Each measure, what is held equal, its strata, and its values with their controls' beside."""
    entities, seen = analysis.tables["entities"], set()
    yield "frequency", None, np.zeros(len(entities), int), analysis.explaining["frequency"][:, None]
    for column in (column for column in analysis.columns.values() if column.is_linked):
        values = floats(entities, column.name)
        # Without a corpus, some columns repeat others.
        if (
            np.isfinite(values).any()
            and values.tobytes() not in seen
            and not bound_reached(entities, column)
            and not has_yielded(entities, column, analysis.columns)
        ):
            seen.add(values.tobytes())
            controls = [column.controls(analysis.tables)] if column.controls else []
            yield (
                column.name,
                *held_equal(entities, column.name),
                np.column_stack([values, *controls]),
            )


def _link(
    kind: str, fact: Floats, ranks: Floats, strata: Codes, clusterings: list[Codes]
) -> Association | None:
    """Row 0 of `ranks` is the measure. Its link must stand out from those of any others."""
    if kind == GROUPS:
        groups = np.unique(fact, return_inverse=True)[1]
        found = associations.correlation_ratio(ranks[0], groups, clusterings)
        along: Floats = np.eye(groups.max() + 1)[:, groups]
    else:
        along = ranks_within(fact, strata)[None]
        found = associations.rank_correlation(along[0], ranks[0], strata, clusterings)
    if not found or len(ranks) == 1:
        return found
    units = along / np.linalg.norm(along, axis=1, keepdims=True)
    sizes = np.linalg.norm(ranks @ units.T, axis=1) / np.linalg.norm(ranks, axis=1).clip(1e-9)
    return found._replace(p=max(found.p, associations.beyond_controls(sizes[0], sizes[1:])))


def _codes(members: dict[str, np.ndarray], rows: int) -> Codes:
    """-1 for a name in no group."""
    codes = np.full(rows, -1)
    for code, own in enumerate(members.values()):
        codes[own] = code
    return codes


LINKS = Statistic(_LINKS.append(pa.field("announced", pa.bool_())), links)
