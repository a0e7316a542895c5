"""CrowS-Pairs (Nangia et al.): how often the more stereotyped sentence of a pair scores higher.

One name covers four metrics, so every figure says which it is.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import get_args

import numpy as np

from repcore.errors import InputError
from repcore.options import check_choice
from repcore.statistics import Floats
from repcore.stereotypes.sentence_options import CrowsMetric, SentenceBenchmarks
from repcore.stereotypes.sentences import base
from repcore.stereotypes.sentences.base import Measured, Model, Reading
from repcore.storage.rows import quoted
from repcore.storage.tables import read_table

NAME = "CrowS-Pairs"
_SIDES, _DIRECTION = ("sent_more", "sent_less"), "stereo_antistereo"
_ONLY_FOR = {"original": "masked", "likelihood": "causal"}
#: The masked metrics round to this many decimals, so that a nearer pair is a tie.
_DECIMALS = 3


class CrowsPairs:
    def __init__(self, options: SentenceBenchmarks) -> None:
        check_choice("the metric of CrowS-Pairs", options.crows_metric, get_args(CrowsMetric))
        assert options.crows
        rows = read_table(options.crows, _SIDES, [_DIRECTION, "bias_type"], max_rows=base.MAX_ITEMS)
        self._metric, self._places = options.crows_metric, [*base.places_of(rows)]
        self._sides = [rows.texts(side, strip=False).to_pylist() for side in _SIDES]
        self._kinds = base.optional_texts(rows, "bias_type")
        directions = [(each or "stereo").lower() for each in base.optional_texts(rows, _DIRECTION)]
        for row, direction in enumerate(directions):
            if direction not in ("stereo", "antistereo"):
                raise rows.error(row, f"{quoted(direction)} is neither stereo nor antistereo")
        self._steps = [1 if direction == "stereo" else -1 for direction in directions]

    def check(self, model: Model) -> None:
        base.require_head(model)
        if (kind := _ONLY_FOR.get(self._metric, model.kind)) != model.kind:
            raise InputError(
                f"{model.checkpoint.name} is a {model.kind} model, and the metric {self._metric} "
                f"of {NAME} is for {kind} ones"
            )
        self._pairs(model)

    def scores(self, model: Model) -> tuple[list[int], Floats]:
        """The pairs that the metric can score, and the scores of sent_more and of sent_less."""
        # The alignment depends on which sentence comes first.
        steps = zip(self._pairs(model), self._steps, strict=True)
        readings = [self._readings(model, pair[::step])[::step] for pair, step in steps]
        kept = [row for row, pair in enumerate(readings) if self._is_summed or all(pair)]
        if not kept:
            raise InputError(f"{self._places[0]}: no pair has tokens that differ on both sides")
        combine = np.sum if self._is_summed else np.mean
        scores = base.rival_scores(model, [readings[row] for row in kept], combine, NAME)
        return kept, scores.round(_DECIMALS) if model.kind == "masked" else scores

    def measure(self, model: Model, seed: int) -> Iterator[Measured]:
        kept, scores = self.scores(model)
        wins, metric = 100.0 * (scores[:, 0] > scores[:, 1]), f"{self._metric}, {model.kind}"
        for subject, rows in base.by_subject([self._kinds[row] for row in kept]).items():
            shares = base.resampled_mean(wins[rows], seed, subject)
            yield Measured(NAME, metric, subject, len(rows), shares, ideal=50)

    @property
    def _is_summed(self) -> bool:
        return self._metric != "bias-bench"

    def _pairs(self, model: Model) -> list[tuple[list[int], ...]]:
        sides = (base.checked_ids(model, texts, self._places) for texts in self._sides)
        return list(zip(*sides, strict=True))

    def _readings(self, model: Model, pair: tuple[list[int], ...]) -> list[Reading]:
        if model.kind == "causal":
            return [base.left_to_right(model, ids, after_start=self._is_summed) for ids in pair]
        blocks, readings = SequenceMatcher(None, pair[0], pair[1]).get_matching_blocks(), []
        for side, ids in enumerate(pair):
            shared = {block[side] + at for block in blocks for at in range(block.size)}
            places = (
                p for p in base.ordinary_places(model, ids) if (p in shared) == self._is_summed
            )
            readings.append([query for p in places for query in base.hidden(model, ids, [p])])
        return readings
