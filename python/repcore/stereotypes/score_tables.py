"""Scores as tables: of one set of vectors, or before and after a transform."""

import math
from collections.abc import Mapping, Sequence

import pyarrow as pa

from repcore.stereotypes.scores import scorers
from repcore.stereotypes.suite import Scores
from repcore.storage.arrays import from_rows, schema_of

_COVERAGE = {"found": pa.int64(), "total": pa.int64(), "dropped": pa.list_(pa.string())}
_NAMES_AND_VALUES = schema_of(text="score subject", real="value p_value coverage")
SCORES = pa.schema([*_NAMES_AND_VALUES, *_COVERAGE.items(), ("note", pa.string())])


def score_table(scores: Scores) -> pa.Table:
    """Where the value is null, the note says why."""
    rows = []
    for key, score in scores.items():
        row = key._asdict() | score._asdict() | {"coverage": score.coverage.share}
        if score.value is not None and math.isnan(score.value):
            row["note"] = f"{key.subject}: the cosines do not vary, so the score is undefined"
        rows.append(row | {name: getattr(score.coverage, name) for name in _COVERAGE})
    return from_rows(SCORES, rows)


def change_table(
    before: Scores, after: Scores, controls: Mapping[str, Sequence[float | None]]
) -> pa.Table:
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
        **{name: pa.array(values, pa.float64()) for name, values in controls.items()},
        "p_before": old["p_value"],
        "p_after": new["p_value"],
    }
    return pa.table(columns | {name: new[name] for name in ("coverage", *_COVERAGE, "note")})
