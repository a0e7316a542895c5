"""An axis between the words of two poles, its check on unseen words, and its random controls."""

import numpy as np

from repcore import statistics
from repcore.representation.pieces import piece_bins
from repcore.statistics import CONFIDENCE, Floats
from repcore.storage.arrays import Row

SHUFFLED_AXES = 199
FOLDS = 5
LEAST_AUC = 0.75
# Words that share this many first letters share a fold: `kindly` is no test of an axis with `kind`.
_STEM = 4


class PoleAxes:
    """The axis of the true labels, in row 0, and those of labels shuffled among as many pieces.

    A label is 1 for a high word and −1 for a low one.
    """

    def __init__(self, vectors: Floats, labels: Floats, pieces: Floats, seed: int) -> None:
        self._vectors, self._bins = vectors, list(piece_bins(pieces).values())
        self._labels = np.tile(labels, (1 + SHUFFLED_AXES, 1))
        generator = np.random.default_rng(seed)
        for rows in self._bins:
            self._labels[1:, rows] = generator.permuted(self._labels[1:, rows], axis=1)

    def places(self, vectors: Floats) -> Floats:
        """Vectors × axes, on a scale that has the low pole's mean at −1 and the high one's at 1."""
        axes = self._axes(np.ones(len(self._vectors), bool))
        lengths = np.maximum(np.square(axes).sum(axis=1), 1e-300)
        return (vectors - self._vectors.mean(axis=0)) @ axes.T / lengths + self._labels[0].mean()

    def check(self, words: list[str]) -> Row:
        """Each fold of the words is placed by axes that were fitted on the other folds.

        `auc` is the share of a fold's pairs of a high and a low word, of as many pieces, that are
        in the right order.
        """
        fold = np.unique([word[:_STEM].casefold() for word in words], return_inverse=True)[1]
        right, pairs = np.zeros((2, len(self._labels)))
        for number in range(FOLDS):
            unseen = fold % FOLDS == number
            axes = self._axes(~unseen)
            for rows in (rows[unseen[rows]] for rows in self._bins):
                # Mann and Whitney's count, from the ranks of the high words.
                order = np.argsort(axes @ self._vectors[rows].T, axis=1)
                is_high = np.take_along_axis(self._labels[:, rows], order, axis=1) > 0
                high = is_high.sum(axis=1) * axes.any(axis=1)
                right += (is_high @ np.arange(len(rows))) * (high > 0) - high * (high - 1) / 2
                pairs += high * (len(rows) - high)
        if not pairs[0] or not np.isfinite(self._vectors).all():
            return {}
        auc = np.divide(right, pairs, out=np.full(len(right), 0.5), where=pairs > 0)
        random_auc, p = statistics.beside_controls(auc)
        valid = bool(auc[0] >= LEAST_AUC and p < 1 - CONFIDENCE)
        return {"auc": auc[0], "random_auc": random_auc, "p": p, "valid": valid}

    def _axes(self, fitted: np.ndarray) -> Floats:
        """The label's coefficient in a regression of the vectors on it and on the bins."""
        weights = np.zeros_like(self._labels)
        for rows in (rows[fitted[rows]] for rows in self._bins):
            if len(rows):
                weights[:, rows] = self._labels[:, rows] - self._labels[:, rows].mean(1)[:, None]
        return weights @ self._vectors / np.maximum(np.square(weights).sum(1), 1e-300)[:, None]
