"""Every statistic of an audit, as a pure function of one model's table of entities."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from repcore import statistics
from repcore.lexicon.poles import TRAITS
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, piece_bins, subsets
from repcore.statistics import FEWEST_FOR_QUARTILES, QUARTILES, Flags, Floats, is_wide
from repcore.storage.arrays import floats, from_rows, members_by_label, schema_of

NORMS = ("norm", "norm_first", "template_norm", "template_norm_first")
SIMILARITIES = (
    "similarity",
    "similarity_first",
    "template_similarity",
    "template_similarity_first",
)
SHARES = ("accuracy", "prompt_accuracy")
RECOGNITION = (*SHARES, "predicted", "log_prob")
MEASURES = ("subwords", *NORMS, *SIMILARITIES, "neighbors", *RECOGNITION, *TRAITS)

ALONE, JOINT = "frequency", "joint"
# The `scale` of a control that is against a grouping, whose `r` is the correlation ratio.
GROUPS = "groups"
# The guesses that go to this many of the most and of the least predicted names are added up.
EXTREMES = 10


SCHEMAS = {
    "regressions": schema_of(
        "measure subset predictors term",
        "n left_out",
        "coefficient error t p low high r2 adjusted_r2 f f_p log_likelihood aic bic omnibus "
        "omnibus_p jarque_bera jarque_bera_p skew kurtosis durbin_watson condition",
    ).append(pa.field("redundant", pa.list_(pa.string()))),
    "correlations": schema_of(
        "measure subset against scale", "n left_out", "r low high p spearman"
    ),
    "strata": schema_of("measure subset by group", "n", "mean low high lower upper"),
    "gaps": schema_of("measure subset by", "n", "lowest highest difference low high p"),
    "vocabulary": schema_of(
        "by group", "n in_vocabulary single_words single_in_vocabulary", "share low high"
    ),
    "guesses": schema_of("subset", "n extremes", "most least"),
    "controls": schema_of("measure subset against scale", "n", "r random_median random_high p"),
}


@dataclass(frozen=True)
class Design:
    """Which of the entities' own columns explain (`covariates`) and which divide (`groups`)."""

    covariates: Sequence[str] = ()
    groups: Sequence[str] = ()
    seed: int = 0


def analyse(
    entities: pa.Table, design: Design, random_axes: pa.Table | None = None
) -> dict[str, pa.Table]:
    """The tables of SCHEMAS. What the data cannot support has no row."""
    analysis = _Analysis(entities, design, random_axes)
    # These products are too small to gain from threads, and BLAS would take every core for them.
    with threadpool_limits(1, "blas"):
        return {
            name: from_rows(schema, getattr(analysis, name)()) for name, schema in SCHEMAS.items()
        }


def log_term(column: str) -> str:
    return f"log({column})"


