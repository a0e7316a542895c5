"""A comparison's outcomes as tables: each run, means with intervals, and method against control."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from repcore.stereotypes.comparison import Measure, Outcomes
from repcore.stereotypes.treatments import ORIGINAL, Treatment

#: A method beats its controls if the 95 % interval of its lead is above zero, and the lead is at
#: least this: in ECT, or as a share of the original gap. Thirty runs make trifles significant.
LEAST_ECT_LEAD = 0.02
LEAST_GAP_LEAD = 0.1

_TREATMENT = dict.fromkeys(("treatment", "method", "axes", "control"), pa.string())
_MEASURE = {**_TREATMENT, "score": pa.string(), "subject": pa.string(), "held_out": pa.bool_()}
_INTERVAL = {"low": pa.float64(), "high": pa.float64()}


def run_table(outcomes: Outcomes) -> pa.Table:
    rows = [
        {**names, "run": run, "value": value}
        for treatment, measures in outcomes.values.items()
        for measure, values in measures.items()
        for names in [{**treatment.columns, **measure._asdict()}]
        for run, value in values.items()
    ]
    schema = pa.schema({**_MEASURE, "run": pa.int64(), "value": pa.float64()})
    return pa.Table.from_pylist(rows, schema)


def mean_table(outcomes: Outcomes) -> pa.Table:
    rows = [
        {
            **treatment.columns,
            **measure._asdict(),
            **dict(zip(("value", "low", "high"), interval([*values.values()]), strict=True)),
            "runs": len(values),
            "coverage": outcomes.coverage[measure],
        }
        for treatment, measures in outcomes.values.items()
        for measure, values in measures.items()
    ]
    counts = {"runs": pa.int64(), "coverage": pa.float64()}
    schema = pa.schema({**_MEASURE, "value": pa.float64(), **_INTERVAL, **counts})
    return pa.Table.from_pylist(rows, schema)


def verdict_table(outcomes: Outcomes) -> pa.Table:
    """Each method against the best of its controls and of doing nothing, on the groups that it is
    for: by mean ECT on held-out pairs, and by summed stereotype gap.
    """
    rows = [
        verdict
        for treatment in outcomes.values
        if treatment != ORIGINAL and not treatment.control
        for score in ("ect", "gap")
        if (verdict := _verdict(outcomes, treatment, score))
    ]
    numbers = dict.fromkeys(("original", "value", "rival_value", "lead"), pa.float64())
    words = {"score": pa.string(), "groups": pa.list_(pa.string()), "rival": pa.string()}
    schema = pa.schema({**_TREATMENT, **words, **numbers, **_INTERVAL, "beats": pa.bool_()})
    return pa.Table.from_pylist(rows, schema)


def interval(values: Sequence[float] | np.ndarray) -> tuple[float, float | None, float | None]:
    """The mean, and the ends of its 95 % interval by Student's t. One value has none."""
    from scipy.special import stdtrit

    mean, count = float(np.mean(values)), len(values)
    if count < 2:
        return mean, None, None
    reach = float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count))
    return mean, mean - reach, mean + reach


def _verdict(outcomes: Outcomes, treatment: Treatment, score: str) -> dict[str, Any] | None:
    is_ect, original = score == "ect", outcomes.values[ORIGINAL]
    groups = {measure.subject for measure in original if measure.score in ("ect", "gap")}
    aimed_at = groups.intersection(treatment.axes) or groups
    measures: list[Measure] = [
        measure
        for measure in original
        if (measure.score, measure.held_out) == (score, is_ect) and measure.subject in aimed_at
    ]
    contenders = [treatment, ORIGINAL, *treatment.controls()]
    values = [[outcomes.values[one].get(m, {}) for m in measures] for one in contenders]
    if not measures or not (runs := set.intersection(*(set(v) for own in values for v in own))):
        return None
    table = np.array([[[by_run[run] for run in sorted(runs)] for by_run in own] for own in values])
    totals = table.mean(axis=1) if is_ect else table.sum(axis=1)
    merits = totals if is_ect else -totals
    rival = 1 + int(merits[1:].mean(axis=1).argmax())
    lead, low, high = interval(merits[0] - merits[rival])
    least = LEAST_ECT_LEAD if is_ect else LEAST_GAP_LEAD * totals[1].mean()
    return {
        **treatment.columns,
        "score": score,
        "groups": [measure.subject for measure in measures],
        "rival": str(contenders[rival]),
        "original": totals[1].mean(),
        "value": totals[0].mean(),
        "rival_value": totals[rival].mean(),
        "lead": lead,
        "low": low,
        "high": high,
        "beats": None if low is None else bool(low > 0 and lead >= least),
    }
