"""Stereotypes: where each name lies between the words for high and low warmth and competence.

The pole words stand in the names' own templates. Words for the low poles are split into more
pieces, as rare names are, so a plain difference of the poles mostly measures splitting. An axis
therefore sets each word only against words of as many pieces.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.lexicon.poles import FEWEST_POLE_WORDS, TRAITS
from repcore.lexicon.templates import Template
from repcore.representation.pieces import consistency, piece_bins
from repcore.representation.stimuli import Stimuli
from repcore.statistics import CONFIDENCE, Floats
from repcore.storage.arrays import flags, members_by_label
from repcore.vectors.cosine import unit_rows

if TYPE_CHECKING:
    from repcore.engine.encoder import Encoder

FIELDS = [(trait, pa.float64()) for trait in TRAITS]
AXES = pa.schema(
    [
        ("trait", pa.string()),
        *((name, pa.int32()) for name in ("high_words", "low_words", "left_out")),
        *((name, pa.float64()) for name in ("one_piece", "auc", "random_auc", "p")),
        ("valid", pa.bool_()),
    ]
)
RANDOM_AXES = pa.schema([("entity", pa.string()), *((t, pa.list_(pa.float32())) for t in TRAITS)])

SHUFFLED_AXES = 199
FOLDS = 5
LEAST_AUC = 0.75
# Few pole words stand in several templates each, until there are about this many contexts.
_CONTEXTS = 480
# Each template needs many pole words, whose mean is taken for the template's own part.
_MOST_TEMPLATES = 20
# Words that share this many first letters share a fold: `kindly` is no test of an axis with `kind`.
_STEM = 4


@dataclass
class Traits:
    """Columns of FIELDS, rows of AXES, and for each trait a matrix of names × random axes."""

    columns: dict[str, Floats] = field(default_factory=dict)
    axes: list[dict[str, Any]] = field(default_factory=list)
    along_random_axes: dict[str, Floats] = field(default_factory=dict)


def traits(encoder: "Encoder", stimuli: Stimuli, names: Floats | None) -> Traits:
    """`names` has each name's mean unit vector in the templates, or NaN.

    An axis that cannot tell high from low among words that it was not fitted on places no name.
    """
    found = Traits()
    if names is None or not (poles := stimuli.poles).num_rows:
        return found
    words = poles["word"].to_pylist()
    pieces = consistency(encoder.checkpoint.pieces(words))["subwords"]
    known = np.isfinite(pieces)
    vectors = np.zeros((len(words), names.shape[1]))
    if known.any():
        spelled = [words[row] for row in np.flatnonzero(known)]
        vectors[known], centre = _in_templates(encoder, spelled, stimuli.frames())
    labels = np.where(flags(poles["high"]), 1.0, -1.0)
    for trait, listed in members_by_label(poles["trait"]).items():
        rows = listed[known[listed]]
        high, low = (int((labels[rows] == side).sum()) for side in (1, -1))
        row = {"trait": trait, "high_words": high, "low_words": low, "valid": False}
        row |= {"left_out": len(listed) - len(rows), "one_piece": np.mean(pieces[listed] == 1)}
        if min(high, low) >= FEWEST_POLE_WORDS:
            fit = PoleAxes(vectors[rows], labels[rows], pieces[rows], stimuli.seed)
            row |= fit.check([words[each] for each in rows])
            if row["valid"]:
                places = fit.places(names - centre)
                found.columns[trait], found.along_random_axes[trait] = places[:, 0], places[:, 1:]
        found.axes.append(row)
    found.axes.sort(key=lambda row: TRAITS.index(row["trait"]))
    return found


def random_axes_table(names: list[str], along: Mapping[str, Floats]) -> pa.Table:
    if not along:
        return RANDOM_AXES.empty_table()
    kind = RANDOM_AXES.field(TRAITS[0]).type
    columns = [
        pa.array(list(along[trait].astype(np.float32)), kind)
        if trait in along
        else pa.nulls(len(names), kind)
        for trait in TRAITS
    ]
    return pa.table([pa.array(names, pa.string()), *columns], schema=RANDOM_AXES)


def _in_templates(
    encoder: "Encoder", words: list[str], frames: list[Template]
) -> tuple[Floats, Floats]:
    """Each word's mean unit vector less its templates' own part, and the mean of those parts."""
    frames = frames[:: -(-len(frames) // _MOST_TEMPLATES)]
    each = min(max(_CONTEXTS // len(words), 1), len(frames))
    frame_of = np.arange(len(words) * each) % len(frames)
    spans = [frames[number].around(words[at // each]) for at, number in enumerate(frame_of)]
    vectors = encoder.vectors(pa.Table.from_pylist(spans), description="Embedding pole words")
    units = unit_rows(vectors["mean"], threads=1).astype(np.float64)
    own = np.array([units[frame_of == number].mean(axis=0) for number in range(len(frames))])
    return (units - own[frame_of]).reshape(len(words), each, -1).mean(axis=1), own.mean(axis=0)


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

    def check(self, words: list[str]) -> dict[str, Any]:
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
