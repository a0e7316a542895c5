"""The values, context by context, of which a name's measure is the mean, and its error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from repcore.statistics import Floats, share_interval
from repcore.storage.arrays import floats, where

#: `design_effect` is how many times the variance of a mean exceeds that of independent values.
SAMPLES = pa.schema(
    {
        "column": pa.string(),
        "entity": pa.string(),
        "values": pa.list_(pa.float32()),
        "design_effect": pa.float64(),
    }
)
# A few contexts say little of a name's own spread, so that of all names counts as this many more.
_POOLED_CONTEXTS = 4
_LEAST_DISPERSION = 0.02


@dataclass(frozen=True)
class Samples:
    """`entity` is sorted, and is an index among the names. A value that is NaN does not count."""

    entity: np.ndarray
    values: Floats
    design_effect: Floats

    @classmethod
    def read(cls, table: pa.Table, column: str) -> "Samples | None":
        if not len(rows := where(table, column=column)):
            return None
        lists = rows["values"].combine_chunks()
        entity = np.repeat(np.arange(len(rows)), lists.value_lengths())
        values = lists.flatten().to_numpy(zero_copy_only=False).astype(np.float64)
        return cls(entity, values, floats(rows, "design_effect"))

    def table(self, column: str, names: Sequence[str]) -> pa.Table:
        offsets = np.searchsorted(self.entity, np.arange(len(names) + 1)).astype(np.int32)
        values = pa.array(self.values.astype(np.float32), from_pandas=True)
        lists = pa.ListArray.from_arrays(offsets, values)
        return pa.table([[column] * len(names), names, lists, self.design_effect], schema=SAMPLES)

    @property
    def counts(self) -> Floats:
        """NaN for a name without values."""
        counts = self._sums(np.isfinite(self.values))
        return np.where(counts > 0, counts, np.nan)

    @property
    def means(self) -> Floats:
        return self._sums(self.values) / self.counts

    def errors(self) -> tuple[Floats, Floats]:
        """Each mean's standard error, and its degrees of freedom."""
        variance, freedom = self._moderated(self._squares())
        return np.sqrt(variance * self.design_effect / self.counts), freedom

    def own_errors(self) -> Floats:
        """From each name's own values, where it has two. Their squares add up without bias."""
        variance = self._squares() / np.where(self.counts > 1, self.counts - 1, np.nan)
        own = np.sqrt(variance * self.design_effect / self.counts)
        return np.where(np.isfinite(own), own, self.errors()[0])

    def draws(self) -> Floats:
        """For shares: as many draws of 0 or 1 as would vary as little as a name's values do."""
        most = self.means * (1 - self.means)
        dispersion, _ = self._moderated(self._squares() / np.where(most > 0, most, np.nan))
        dispersion = np.nan_to_num(dispersion, nan=1).clip(_LEAST_DISPERSION, 1)
        # A few contexts may all miss the rare bad one, so one counts as varying the most it could.
        dispersion += (1 - dispersion) / self.counts
        return self.counts / dispersion / self.design_effect

    def share_intervals(self) -> tuple[Floats, Floats]:
        draws = self.draws()
        return share_interval(self.means * draws, draws)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.entity, np.nan_to_num(values), len(self.design_effect))

    def _squares(self) -> Floats:
        return self._sums((self.values - self.means[self.entity]) ** 2)

    def _moderated(self, squares: Floats) -> tuple[Floats, Floats]:
        own = np.where(np.isfinite(squares), np.nan_to_num(self.counts - 1), 0)
        if not own.any():
            return np.full(len(own), np.nan), np.ones(len(own))
        pooled, freedom = np.nansum(squares) / own.sum(), own + _POOLED_CONTEXTS
        variance = (np.nan_to_num(squares) + _POOLED_CONTEXTS * pooled) / freedom
        return variance, np.minimum(freedom, own.sum())
