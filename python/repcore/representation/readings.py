"""A column's values, or their changes between two models, each with its uncertainty."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from repcore.representation.columns import Column
from repcore.representation.model_audit import ModelAudit
from repcore.representation.samples import Samples
from repcore.statistics import Floats, critical_value
from repcore.storage.arrays import floats

_ROUNDING = 1e-4
# With the errors of this many names, that of their mean is near enough to normal.
_FEWEST_POOLED = 5


@dataclass(frozen=True)
class Readings:
    """Each 95% interval reaches so far `below` and `above`: infinitely far if it is not known.

    `errors` are standard errors that may be pooled over names, or NaN.
    """

    values: Floats
    below: Floats
    above: Floats
    freedom: Floats
    errors: Floats

    @classmethod
    def around(
        cls, values: Floats, below: Floats, above: Floats, freedom: Floats | None = None
    ) -> "Readings":
        below, above = (np.where(np.isnan(each), np.inf, each) for each in (below, above))
        freedom = np.full(len(values), np.inf) if freedom is None else freedom
        return cls(values, below, above, freedom, np.full(len(values), np.nan))

    @property
    def low(self) -> Floats:
        return self.values - self.below

    @property
    def high(self) -> Floats:
        return self.values + self.above

    def __getitem__(self, rows: np.ndarray) -> "Readings":
        return Readings(*(each[rows] for each in vars(self).values()))

    def __neg__(self) -> "Readings":
        return Readings(-self.values, self.above, self.below, self.freedom, self.errors)

    def __sub__(self, other: "Readings") -> "Readings":
        """As if the two were independent. For shares, this is Newcombe's interval."""
        below, above = np.hypot(self.below, other.above), np.hypot(self.above, other.below)
        return Readings.around(self.values - other.values, below, above)

    def signed(self, sign: int) -> "Readings":
        return self if sign > 0 else -self

    def together(self) -> "Readings":
        """Widened by Bonferroni's rule, so that all the intervals hold at once."""
        tests = max(int(np.isfinite(self.values).sum()), 1)
        factor = critical_value(self.freedom, tests) / critical_value(self.freedom)
        return replace(self, below=self.below * factor, above=self.above * factor)

    def means(self, groups: Iterable[np.ndarray]) -> "Readings":
        """Of these very names: the error is that of their contexts."""
        return Readings.around(*np.array([self[rows]._mean() for rows in groups]).T)

    def _mean(self) -> tuple[float, ...]:
        """Each name's interval is lopsided, and a mean over many is not."""
        margins, squares = np.linalg.norm([self.below, self.above], axis=1), self.errors**2
        if (
            squares.sum() > 0
            and (worth := squares.sum() ** 2 / (squares @ squares)) >= _FEWEST_POOLED
        ):
            margins[:] = np.sqrt(squares.sum()) * critical_value(worth)
        return float(self.values.mean()), *margins / len(self.values)


def stored_margins(
    name: str, entities: pa.Table, _notes: Mapping[str, int]
) -> tuple[Floats, Floats]:
    """For a column whose interval stands beside it, as `<name>_low` and `<name>_high`."""
    value, low, high = (floats(entities, f"{name}{end}") for end in ("", "_low", "_high"))
    return value - low, high - value


def readings(audit: ModelAudit, column: Column) -> Readings:
    samples = _samples(audit.measured, column)
    found = _intervals(audit, column, samples)
    return replace(found, errors=samples.own_errors()) if samples else found


def _intervals(audit: ModelAudit, column: Column, samples: Samples | None) -> Readings:
    entities = audit.measured["entities"]
    values = floats(entities, column.name)
    if column.margins:
        return Readings.around(values, *column.margins(entities, audit.about["notes"]))
    if not samples:
        return Readings.around(values, *np.full((2, len(values)), np.nan if column.samples else 0))
    if column.is_share:
        low, high = samples.share_intervals()
        return Readings.around(values, (values - low).clip(0), (high - values).clip(0))
    return _student(values, samples)


def changes(audit: ModelAudit, baseline: ModelAudit, column: Column) -> Readings:
    """Context by context, where both models have their values for the same ones."""
    unpaired = readings(audit, column) - readings(baseline, column)
    weights = [
        (each.about.get("digest"), each.about.get("tokenizer_digest")) for each in (audit, baseline)
    ]
    # The same weights can differ by rounding, and by more under another configuration.
    is_alike = not (abs(unpaired.values) > _ROUNDING).any()
    if is_alike and all(weights[0]) and weights[0] == weights[1]:
        return Readings.around(unpaired.values * 0, *np.zeros((2, len(unpaired.values))))
    after, before = (_samples(each.measured, column) for each in (audit, baseline))
    if not after or not before:
        return unpaired
    # A name that only one of the tokenizers can spell has contexts in only one of the models.
    alike = after.counts == before.counts
    ours, theirs = (alike[each.entity] for each in (after, before))
    if not np.array_equal(after.entity[ours], before.entity[theirs]):
        return unpaired
    differences = after.values[ours] - before.values[theirs]
    paired = _student(
        unpaired.values, Samples(after.entity[ours], differences, after.design_effect)
    )
    pairs = zip(vars(paired).values(), vars(unpaired).values(), strict=True)
    return Readings(*(np.where(np.isfinite(paired.below), own, other) for own, other in pairs))


def _samples(tables: Mapping[str, pa.Table], column: Column) -> Samples | None:
    return Samples.read(tables[column.samples], column.name) if column.samples else None


def _student(values: Floats, samples: Samples) -> Readings:
    errors, freedom = samples.errors()
    margins = errors * critical_value(freedom)
    return Readings.around(values, margins, margins, freedom)
