"""Models against each other, name by name. All were shown the same names in the same texts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.representation.columns import Column
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, PIECES, SHARED
from repcore.representation.readings import Readings, changes
from repcore.statistics import Flags
from repcore.storage.arrays import Row, from_rows, schema_of

SCHEMAS = {
    "means": schema_of("model measure subset", "n", "mean low high"),
    "differences": schema_of(
        "model baseline measure subset", "n better worse", "difference low high p"
    ),
    "worse": schema_of("model baseline entity measure", "", "before after change low high"),
    "paths": schema_of("model run").append(pa.field("step", pa.int64())),
}
SCHEMAS["better"] = SCHEMAS["setbacks"] = SCHEMAS["worse"]

# checkpoint-500, step3000, global_step12, step_20k, step1000-tokens4B; in a name's last part.
_STEP = re.compile(
    r"(?i)(?<![a-z])(?:checkpoint|ckpt|steps?)[-_= ]?(\d{1,15})(k\b)?(?=[^/\\]*[/\\]?$)"
)


@dataclass(frozen=True)
class TrainingRun:
    """Two or more checkpoints, in the order of their steps."""

    name: str
    steps: list[int]
    audits: list[ModelAudit]


def runs_of(audits: Sequence[ModelAudit]) -> list[TrainingRun]:
    """Names that agree up to their step are one run. Of two at one step, the first counts."""
    found: dict[str, dict[int, ModelAudit]] = {}
    for audit in audits:
        for name in (audit.model, audit.about.get("name", "")):
            if match := _STEP.search(name):
                step = int(match[1]) * (1000 if match[2] else 1)
                run = name[: match.start()].rstrip("/\\@-_ :") or "the run"
                found.setdefault(run, {}).setdefault(step, audit)
                break
    runs = {name: sorted(by_step) for name, by_step in found.items() if len(by_step) > 1}
    return [
        TrainingRun(name, steps, [found[name][s] for s in steps]) for name, steps in runs.items()
    ]


def is_comparable(column: Column, first: ModelAudit, second: ModelAudit) -> bool:
    """A causal model predicts from less, and in other sentences, than a masked one."""
    return not column.depends_on_kind or first.about.get("kind") == second.about.get("kind")


class ModelComparison:
    def __init__(self, audits: Sequence[ModelAudit], baseline: ModelAudit) -> None:
        self.audits, self.baseline = audits, baseline
        shared = np.all([audit.values(PIECES) == 1 for audit in audits], axis=0)
        self.subsets: dict[str, Flags] = {ALL: np.ones(len(shared), bool), SHARED: shared}
        # Each column that is compared, with the one that stands for it in most of the models.
        self._chosen: list[tuple[Column, Column]] = []
        for column in (each for each in baseline.schema.primary if each.better and each.compared):
            names = Counter(filter(None, (audit.fullest(column.name) for audit in audits)))
            self._chosen += [(column, baseline.column(name)) for name, _ in names.most_common(1)]
        self.leading = [chosen for column, chosen in self._chosen if ALL in column.compared]

    @cached_property
    def runs(self) -> list[TrainingRun]:
        return runs_of(self.audits)

    @cached_property
    def tables(self) -> dict[str, pa.Table]:
        others = [audit for audit in self.audits if audit is not self.baseline]
        rows = {
            "means": self._means(),
            "differences": (row for p in others for row in self.differences(p, self.baseline)),
            "worse": (row for p in others for row in self._moved(p, [self.baseline])),
            "better": (row for p in others for row in self._moved(p, [self.baseline], way=1)),
            "paths": (
                {"model": audit.model, "run": run.name, "step": step}
                for run in self.runs
                for step, audit in zip(run.steps, run.audits, strict=True)
            ),
            "setbacks": (
                row for run in self.runs for row in self._moved(run.audits[-1], run.audits[:-1])
            ),
        }
        return {name: from_rows(schema, rows[name]) for name, schema in SCHEMAS.items()}

    def differences(self, audit: ModelAudit, baseline: ModelAudit) -> Iterator[Row]:
        """The mean of each name's own change, with Student's interval and paired test."""
        for column, subset in self._cases():
            measure = column.name
            change = (audit.values(measure) - baseline.values(measure))[self.subsets[subset]]
            change = change[np.isfinite(change)]
            if len(change) and is_comparable(column, audit, baseline):
                mean, gain = statistics.mean(change), np.sign(change) * column.sign
                row: Row = {"model": audit.model, "baseline": baseline.model, "measure": measure}
                row |= {"subset": subset, "n": len(change), "p": statistics.paired_p_value(change)}
                if not column.scale_varies:
                    row |= {"better": int((gain > 0).sum()), "worse": int((gain < 0).sum())}
                yield row | {"difference": mean.value, "low": mean.low, "high": mean.high}

    def _cases(self) -> list[tuple[Column, str]]:
        pairs = self._chosen
        return [(used, each) for each in self.subsets for c, used in pairs if each in c.compared]

    def _means(self) -> Iterator[Row]:
        for audit in self.audits:
            for column, subset in self._cases():
                if mean := mean_of(audit, column, self.subsets[subset]):
                    yield {"model": audit.model, "measure": column.name, "subset": subset} | mean

    def _moved(
        self, audit: ModelAudit, earlier: Sequence[ModelAudit], way: int = -1
    ) -> Iterator[Row]:
        """The names that are clearly worse off than in the best of `earlier`, or better off.

        The intervals allow for the number of names. The largest change comes first.
        """
        for column in self.leading:
            others = [each for each in earlier if is_comparable(column, audit, each)]
            has_intervals = column.margins or column.samples or column.name == PIECES
            if not others or not has_intervals or column.scale_varies:
                continue
            measure, every = column.name, np.arange(len(audit.entities))
            levels = np.array([other.values(measure) for other in others])
            best = np.nan_to_num(column.sign * levels, nan=-np.inf).argmax(axis=0)
            before, after = levels[best, every], audit.values(measure)
            parts = np.array([[*vars(changes(audit, o, column)).values()] for o in others])
            change = Readings(*parts[best, :, every].T).together()
            moved = change.signed(way * column.sign)
            # A name that a tokenizer cannot spell has no number of pieces.
            lost = np.isnan(after if way < 0 else before) & np.isfinite(np.fmax(after, before))
            rows = np.flatnonzero((moved.low > 0) | (lost & (measure == PIECES)))
            order = np.argsort(np.nan_to_num(-moved.values[rows], nan=-np.inf), kind="stable")
            numbers = {"before": before, "after": after, "change": change.values}
            numbers |= {} if measure == PIECES else {"low": change.low, "high": change.high}
            for row in rows[order]:
                place = {"model": audit.model, "baseline": others[best[row]].model}
                place |= {"entity": audit.names[row], "measure": measure}
                yield place | {name: values[row] for name, values in numbers.items()}


def mean_of(audit: ModelAudit, column: Column, members: Flags) -> Row | None:
    """`n`, `mean`, `low` and `high`, over those of `members` that were measured."""
    values = audit.values(column.name)[members]
    if not len(values := values[np.isfinite(values)]):
        return None
    mean, *ends = statistics.mean(values)
    low, high = np.clip(ends, 0, 1) if column.is_share else ends
    return {"n": len(values), "mean": mean, "low": low, "high": high}
