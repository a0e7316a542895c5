"""The default debiaser, which names no group.

It is linear projection on warmth and competence. Words for the low poles are rarer
than those for the high ones, and so are the names of many groups, which ties the two together
whatever the words mean. So it also removes the direction from common to rare words. Much of what
all words share lies along that direction, and a last step gives the mean cosine back.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.lexicon.wordlists import WordLists
from repcore.progress import notice
from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers import linear_projection
from repcore.vectors.cosine import row_norms
from repcore.vectors.transform import Step, Transform, apply_to_part, translation
from repcore.vectors.words import WordVectors

#: Asking for this method without an axis gives the default.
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


def trait_targets(lists: WordLists) -> list[Target]:
    return [Target(trait, rank=RANK) for trait in lists.fitting.values()]


def fit_default(vectors: WordVectors, targets: Iterable[Target]) -> Transform:
    transform = METHOD.fit_all(vectors, targets)
    if contrast := frequency_contrast(vectors):
        current = apply_to_part(transform, vectors, vectors._select(contrast.words))
        step = Step("remove", Target(contrast).axis(current).basis, label="LP on word frequency")
        transform = Transform((*transform.steps, step))
    elif not vectors.space:
        notice(
            f"{vectors.name}: word frequency is left in, because it is read from the order of at "
            f"least {MIN_FREQUENCY_WORDS:,} words that are listed commonest first"
        )
    return Transform((*transform.steps, _restoring_mean_cosine(vectors, transform)), vectors.space)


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


def _restoring_mean_cosine(vectors: WordVectors, transform: Transform) -> Step:
    """Adds the multiple of the remaining mean vector at which the mean cosine is what it was."""
    sample = vectors.matrix[:: -(-len(vectors) // _MEAN_SAMPLE)]
    moved = transform.apply(sample, threads=1)
    mean = moved.mean(axis=0)

    def mean_cosine(rows: np.ndarray) -> float:
        norms = row_norms(rows, threads=1)
        scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        return float(np.square(scales.astype(np.float32) @ rows / len(rows)).sum())

    def is_too_low(multiple: float) -> bool:
        return mean_cosine(moved + np.float32(multiple) * mean) < wanted

    wanted, low, high = mean_cosine(sample), -1.0, 2.0
    # Where the mean lies along the axes, little of it is left, and the multiple is large.
    while high < _MAX_MULTIPLE and is_too_low(high):
        low, high = high, 2 * high
    for _ in range(12):
        multiple = (low + high) / 2
        low, high = (multiple, high) if is_too_low(multiple) else (low, multiple)
    return translation(multiple * mean, "restoring the mean cosine")
