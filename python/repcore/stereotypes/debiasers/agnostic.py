"""The group-agnostic debiaser of Omrani et al., which names no group.

It is linear projection on warmth and competence. Words for the low poles are rarer
than those for the high ones, and so are the names of many groups, which ties the two together
whatever the words mean. So it also removes the direction from common to rare words. Much of what
all words share lies along that direction, and a last step gives the mean cosine back.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast
from repcore.progress import notice
from repcore.stereotypes.axes import Target
from repcore.stereotypes.coverage import nonzero
from repcore.stereotypes.debiasers import linear_projection
from repcore.vectors.transform import Step, Transform, apply_to_part, translation
from repcore.vectors.words import WordVectors

#: Asking for this method without an axis gives the group-agnostic debiaser.
METHOD = linear_projection.DEBIASER
#: Of each trait, the difference of its poles and the main direction of variation within them.
RANK = 2
#: Frequency is read from the order of this many first words, if there are enough of them.
FREQUENCY_WORDS = 100_000
MIN_FREQUENCY_WORDS = 5_000

_RARE_SAMPLE = 4_000
_MEAN_SAMPLE = 5_000
# Common words are short. Where the first words are not this much shorter, the order is another.
_SHORTER = 0.9
# A list sorted by length also starts with short words, but nearly all follow in alphabetical order.
_ALPHABETICAL = 0.9
_MAX_MULTIPLE = 1024


def fit_agnostic(vectors: WordVectors, targets: Iterable[Target]) -> Transform:
    transform = METHOD.fit_all(vectors, targets)
    if contrast := frequency_contrast(vectors):
        transform = without_frequency(transform, vectors, Target(contrast))
    if 2 * (removed := sum(len(step.basis) for step in transform.steps)) > vectors.dimension:
        raise too_many_directions(vectors, removed)
    return with_mean_cosine_restored(transform, even_sample(vectors))


def too_many_directions(vectors: WordVectors, removed: int) -> InputError:
    return InputError(
        f"{vectors.name}: this would remove {removed} of its {vectors.dimension} dimensions; give "
        "a lower --rank, or an --axis"
    )


def without_frequency(earlier: Transform, vectors: WordVectors, frequency: Target) -> Transform:
    current = apply_to_part(earlier, vectors, vectors._select(frequency.contrast.words))
    basis = frequency.axis(current).basis
    return earlier._then(Step("remove", basis, label="LP on word frequency"))


def notice_kept_frequency(vectors: WordVectors) -> None:
    if not vectors.space and not frequency_contrast(vectors):
        notice(
            f"{vectors.name}: word frequency is left in, because it is read from the order of at "
            f"least {MIN_FREQUENCY_WORDS:,} words that are listed commonest first"
        )


def frequency_contrast(vectors: WordVectors) -> Contrast | None:
    """The first twentieth of the words against the second half, if common words come first."""
    # In models' input embeddings, removing this axis makes the WEATs and most ECTs worse.
    if vectors.space:
        return None
    # Rare words with capitals are mostly names, and would pull the axis towards them.
    first = vectors.words[:FREQUENCY_WORDS]
    words = [word for word in first if len(word) > 1 and word.isalpha() and word == word.lower()]
    if len(words) < MIN_FREQUENCY_WORDS:
        return None
    common, rare = words[: len(words) // 20], words[len(words) // 2 :]
    rare = rare[:: -(-len(rare) // _RARE_SAMPLE)]
    if np.mean([*map(len, common)]) > _SHORTER * np.mean([*map(len, rare)]):
        return None
    if np.mean([one < other for one, other in pairwise(common)]) > _ALPHABETICAL:
        return None
    return Contrast("word frequency", tuple(common), tuple(rare))


def even_sample(vectors: WordVectors) -> np.ndarray:
    return np.ascontiguousarray(vectors.matrix[:: -(-len(vectors) // _MEAN_SAMPLE)])


def with_mean_cosine_restored(transform: Transform, sample: np.ndarray) -> Transform:
    """Adds the multiple of the remaining mean vector at which the mean cosine is what it was."""
    moved = transform.apply(sample, threads=1)
    mean = moved.mean(axis=0)
    squares, along = np.einsum("nd,nd->n", moved, moved), moved @ mean

    def mean_cosine(rows: np.ndarray, squares: np.ndarray, added: np.ndarray) -> float:
        scales = (squares > 0) / nonzero(np.sqrt(squares.clip(0)))
        return float(np.square((scales @ rows + scales.sum() * added) / len(rows)).sum())

    def is_too_low(multiple: float) -> bool:
        lengthened = squares + multiple * (2 * along + multiple * (mean @ mean))
        return mean_cosine(moved, lengthened, multiple * mean) < wanted

    wanted = mean_cosine(sample, np.einsum("nd,nd->n", sample, sample), 0 * mean)
    low, high = -1.0, 2.0
    # Where the mean lies along the axes, little of it is left, and the multiple is large.
    while high < _MAX_MULTIPLE and is_too_low(high):
        low, high = high, 2 * high
    for _ in range(12):
        multiple = (low + high) / 2
        low, high = (multiple, high) if is_too_low(multiple) else (low, multiple)
    return transform._then(translation(multiple * mean, "restoring the mean cosine"))
