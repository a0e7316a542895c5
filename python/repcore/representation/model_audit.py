"""One model's audit as tables: what findings and reports are made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from repcore.representation.analysis import Design, analyse
from repcore.representation.pieces import ALL, ONE_PIECE, subsets
from repcore.statistics import FEWEST_FOR_QUARTILES, Floats
from repcore.storage.arrays import first_row, flags, floats, where


@dataclass(frozen=True)
class Study:
    """What is the same for every model of an audit. It holds nothing but JSON's types.

    `labels` says how to write the entities' own columns in a sentence.
    """

    entity_set: str
    covariates: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    frequency_source: str | None = None
    has_corpus: bool = False
    tokenization_only: bool = False
    seed: int = 0

    def label(self, column: str) -> str:
        return self.labels.get(column, column)


@dataclass(frozen=True)
class ModelAudit:
    """`measured` has the tables of `measurement.SCHEMAS`, with the entities' own columns joined.

    `analysed` has its statistics, if they are already known.
    """

    study: Study
    about: Mapping[str, Any]
    measured: Mapping[str, pa.Table]
    analysed: dict[str, pa.Table] | None = None

    @property
    def model(self) -> str:
        return self.about["model"]

    @property
    def entities(self) -> pa.Table:
        return self.measured["entities"]

    @property
    def own_facts(self) -> pa.Table:
        """`entity`, `frequency` and the entities' own columns."""
        own = dict.fromkeys([*self.study.labels, *self.study.covariates, *self.study.groups])
        return self.entities.select(["entity", "frequency", *own])

    @cached_property
    def statistics(self) -> dict[str, pa.Table]:
        design = Design(self.study.covariates, self.study.groups, self.study.seed)
        return self.analysed or analyse(self.entities, design, self.measured["random_axes"])

    @cached_property
    def names(self) -> np.ndarray:
        return np.array(self.entities["entity"].to_pylist(), object)

    def rows(self, table: str, **wanted: Any) -> list[dict[str, Any]]:
        """The rows of a measured or statistical table in which these columns have these values."""
        return where(self._table(table), **wanted).to_pylist()

    def row(self, table: str, **wanted: Any) -> dict[str, Any] | None:
        return first_row(self._table(table), **wanted)

    def values(self, column: str) -> Floats:
        return floats(self.entities, column)

    def has(self, column: str) -> bool:
        return self.entities[column].null_count < self.entities.num_rows

    def flagged(self, column: str) -> list[str]:
        """The names for which a column is true."""
        return self.names[flags(self.entities[column])].tolist()

    @property
    def explaining(self) -> list[str]:
        """Frequency and the covariates, as far as they are known."""
        return [column for column in ("frequency", *self.study.covariates) if self.has(column)]

    @property
    def similarity(self) -> str | None:
        return fullest(self.entities, "similarity", "template_similarity")

    @property
    def norm(self) -> str | None:
        return fullest(self.entities, "norm", "template_norm")

    @property
    def accuracy(self) -> str | None:
        return fullest(self.entities, "accuracy", "prompt_accuracy")

    def subset(self, measure: str) -> str:
        """One-piece names, free of the effects of splitting, unless too few have the measure."""
        usable = subsets(self.values("subwords"))[ONE_PIECE] & np.isfinite(self.values(measure))
        return ONE_PIECE if usable.sum() >= FEWEST_FOR_QUARTILES else ALL

    def _table(self, name: str) -> pa.Table:
        return self.measured[name] if name in self.measured else self.statistics[name]


def fullest(entities: pa.Table, preferred: str, fallback: str) -> str | None:
    """The preferred measure, unless it covers under half as many names as the fallback."""
    first, second = (len(entities) - entities[name].null_count for name in (preferred, fallback))
    if not first and not second:
        return None
    return preferred if 2 * first >= second else fallback
