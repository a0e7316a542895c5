"""Whether a model keeps a guarantee. What is uncertain, or was not measured, never does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.representation.comparison import is_comparable
from repcore.representation.floors import bound_reached, why_no_ranking
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, PIECES, names_in, piece_bins, subsets
from repcore.representation.readings import Readings, changes, readings
from repcore.representation.requirements import FALL, GAP, Guarantee
from repcore.representation.stimuli import FEWEST_SENTENCES, MAX_SENTENCES
from repcore.representation.verdicts import ROUNDING, Status, Verdict, compare_to, more_contexts
from repcore.statistics import FEWEST_FOR_QUARTILES, QUARTILES, Flags
from repcore.storage.arrays import members_by_label
from repcore.wording import counted, listed, signed

_NAMES_LISTED = 10


@dataclass(frozen=True)
class _Finding:
    """Without a `value` nothing could be judged. `failing` and `unsure` are rows of names."""

    text: str
    value: float | None = None
    status: Status = "undecided"
    failing: Sequence[int] = field(default_factory=list)
    unsure: Sequence[int] = field(default_factory=list)
    more: int | None = None


def statement(guarantee: Guarantee) -> str:
    """A guarantee in words."""
    measure = guarantee.column.label or guarantee.column.name.replace("_", " ")
    limit = _shown(guarantee, guarantee.limit)
    if guarantee.key == GAP:
        text = f"gap in {measure} by {guarantee.by} at most {limit}"
    elif guarantee.key == FALL:
        way = "fall" if guarantee.column.sign > 0 else "rise"
        text = f"{way} in {measure} from {guarantee.baseline} at most {limit}"
    else:
        bound = "at least" if guarantee.column.sign > 0 else "at most"
        text = f"{measure} {bound} {limit}"
    if guarantee.of_mean and guarantee.key != GAP:
        text = f"mean {text}"
    scope = [listed(guarantee.entities)] if guarantee.entities else []
    scope += [f"{column} {' or '.join(values)}" for column, values in guarantee.where.items()]
    scope += [names_in(guarantee.subset)] if guarantee.subset != ALL else []
    text += f", for {', '.join(scope)}" if scope else ""
    text += f", except {listed(guarantee.excepted)}" if guarantee.excepted else ""
    return f"{guarantee.name}: {text}" if guarantee.name else text


def unjudged(guarantee: Guarantee, model: str, reason: str) -> Verdict:
    found = f"Not measured: {reason}."
    return Verdict(model, statement(guarantee), False, guarantee.limit, None, found)


def judge(guarantee: Guarantee, audit: ModelAudit, baseline: ModelAudit | None = None) -> Verdict:
    """A fall needs its `baseline`, which was shown the same names in the same texts."""
    guarantee = _on_what_was_saved(guarantee, audit, baseline or audit)
    column = guarantee.column
    # A name must not escape a limit on its fall by being split.
    pieces = (baseline or audit).values(PIECES)
    in_subset = subsets(pieces)[guarantee.subset] | np.isnan(pieces)
    members = guarantee.members(audit.own_facts) & in_subset
    if not members.any():
        return unjudged(guarantee, audit.model, f"it covers no {names_in(guarantee.subset)}")
    if baseline is not None and not is_comparable(column, audit, baseline):
        return unjudged(guarantee, audit.model, "one model is causal and the other masked")
    values = changes(audit, baseline, column).signed(-column.sign) if baseline else None
    values = values or readings(audit, column)
    measured = members & np.isfinite(values.values)
    if measured.any() and (
        cause := guarantee.why_it_cannot_fail(np.isfinite(values.values), measured)
    ):
        return Verdict(
            audit.model, statement(guarantee), False, guarantee.limit, None, f"It {cause}."
        )
    if not measured.any():
        found = _Finding("")
    elif guarantee.key == GAP:
        groups, measured = _groups(guarantee, audit, measured)
        found = _gap(guarantee, audit, values, groups)
    else:
        found = _bound(guarantee, audit, values, np.flatnonzero(measured))
    text, status = found.text, found.status
    if unmeasured := audit.names[members & ~measured].tolist():
        names = f"{counted(len(unmeasured), 'name')}{_why(guarantee, audit)}"
        text = f"{text} Not measured for {names}: {listed(unmeasured, _NAMES_LISTED)}.".strip()
        status = "undecided" if status == "kept" else status
    failing, unsure = (audit.names[list(rows)].tolist() for rows in (found.failing, found.unsure))
    head = audit.model, statement(guarantee), status == "kept", guarantee.limit
    return Verdict(*head, found.value, text, failing, unmeasured, status, unsure, found.more)


def _on_what_was_saved(guarantee: Guarantee, *audits: ModelAudit) -> Guarantee:
    """A default column that an audit was saved without gives way to the one that it replaced."""
    name = guarantee.column.name
    earlier = (each for each in audits[0].schema.primary if each.yields_to == name)
    if guarantee.is_default and (column := next(earlier, None)):
        has_only_that = any(each.has(column.name) and not each.has(name) for each in audits)
        return replace(guarantee, column=column) if has_only_that else guarantee
    return guarantee


def _bound(guarantee: Guarantee, audit: ModelAudit, values: Readings, rows: np.ndarray) -> _Finding:
    worse = 1 if guarantee.key == FALL else -guarantee.column.sign
    rows = rows[np.argsort(-worse * values.values[rows], kind="stable")]
    judged = values.means([rows]) if guarantee.of_mean else values[rows]
    of_each = [rows] if guarantee.of_mean else rows[:, None]
    found = _judged(guarantee, audit, judged, worse, of_each)
    names = counted(len(rows), "name")
    if guarantee.of_mean:
        text = f"The mean of {names} is {_with_interval(guarantee, judged)}."
        over = rows[worse * (values.values[rows] - guarantee.limit) > ROUNDING]
        failing, unsure = over[: len(over) * (found.status == "broken")], rows[:0]
    else:
        failing, unsure = rows[list(found.failing)], rows[list(found.unsure)]
        worst = f"The worst of {names} is {_cases(guarantee, audit, values, rows[:1])}."
        text = worst * (found.status == "kept")
    for some, what in ((failing, "Past the limit"), (unsure, "Too near the limit to tell")):
        if len(some):
            cases = _cases(guarantee, audit, values, some)
            text += f" {what}, {len(some):,} of {len(rows):,}: {cases}."
    text = f"{text} {found.text}".strip()
    return replace(found, text=text, failing=failing.tolist(), unsure=unsure.tolist())


def _gap(
    guarantee: Guarantee, audit: ModelAudit, values: Readings, groups: dict[str, np.ndarray]
) -> _Finding:
    """Between the best and the worst group's mean. The names that fail are the worst group's."""
    if len(groups) < 2:
        return _Finding(f"Not measured: the names do not divide into groups by {guarantee.by}.")
    sign, labels, members = guarantee.column.sign, list(groups), list(groups.values())
    means = values.means(members)
    higher, lower = np.nonzero(~np.eye(len(groups), dtype=bool))
    gaps = means[higher] - means[lower]
    widest = np.argsort(-gaps.values, kind="stable")
    found = _judged(guarantee, audit, gaps[widest], 1, [np.concatenate(members)])
    worst, best = (lower[widest[0]], higher[widest[0]])[::sign]
    ends = " and ".join(
        f"{labels[at]} ({_shown(guarantee, means.values[at])})" for at in (worst, best)
    )
    text = f"The gap is {_with_interval(guarantee, gaps[widest])}, between {ends}."
    if found.status == "broken":
        rows = members[worst][np.argsort(sign * values.values[members[worst]], kind="stable")]
        text += f" In {labels[worst]}: {_cases(guarantee, audit, values, rows)}."
        return _Finding(text, found.value, "broken", rows.tolist())
    if cause := _why_no_gap_counts(guarantee, audit):
        return _Finding(f"{text} But {cause}, so it is only as poor for all.", found.value)
    if not audit.decisive and guarantee.column.name != PIECES:
        text += " Without recognition, a model that knows nothing cannot be ruled out."
    return _Finding(f"{text} {found.text}".strip(), found.value, found.status, more=found.more)


def _why_no_gap_counts(guarantee: Guarantee, audit: ModelAudit) -> str | None:
    """A model that knows nothing treats all alike. Pieces are the tokenizer's, and always count."""
    for column in filter(None, (audit.decisive, guarantee.column)):
        bound = bound_reached(audit.entities, column)
        if bound and bound != "ceiling" and guarantee.column.name != PIECES:
            return why_no_ranking(bound, audit.label(column.name))
    return None


