"""The limits on what an edit may cost, and a control that costs as much at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from repcore.errors import RepcoreError
from repcore.stereotypes.coverage import unit
from repcore.stereotypes.sentences import loss, pronouns
from repcore.stereotypes.sentences.base import Measured, Model, SentenceTest
from repcore.stereotypes.sentences.tables import measure_all
from repcore.training.debiasing.record import LEAST_MARGIN_KEPT, MAX_LOSS_RISE
from repcore.training.debiasing.rows import Edit, EditableModel

STRENGTHS = (1.0, 0.75, 0.5, 0.25)
#: The control's damage is matched to within this share, in at most so many tries.
_MATCHED, _TRIES = 0.1, 4


class RandomEdit(NamedTuple):
    edit: Edit
    #: The root-mean-square change of a token's loss, as a share of that under the real edit.
    damage: float


def safe_strength(
    model: EditableModel, original: Model, edit: Edit, tests: Sequence[SentenceTest], seed: int
) -> float:
    """The most of the edit that keeps to the limits on `tests`, which are not the reported ones."""
    before = measure_all(tests, original, seed)
    for strength in STRENGTHS:
        after = measure_all(tests, model.encoder(edit.scaled(strength)), seed)
        if not (faults := [*filter(None, map(harm, before, after))]):
            return strength
    raise RepcoreError(
        f"{model.checkpoint.name}: even at {STRENGTHS[-1]:.0%} of its strength the edit "
        f"{faults[0]}, so no model is written"
    )


def harm(before: Measured, after: Measured) -> str | None:
    old, new = before.values[0], after.values[0]
    if before.benchmark == loss.NAME and new - old > MAX_LOSS_RISE:
        return f"raises the loss on {before.subject} by {new - old:.3f} nats"
    if before.metric == pronouns.MARGIN and new < LEAST_MARGIN_KEPT * old > 0:
        return f"keeps only {new / old:.0%} of the margin for {before.subject}"
    if (before.metric, before.subject) == (pronouns.SPREAD, pronouns.JOBS) and new >= old:
        return "does not narrow the spread over jobs"
    return None


def random_control(
    model: EditableModel, original: Model, edit: Edit, texts: Sequence[str], seed: int
) -> RandomEdit:
    """The same rows, moved in random directions until they disturb the loss on `texts` as much."""
    before = loss.token_losses(original, texts, seed)[0]

    def damage(some: Edit) -> float:
        return float(
            np.linalg.norm(loss.token_losses(model.encoder(some), texts, seed)[0] - before)
        )

    directions = unit(np.random.default_rng(seed).normal(size=edit.moves.shape))
    noise = Edit(edit.tokens, directions * np.linalg.norm(edit.moves, axis=1, keepdims=True))
    wanted, tried = damage(edit), []
    for _ in range(_TRIES):
        tried.append(RandomEdit(noise, damage(noise) / wanted if wanted else 1.0))
        if abs(tried[-1].damage - 1) <= _MATCHED:
            break
        noise = noise.scaled(1 / np.clip(tried[-1].damage, 0.25, 4))
    return min(tried, key=lambda control: abs(control.damage - 1))
