"""Every statistic of an audit, as a pure function of one model's table of entities."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.representation.columns import Column
from repcore.representation.pieces import ALL, PIECES, piece_bins, subsets
from repcore.representation.study import Study
from repcore.statistics import FEWEST_FOR_QUARTILES, QUARTILES, Flags, Floats, is_wide
from repcore.storage.arrays import Row, floats, members_by_label, schema_of

ALONE, JOINT = "frequency", "joint"


def log_term(column: str) -> str:
    return f"log({column})"


class Analysis:
    """One model's `tables`, as the arrays that statistics are computed from."""

    def __init__(
        self, tables: Mapping[str, pa.Table], columns: Mapping[str, Column], study: Study
    ) -> None:
        self.tables, self.seed, self.columns = tables, study.seed, columns
        entities = tables["entities"]
        self.explaining = {n: floats(entities, n) for n in ("frequency", *study.covariates)}
        self.groups = {by: members_by_label(entities[by]) for by in study.groups}
        self.pieces = floats(entities, PIECES)

    def cases(self, *names: str) -> Iterator[tuple[Row, Floats, Flags]]:
        """Each column, or each of `names`, in each of its subsets, with NaN outside the subset."""
        entities, members = self.tables["entities"], subsets(self.pieces)
        for column in (self.columns[name] for name in names or self.columns):
            for subset in column.subsets:
                values = floats(entities, column.name)
                inside = members[subset] & np.isfinite(values)
                inside &= np.isfinite(floats(entities, column.only_with or column.name))
                if inside.any():
                    place = {"measure": column.name, "subset": subset}
                    yield place, np.where(inside, values, np.nan), inside

    def regressions(self) -> Iterator[Row]:
        frequency = {log_term("frequency"): statistics.logged(self.explaining["frequency"])}
        covariates = {
            log_term(name) if is_wide(values) else name: (
                statistics.logged(values) if is_wide(values) else values
            )
            for name, values in self.explaining.items()
            if name != "frequency"
        }
        for place, values, inside in self.cases():
            pieces = {} if place["measure"] == PIECES else {PIECES: self.pieces}
            every = frequency | covariates | pieces
            every = {name: each for name, each in every.items() if statistics.varies(each[inside])}
            for kind, predictors in ((ALONE, frequency), (JOINT, every)):
                if kind == JOINT and every.keys() <= frequency.keys():
                    continue
                if fitted := statistics.regression(values, predictors):
                    whole: Row = place | fitted.fit | {"predictors": kind}
                    whole["left_out"] = int(inside.sum()) - fitted.fit["n"]
                    whole["redundant"] = fitted.redundant or None
                    yield from (whole | term for term in fitted.terms)

    def correlations(self) -> Iterator[Row]:
        frequency = self.explaining["frequency"]
        for against, values in self.explaining.items():
            if against != "frequency":
                place = {"measure": "frequency", "subset": ALL, "against": against}
                yield from self._correlate(place, frequency, values, both_logged=True)
        for place, outcome, _ in self.cases():
            for against, values in self.explaining.items():
                yield from self._correlate(place | {"against": against}, outcome, values)
            if place["subset"] == ALL and place["measure"] != PIECES:
                yield from self._correlate(place | {"against": PIECES}, outcome, self.pieces)

    @staticmethod
    def _correlate(
        place: Row, outcome: Floats, against: Floats, both_logged: bool = False
    ) -> Iterator[Row]:
        scales = {"raw": (outcome, against)}
        if not (against < 0).any():
            scales["logged"] = (outcome, statistics.logged(against))
            if both_logged:
                scales["both logged"] = (statistics.logged(outcome), statistics.logged(against))
        for scale, pair in scales.items():
            if found := statistics.correlation(*pair):
                left_out = int(np.isfinite(outcome).sum()) - found.n
                yield place | found._asdict() | {"scale": scale, "left_out": left_out}

    def quartiles(self, by: str, inside: Flags) -> dict[str, np.ndarray]:
        values = np.where(inside, self.explaining[by], np.nan)
        if np.isfinite(values).sum() < FEWEST_FOR_QUARTILES:
            return {}
        quartile = statistics.quantile_bins(values, QUARTILES)
        numbers = np.unique(quartile[quartile > 0])
        if len(numbers) < 2:
            return {}
        return {str(number): np.flatnonzero(quartile == number) for number in numbers}

    def strata(self) -> Iterator[Row]:
        """Means by quartile, by group, and by number of pieces."""
        bins = piece_bins(self.pieces)
        for column, values in self.explaining.items():
            for by, groups in ({PIECES: bins} | self.groups).items():
                yield from self._means({"measure": column, "subset": ALL}, values, by, groups)
        for place, values, inside in self.cases():
            yield from self._means(place, values, ALL, {ALL: np.flatnonzero(inside)})
            for by in self.explaining:
                yield from self._means(place, values, by, self.quartiles(by, inside))
            for by, groups in self.groups.items():
                yield from self._means(place, values, by, groups)
            if place["subset"] == ALL:
                yield from self._means(place, values, PIECES, bins)

    def _means(
        self, place: Row, values: Floats, by: str, groups: Mapping[str, np.ndarray]
    ) -> Iterator[Row]:
        for group, members in groups.items():
            present = values[members][np.isfinite(values[members])]
            if not len(present):
                continue
            mean, low, high = statistics.mean(present)
            if (column := self.columns.get(place["measure"])) and column.is_share:
                low, high = np.clip([low, high], 0, 1)
            row = {"by": by, "group": group, "n": len(present), "mean": mean}
            if by in self.explaining:
                span = self.explaining[by][members]
                row |= {"lower": span.min(), "upper": span.max()}
            yield place | row | {"low": low, "high": high}

    def gaps(self) -> Iterator[Row]:
        """The highest quartile's mean minus the lowest's."""
        for place, values, inside in self.cases():
            for by in self.explaining:
                if quartiles := list(self.quartiles(by, inside).values()):
                    lowest, highest = values[quartiles[0]], values[quartiles[-1]]
                    gap = statistics.difference(highest, lowest)
                    row = {"by": by, "n": len(lowest) + len(highest), "difference": gap.value}
                    row |= {"lowest": lowest.mean(), "highest": highest.mean()}
                    p = statistics.permutation_p_value(highest, lowest, self.seed)
                    yield place | row | {"low": gap.low, "high": gap.high, "p": p}


class Statistic(NamedTuple):
    """A table of statistics. What the data cannot support has no row."""

    schema: pa.Schema
    rows: Callable[[Analysis], Iterable[Row]]


_REGRESSIONS = schema_of(
    "measure subset predictors term",
    "n left_out",
    "coefficient error t p low high r2 adjusted_r2 f f_p log_likelihood aic bic omnibus "
    "omnibus_p jarque_bera jarque_bera_p skew kurtosis durbin_watson condition "
    "robust_error robust_p robust_low robust_high",
).append(pa.field("redundant", pa.list_(pa.string())))
_CORRELATIONS = schema_of("measure subset against scale", "n left_out", "r low high p spearman")
_STRATA = schema_of("measure subset by group", "n", "mean low high lower upper")
_GAPS = schema_of("measure subset by", "n", "lowest highest difference low high p")
#: Those that every analysed column gets.
STATISTICS = {
    "regressions": Statistic(_REGRESSIONS, Analysis.regressions),
    "correlations": Statistic(_CORRELATIONS, Analysis.correlations),
    "strata": Statistic(_STRATA, Analysis.strata),
    "gaps": Statistic(_GAPS, Analysis.gaps),
}