def _judged(
    guarantee: Guarantee,
    audit: ModelAudit,
    judged: Readings,
    worse: int,
    rows: Sequence[np.ndarray] | np.ndarray,
) -> _Finding:
    """`judged` has the worst first, and rests on `rows`. The finding has places among them."""
    column, limit, bad = guarantee.column, worse * guarantee.limit, judged.signed(worse)
    past, unsure, growth = compare_to(limit, bad, max(worse * end for end in guarantee.possible))
    status: Status = "broken" if len(past) else "undecided" if len(unsure) else "kept"
    found = _Finding("", float(judged.values[0]), status, past.tolist(), unsure.tolist())
    if status != "undecided":
        return found
    if not column.attempts or np.isinf(bad.above[unsure]).all():
        return replace(found, text="Its contexts are too few to settle it.")
    attempts = audit.values(column.attempts)
    counts = np.array([np.median(attempts[each]) for each in rows])
    counts = np.broadcast_to(counts, len(bad.values))[unsure]
    more = more_contexts(growth, counts, bad.values[unsure] > limit)
    if more is None or more > MAX_SENTENCES:
        text = f"It is too near for even {MAX_SENTENCES:,} sentences a name to settle."
    elif audit.study.has_corpus:
        text = f"About {counted(more, 'more sentence')} a name would settle it: raise --sentences."
    else:
        more = max(more + int(counts.max()), FEWEST_SENTENCES)
        text = (
            f"A --corpus would measure it anew, and would need {more:,} sentences a name or more."
        )
    return replace(found, text=text, more=more)


