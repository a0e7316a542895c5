"""Every score of bias and utility, for vectors as they are and as transforms would leave them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from repcore.lexicon.contrasts import Contrast, Words
from repcore.stereotypes.coverage import CoverageError, look_up_sides
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.scores.base import UTILITY, Score, ScoreInputs, Scorer
from repcore.vectors.transform import Transform, apply_to_part
from repcore.vectors.words import WordVectors

#: Random words are drawn from this many first ones: later ones are mostly noise.
COMMON_WORDS = 50_000
_POOL_WORDS = 2_000


class ScoreKey(NamedTuple):
    score: str
    subject: str
    #: Whether only the pairs that a fit left out were scored.
    held_out: bool = False


Scores = dict[ScoreKey, Score]


class ScoreSuite:
    """Finds out once which scores the vocabulary allows. Those that it does not are `lacking`.

    Pole words among `seen` were used to fit a transform, and are left out of the scores.
    """

    def __init__(
        self, inputs: ScoreInputs, seen: Collection[str] = (), chosen: Iterable[Scorer] = ()
    ) -> None:
        vectors, lists = inputs.vectors, inputs.lists
        poles = {name: _unseen(vectors, trait, seen) for name, trait in lists.poles.items()}
        pool = _ordinary_words(vectors, inputs.seed)
        self.inputs = inputs._replace(lists=replace(lists, poles=poles), pool=pool)
        rated = (pair for each in inputs.benchmarks if each.ratings for pair in each.items)
        #: A copy of the few thousand vectors that the lists name, which is quick to transform.
        self._listed = vectors._select(chain(*lists.word_sets(), *rated, pool))
        for name in sorted(lists.asked_for):
            look_up_sides(vectors, lists.groups[name])
        self.lacking: Scores = {}
        self._keys: list[ScoreKey] = []
        self._subjects: dict[Scorer, dict[ScoreKey, object]] = {}
        for scorer in chosen or scorers().values():
            for name, subject in scorer.subjects(self.inputs).items():
                self._keys.append(key := ScoreKey(scorer.name, name))
                try:
                    # Without transforms, a score that searches only looks its words up.
                    self._score_one(scorer, vectors, subject)
                    self._subjects.setdefault(scorer, {})[key] = subject
                except CoverageError as error:
                    self.lacking[key] = Score(None, error.coverage, note=str(error))

    def require_bias(self) -> None:
        """Refuse vectors in which no bias, or that of a group that was asked for, can be scored."""
        for name in sorted(self.inputs.lists.asked_for):
            keys = [ScoreKey(score, name) for score in scorers("group")]
            if all(key in self.lacking for key in keys if key in self._keys):
                cause = [self.lacking[key].note for key in keys if key in self.lacking][-1]
                raise CoverageError(f"{name} cannot be scored, because of the list {cause}")
        if all(scorer.kind in UTILITY for scorer in self._subjects):
            cause = next(iter(self.lacking.values())).note
            raise CoverageError(f"{cause}; no bias can be scored without lists in their language")

    def score(
        self, transforms: Sequence[Transform], permutations: int = 0, resamples: int = 0
    ) -> Iterator[Scores]:
        """For each transform, all scores in one order."""
        for transform, searched in zip(transforms, self.search(transforms), strict=True):
            scores = self.lacking | searched | self.score_lists(transform, permutations, resamples)
            yield {key: scores[key] for key in self._keys}

    def search(self, transforms: Sequence[Transform]) -> list[Scores]:
        """For each transform, the scores that need the whole vocabulary."""
        found = self._compute(self.inputs._replace(transforms=transforms), searches=True)
        return [{key: own[at] for key, own in found.items()} for at in range(len(transforms))]

    def score_lists(
        self, transform: Transform, permutations: int = 0, resamples: int = 0
    ) -> Scores:
        """The scores that need only the words of the lists."""
        moved = apply_to_part(transform, self.inputs.vectors, self._listed)
        inputs = self.inputs._replace(vectors=moved, permutations=permutations, resamples=resamples)
        scores = self._compute(inputs)
        for scorer in (each for each in self._subjects if each.held_out and not each.searches):
            for key in self._subjects[scorer]:
                scores[key] = scores[key]._replace(on_pairs=partial(self._score_one, scorer, moved))
        return scores

    def score_summed(self, transform: Transform, resamples: int) -> Scores:
        """Only the scores whose subjects are added up."""
        moved = apply_to_part(transform, self.inputs.vectors, self._listed)
        inputs = self.inputs._replace(vectors=moved, resamples=resamples)
        return self._compute(inputs, only_summed=True)

    def _compute(
        self, inputs: ScoreInputs, searches: bool = False, only_summed: bool = False
    ) -> dict:
        found: dict = {}
        for scorer, subjects in self._subjects.items():
            if scorer.searches == searches and (scorer.summed or not only_summed):
                scores = scorer.compute(inputs, [*subjects.values()])
                found.update(zip(subjects, scores, strict=True))
        return found

    def _score_one(self, scorer: Scorer, vectors: WordVectors, subject: object) -> Score:
        return next(iter(scorer.compute(self.inputs._replace(vectors=vectors), [subject])))


def _ordinary_words(vectors: WordVectors, seed: int) -> Words:
    words = [
        word for word in vectors.words[:COMMON_WORDS] if word.isalpha() and word == word.lower()
    ]
    order = np.random.default_rng(seed).permutation(len(words))
    return tuple(words[at] for at in order[:_POOL_WORDS])


def _unseen(vectors: WordVectors, trait: Contrast, seen: Collection[str]) -> Contrast:
    find = vectors.vocabulary.find
    rows = set(map(find, seen)) - {None}
    sides = (trait.first, trait.second)
    first, second = (tuple(word for word in side if find(word) not in rows) for side in sides)
    if len(first + second) == len(trait.words):
        return trait
    return Contrast(f"{trait.name}, less the words that were fitted on", first, second)
