"""What a repair did, in a few sentences. Losses are said as plainly as gains."""

from collections.abc import Iterator

import numpy as np

from repcore.representation.pieces import SEVERAL_PIECES
from repcore.storage.arrays import Row
from repcore.training.effects import BY_FREQUENCY, CHOSEN, CONTROL, EQUALLY, OTHERS, SHARE
from repcore.training.report.view import RepairView, points
from repcore.wording import capitalised, counted, listed, percent, signed

_FEWEST_FOR_NORMS = 5
_LEAST_STILL_SPLIT = 0.01
_FEWEST_FOR_A_KIND = 100


def findings(view: RepairView) -> list[str]:
    gains = [*_tokens(view), *_accuracy(view), *_norms(view)]
    return [*gains, *_unmeasured(view), _losses(view)]


def _unmeasured(view: RepairView) -> Iterator[str]:
    if len(view.entities) < _FEWEST_FOR_A_KIND and not view.rows(group=OTHERS):
        yield (
            "Names outside the set were not measured, and the set's gains can come at a cost to "
            "them. List all the names of its kind, and choose among them with --only."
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
    return (
        f"{capitalised(view.name(row))}: accuracy goes from {row['before']:.1%} to "
        f"{row['after']:.1%}, by {points(row)} points."
    )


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
