"""Scores as tables: of one set of vectors, before and after a transform, and of a comparison."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.stereotypes.comparison import Outcomes
from repcore.stereotypes.plans import SHUFFLED
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.scores.base import Scorer
from repcore.stereotypes.suite import ScoreKey, Scores
from repcore.stereotypes.treatments import ORIGINAL, Treatment
from repcore.storage.arrays import Row, from_rows, schema_of

_COVERAGE = {"found": pa.int64(), "total": pa.int64(), "dropped": pa.list_(pa.string())}
_NAMES_AND_VALUES = schema_of(text="score subject", real="value p_value coverage")
_UNCERTAINTY = schema_of(real="low high random_attributes control_p")
SCORES = pa.schema([*_NAMES_AND_VALUES, *_COVERAGE.items(), ("note", pa.string()), *_UNCERTAINTY])
TOTALS = schema_of("score of", real="value low high")
CANDIDATES = pa.schema([*schema_of("recipe harm", "directions", "gap"), ("chosen", pa.bool_())])

_KEY = [*schema_of("treatment method axes control score subject"), ("held_out", pa.bool_())]
RUNS = pa.schema([*_KEY, ("run", pa.int64()), ("value", pa.float64())])
MEANS = pa.schema(
    [*_KEY, *schema_of(real="value low high"), ("runs", pa.int64()), ("coverage", pa.float64())]
)
_LEAD = schema_of("rival", real="original value rival_value lead low high")
VERDICTS = pa.schema([*_KEY[:5], ("groups", pa.list_(pa.string())), *_LEAD, ("beats", pa.bool_())])


def score_table(scores: Scores) -> pa.Table:
    """Where the value is null, the note says why."""
    rows = []
    for key, score in scores.items():
        row = key._asdict() | score._asdict() | {"coverage": score.coverage.share}
        if score.value is not None and math.isnan(score.value):
            row["note"] = f"{key.subject}: the cosines do not vary, so the score is undefined"
        if score.value is not None:
            row |= statistics.percentile_interval(score.value, score.draws)._asdict()
        row["random_attributes"], row["control_p"] = score.control or (None, None)
        rows.append(row | {name: getattr(score.coverage, name) for name in _COVERAGE})
    return from_rows(SCORES, rows)


def change_table(before: Scores, after: Scores, controls: Mapping[str, Scores]) -> pa.Table:
    old, new, known = score_table(before), score_table(after), scorers()
    changes = [
        None if None in values else known[key.score].change(*values)
        for key, *values in zip(before, *(t["value"].to_pylist() for t in (old, new)), strict=True)
    ]
    columns = {
        "score": old["score"],
        "subject": old["subject"],
        "before": old["value"],
        "after": new["value"],
        "change": pa.array(changes, pa.string()),
        **{
            name: pa.array([own[key].value if key in own else None for key in before], pa.float64())
            for name, own in controls.items()
        },
        "p_before": old["p_value"],
        "p_after": new["p_value"],
    }
    columns |= {name: new[name] for name in ("coverage", *_COVERAGE, "note")}
    for when, table in (("before", old), ("after", new)):
        columns |= {f"{name}_{when}": table[name] for name in _UNCERTAINTY.names}
    rises = from_rows(TOTALS, (_sum_of_sizes([key], after, before)._asdict() for key in before))
    return pa.table(columns | {f"{end}_rise": rises[end] for end in ("low", "high")})


def totals_table(before: Scores, after: Scores, controls: Mapping[str, Scores]) -> pa.Table:
    """Each summed score, and by how much it is above what it was and above its shuffled control."""
    rows = []
    for name in (name for name, scorer in scorers().items() if scorer.summed):
        keys = [
            key for key, score in after.items() if key.score == name and score.value is not None
        ]
        sums = {"before": (before, None), "after": (after, None), "rise": (after, before)}
        if SHUFFLED in controls:
            sums["above shuffled"] = after, controls[SHUFFLED]
        for label, pair in sums.items() if keys else ():
            rows.append({"score": name, "of": label, **_sum_of_sizes(keys, *pair)._asdict()})
    return from_rows(TOTALS, rows)


def _sum_of_sizes(keys: list[ScoreKey], scores: Scores, less: Scores | None) -> statistics.Estimate:
    """With a paired interval, since all transforms are scored on the same resamples."""
    terms = [
        (sign, key, own[key]) for sign, own in ((1, scores), (-1, less)) if own for key in keys
    ]
    value, draws = 0.0, np.zeros(1)
    for sign, key, score in terms:
        size = scorers()[key.score].size
        value += sign * size(math.nan if score.value is None else score.value)
        draws = draws + sign * size(np.full(1, np.nan) if score.draws is None else score.draws)
    return statistics.percentile_interval(value, draws)


def judged_scorers() -> list[Scorer]:
    """Those that give verdicts. Held-out pairs are the harder test, and come first."""
    return sorted((s for s in scorers().values() if s.has_verdict), key=lambda s: not s.held_out)


def comparison_tables(outcomes: Outcomes) -> tuple[pa.Table, pa.Table, pa.Table]:
    """Of MEANS, RUNS and VERDICTS."""
    means, runs, verdicts = [], [], []
    for treatment, scores in outcomes.values.items():
        for key, values in scores.items():
            names = treatment.columns | key._asdict()
            runs += [{**names, "run": run, "value": value} for run, value in values.items()]
            # The original and the default do not depend on the sample.
            mean = statistics.mean(np.array([*values.values()]), may_be_constant=True)._asdict()
            means.append({**names, **mean, "runs": len(values), "coverage": outcomes.coverage[key]})
        if treatment != ORIGINAL and not treatment.control:
            verdicts += [*_verdicts(outcomes, treatment)]
    return from_rows(MEANS, means), from_rows(RUNS, runs), from_rows(VERDICTS, verdicts)


def _verdicts(outcomes: Outcomes, treatment: Treatment) -> Iterator[Row]:
    """A method against the best of its controls and of doing nothing, on the groups it is for."""
    original, contenders = outcomes.values[ORIGINAL], [treatment, ORIGINAL, *treatment.controls()]
    groups = {key.subject for key in original if key.score in scorers("group")}
    aimed_at = groups.intersection(treatment.axes) or groups
    for scorer in judged_scorers():
        keys = [key for key in original if key.score == scorer.name and key.subject in aimed_at]
        keys = [key for key in keys if key.held_out == scorer.held_out]
        values = [[outcomes.values[one].get(key, {}) for key in keys] for one in contenders]
        if not keys or not (runs := set.intersection(*(set(v) for own in values for v in own))):
            continue
        table = np.array([[[v[run] for run in sorted(runs)] for v in own] for own in values])
        sizes = np.vectorize(scorer.size)(table)
        totals = sizes.sum(axis=1) if scorer.summed else sizes.mean(axis=1)
        merits = scorer.sign * totals
        rival = 1 + int(merits[1:].mean(axis=1).argmax())
        lead, low, high = statistics.mean(merits[0] - merits[rival], may_be_constant=True)
        least = (scorer.least_lead or 0) * (abs(totals[1].mean()) if scorer.summed else 1)
        yield {
            **treatment.columns,
            "score": scorer.name,
            "groups": [key.subject for key in keys],
            "rival": str(contenders[rival]),
            "original": totals[1].mean(),
            "value": totals[0].mean(),
            "rival_value": totals[rival].mean(),
            "lead": lead,
            "low": low,
            "high": high,
            "beats": bool(low > 0 and lead >= least) if len(runs) > 1 else None,
        }
