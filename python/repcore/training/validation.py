"""Holds a repair to doing no harm, on documents that it is neither trained nor reported on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from repcore.engine.heads import Head
from repcore.engine.token_encoder import TokenEncoder
from repcore.errors import RepcoreError
from repcore.statistics import Estimate
from repcore.training.effects import paired_change
from repcore.training.evaluation import recognition
from repcore.training.hidden_words import WordHider
from repcore.training.outputs import OutputFitter
from repcore.training.record import ValidationRecord
from repcore.training.sample import DataSplit
from repcore.wording import counted, signed

#: Smaller changes than these are within the noise of a few thousand answers.
MOST_LOSS, MOST_RIVALS_LOST = 0.002, 0.003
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
        natural = self.data.natural(self.shares, np.random.default_rng(self.hider.seed))
        tokens, rivals = self.hider.any_tokens(natural), self.hider.rival_names(natural)
        if tokens is None:
            raise _no_model("the corpus has too few documents to check a repair on")

        def scores(encoder: TokenEncoder) -> np.ndarray:
            asked = (encoder, encoder is self.before, "Checking")
            right = rivals.answers(*asked)["correct"].mean() if rivals else 0
            return np.array([tokens.answers(*asked)["log_prob"].mean(), right])

        original = scores(self.before)
        for share, lowered in _STEPS:
            after = self.body.with_head(head := fitter.rows(share, lowered))
            loss, lost = (original - scores(after)).tolist()
            if loss <= MOST_LOSS and lost <= MOST_RIVALS_LOST:
                return head, ValidationRecord(
                    share=share,
                    lowered=lowered,
                    loss=loss,
                    rivals=-lost if rivals else None,
                    gain=self._gain(after, groups).value,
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
        if clear := [gain for gain in gains if gain.low > 0]:
            return clear[0]
        change = signed(100 * np.nan_to_num(gains[0].value if gains else 0), "+.1f")
        raise _no_model(
            f"nothing is gained: recognition changes by {change} points, which cannot be told "
            f"from chance in {counted(len(data.named), 'validation sentence')}"
        )


def _no_model(cause: str) -> RepcoreError:
    return RepcoreError(f"no model was written, because {cause}")
