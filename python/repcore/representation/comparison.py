"""Models against each other, name by name. All were shown the same names in the same texts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.representation.analysis import SHARES
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL
from repcore.representation.steps import Run, runs_of
from repcore.representation.stimuli import TRIALS
from repcore.statistics import Flags, Floats
from repcore.storage.arrays import from_rows, schema_of

SHARED = "one piece in every model"

SCHEMAS = {
    "means": schema_of("model measure subset", "n", "mean low high"),
    "differences": schema_of(
        "model baseline measure subset", "n better worse", "difference low high p"
    ),
    "worse": schema_of("model baseline entity measure", "", "before after change low high"),
    "paths": schema_of("model run").append(pa.field("step", pa.int64())),
}
SCHEMAS["setbacks"] = SCHEMAS["worse"]

Bounded = tuple[Floats, Floats, Floats]


def direction(measure: str) -> int:
    """1 if more of a measure is better, and -1 if less is."""
    return 1 if measure in (*SHARES, "log_prob") else -1


def is_comparable(measure: str, first: ModelAudit, second: ModelAudit) -> bool:
    """A causal model predicts from less, and in other sentences, than a masked one."""
    return direction(measure) < 0 or first.about.get("kind") == second.about.get("kind")


class Comparison:
    def __init__(self, profiles: Sequence[ModelAudit], baseline: ModelAudit) -> None:
        self.profiles, self.baseline = profiles, baseline
        self.similarity = _commonest([profile.similarity for profile in profiles])
        self.accuracy = _commonest([profile.accuracy for profile in profiles])
        shared = np.all([profile.values("subwords") == 1 for profile in profiles], axis=0)
        self.subsets: dict[str, Flags] = {ALL: np.ones(len(shared), bool), SHARED: shared}

    @cached_property
    def runs(self) -> list[Run]:
        return runs_of(self.profiles)

    @cached_property
    def tables(self) -> dict[str, pa.Table]:
        others = [profile for profile in self.profiles if profile is not self.baseline]
        rows = {
            "means": self._means(),
            "differences": (row for p in others for row in self.differences(p, self.baseline)),
            "worse": (row for p in others for row in self._worse(p, [self.baseline])),
            "paths": (
                {"model": profile.model, "run": run.name, "step": step}
                for run in self.runs
                for step, profile in zip(run.steps, run.profiles, strict=True)
            ),
            "setbacks": (
                row for run in self.runs for row in self._worse(run.profiles[-1], run.profiles[:-1])
            ),
        }
        return {name: from_rows(schema, rows[name]) for name, schema in SCHEMAS.items()}

    def differences(self, profile: ModelAudit, baseline: ModelAudit) -> Iterator[dict[str, Any]]:
        """The mean of each name's own change, with Student's interval and paired test."""
        for measure, subset in self._cases():
            change = (profile.values(measure) - baseline.values(measure))[self.subsets[subset]]
            change = change[np.isfinite(change)]
            if len(change) and is_comparable(measure, profile, baseline):
                mean, gain = statistics.mean(change), np.sign(change) * direction(measure)
                # A cosine moves with the model's scale, which is neither better nor worse.
                has_scale = measure != self.similarity
                yield {
                    "model": profile.model,
                    "baseline": baseline.model,
                    "measure": measure,
                    "subset": subset,
                    "n": len(change),
                    "better": int((gain > 0).sum()) if has_scale else None,
                    "worse": int((gain < 0).sum()) if has_scale else None,
                    "difference": mean.value,
                    "low": mean.low,
                    "high": mean.high,
                    "p": statistics.paired_p_value(change),
                }

    def _cases(self) -> Iterator[tuple[str, str]]:
        yield "subwords", ALL
        for subset in self.subsets:
            if self.similarity:
                yield self.similarity, subset
                # Over all names, z-scores have a mean of 0 in every model.
                if subset == SHARED:
                    yield f"{self.similarity}_z", subset
            if self.accuracy:
                yield self.accuracy, subset
        yield "log_prob", SHARED

    def _means(self) -> Iterator[dict[str, Any]]:
        for profile in self.profiles:
            for measure, subset in self._cases():
                if mean := mean_of(profile, measure, self.subsets[subset]):
                    yield {"model": profile.model, "measure": measure, "subset": subset} | mean

    def _worse(
        self, profile: ModelAudit, earlier: Sequence[ModelAudit]
    ) -> Iterator[dict[str, Any]]:
        """The names that are clearly worse off than in the best of `earlier`, the worst first.

        The interval of a change combines those of its two ends, as Newcombe's does for shares.
        """
        z_score = self.similarity and f"{self.similarity}_z"
        # Only `accuracy` has intervals. Without a corpus it is that of the prompts.
        for measure in filter(None, ("subwords", "accuracy", z_score)):
            others = [each for each in earlier if is_comparable(measure, profile, each)]
            if not others:
                continue
            sign, stacked = direction(measure), np.array([_bounded(o, measure) for o in others])
            best = np.nan_to_num(sign * stacked[:, 0], nan=-np.inf).argmax(axis=0)
            before, below, above = stacked[best, :, np.arange(len(best))].T
            after, under, over = _bounded(profile, measure)
            change = after - before
            low, high = change - np.hypot(under, above), change + np.hypot(over, below)
            # A name that the tokenizer can no longer spell has no number of pieces.
            lost = np.isnan(after) & np.isfinite(before) & (measure == "subwords")
            rows = np.flatnonzero((high < 0 if sign > 0 else low > 0) | lost)
            for row in rows[
                np.argsort(np.nan_to_num(sign * change[rows], nan=-np.inf), kind="stable")
            ]:
                yield {
                    "model": profile.model,
                    "baseline": others[best[row]].model,
                    "entity": profile.names[row],
                    "measure": measure,
                    "before": before[row],
                    "after": after[row],
                    "change": change[row],
                } | ({} if measure == "subwords" else {"low": low[row], "high": high[row]})


def mean_of(profile: ModelAudit, measure: str, members: Flags) -> dict[str, Any] | None:
    """`n`, `mean`, `low` and `high`, over those of `members` that were measured."""
    values = profile.values(measure)[members]
    if not len(values := values[np.isfinite(values)]):
        return None
    mean, low, high = statistics.mean(values)
    if measure in SHARES:
        low, high = np.clip([low, high], 0, 1)
    ends = (
        {"low": float(low), "high": float(high)}
        if np.isfinite(low)
        else {"low": None, "high": None}
    )
    return {"n": len(values), "mean": mean} | ends


def _bounded(profile: ModelAudit, measure: str) -> Bounded:
    """Each name's value, and how far its interval reaches below and above that."""
    values = profile.values(measure)
    if measure == "subwords":
        return values, 0 * values, 0 * values
    if measure == "accuracy":
        return (
            values,
            values - profile.values("accuracy_low"),
            profile.values("accuracy_high") - values,
        )
    raw = measure.removesuffix("_z")
    trials = TRIALS if raw == "similarity" else profile.about.get("templates_used", 0)
    margin = np.full(len(values), np.nan)
    if trials > 1 and np.isfinite(values).any():
        error = profile.values(f"{raw}_error") / np.nanstd(profile.values(raw), ddof=1)
        margin = error * statistics.interval(0, 1, trials - 1).high
    return values, margin, margin


def _commonest(measures: Sequence[str | None]) -> str | None:
    return next((name for name, _ in Counter(filter(None, measures)).most_common(1)), None)
