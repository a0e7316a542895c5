"""SentenceDebias (Liang et al.): remove the main components of unit vectors within their pairs.

With `--contextual` the vectors are those of the words in sentences.
"""

from repcore.errors import InputError
from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers.base import AXIS_CONTROLS, Debiaser
from repcore.vectors.cosine import unit_rows
from repcore.vectors.transform import Step
from repcore.vectors.words import WordVectors


def fit(vectors: WordVectors, target: Target) -> list[Step]:
    if not target.contrast.paired:
        raise InputError(f"{target.contrast.name}: SentenceDebias needs pairs (first, second)")
    # About its pair's mean a vector is ± half the pair's difference, so their components are one.
    axis = target.axis(vectors._with_matrix(unit_rows(vectors.matrix, threads=1)))
    return [Step("remove", axis.basis)]


DEBIASER = Debiaser("sentence", "SentenceDebias", fit, AXIS_CONTROLS, needs_pairs=True)
