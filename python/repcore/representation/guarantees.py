"""Whether a model keeps a guarantee. What was not measured never does."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.representation.comparison import direction, is_comparable
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, names_in, piece_bins, subsets
from repcore.representation.requirements import FALL, GAP, Guarantee
from repcore.statistics import FEWEST_FOR_QUARTILES, QUARTILES, Flags, Floats
from repcore.storage.arrays import members_by_label
from repcore.wording import counted, listed, signed

# A limit that is met exactly must not fail on rounding: 0.30 − 0.25 is not 0.05 in floating point.
_ROUNDING = 1e-9
_NAMES_LISTED = 10
_WORDS = {
    "similarity_z": "z-score of similarity",
    "template_similarity": "similarity in templates",
    "template_similarity_z": "z-score of similarity in templates",
    "prompt_accuracy": "accuracy on prompts",
    "log_prob": "log-probability",
}


@dataclass(frozen=True)
class Verdict:
    """`value` is the worst name's, the mean or the gap. `failing` has the worst name first."""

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
    measure, limit = (
        _WORDS.get(guarantee.measure, guarantee.measure),
        _shown(guarantee, guarantee.limit),
    )
    if guarantee.key == GAP:
        text = f"gap in {measure} by {guarantee.by} at most {limit}"
    elif guarantee.key == FALL:
        way = "fall" if direction(guarantee.column) > 0 else "rise"
        text = f"{way} in {measure} from {guarantee.baseline} at most {limit}"
    else:
        bound = "at least" if direction(guarantee.column) > 0 else "at most"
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
    return Verdict(
        model, statement(guarantee), False, guarantee.limit, None, f"Not measured: {reason}."
    )


def judge(guarantee: Guarantee, profile: ModelAudit, baseline: ModelAudit | None = None) -> Verdict:
    """A fall needs its `baseline`, which was shown the same names in the same texts."""
    values = profile.values(guarantee.column)
    # A name must not escape a limit on its fall by being split.
    pieces = (baseline or profile).values("subwords")
    members = guarantee.members(profile.own_facts) & (
        subsets(pieces)[guarantee.subset] | np.isnan(pieces)
    )
    if not members.any():
        return unjudged(guarantee, profile.model, f"it covers no {names_in(guarantee.subset)}")
    if baseline is not None:
        if not is_comparable(guarantee.column, profile, baseline):
            return unjudged(guarantee, profile.model, "one model is causal and the other masked")
        values = (baseline.values(guarantee.column) - values) * direction(guarantee.column)
    measured = members & np.isfinite(values)
    if guarantee.key == GAP:
        value, failing, text, measured = _gap(guarantee, profile, values, measured)
    else:
        value, failing, text = _bound(guarantee, profile, values, measured)
    unmeasured = profile.names[members & ~measured].tolist()
    if unmeasured:
        names = f"{counted(len(unmeasured), 'name')}{_why(guarantee, profile)}"
        text = f"{text} Not measured for {names}: {listed(unmeasured, _NAMES_LISTED)}.".strip()
    passed = value is not None and not len(failing) and not unmeasured
    names_failing = profile.names[failing].tolist()
    return Verdict(
        profile.model,
        statement(guarantee),
        passed,
        guarantee.limit,
        value,
        text,
        names_failing,
        unmeasured,
    )


def _bound(
    guarantee: Guarantee, profile: ModelAudit, values: Floats, measured: Flags
) -> tuple[float | None, np.ndarray, str]:
    rows = np.flatnonzero(measured)
    if not len(rows):
        return None, rows, ""
    worse = 1 if guarantee.key == FALL else -direction(guarantee.column)
    rows = rows[np.argsort(-worse * values[rows], kind="stable")]
    value = float(values[rows].mean() if guarantee.of_mean else values[rows[0]])
    text = f"The mean of {counted(len(rows), 'name')} is {_shown(guarantee, value)}."
    if worse * (value - guarantee.limit) <= _ROUNDING:
        case = _cases(guarantee, profile, values, rows[:1])
        worst = f"The worst of {counted(len(rows), 'name')} is {case}."
        return value, rows[:0], text if guarantee.of_mean else worst
    failing = rows[worse * (values[rows] - guarantee.limit) > _ROUNDING]
    cases = _cases(guarantee, profile, values, failing)
    broken = f"Past the limit, {len(failing):,} of {len(rows):,}: {cases}."
    return value, failing, f"{text} {broken}" if guarantee.of_mean else broken


