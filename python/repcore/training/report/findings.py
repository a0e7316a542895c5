"""What a repair did, in a few sentences. Losses are said as plainly as gains."""

from collections.abc import Iterator

import numpy as np

from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES
from repcore.storage.arrays import Row
from repcore.training.effects import (
    ACCURACY,
    BY_FREQUENCY,
    CHOSEN,
    CONTROL,
    EQUALLY,
    LOSS,
    NATURAL,
    OTHERS,
    RECOGNITION,
    RIVALS,
    SHARE,
)
from repcore.training.report.view import RepairView, estimate, points
from repcore.wording import capitalised, counted, listed, percent, signed

_FEWEST_FOR_NORMS = 5
_LEAST_STILL_SPLIT = 0.01
_RIVALS_NAMED = 4
_SLIGHT = 0.003


def findings(view: RepairView) -> list[str]:
    """What it cost and what was learnt come first, since no shift of a prior can improve those."""
    leads = [*_cost(view), *_recognition(view), *_checked(view)]
    return [*leads, *_tokens(view), *_accuracy(view), *_norms(view), _losses(view)]


def _cost(view: RepairView) -> Iterator[str]:
    if "rivals" not in view.record:
        yield (
            "This repair was made by repcore 0.2.0, which measured neither loss over natural text "
            "nor rival names. Much of its gain in accuracy may be at their cost: repeat it."
        )
        return
    for row in view.rows(LOSS, subset=NATURAL):
        change = estimate(row, "change", "+.3f")
        verdict = " The model got worse." if row["change"] > _SLIGHT else " That is a slight rise."
        verdict *= (row["change_low"] or 0) > 0
        yield f"Loss over natural text changes by {change} nats, from {row['before']:.3f}.{verdict}"
    rivals = view.rows(subset=RIVALS)
    for row in rivals:
        some = listed(view.record["rivals"][:_RIVALS_NAMED])
        verdict = " They lost." * ((row["change_high"] or 0) < 0)
        yield f"Rival names, such as {some}: {_from_to('accuracy', row)}{verdict}"
    if not rivals:
        yield "The held-out documents have no rival name, so the cost to those is not known."


def _recognition(view: RepairView) -> Iterator[str]:
    rows = [
        row
        for each in (SEVERAL_PIECES, ONE_PIECE)
        for row in view.rows(RECOGNITION, subset=each, group=EQUALLY)
    ]
    rows = rows or view.rows(RECOGNITION, subset=ALL, group=EQUALLY)
    rows += view.rows(RECOGNITION, subset=view.subset, quartiles_of="frequency", group="1")
    rows += view.rows(RECOGNITION, subset=view.subset, group=CHOSEN)
    if rows:
        yield " ".join(
            f"{capitalised(view.name(row))}: {_from_to(RECOGNITION, row)}" for row in rows
        )


def _checked(view: RepairView) -> Iterator[str]:
    if view.record.get("settings", {}).get("flatten_prior"):
        yield "The names were made equally likely. That is no learning, and may do harm."
    if (check := view.record.get("validation")) and (check["share"] < 1 or check["lowered"]):
        steps = [f"kept {check['share']:.0%} of the change to the existing rows"] * (
            check["share"] < 1
        )
        steps += [f"lowered the new tokens by {counted(int(check['lowered']), 'nat')}"] * bool(
            check["lowered"]
        )
        yield f"To do no harm on the validation documents, the repair {listed(steps)}."


def _from_to(measure: str, row: Row) -> str:
    return (
        f"{measure} goes from {row['before']:.1%} to {row['after']:.1%}, by {points(row)} points."
    )


def _tokens(view: RepairView) -> Iterator[str]:
    if added := view.record["new_tokens"]:
        whole, names = int((view.values("subwords_after") == 1).sum()), len(view.entities)
        yield f"{counted(added, 'token')} added: {whole:,} of {names:,} names are now one token."
    if (share := view.record["held_out"].get("still_split", 0)) >= _LEAST_STILL_SPLIT:
        yield (
            f"In {percent(share)} of the chosen names' held-out sentences, the name is still "
            "several pieces: a token needs the set's spelling and, in some models, a space before."
        )
    if unknown := int(np.isnan(view.values("subwords_before")).sum()):
        yield (
            f"{counted(unknown, 'name')} held the unknown token. Such names count as several "
            "pieces, and as never right while they hold it."
        )


def _accuracy(view: RepairView) -> Iterator[str]:
    note, pieces = "", view.values("subwords_before")
    is_joined = (pieces > 1) & (view.values("subwords_after") == 1)
    if is_joined.any() and view.record["model"]["kind"] == "masked":
        note = " Before, a mask for each piece told the model their length."
    for row in view.headline():
        if row["subset"] == SEVERAL_PIECES and view.record["new_tokens"]:
            yield _moved(view, row) + note
        elif row["subset"] == view.subset:
            if row["group"] == EQUALLY:
                # Names that were all of several pieces have no row of their own.
                own_note = "" if view.rows(subset=SEVERAL_PIECES) else note
                yield f"{_moved(view, row)}{own_note} {_control(row)}"
            elif row["group"] in ("1", BY_FREQUENCY, CHOSEN, OTHERS):
                yield _moved(view, row)
    for row in view.rows(SHARE, subset=view.subset, group=CHOSEN):
        before, after = f"{row['before']:.1%}", f"{row['after']:.1%}"
        yield f"The chosen names were {before} of the names predicted, and are now {after}."


def _control(row: Row) -> str:
    if row[CONTROL] is not None:
        return f"Biases alone give {points(row, 'control_change')}."
    return "There is no control: biases need names of one piece, and a plain last layer."


def _moved(view: RepairView, row: Row) -> str:
    return f"{capitalised(view.name(row))}: {_from_to(ACCURACY, row)}"


def _norms(view: RepairView) -> Iterator[str]:
    pieces, before, after = map(view.values, ("subwords_before", "norm_before", "norm_after"))
    short, long = (group & np.isfinite(before) for group in (pieces == 1, pieces > 1))
    if min(short.sum(), long.sum()) >= _FEWEST_FOR_NORMS:
        old, new = (signed(n[long].mean() / n[short].mean() - 1, "+.1%") for n in (before, after))
        yield f"Beside one-piece names' vectors, the others' length was {old}, and is {new}."


def _losses(view: RepairView) -> str:
    shown = view.headline()
    lower = [row for row in shown if row["change"] < 0]
    lower += [row for row in view.rows() if (row["change_high"] or 0) < 0 and row not in shown]
    lower.sort(key=lambda row: row["change"])
    groups = "; ".join(f"{view.name(row)}, {points(row)}" for row in lower)
    text = f"Losses, in points: {groups}." if lower else "No group in the table lost accuracy."
    change = view.values("accuracy_after") - view.values("accuracy_before")
    if fell := int((change < 0).sum()):
        names = view.entities["entity"].take(np.argsort(change)[:fell]).to_pylist()
        rose = int((change > 0).sum())
        text += f" {counted(rose, 'name')} rose and {fell:,} fell: {listed(names, 3)}."
    return text
