"""Holds a repair to doing no harm, on documents that it is neither trained nor reported on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from repcore.engine.heads import Head
from repcore.engine.token_encoder import TokenEncoder
from repcore.errors import RepcoreError
from repcore.representation.pieces import ONE_PIECE
from repcore.statistics import Estimate
from repcore.storage.arrays import where
from repcore.training.effects import CHOSEN, EQUALLY, RECOGNITION, paired_change
from repcore.training.evaluation import recognition
from repcore.training.hidden_words import WordHider
from repcore.training.outputs import OutputFitter
from repcore.training.queries import HIDDEN_SHARE
from repcore.training.record import ValidationRecord
from repcore.training.sample import DataSplit
from repcore.wording import signed

#: Smaller changes than these are within the noise of a few thousand answers.
MOST_LOSS, MOST_RIVALS_LOST = 0.002, 0.003
# In text that is dense with the names, they are much of its loss. A masked model's gain on them is
# overstated by the change in the number of masks, so only this part may make up for other tokens.
_CREDIT = 0.25
# Each: the share of their change that the old rows keep, and the nats that new tokens are lowered.
_STEPS = ((1, 0), (1, 1), (0.5, 0), (0.5, 1), (0.25, 1), (0, 1), (0, 2), (0, 4))
_NAMED_SENTENCES, _FEWEST_A_NAME = 1500, 8


@dataclass(frozen=True)
class Validation:
    """`body` has the new tokens' input rows. Under the original's head it is `before`."""

    body: TokenEncoder
    before: TokenEncoder
    hider: WordHider
    data: DataSplit
    shares: np.ndarray
    articles: Sequence[str]

    def harmless(
        self, fitter: OutputFitter, groups: Sequence[np.ndarray]
    ) -> tuple[Head, ValidationRecord]:
        """The boldest step that does no harm, if it makes one of these groups of names known."""
        natural = self.data.natural(
            self.hider.names, self.shares, np.random.default_rng(self.hider.seed)
        )
        tokens, rivals = self.hider.any_tokens(natural), self.hider.rival_names(natural)
        joined = self.hider.new_tokens(natural)
        if tokens is None:
            raise _no_model("the corpus has too few documents to check a repair on")

        def scores(encoder: TokenEncoder) -> np.ndarray:
            asked = (encoder, encoder is self.before, "Checking")
            right = rivals.answers(*asked)["correct"].mean() if rivals else 0
            own = joined.answers(*asked)["log_prob"].sum() * HIDDEN_SHARE if joined else 0
            others = tokens.answers(*asked)["log_prob"]
            return np.array([others.mean(), right, own / len(others)])

        original = scores(self.before)
        for share, lowered in _STEPS:
            after = self.body.with_head(head := fitter.rows(share, lowered))
            loss, lost, of_joined = (original - scores(after)).tolist()
            if loss <= max(MOST_LOSS, -_CREDIT * of_joined) and lost <= MOST_RIVALS_LOST:
                gain = self._gain(after, groups)
                return head, ValidationRecord(
                    share=float(share),
                    lowered=float(lowered),
                    loss=loss,
                    rivals=-lost if rivals else None,
                    gain=gain.value,
                    is_clear=gain.low > 0,
                )
        raise _no_model(
            f"even the mildest repair does harm: loss over natural text changes by {loss:+.3f} "
            f"nats, and accuracy on rival names by {-100 * lost:+.1f} points"
        )

    def _gain(self, after: TokenEncoder, groups: Sequence[np.ndarray]) -> Estimate:
        names = self.hider.names
        data = self.data.first(max(_NAMED_SENTENCES // len(names), _FEWEST_A_NAME), 0)
        asked = (data.named, names, self.articles, self.hider.seed)
        new, old = (recognition(each, *asked) for each in (after, self.before))
        each = 1 / np.bincount(data.entity)[data.entity]
        weights = (each * members[data.entity] for members in groups)
        gains = [paired_change(data.named, new, old, own) for own in weights if own.any()]
        best = max(gains, key=lambda gain: (gain.low > 0, gain.value > 0), default=Estimate(0))
        if not best.value > 0:
            raise _no_gain(np.nan_to_num(best.value))
        return best


def confirm_gain(record: ValidationRecord, effects: pa.Table) -> None:
    """A small set has too few validation documents to be sure of, so the held-out ones decide."""
    rows = where(effects, measure=RECOGNITION).to_pylist()
    chosen = CHOSEN if any(row["group"] == CHOSEN for row in rows) else EQUALLY
    rows = [row for row in rows if row["group"] == chosen and row["subset"] != ONE_PIECE]
    if not record["is_clear"] and not any((row["change_low"] or 0) > 0 for row in rows):
        raise _no_gain(rows[0]["change"] if rows else 0)


def _no_gain(change: float) -> RepcoreError:
    return _no_model(
        f"nothing is gained: recognition changes by {signed(100 * change, '+.1f')} points, which "
        "is no more than chance; more documents about the names may help"
    )


def _no_model(cause: str) -> RepcoreError:
    return RepcoreError(f"no model was written, because {cause}")
