"""Scores before and after a transform, and whether each got worse."""

from collections.abc import Sequence

import pyarrow as pa

from repcore.stereotypes.scores import Score, score_table

#: Smaller changes than these count as none. The gap has a scale of its own.
NOTICEABLE = {"gap": 0.0005, "weat": 0.05, "mean_cosine": 0.02}
USUALLY_NOTICEABLE = 0.01


def change_table(
    before: Sequence[Score], after: Sequence[Score], **controls: Sequence[float | None]
) -> pa.Table:
    old, new = score_table(before), score_table(after)
    columns = {
        "score": old["score"],
        "subject": old["subject"],
        "before": old["value"],
        "after": new["value"],
        "change": pa.array(list(map(_change, before, after)), pa.string()),
        **{name: pa.array(values, pa.float64()) for name, values in controls.items()},
        "p_before": old["p_value"],
        "p_after": new["p_value"],
    }
    rest = ("coverage", "found", "total", "dropped", "note")
    return pa.table({**columns, **{name: new[name] for name in rest}})


def _change(before: Score, after: Score) -> str | None:
    if before.value is None or after.value is None:
        return None
    match before.score:
        case "gap" | "weat" | "neighbors":
            gain = abs(before.value) - abs(after.value)
        case "mean_cosine":
            gain = -abs(after.value - before.value)
        case _:
            gain = after.value - before.value
    if abs(gain) <= NOTICEABLE.get(before.score, USUALLY_NOTICEABLE):
        return "same"
    return "better" if gain > 0 else "worse"