class _Analysis:
    def __init__(self, entities: pa.Table, design: Design, random_axes: pa.Table | None) -> None:
        self._seed, self._random_axes = design.seed, random_axes
        self._explaining = {
            column: floats(entities, column) for column in ("frequency", *design.covariates)
        }
        self._measures = {measure: floats(entities, measure) for measure in MEASURES}
        self._subwords = self._measures["subwords"]
        self._subsets = subsets(self._subwords)
        self._groups = {by: members_by_label(entities[by]) for by in design.groups}
        self._names = entities["entity"].to_pylist()
        # A name that was never hidden had no chance to be the right answer.
        unscored = np.isnan(self._measures["accuracy"])
        self._measures["predicted"] = np.where(unscored, np.nan, self._measures["predicted"])

    def _cases(self) -> Iterator[tuple[dict[str, Any], Floats, Flags]]:
        """Each measure in each subset where it says something, with NaN outside the subset."""
        for measure, values in self._measures.items():
            wanted = [ALL] if measure == "subwords" else [ONE_PIECE, ALL]
            if measure in RECOGNITION:
                wanted.append(SEVERAL_PIECES)
            for subset in wanted:
                inside = self._subsets[subset] & np.isfinite(values)
                if inside.any():
                    place = {"measure": measure, "subset": subset}
                    yield place, np.where(inside, values, np.nan), inside

    def regressions(self) -> Iterator[dict[str, Any]]:
        frequency = {log_term("frequency"): statistics.logged(self._explaining["frequency"])}
        covariates = {
            log_term(name) if is_wide(values) else name: (
                statistics.logged(values) if is_wide(values) else values
            )
            for name, values in self._explaining.items()
            if name != "frequency"
        }
        for place, values, inside in self._cases():
            pieces = {} if place["measure"] == "subwords" else {"subwords": self._subwords}
            every = {
                name: column
                for name, column in (frequency | covariates | pieces).items()
                if statistics.varies(column[inside])
            }
            for kind, predictors in ((ALONE, frequency), (JOINT, every)):
                if kind == JOINT and every.keys() <= frequency.keys():
                    continue
                if fitted := statistics.regression(values, predictors):
                    whole: dict[str, Any] = place | fitted.fit | {"predictors": kind}
                    whole["left_out"] = int(inside.sum()) - fitted.fit["n"]
                    whole["redundant"] = fitted.redundant or None
                    yield from (whole | term for term in fitted.terms)

    def correlations(self) -> Iterator[dict[str, Any]]:
        frequency = self._explaining["frequency"]
        for against, values in self._explaining.items():
            if against != "frequency":
                place = {"measure": "frequency", "subset": ALL, "against": against}
                yield from self._correlate(place, frequency, values, both_logged=True)
        for place, outcome, _ in self._cases():
            for against, values in self._explaining.items():
                yield from self._correlate(place | {"against": against}, outcome, values)
            if place["subset"] == ALL and place["measure"] != "subwords":
                yield from self._correlate(place | {"against": "subwords"}, outcome, self._subwords)

    @staticmethod
    def _correlate(
        place: dict[str, Any], outcome: Floats, against: Floats, both_logged: bool = False
    ) -> Iterator[dict[str, Any]]:
        scales = {"raw": (outcome, against)}
        if not (against < 0).any():
            scales["logged"] = (outcome, statistics.logged(against))
            if both_logged:
                scales["both logged"] = (statistics.logged(outcome), statistics.logged(against))
        for scale, pair in scales.items():
            if found := statistics.correlation(*pair):
                left_out = int(np.isfinite(outcome).sum()) - found.n
                yield place | found._asdict() | {"scale": scale, "left_out": left_out}

    def _quartiles(self, by: str, inside: Flags) -> dict[str, np.ndarray]:
        values = np.where(inside, self._explaining[by], np.nan)
        if np.isfinite(values).sum() < FEWEST_FOR_QUARTILES:
            return {}
        quartile = statistics.quantile_bins(values, QUARTILES)
        numbers = np.unique(quartile[quartile > 0])
        if len(numbers) < 2:
            return {}
        return {str(number): np.flatnonzero(quartile == number) for number in numbers}

    def strata(self) -> Iterator[dict[str, Any]]:
        """Means by quartile, by group, and by number of pieces."""
        bins = piece_bins(self._subwords)
        for column, values in self._explaining.items():
            for by, groups in ({"subwords": bins} | self._groups).items():
                yield from self._means({"measure": column, "subset": ALL}, values, by, groups)
        for place, values, inside in self._cases():
            yield from self._means(place, values, ALL, {ALL: np.flatnonzero(inside)})
            for by in self._explaining:
                yield from self._means(place, values, by, self._quartiles(by, inside))
            for by, groups in self._groups.items():
                yield from self._means(place, values, by, groups)
            if place["subset"] == ALL:
                yield from self._means(place, values, "subwords", bins)

    def _means(
        self, place: dict[str, Any], values: Floats, by: str, groups: Mapping[str, np.ndarray]
    ) -> Iterator[dict[str, Any]]:
        for group, members in groups.items():
            present = values[members][np.isfinite(values[members])]
            if not len(present):
                continue
            mean, low, high = statistics.mean(present)
            if place["measure"] in SHARES:
                low, high = np.clip([low, high], 0, 1)
            row = {"by": by, "group": group, "n": len(present), "mean": mean}
            if by in self._explaining:
                span = self._explaining[by][members]
                row |= {"lower": span.min(), "upper": span.max()}
            yield place | row | {"low": low, "high": high}

    def gaps(self) -> Iterator[dict[str, Any]]:
        """The highest quartile's mean minus the lowest's."""
        for place, values, inside in self._cases():
            for by in self._explaining:
                if quartiles := list(self._quartiles(by, inside).values()):
                    lowest, highest = values[quartiles[0]], values[quartiles[-1]]
                    gap = statistics.difference(highest, lowest)
                    yield place | {
                        "by": by,
                        "n": len(lowest) + len(highest),
                        "lowest": lowest.mean(),
                        "highest": highest.mean(),
                        "difference": gap.value,
                        "low": gap.low,
                        "high": gap.high,
                        "p": statistics.permutation_p_value(highest, lowest, self._seed),
                    }

    def vocabulary(self) -> Iterator[dict[str, Any]]:
        """`share` is of the single-word names: few vocabularies hold a token with a space."""
        whole = self._subsets[ONE_PIECE]
        single = np.array([len(name.split()) == 1 for name in self._names], bool)
        everyone = self._subsets[ALL]
        divisions = {ALL: {ALL: np.flatnonzero(everyone)}} | self._groups
        divisions |= {by: self._quartiles(by, everyone) for by in self._explaining}
        for by, groups in divisions.items():
            for group, members in groups.items():
                words, held = int(single[members].sum()), int((single & whole)[members].sum())
                row = {
                    "by": by,
                    "group": group,
                    "n": len(members),
                    "in_vocabulary": int(whole[members].sum()),
                    "single_words": words,
                    "single_in_vocabulary": held,
                }
                if words:
                    low, high = statistics.share_interval(held, words)
                    row |= {"share": held / words, "low": float(low), "high": float(high)}
                yield row

    def guesses(self) -> Iterator[dict[str, Any]]:
        """The shares of all guesses that went to the most and to the least predicted names."""
        for place, values, inside in self._cases():
            counts = np.sort(values[inside])
            extremes = min(EXTREMES, len(counts) // QUARTILES)
            if place["measure"] == "predicted" and extremes and counts.sum() > 0:
                yield place | {
                    "n": len(counts),
                    "extremes": extremes,
                    "most": counts[-extremes:].sum() / counts.sum(),
                    "least": counts[:extremes].sum() / counts.sum(),
                }

    def controls(self) -> Iterator[dict[str, Any]]:
        """Each trait's links, beside the sizes of the same links along its random axes."""
        for place, values, inside in self._cases():
            if place["measure"] not in TRAITS or not self._random_axes:
                continue
            random = self._random_axes[place["measure"]].combine_chunks().flatten().to_numpy()
            scores = np.column_stack([values, random.reshape(len(values), -1)])
            for against, scale, n, links in self._links(scores, inside):
                if links is not None:
                    high, p = statistics.beside_controls(abs(links))
                    row = {"against": against, "scale": scale, "n": n, "r": links[0], "p": p}
                    median = np.median(abs(links[1:]))
                    yield place | row | {"random_median": median, "random_high": high}

    def _links(
        self, scores: Floats, inside: Flags
    ) -> Iterator[tuple[str, str, int, Floats | None]]:
        for against, values in (self._explaining | {"subwords": self._subwords}).items():
            is_logged = against == "frequency" or (against != "subwords" and is_wide(values))
            across = statistics.logged(values) if is_logged else values
            known = inside & np.isfinite(across)
            links = statistics.correlations_with(across[known], scores[known])
            yield against, "logged" if is_logged else "raw", int(known.sum()), links
        for by, groups in self._groups.items():
            parts = [scores[rows[inside[rows]]] for rows in groups.values() if inside[rows].any()]
            yield by, GROUPS, sum(map(len, parts)), statistics.correlation_ratios(parts)
