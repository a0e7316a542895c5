"""How alike the members of a group are: their mean cosine to each other, averaged over trials."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, subsets
from repcore.statistics import Floats
from repcore.storage.arrays import Row, members_by_label, schema_of
from repcore.vectors.cosine import mean_cosines

COHESION = schema_of("context pooling subset by group", "n", "similarity low high")
CONTRASTS = schema_of("context pooling subset by first second", "", "difference low high p")

DECILES = 10
# Up to this many names, adding up their cosines is less work than shuffling in every trial.
_MOST_IN_A_TABLE = 2000


@dataclass(frozen=True)
class Partition:
    """Disjoint groups of two or more rows, and the two of them to test against each other."""

    subset: str
    by: str
    groups: dict[str, np.ndarray]
    contrast: tuple[str, str] | None = None


def partitions(subwords: Floats, frequency: Floats, labels: pa.Table) -> list[Partition]:
    """Names by their pieces, by frequency decile, and by each column of `labels`."""
    chosen = subsets(subwords)
    by_pieces = {name: np.flatnonzero(chosen[name]) for name in (ONE_PIECE, SEVERAL_PIECES)}
    found = [_partition(ALL, "subwords", by_pieces, (SEVERAL_PIECES, ONE_PIECE))]
    for subset in (ONE_PIECE, ALL):
        known = np.where(chosen[subset], frequency, np.nan)
        if np.isfinite(known).sum() >= 2 * DECILES and statistics.varies(known):
            decile = statistics.quantile_bins(known, DECILES)
            groups = {str(number): np.flatnonzero(decile == number) for number in np.unique(decile)}
            groups.pop("0", None)
            found.append(_partition(subset, "frequency", groups, ("1", str(decile.max()))))
    found += [_partition(ALL, by, members_by_label(labels[by])) for by in labels.column_names]
    return found


def _partition(
    subset: str, by: str, groups: Mapping[str, np.ndarray], contrast: tuple[str, str] | None = None
) -> Partition:
    kept = {label: members for label, members in groups.items() if len(members) > 1}
    testable = contrast is not None and len(kept.keys() & set(contrast)) == 2
    return Partition(subset, by, kept, contrast if testable else None)


class Cohesion:
    """Takes one trial's vectors at a time, so that no trial has to be kept."""

    def __init__(self, partition: Partition, rows: int, seed: int, threads: int | None) -> None:
        self._partition, self._threads, self._trials = partition, threads, 0
        self._group_of = np.full(rows, -1)
        for number, members in enumerate(partition.groups.values()):
            self._group_of[members] = number
        self._to_own_group = np.zeros(rows)
        if partition.contrast:
            first, second = (partition.groups[label] for label in partition.contrast)
            self._pooled = np.concatenate([first, second])
            self._sizes = len(first), len(second)
            self._splits = statistics.splits(len(self._pooled), len(first), seed)
            self._shuffled = np.zeros(len(self._splits))
            size = len(self._pooled)
            self._cosines = np.zeros((size, size)) if size <= _MOST_IN_A_TABLE else None

    def add(self, units: Floats) -> None:
        """`units` has a vector of length one for every row."""
        self._trials += 1
        self._to_own_group += mean_cosines(units, self._group_of, threads=self._threads)
        if self._partition.contrast:
            pooled = units[self._pooled]
            if self._cosines is None:
                self._shuffled += self._shuffled_differences(pooled)
            else:
                self._cosines += pooled @ pooled.T

    def _differences(self) -> Floats:
        """For each split, the first group's mean cosine minus the second's, summed over trials."""
        if self._cosines is None:
            return self._shuffled
        between = self._cosines - np.diag(np.diag(self._cosines))
        first, second = (
            np.einsum("ij,ij->i", side @ between, side) / (size * (size - 1))
            for side, size in zip((self._splits, ~self._splits), self._sizes, strict=True)
        )
        return first - second

    def _shuffled_differences(self, units: Floats) -> Floats:
        # The cosines inside a group add up to the squared length of its sum, less one a member.
        sums = self._splits.astype(units.dtype) @ units
        first, second = (
            (np.einsum("ij,ij->i", side, side) - size) / (size * (size - 1))
            for side, size in zip((sums, units.sum(axis=0) - sums), self._sizes, strict=True)
        )
        return first - second

    def groups(self) -> Iterator[Row]:
        """Rows of COHESION, without their context and pooling."""
        for label, members in self._partition.groups.items():
            value, error = self._jackknife(label)
            _, low, high = statistics.interval(value, error, len(members) - 1)
            row = {"group": label, "n": len(members), "similarity": value, "low": low, "high": high}
            yield self._place() | row

    def contrasts(self) -> Iterator[Row]:
        """At most one row of CONTRASTS, without its context and pooling."""
        if self._partition.contrast:
            first, second = self._partition.contrast
            (a, a_error), (b, b_error) = self._jackknife(first), self._jackknife(second)
            error = float(np.hypot(a_error, b_error))
            gap, low, high = statistics.interval(a - b, error, min(self._sizes) - 1)
            row = {"first": first, "second": second, "difference": gap, "low": low, "high": high}
            yield self._place() | row | {"p": statistics.split_p_value(self._differences())}

    def _place(self) -> Row:
        return {"subset": self._partition.subset, "by": self._partition.by}

    def _jackknife(self, label: str) -> tuple[float, float]:
        """Pairs that share a member are not independent, so the error comes from the members."""
        each = self._to_own_group[self._partition.groups[label]] / self._trials
        n = len(each)
        if n < 3:
            return float(each.mean()), np.nan
        without_each = (each.sum() - 2 * each) / (n - 2)
        return float(each.mean()), float(np.sqrt((n - 1) * without_each.var()))
