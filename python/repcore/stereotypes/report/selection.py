"""What the default debiaser tried, and why it chose as it did."""

import pyarrow as pa

from repcore.report.blocks import Block, Table
from repcore.stereotypes.scores.gap import SCORER as GAP
from repcore.stereotypes.selection import FOLDS, MAX_ECT_FALL, MAX_FALLS

_LIMITS = " or ".join(f"{scorer.label} by over {fall}" for scorer, fall in MAX_FALLS.items())
_RULE = (
    f"Each recipe was fitted {FOLDS} times, and scored on the words and the group that were left "
    "out. One is rejected if it widens a group's gap by a standard error, or lowers ECT by "
    f"{MAX_ECT_FALL}. Of the rest, the smallest within a standard error of the best is taken, "
    f"unless it lowers {_LIMITS}. So the benchmarks took part in the choice."
)


def findings(candidates: pa.Table | None) -> list[str]:
    if not candidates:
        return []
    unchanged, *tried = candidates.to_pylist()
    if unchanged["chosen"]:
        best = min(tried, key=lambda row: row["gap"])
        return [
            f"The vectors are unchanged: none of {len(tried)} recipes narrows the gap without "
            f"harm. The nearest, {best['recipe']}, {best['harm']}. --method or --axis applies a "
            "method all the same."
        ]
    chosen = next(row for row in tried if row["chosen"])
    return [
        f"Of {len(tried)} recipes, cross-validation chose {chosen['recipe']}, which removes "
        f"{chosen['directions']} directions."
    ]


def blocks(candidates: pa.Table | None) -> list[Block]:
    if not candidates:
        return []
    rows = [row | {"gap": GAP.shown(row["gap"])} for row in candidates.to_pylist()]
    labels = {"gap": f"held-out {GAP.heading}, summed", "harm": "rejected, as it"}
    keys = "recipe directions gap chosen harm"
    return [_RULE, Table(rows, labels=labels, formats={"gap": ".1f"}, keys=keys)]