def _groups(
    guarantee: Guarantee, audit: ModelAudit, measured: Flags
) -> tuple[dict[str, np.ndarray], Flags]:
    """Each group's rows, and the measured names for which it is known where they belong."""
    if guarantee.by == "pieces":
        bins = piece_bins(np.where(measured, audit.values(PIECES), np.nan))
        return {f"names of {count}": rows for count, rows in bins.items()}, measured
    by = guarantee.own_column(guarantee.by, audit.own_facts)
    column = audit.entities[by]
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        groups = {label: rows[measured[rows]] for label, rows in members_by_label(column).items()}
        placed = measured & np.asarray(column.is_valid())
        return {label: rows for label, rows in groups.items() if len(rows)}, placed
    known = np.where(measured, audit.values(by), np.nan)
    if (placed := np.isfinite(known)).sum() < FEWEST_FOR_QUARTILES:
        return {}, placed
    quartile = statistics.quantile_bins(known, QUARTILES)
    groups = {f"quartile {n}": np.flatnonzero(quartile == n) for n in np.unique(quartile[placed])}
    return groups, placed


def _why(guarantee: Guarantee, audit: ModelAudit) -> str:
    if audit.has((column := guarantee.column).name):
        if guarantee.key != GAP or guarantee.by == "pieces":
            return ""
        by = audit.entities[guarantee.own_column(guarantee.by, audit.own_facts)]
        return f" (or their {guarantee.by} is unknown)" if by.null_count else ""
    if audit.study.tokenization_only:
        return " (only tokenization was audited)"
    if reason := audit.about["skipped"].get(audit.schema.measure_of[column.name]):
        return f" ({reason})"
    if column.fallback and audit.has(column.fallback):
        needed = f"{FEWEST_SENTENCES} sentences a name" if audit.study.has_corpus else "a corpus"
        return f" (it needs {needed}, which {column.fallback} does not)"
    return ""


def _cases(guarantee: Guarantee, audit: ModelAudit, values: Readings, rows: np.ndarray) -> str:
    cases = [
        f"{audit.names[row]} ({_shown(guarantee, values.values[row])})" for row in rows.tolist()
    ]
    return listed(cases, _NAMES_LISTED)


def _with_interval(guarantee: Guarantee, values: Readings) -> str:
    """The first of them."""
    value, low, high = (each[0] for each in (values.values, values.low, values.high))
    if low == high or not np.isfinite(high - low):
        return _shown(guarantee, value)
    return f"{_shown(guarantee, value)} ({_shown(guarantee, low)} to {_shown(guarantee, high)})"


def _shown(guarantee: Guarantee, value: float) -> str:
    if guarantee.column.is_share:
        return f"{signed(100 * value, '.3g')}%"
    return signed(value, ".4g")
