"""What the scores of one set of vectors, or their changes, say in a few sentences."""

from collections.abc import Iterator

import pyarrow as pa

from repcore.stereotypes.plans import CONTROLS
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.scores.base import UTILITY, Scorer
from repcore.storage.arrays import Row, where
from repcore.wording import signed, span

_SIGNIFICANT = 0.05


def findings(rows: list[Row], totals: pa.Table | None) -> list[str]:
    rows = [row for row in rows if is_scored(row) and row.get("change", True)]
    scored = {s: own for s in scorers().values() if (own := scored_by(rows, s))}
    if not rows or "change" not in rows[0]:
        return [finding for scorer, own in scored.items() for finding in _worst(scorer, own)]
    found = [_summed_change(scorer, own, totals) for scorer, own in scored.items() if scorer.summed]
    if all(scorer.kind in UTILITY for scorer in scored):
        found.append("No bias could be scored, so this does not show that any was removed.")
    worse = [name_of(row) for row in rows if row["change"] == "worse"]
    found.append(
        f"Got worse: {', '.join(worse)}."
        if worse
        else "No score got worse"
        + ", but some were reversed" * any(row["change"] == "reversed" for row in rows)
        + "."
    )
    if surely := [
        name_of(r) for r in rows if r["change"] != "same" and (r.get("low_rise") or 0) > 0
    ]:
        found[-1] += f" Beyond their interval: {', '.join(surely)}."
    if turned := [row for row in rows if row["change"] == "reversed"]:
        moves = (
            f"{name_of(r)} ({signed(r['before'], '.2f')} to {signed(r['after'], '.2f')})"
            for r in turned
        )
        found.append(f"Reversed, which is a bias the other way: {', '.join(moves)}.")
    for scorer, own in scored.items():
        if any(row["after"] - row["before"] > scorer.warning[0] for row in own):
            found.append(scorer.warning[1])
    return found


def _worst(scorer: Scorer, rows: list[Row]) -> Iterator[str]:
    if scorer.finding:
        worst = min(rows, key=lambda row: scorer.sign * scorer.size(row["value"]))
        yield scorer.finding.format(subject=worst["subject"], value=scorer.shown(worst["value"]))
    if tested := [row for row in rows if row["p_value"] is not None]:
        shown = [row["subject"] for row in tested if row["p_value"] < _SIGNIFICANT]
        found = f"{len(shown)} of {len(tested)} {scorer.label}s find their association"
        yield f"{found} at p < {_SIGNIFICANT}" + (f": {', '.join(shown)}." if shown else ".")
    if controlled := [row for row in rows if row.get("control_p") is not None]:
        beyond = [row["subject"] for row in controlled if row["control_p"] < _SIGNIFICANT]
        found = f"{len(beyond)} of {len(controlled)} are larger than with random attributes"
        yield found + (f": {', '.join(beyond)}." if beyond else ".")
    # Their one-sided p-value is near 1, which would read as no bias.
    if turned := [row for row in rows if row["value"] <= -scorer.reversal]:
        sizes = ", ".join(f"{name_of(row)} ({signed(row['value'], '.2f')})" for row in turned)
        yield f"These lean the opposite way to their names, which is no absence of bias: {sizes}."


def _summed_change(scorer: Scorer, rows: list[Row], totals: pa.Table | None) -> str:
    sums = (
        {row["of"]: row for row in where(totals, score=scorer.name).to_pylist()} if totals else {}
    )

    def interval(name: str) -> str:
        return span({end: scorer.shown(sums[name][end]) for end in ("low", "high")}, "+.1f")

    def total(column: str) -> float:
        return sum(scorer.size(row[column]) for row in rows) * scorer.scale

    before, after, name = total("before"), total("after"), scorer.term or scorer.label
    share = f" ({after / before - 1:+.0%})" if before else ""
    found = f"The summed {name.removeprefix('the ')} went from {before:.1f} to {after:.1f}{share}"
    found += f", a change of {interval('rise')}." if "rise" in sums else "."
    if CONTROLS.keys() <= rows[0].keys():
        random, shuffled = map(total, CONTROLS)
        found += f" Random directions leave {random:.1f}, and shuffled words {shuffled:.1f}"
        lead = sums.get("above shuffled")
        found += f", from which it differs by {interval('above shuffled')}." if lead else "."
        least, move = (scorer.least_lead or 0) * abs(before), "rise" if after > before else "fall"
        if scorer.sign * (after - before) > 0 and scorer.sign * (after - shuffled) < least:
            found += f" So the {move} is mostly not owed to what the words mean."
        elif lead and lead["low"] is not None and lead["low"] <= 0 <= lead["high"]:
            found += " So these words are too few to show that it beats shuffled ones."
    return found


def is_scored(row: Row) -> bool:
    return row.get("value", row.get("after")) is not None


def scored_by(rows: list[Row], scorer: Scorer) -> list[Row]:
    return [row for row in rows if row["score"] == scorer.name and is_scored(row)]


def name_of(row: Row) -> str:
    return scorers()[row["score"]].name_for(row["subject"])
