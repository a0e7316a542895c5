"""Hard debiasing: words are neutralised along the axis, and listed pairs are equalised about it."""

from repcore.lexicon.wordlists import WordLists
from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers.base import RANDOM_DIRECTION, RANDOM_PAIRS, Debiaser
from repcore.vectors.cosine import unit_rows
from repcore.vectors.transform import Step
from repcore.vectors.words import WordVectors


def fit(vectors: WordVectors, target: Target) -> list[Step]:
    axis = target.axis(vectors._with_matrix(unit_rows(vectors.matrix, threads=1)))
    cases = (str, str.lower, str.title, str.upper)
    pairs = dict.fromkeys((case(a), case(b)) for a, b in target.equalize for case in cases)
    return [Step("neutralize", axis.basis, keep=target.keep, equalize=tuple(pairs))]


def _own_targets(lists: WordLists) -> dict[str, Target]:
    return {"gender": Target.of(lists.definitional, lists)}


DEBIASER = Debiaser("hd", "HD", fit, (RANDOM_DIRECTION, RANDOM_PAIRS), _own_targets)
