"""Whether a model keeps a guarantee. What was not measured never does."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.representation.comparison import is_comparable
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, PIECES, names_in, piece_bins, subsets
from repcore.representation.requirements import FALL, GAP, Guarantee
from repcore.statistics import FEWEST_FOR_QUARTILES, QUARTILES, Flags, Floats
from repcore.storage.arrays import members_by_label
from repcore.wording import counted, listed, signed

# A limit that is met exactly must not fail on rounding: 0.30 − 0.25 is not 0.05 in floating point.
_ROUNDING = 1e-9
_NAMES_LISTED = 10


@dataclass(frozen=True)
class Verdict:
    """A verdict says whether one model keeps one guarantee.

    Attributes:
        model: The model's label.
        guarantee: The guarantee in words.
        passed: Whether it is kept. What was not measured never is.
        limit: The number that the guarantee states.
        value: The worst name's value, the mean or the gap.
        reason: What was found, in words.
        failing: The names past the limit, the worst first.
        unmeasured: The names that it covers and that have no value.
    """

    model: str
    guarantee: str
    passed: bool
    limit: float
    value: float | None
    reason: str
    failing: list[str] = field(default_factory=list)
    unmeasured: list[str] = field(default_factory=list)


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
    values = audit.values(guarantee.column.name)
    # A name must not escape a limit on its fall by being split.
    pieces = (baseline or audit).values(PIECES)
    in_subset = subsets(pieces)[guarantee.subset] | np.isnan(pieces)
    members = guarantee.members(audit.own_facts) & in_subset
    if not members.any():
        return unjudged(guarantee, audit.model, f"it covers no {names_in(guarantee.subset)}")
    if baseline is not None:
        if not is_comparable(guarantee.column, audit, baseline):
            return unjudged(guarantee, audit.model, "one model is causal and the other masked")
        values = (baseline.values(guarantee.column.name) - values) * guarantee.column.sign
    measured = members & np.isfinite(values)
    if guarantee.key == GAP:
        value, failing, text, measured = _gap(guarantee, audit, values, measured)
    else:
        value, failing, text = _bound(guarantee, audit, values, measured)
    unmeasured = audit.names[members & ~measured].tolist()
    if unmeasured:
        names = f"{counted(len(unmeasured), 'name')}{_why(guarantee, audit)}"
        text = f"{text} Not measured for {names}: {listed(unmeasured, _NAMES_LISTED)}.".strip()
    passed = value is not None and not len(failing) and not unmeasured
    head = audit.model, statement(guarantee), passed, guarantee.limit
    return Verdict(*head, value, text, audit.names[failing].tolist(), unmeasured)


def _bound(
    guarantee: Guarantee, audit: ModelAudit, values: Floats, measured: Flags
) -> tuple[float | None, np.ndarray, str]:
    rows = np.flatnonzero(measured)
    if not len(rows):
        return None, rows, ""
    worse = 1 if guarantee.key == FALL else -guarantee.column.sign
    rows = rows[np.argsort(-worse * values[rows], kind="stable")]
    value = float(values[rows].mean() if guarantee.of_mean else values[rows[0]])
    text = f"The mean of {counted(len(rows), 'name')} is {_shown(guarantee, value)}."
    if worse * (value - guarantee.limit) <= _ROUNDING:
        case = _cases(guarantee, audit, values, rows[:1])
        worst = f"The worst of {counted(len(rows), 'name')} is {case}."
        return value, rows[:0], text if guarantee.of_mean else worst
    failing = rows[worse * (values[rows] - guarantee.limit) > _ROUNDING]
    cases = _cases(guarantee, audit, values, failing)
    broken = f"Past the limit, {len(failing):,} of {len(rows):,}: {cases}."
    return value, failing, f"{text} {broken}" if guarantee.of_mean else broken


def _gap(
    guarantee: Guarantee, audit: ModelAudit, values: Floats, measured: Flags
) -> tuple[float | None, np.ndarray, str, Flags]:
    """Between the best and the worst group's mean. The names that fail are the worst group's."""
    groups, placed = _groups(guarantee, audit, measured)
    if len(groups) < 2:
        text = f"Not measured: the names do not divide into groups by {guarantee.by}."
        return None, np.empty(0, int), text if measured.any() else "", placed
    sign = guarantee.column.sign
    means = {label: float(values[rows].mean()) for label, rows in groups.items()}
    worst, *_, best = sorted(means, key=lambda label: sign * means[label])
    gap = abs(means[best] - means[worst])
    ends = " and ".join(f"{label} ({_shown(guarantee, means[label])})" for label in (worst, best))
    text, rows = f"The gap is {_shown(guarantee, gap)}, between {ends}.", groups[worst]
    if gap - guarantee.limit <= _ROUNDING:
        return gap, rows[:0], text, placed
    rows = rows[np.argsort(sign * values[rows], kind="stable")]
    return gap, rows, f"{text} In {worst}: {_cases(guarantee, audit, values, rows)}.", placed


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
    if column.fallback and audit.has(column.fallback) and not audit.study.has_corpus:
        return f" (it needs a corpus, which {column.fallback} does not)"
    return ""


def _cases(guarantee: Guarantee, audit: ModelAudit, values: Floats, rows: np.ndarray) -> str:
    cases = [f"{audit.names[row]} ({_shown(guarantee, values[row])})" for row in rows.tolist()]
    return listed(cases, _NAMES_LISTED)


def _shown(guarantee: Guarantee, value: float) -> str:
    if guarantee.column.is_share:
        return f"{signed(100 * value, '.4g')}%"
    return signed(value, ".4g")
