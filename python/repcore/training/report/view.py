"""A repair's tables as a reader meets them: which rows lead, and what they are called."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
import pyarrow as pa

from repcore.representation.model_audit import Study
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, names_in
from repcore.statistics import QUARTILE_NAMES
from repcore.storage.arrays import Row, floats, where
from repcore.training.effects import ACCURACY, EQUALLY, NATURAL, ORDINARY, RIVALS
from repcore.training.record import RepairRecord
from repcore.wording import with_span

SUBSETS = {
    ALL: "all names",
    ORDINARY: ORDINARY,
    NATURAL: "all tokens of natural text",
    RIVALS: RIVALS,
}
SUBSETS |= {subset: names_in(subset) for subset in (ONE_PIECE, SEVERAL_PIECES)}


@dataclass(frozen=True)
class RepairView:
    record: RepairRecord
    effects: pa.Table
    entities: pa.Table

    @cached_property
    def study(self) -> Study:
        return msgspec.convert(self.record["study"], Study)

    def rows(self, measure: str = ACCURACY, **wanted: str | None) -> list[Row]:
        rows = where(self.effects, measure=measure).to_pylist()
        return [row for row in rows if all(row[key] == value for key, value in wanted.items())]

    @cached_property
    def subset(self) -> str:
        """Only names of one piece face the same task before and after, so they lead if they can."""
        divided = any(row["quartiles_of"] for row in self.rows(subset=ONE_PIECE))
        return ONE_PIECE if divided else ALL

    @cached_property
    def main_column(self) -> str | None:
        """The first covariate that could be cut into quartiles, or else frequency if it could."""
        columns = (row["quartiles_of"] for row in self.rows(subset=self.subset))
        return next(filter(None, columns), None)

    def headline(self, measure: str = ACCURACY) -> list[Row]:
        rows = self.rows(measure, subset=self.subset, quartiles_of=None)
        if self.main_column:
            rows += self.rows(measure, subset=self.subset, quartiles_of=self.main_column)
        for subset in (ONE_PIECE, SEVERAL_PIECES, ALL):
            if subset != self.subset:
                rows += self.rows(measure, subset=subset, group=EQUALLY)
        return rows + [
            r for each in (RIVALS, NATURAL, ORDINARY) for r in self.rows(measure, subset=each)
        ]

    def group(self, row: Row) -> str:
        if column := row["quartiles_of"]:
            return f"{QUARTILE_NAMES[row['group']]} quartile of {self.study.label(column)}"
        return row["group"]

    def name(self, row: Row) -> str:
        subset = SUBSETS[row["subset"]]
        if row["group"] == EQUALLY:
            return subset
        return f"{subset}{'' if row['subset'] == ORDINARY else ','} {self.group(row)}"

    def values(self, column: str) -> np.ndarray:
        return floats(self.entities, column)


def estimate(row: Row, key: str, spec: str, scale: float = 1) -> str:
    """A value of `effects` with its interval."""
    ends = {"value": row[key], "low": row[f"{key}_low"], "high": row[f"{key}_high"]}
    scaled = {end: None if value is None else scale * value for end, value in ends.items()}
    return with_span(scaled, "value", spec)


def points(row: Row, key: str = "change") -> str:
    return estimate(row, key, "+.1f", 100)
