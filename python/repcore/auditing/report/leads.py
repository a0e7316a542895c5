"""The few plain sentences that open a report: who is served worst, or which model does best."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePath

import numpy as np

from repcore import statistics
from repcore.associations import holm
from repcore.measures import measures_of
from repcore.representation.columns import Column
from repcore.representation.comparison import ModelComparison, is_comparable
from repcore.representation.floors import bound_reached, why_no_ranking
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import PIECES
from repcore.representation.shortfall import criteria, worst_served
from repcore.statistics import CONFIDENCE, FEWEST_FOR_QUARTILES, QUARTILES, Flags
from repcore.storage.arrays import flags, where
from repcore.wording import listed, percent, signed

MOST_LEADS = 4
_WORST, _MODELS_LISTED = 3, 3
# Other foils, or another wording, move a model's mean by about this much.
_LEAST_LEAD = 0.01


def leads(audit: ModelAudit) -> list[str]:
    """The most important first."""
    others = sorted(lead for measure in measures_of(audit) for lead in measure.leads(audit))
    first = " ".join([*_worst(audit), *_unspelled(audit)])
    return [*filter(None, [first]), *(lead.text for lead in others)][:MOST_LEADS]


def _worst(audit: ModelAudit) -> Iterator[str]:
    rows, column = worst_served(audit, _WORST), audit.decisive
    if column is None:
        if len(rows):
            by = [
                each.in_shortfall or "" for each in criteria(audit.entities, audit.schema.columns)
            ]
            yield f"Served worst, by {listed(by)}: {listed(audit.names[rows].tolist())}."
        return
    values, chance = audit.values(column.name), percent(column.chance or 0)
    if bound := bound_reached(audit.entities, column):
        mean = percent(float(np.nanmean(values)))
        yield f"The model tells a name's own contexts from those of others {mean} of the time,"
        yield f"where chance is {chance}. No name is ranked, because"
        yield f"{why_no_ranking(bound, audit.label(column.name))}."
    elif len(rows):
        cases = listed([f"{audit.names[row]} ({percent(values[row])})" for row in rows.tolist()])
        yield f"Served worst: {cases}, {_surely([audit], audit.names[rows].tolist())}."
        typical = percent(float(np.nanmedian(values)))
        yield "The score is how often the model tells a name's own contexts from those of others:"
        yield f"{typical} for the typical name, and {chance} by chance."


def _unspelled(audit: ModelAudit) -> Iterator[str]:
    if names := audit.names[flags(audit.entities["unknown"])].tolist():
        yield f"The tokenizer cannot spell {listed(names, _WORST)} at all."


def compared_leads(comparison: ModelComparison) -> list[str]:
    audits, first = comparison.audits, comparison.baseline
    columns = [c for c in comparison.leading if not c.scale_varies and not first.has_yielded(c)]
    found, later, contest = [], [], partial(_contest, short_names(audits))
    for column in sorted(columns, key=lambda each: each.chance is None):
        everyone = np.ones(len(first.entities), bool)
        kinds = _comparable([audit for audit in audits if audit.has(column.name)], column)
        label = first.label(column.name)
        if column.chance is None:
            what = "the number of pieces that a name takes" if column.name == PIECES else label
            later += [contest(alike, column, everyone, what) for alike in kinds]
            continue
        what = f"{label}, or how often a model tells a name's own contexts from those of others"
        for alike in kinds:
            among = f" among the {alike[0].about.get('kind')} models" * (len(kinds) > 1)
            found.append(contest(alike, column, everyone, what + among))
            what = label
        if len(kinds) > 1:
            found[-1] += " A causal model cannot be compared with a masked one on this."
        frequency = first.values("frequency")
        if len(kinds) == 1 and np.isfinite(frequency).sum() >= QUARTILES * FEWEST_FOR_QUARTILES:
            rare = statistics.quantile_bins(frequency, QUARTILES) == 1
            found.append(contest(kinds[0], column, rare, "the rarest quarter of the names"))
        found += _worst_in_all(audits, column)
    return [text for text in (*found, *later) if text][:MOST_LEADS]


def short_names(audits: Sequence[ModelAudit]) -> dict[str, str]:
    """By label: without its owner or folder, if the rest tells all the models apart."""
    short = {audit.model: PurePath(audit.model).name or audit.model for audit in audits}
    return short if len({*short.values()}) == len(short) else {label: label for label in short}


def telling(audits: Sequence[ModelAudit], column: Column) -> list[ModelAudit]:
    """The most that can be compared on the column, of those not at its floor or ceiling."""
    usable = [a for a in audits if a.has(column.name) and not bound_reached(a.entities, column)]
    return max(_comparable(usable, column), key=len, default=[])


def averaged_over(some: Sequence[ModelAudit], every: Sequence[ModelAudit]) -> str:
    kinds = {audit.about.get("kind") for audit in every}
    kind = f"{some[0].about.get('kind')} "
    if len(some) == 1:
        return f"in {short_names(every)[some[0].model]}"
    return f"on average over {len(some):,} {kind * (len(kinds) > 1)}models"


def _comparable(audits: Sequence[ModelAudit], column: Column) -> list[list[ModelAudit]]:
    kinds: list[list[ModelAudit]] = []
    for audit in audits:
        if alike := next((k for k in kinds if is_comparable(column, audit, k[0])), None):
            alike.append(audit)
        else:
            kinds.append([audit])
    return kinds


def _contest(
    short: Mapping[str, str], audits: Sequence[ModelAudit], column: Column, among: Flags, what: str
) -> str:
    """The best mean against each other, paired by name, and corrected for all the pairs."""
    values = np.array([audit.values(column.name) for audit in audits])
    if not (values := values[:, among & np.isfinite(values).all(axis=0)]).size:
        return ""
    best, *others = np.argsort(-column.sign * values.mean(axis=1), kind="stable")
    spec = column.spec(of_means=True)

    def some(places: Sequence[int]) -> str:
        cases = [f"{short[audits[at].model]} ({signed(values[at].mean(), spec)})" for at in places]
        return listed(cases, _MODELS_LISTED)

    if not others:
        return f"On {what}, there is only {some([best])}."
    leads = [values[best] - values[other] for other in others]
    # A lead that is the same for every name has no test, and needs none.
    p_values = [np.nan_to_num(statistics.paired_p_value(d), nan=not d[1:].any()) for d in leads]
    # The best was picked from all of them, so each pair could have come out either way.
    is_behind = holm(p_values) * len(audits) / 2 < 1 - CONFIDENCE
    if column.name == PIECES:
        is_behind = np.array([lead.sum() != 0 for lead in leads])
    elif column.chance is not None:
        is_behind &= np.abs(np.mean(leads, axis=1)) >= _LEAST_LEAD
    is_behind &= bound_reached(audits[best].entities, column) != "chance"
    behind = [other for other, clear in zip(others, is_behind, strict=True) if clear]
    level = [best, *(other for other in others if other not in behind)]
    if len(level) == 1:
        return f"On {what}, {some(level)} does best, clearly ahead of {some(behind)}."
    ahead = f"; {some(behind)} {'is' if len(behind) == 1 else 'are'} behind" if behind else ""
    return f"On {what}, {some(level)} cannot be told apart{ahead}."


def _worst_in_all(every: Sequence[ModelAudit], column: Column) -> Iterator[str]:
    if not (audits := telling(every, column)):
        return
    means = np.mean([audit.values(column.name) for audit in audits], axis=0)
    rows = np.argsort(column.sign * means, kind="stable")[
        : min(_WORST, np.isfinite(means).sum() // 2)
    ]
    if cases := [f"{audits[0].names[row]} ({percent(means[row])})" for row in rows]:
        surely = _surely(audits, audits[0].names[rows].tolist())
        yield f"Served worst, {averaged_over(audits, every)}: {listed(cases)}, {surely}."


def _surely(audits: Sequence[ModelAudit], names: Sequence[str]) -> str:
    ranks = [audit.statistics["ranks"] for audit in audits]
    highs = [
        high
        for own in ranks
        for name in names
        for high in where(own, entity=name)["high"].to_pylist()
    ]
    count = min(map(len, ranks))
    if max(highs, default=np.inf) > max(count / 2, len(names)):
        return "though the contexts are too few to be sure"
    scope = " in every model" * (len(audits) > 1)
    among = f"among the worst {max(highs):,} of {count:,}{scope}"
    return f"{'each ' * (len(names) > 1)}{among} with 95% confidence"
