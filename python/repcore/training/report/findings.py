"""What a repair did, in a few sentences. Losses are said as plainly as gains."""

from collections.abc import Iterator

import numpy as np

from repcore.representation.pieces import SEVERAL_PIECES
from repcore.training.effects import BY_FREQUENCY, CHOSEN, EQUALLY, OTHERS, SHARE
from repcore.training.report.reading import Reading, Row, is_clear_loss, points
from repcore.wording import capitalised, counted, listed, percent, signed

_FEWEST_FOR_NORMS = 5
_LEAST_STILL_SPLIT = 0.01
_FEWEST_FOR_A_KIND = 100


def findings(reading: Reading) -> list[str]:
    gains = [*_tokens(reading), *_accuracy(reading), *_norms(reading)]
    return [*gains, *_unmeasured(reading), _losses(reading)]


def _unmeasured(reading: Reading) -> Iterator[str]:
    if len(reading.entities) < _FEWEST_FOR_A_KIND and not reading.rows(group=OTHERS):
        yield (
            "Names outside the set were not measured, and the set's gains can come at a cost to "
            "them. List all the names of its kind, and choose among them with --only."
        )


def _tokens(reading: Reading) -> Iterator[str]:
    if added := reading.record["new_tokens"]:
        whole, names = int((reading.values("subwords_after") == 1).sum()), len(reading.entities)
        yield f"{counted(added, 'token')} added: {whole:,} of {names:,} names are now one token."
    if (share := reading.record["held_out"].get("still_split", 0)) >= _LEAST_STILL_SPLIT:
        yield (
            f"In {percent(share)} of the chosen names' held-out sentences, the name is still "
            "several pieces: a token needs the set's spelling and, in some models, a space before."
        )
    if unknown := int(np.isnan(reading.values("subwords_before")).sum()):
        yield (
            f"{counted(unknown, 'name')} held the unknown token. Such names count as several "
            "pieces, and as never right while they hold it."
        )


def _accuracy(reading: Reading) -> Iterator[str]:
    note, pieces = "", reading.values("subwords_before")
    is_joined = (pieces > 1) & (reading.values("subwords_after") == 1)
    if is_joined.any() and reading.record["model"]["kind"] == "masked":
        note = " Before, a mask for each piece told the model their length."
    for row in reading.headline():
        if row["subset"] == SEVERAL_PIECES and reading.record["new_tokens"]:
            yield _moved(reading, row) + note
        elif row["subset"] == reading.subset:
            if row["group"] == EQUALLY:
                # Names that were all of several pieces have no row of their own.
                own_note = "" if reading.rows(subset=SEVERAL_PIECES) else note
                yield f"{_moved(reading, row)}{own_note} {_control(reading, row)}"
            elif row["group"] in ("1", BY_FREQUENCY, CHOSEN, OTHERS):
                yield _moved(reading, row)
    for row in reading.rows(SHARE, subset=reading.subset, group=CHOSEN):
        yield (
            f"The chosen names were {row['before']:.1%} of the names predicted, and are now "
            f"{row['after']:.1%}."
        )


def _control(reading: Reading, row: Row) -> str:
    if reading.has_control:
        return f"Biases alone give {points(row, 'control_change')}."
    return "There is no control: biases need names of one piece, and a plain last layer."


def _moved(reading: Reading, row: Row) -> str:
    return (
        f"{capitalised(reading.name(row))}: accuracy goes from {row['before']:.1%} to "
        f"{row['after']:.1%}, by {points(row)} points."
    )


def _norms(reading: Reading) -> Iterator[str]:
    if gaps := norm_gaps(reading):
        before, after = (signed(gap, "+.1%") for gap in gaps)
        yield f"Beside one-piece names' vectors, the others' length was {before}, and is {after}."


def norm_gaps(reading: Reading) -> tuple[float, float] | None:
    """How much longer the vectors of several-piece names are than the rest, before and after."""
    pieces, before, after = map(reading.values, ("subwords_before", "norm_before", "norm_after"))
    short, long = (group & np.isfinite(before) for group in (pieces == 1, pieces > 1))
    if min(short.sum(), long.sum()) < _FEWEST_FOR_NORMS:
        return None
    old, new = (norms[long].mean() / norms[short].mean() - 1 for norms in (before, after))
    return old, new


def _losses(reading: Reading) -> str:
    shown = reading.headline()
    lower = [row for row in shown if row["change"] < 0]
    lower += [row for row in reading.rows() if is_clear_loss(row) and row not in shown]
    lower.sort(key=lambda row: row["change"])
    groups = "; ".join(f"{reading.name(row)}, {points(row)}" for row in lower)
    text = f"Losses, in points: {groups}." if lower else "No group in the table lost accuracy."
    change = reading.values("accuracy_after") - reading.values("accuracy_before")
    if fell := int((change < 0).sum()):
        names = reading.entities["entity"].take(np.argsort(change)[:fell]).to_pylist()
        rose = int((change > 0).sum())
        text += f" {counted(rose, 'name')} rose and {fell:,} fell: {listed(names, 3)}."
    return text
