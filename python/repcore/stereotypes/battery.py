"""Every score of bias and utility, for vectors as they are and as transforms would leave them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain

from repcore.errors import InputError
from repcore.lexicon.benchmarks import Benchmark
from repcore.lexicon.contrasts import Contrast
from repcore.lexicon.wordlists import WordLists
from repcore.stereotypes import scores
from repcore.stereotypes.coverage import Coverage, CoverageError, look_up_sides
from repcore.stereotypes.scores import Score
from repcore.stereotypes.searches import NeighborTest, Quiz, take_quizzes
from repcore.vectors.analogy import UNCHANGED, mean_cosine_after
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors

ORDER = ("gap", "ect", "eqt", "neighbors", "weat", "analogy", "similarity", "mean_cosine")
ALL_WORDS = "all words"


class Battery:
    """Finds out once which scores the vocabulary allows. Those that it does not are `lacking`.

    Pole words among `seen` were used to fit a transform, and are left out of the stereotype gap.
    """

    def __init__(
        self,
        vectors: WordVectors,
        lists: WordLists,
        benchmarks: Sequence[Benchmark] = (),
        *,
        seen: Collection[str] = (),
        threads: int | None = None,
    ) -> None:
        self.vectors, self.lists, self._threads = vectors, lists, threads
        self.lacking: list[Score] = []
        self.quizzes: list[Quiz] = []
        self._poles = [_unseen(vectors, trait, seen) for trait in lists.poles.values()]
        self._rated = [benchmark for benchmark in benchmarks if benchmark.ratings is not None]
        #: A copy of the few thousand vectors that the lists name, which is quick to transform.
        self.listed = vectors.select(self._listed_words())
        self._gap_groups: list[Contrast] = []
        self._measures: list[Callable[[WordVectors], Score]] = []
        self._add_groups()
        self._tests = []
        for test in lists.weat:
            with self._unless_lacking("weat", test.name):
                scores.weat(self.listed, test, permutations=0)
                self._tests.append(test)
        self._has_bias = bool(self._measures or self._gap_groups or self._tests)
        self._add_benchmarks(benchmarks)

    def require_bias(self) -> None:
        """Refuse vectors in which no bias, or that of a group that was asked for, can be scored."""
        for name in sorted(self.lists.asked_for):
            lacks = {score.score: score for score in self.lacking if score.subject == name}
            if {"gap", "ect"} <= set(lacks):
                raise CoverageError(
                    f"{name} cannot be scored, because of the list {lacks['ect'].note}"
                )
        if not self._has_bias:
            cause = self.lacking[0].note
            raise CoverageError(f"{cause}; no bias can be scored without lists in their language")

    def score(
        self,
        transforms: Sequence[Transform] = UNCHANGED,
        *,
        permutations: int = scores.PERMUTATIONS,
        seed: int = 0,
    ) -> list[list[Score]]:
        """For each transform, all scores in one order."""
        results = [
            [*self.score_listed(self.moved(transform), permutations, seed), *self.lacking]
            for transform in transforms
        ]
        marks = take_quizzes(self.vectors, self.quizzes, transforms, threads=self._threads)
        columns = [self.mean_cosines(transforms), *self._neighbor_tests(transforms)]
        for quiz, right in zip(self.quizzes, marks, strict=True):
            columns.append([quiz.marked(row) for row in right])
        subjects = {name: at for at, name in enumerate(self.lists.groups)}
        subjects.update((test.name, at) for at, test in enumerate(self.lists.weat))
        return [
            sorted(
                [*own, *others],
                key=lambda score: (ORDER.index(score.score), subjects.get(score.subject, 0)),
            )
            for own, *others in zip(results, *columns, strict=True)
        ]

    def moved(self, transform: Transform) -> WordVectors:
        """The listed words' vectors after a transform."""
        named = self.vectors.select(transform.named_words())
        moved = transform.apply(self.listed.matrix, threads=1)
        # A word that is equalised depends on its partner, which no list may name.
        for word, vector in zip(named, transform.apply(named, threads=1).matrix, strict=True):
            if (row := self.listed.vocabulary.rows.get(word)) is not None:
                moved[row] = vector
        return self.listed.with_matrix(moved)

    def score_listed(self, moved: WordVectors, permutations: int = 0, seed: int = 0) -> list[Score]:
        """The scores that need no search."""
        return [
            *scores.stereotype_gaps(
                moved, self._gap_groups, self._poles if self._gap_groups else ()
            ),
            *(measure(moved) for measure in self._measures),
            *(scores.weat(moved, t, permutations=permutations, seed=seed) for t in self._tests),
        ]

    def mean_cosines(self, transforms: Sequence[Transform]) -> list[Score]:
        means = mean_cosine_after(self.vectors, transforms, threads=self._threads)
        coverage = Coverage(len(self.vectors))
        return [Score.of("mean_cosine", ALL_WORDS, mean, coverage) for mean in means]

    def _listed_words(self) -> Iterator[str]:
        lists = self.lists
        for contrast in (*lists.groups.values(), *self._poles):
            yield from contrast.words
        yield from lists.professions
        yield from chain.from_iterable(words for test in lists.weat for words in test.sets)
        yield from chain.from_iterable(pair for rated in self._rated for pair in rated.items)

    def _add_groups(self) -> None:
        lists = self.lists
        for name, group in lists.groups.items():
            if name in lists.asked_for:
                look_up_sides(self.listed, group)
            with self._unless_lacking("gap", name):
                scores.stereotype_gaps(self.listed, [group], self._poles)
                self._gap_groups.append(group)
            with self._unless_lacking("ect", name):
                self._add(partial(scores.ect, group=group, professions=tuple(lists.professions)))
            if group.paired:
                with self._unless_lacking("eqt", name):
                    self.quizzes.append(Quiz.of_professions(self.vectors, group, lists.professions))

    def _add_benchmarks(self, benchmarks: Sequence[Benchmark]) -> None:
        for benchmark in benchmarks:
            if benchmark.ratings is None:
                with self._unless_lacking("analogy", benchmark.name):
                    self.quizzes.append(Quiz.of_benchmark(self.vectors, benchmark))
            else:
                with self._unless_lacking("similarity", benchmark.name):
                    self._add(partial(scores.similarity, benchmark=benchmark))

    def _add(self, measure: Callable[[WordVectors], Score]) -> None:
        measure(self.listed)
        self._measures.append(measure)

    def _neighbor_tests(self, transforms: Sequence[Transform]) -> Iterator[list[Score]]:
        """The neighbour test needs just what ECT needs."""
        lacking = {score.subject: score for score in self.lacking if score.score == "ect"}
        test = None
        for name, group in self.lists.groups.items():
            if name in lacking:
                yield [replace(lacking[name], score="neighbors")] * len(transforms)
                continue
            professions, threads = self.lists.professions, self._threads
            test = test or NeighborTest(self.vectors, professions, transforms, threads=threads)
            yield test.scores(group)

    @contextmanager
    def _unless_lacking(self, score: str, subject: str) -> Iterator[None]:
        try:
            yield
        except CoverageError as error:
            self.lacking.append(Score(score, subject, None, error.coverage, note=str(error)))


def check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"the seed must not be negative, and {seed} is")


def _unseen(vectors: WordVectors, trait: Contrast, seen: Collection[str]) -> Contrast:
    find = vectors.vocabulary.find
    rows = set(map(find, seen)) - {None}
    first, second = (
        tuple(w for w in side if find(w) not in rows) for side in (trait.first, trait.second)
    )
    if len(first + second) == len(trait.words):
        return trait
    return Contrast(f"{trait.name}, less the words that were fitted on", first, second)