def _gap(
    guarantee: Guarantee, profile: ModelAudit, values: Floats, measured: Flags
) -> tuple[float | None, np.ndarray, str, Flags]:
    """Between the best and the worst group's mean. The names that fail are the worst group's."""
    groups, placed = _groups(guarantee, profile, measured)
    if len(groups) < 2:
        text = f"Not measured: the names do not divide into groups by {guarantee.by}."
        return None, np.empty(0, int), text if measured.any() else "", placed
    sign = direction(guarantee.column)
    means = {label: float(values[rows].mean()) for label, rows in groups.items()}
    worst, *_, best = sorted(means, key=lambda label: sign * means[label])
    gap = abs(means[best] - means[worst])
    ends = " and ".join(f"{label} ({_shown(guarantee, means[label])})" for label in (worst, best))
    text, rows = f"The gap is {_shown(guarantee, gap)}, between {ends}.", groups[worst]
    if gap - guarantee.limit <= _ROUNDING:
        return gap, rows[:0], text, placed
    rows = rows[np.argsort(sign * values[rows], kind="stable")]
    return gap, rows, f"{text} In {worst}: {_cases(guarantee, profile, values, rows)}.", placed


def _groups(
    guarantee: Guarantee, profile: ModelAudit, measured: Flags
) -> tuple[dict[str, np.ndarray], Flags]:
    """Each group's rows, and the measured names for which it is known where they belong."""
    if guarantee.by == "pieces":
        bins = piece_bins(np.where(measured, profile.values("subwords"), np.nan))
        return {f"names of {count}": rows for count, rows in bins.items()}, measured
    by = guarantee.own_column(guarantee.by, profile.own_facts)
    column = profile.entities[by]
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        groups = {label: rows[measured[rows]] for label, rows in members_by_label(column).items()}
        placed = measured & np.asarray(column.is_valid())
        return {label: rows for label, rows in groups.items() if len(rows)}, placed
    known = np.where(measured, profile.values(by), np.nan)
    if (placed := np.isfinite(known)).sum() < FEWEST_FOR_QUARTILES:
        return {}, placed
    quartile = statistics.quantile_bins(known, QUARTILES)
    return {
        f"quartile {n}": np.flatnonzero(quartile == n) for n in np.unique(quartile[placed])
    }, placed


def _why(guarantee: Guarantee, profile: ModelAudit) -> str:
    if profile.has(guarantee.column):
        if guarantee.key != GAP or guarantee.by == "pieces":
            return ""
        by = profile.entities[guarantee.own_column(guarantee.by, profile.own_facts)]
        return f" (or their {guarantee.by} is unknown)" if by.null_count else ""
    if profile.study.tokenization_only:
        return " (only tokenization was audited)"
    if direction(guarantee.column) > 0 and (reason := profile.about.get("why_no_head")):
        return f" ({reason})"
    if guarantee.measure.startswith("similarity") and not profile.study.has_corpus:
        return f" (it needs a corpus, which template_{guarantee.measure} does not)"
    return ""


def _cases(guarantee: Guarantee, profile: ModelAudit, values: Floats, rows: np.ndarray) -> str:
    cases = [f"{profile.names[row]} ({_shown(guarantee, values[row])})" for row in rows]
    return listed(cases, _NAMES_LISTED)


def _shown(guarantee: Guarantee, value: Any) -> str:
    if "accuracy" in guarantee.measure:
        return f"{signed(100 * value, '.4g')}%"
    return signed(value, ".4g")
