"""One model's audit as tables: what findings and reports are made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Required

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from repcore.models.base import ModelRecord
from repcore.representation.analysis import Analysis, Statistic
from repcore.representation.columns import Column, decisive, fullest, has_yielded, primary
from repcore.representation.pieces import ALL, ONE_PIECE, PIECES
from repcore.representation.study import Study
from repcore.statistics import FEWEST_FOR_QUARTILES, Floats
from repcore.storage.arrays import Row, first_row, floats, from_rows, where


class About(ModelRecord, total=False):
    """A model's entry in `summary.json`. `model` is its label."""

    model: Required[str]
    #: The version of each measure that ran, and why any other could not.
    measures: Required[dict[str, int]]
    skipped: Required[dict[str, str]]
    #: Numbers that the measures keep for their own findings.
    notes: Required[dict[str, int]]
    #: The built-in English texts that met a user's own names, whose language is not known.
    english: list[str]


@dataclass(frozen=True)
class AuditSchema:
    """All that the measures declare. `measure_of` names the one behind each column."""

    columns: Mapping[str, Column]
    measure_of: Mapping[str, str]
    tables: Mapping[str, pa.Schema]
    statistics: Mapping[str, Statistic]

    @property
    def primary(self) -> list[Column]:
        return primary(self.columns)


@dataclass(frozen=True)
class ModelAudit:
    """`measured` has `entities` and the schema's tables; `analysed` its statistics, if known."""

    schema: AuditSchema
    study: Study
    about: About
    measured: Mapping[str, pa.Table]
    analysed: Mapping[str, pa.Table] | None = None

    @property
    def model(self) -> str:
        return self.about["model"]

    @property
    def entities(self) -> pa.Table:
        return self.measured["entities"]

    @property
    def own_facts(self) -> pa.Table:
        """`entity`, `frequency` and the entities' own columns."""
        return self.entities.select(["entity", "frequency", *self.study.labels])

    @cached_property
    def statistics(self) -> Mapping[str, pa.Table]:
        if self.analysed:
            return self.analysed
        analysis = Analysis(self.measured, self.schema.columns, self.study)
        # These products are too small to gain from threads, and BLAS would take every core.
        with threadpool_limits(1, "blas"):
            wanted = self.schema.statistics.items()
            return {name: from_rows(schema, rows(analysis)) for name, (schema, rows) in wanted}

    @cached_property
    def names(self) -> np.ndarray:
        return np.array(self.entities["entity"].to_pylist(), object)

    def rows(self, table: str, **wanted: object) -> list[Row]:
        """The rows of a measured or statistical table in which these columns have these values."""
        return where(self._table(table), **wanted).to_pylist()

    def row(self, table: str, **wanted: object) -> Row | None:
        return first_row(self._table(table), **wanted)

    def values(self, column: str) -> Floats:
        return floats(self.entities, column)

    def has(self, column: str) -> bool:
        return self.entities[column].null_count < self.entities.num_rows

    def column(self, name: str) -> Column:
        """A measure's column, or else one for a fact, whose format follows from its values."""
        return self.schema.columns.get(name) or Column(name, self.study.label(name), format="")

    def label(self, column: str) -> str:
        return self.column(column).label or column.replace("_", " ")

    def axis(self, column: str) -> str:
        return self.column(column).axis or self.label(column)

    def fullest(self, column: str) -> str | None:
        """This column or else its fallback, unless neither was measured."""
        return fullest(self.entities, self.column(column))

    @property
    def decisive(self) -> Column | None:
        return decisive(self.entities, self.schema.columns)

    def has_yielded(self, column: Column) -> bool:
        return has_yielded(self.entities, column, self.schema.columns)

    @property
    def leading(self) -> list[Column]:
        """The columns that sum a model up: those that are compared over all names."""
        chosen = (c.name for c in self.schema.primary if c.better and ALL in c.compared)
        return [self.column(name) for name in map(self.fullest, chosen) if name]

    @property
    def explaining(self) -> list[str]:
        """Frequency and the covariates, as far as they are known."""
        return [column for column in ("frequency", *self.study.covariates) if self.has(column)]

    def subset(self, column: str) -> str:
        """One-piece names, free of the effects of splitting, unless too few have the column."""
        usable = (self.values(PIECES) == 1) & np.isfinite(self.values(column))
        is_analysed = ONE_PIECE in self.column(column).subsets
        return ONE_PIECE if is_analysed and usable.sum() >= FEWEST_FOR_QUARTILES else ALL

    def _table(self, name: str) -> pa.Table:
        return self.measured[name] if name in self.measured else self.statistics[name]
