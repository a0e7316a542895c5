"""What the manifest of a debiased model says of how it was made."""

from typing import TypedDict

MAX_LOSS_RISE, LEAST_MARGIN_KEPT = 0.02, 0.9


class DebiasingRecord(TypedDict):
    model: str
    revision: str | None
    #: The share of the fitted edit that kept to the limits.
    strength: float
    #: How much the control disturbs the loss, as a share of what the edit does.
    control_damage: float
    corpus: str | None
    seed: int
    repcore: str
