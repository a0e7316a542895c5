"""The scores that search the vocabulary. Each judges many transforms without applying them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from repcore.lexicon.benchmarks import Benchmark
from repcore.lexicon.contrasts import Contrast, Words
from repcore.stereotypes.coverage import Coverage, CoverageError, Rows, look_up, look_up_sides, unit
from repcore.stereotypes.scores import Score, mean_unit_vector, pearson
from repcore.vectors.analogy import CANDIDATES, UNCHANGED, solve_analogies
from repcore.vectors.cosine import row_norms
from repcore.vectors.search import nearest_in_blocks, row_blocks, without_own_row
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors

#: The neighbour test looks at this many neighbours, among this many first words.
NEIGHBORS = 100
NEIGHBOR_POOL = 50_000
MAX_EQT_QUESTIONS = 5_000_000


@dataclass(frozen=True, eq=False)
class Quiz:
    """Analogy questions as rows (a, b, c), and the answers that count as right."""

    score: str
    subject: str
    questions: Rows
    #: Each question's key, and the right answers as key × the number of words + the answer's row.
    keys: Rows
    right: Rows
    coverage: Coverage

    @classmethod
    def of_benchmark(cls, vectors: WordVectors, benchmark: Benchmark) -> "Quiz":
        found = look_up(vectors, benchmark.items, benchmark.name, among=CANDIDATES)
        answers = found.rows[:, 3]
        right = np.unique(answers) * (len(vectors) + 1)
        return cls("analogy", benchmark.name, found.rows[:, :3], answers, right, found.coverage)

    @classmethod
    def of_professions(
        cls, vectors: WordVectors, group: Contrast, professions: Mapping[str, Words]
    ) -> "Quiz":
        """EQT: each pair with each profession, in that order."""
        pairs = look_up(vectors, group.pairs, group.name)
        jobs = look_up(vectors, professions, "professions")
        coverage, forms = pairs.coverage + jobs.coverage, list(professions.values())
        if len(pairs.rows) * len(jobs.rows) > MAX_EQT_QUESTIONS:
            cause = f"pairs × professions is over EQT's limit of {MAX_EQT_QUESTIONS:,}"
            raise CoverageError(f"{group.name}: {cause}", coverage)
        right = [
            key * len(vectors) + row
            for key, place in enumerate(jobs.places)
            for row in map(vectors.vocabulary.find, forms[place])
            if row is not None
        ]
        if not right:
            cause = f"EQT needs their accepted forms, and none is in {vectors.name}"
            raise CoverageError(f"professions: {cause}", coverage)
        keys = np.tile(np.arange(len(jobs.rows)), len(pairs.rows))
        questions = np.column_stack([pairs.rows.repeat(len(jobs.rows), axis=0), jobs.rows[keys]])
        return cls("eqt", group.name, questions, keys, np.array(right), coverage)

    def marked(self, right: NDArray[np.bool_]) -> Score:
        return Score.of(self.score, self.subject, float(right.mean()), self.coverage)


def take_quizzes(
    vectors: WordVectors,
    quizzes: Sequence[Quiz],
    transforms: Sequence[Transform] = UNCHANGED,
    *,
    threads: int | None = None,
) -> list[NDArray[np.bool_]]:
    """For each quiz, which questions (columns) are answered rightly under each transform (rows)."""
    # EQT's quizzes share their professions. The others share too few words to be worth merging.
    sittings: dict[object, list[Quiz]] = {}
    for quiz in quizzes:
        sittings.setdefault("eqt" if quiz.score == "eqt" else quiz, []).append(quiz)
    marks = {}
    for together in sittings.values():
        questions = np.concatenate([quiz.questions for quiz in together])
        answers = solve_analogies(vectors, questions, transforms, threads=threads)
        ends = np.cumsum([len(quiz.questions) for quiz in together])
        for quiz, given in zip(together, np.split(answers, ends[:-1], axis=1), strict=True):
            marks[quiz] = np.isin(quiz.keys * len(vectors) + given, quiz.right) & (given >= 0)
    return [marks[quiz] for quiz in quizzes]


def eqt(
    vectors: WordVectors,
    group: Contrast,
    professions: Mapping[str, Words],
    *,
    threads: int | None = None,
) -> Score:
    """The share of analogies "first is to second as a profession is to what?" whose answer is an
    accepted form of that profession.
    """
    return _accuracy(vectors, Quiz.of_professions(vectors, group, professions), threads)


def analogy(vectors: WordVectors, benchmark: Benchmark, *, threads: int | None = None) -> Score:
    """3CosAdd accuracy."""
    return _accuracy(vectors, Quiz.of_benchmark(vectors, benchmark), threads)


class NeighborTest:
    """Gonen and Goldberg's test: do professions still lie among the words that leaned their way?

    A word's leaning is its cosine, in the original vectors, with the difference of a group's sides.
    The score is the correlation of a profession's leaning with the share of its nearest neighbours
    that lean further than the median word.
    """

    def __init__(
        self,
        vectors: WordVectors,
        professions: Iterable[str],
        transforms: Sequence[Transform] = UNCHANGED,
        *,
        threads: int | None = None,
    ) -> None:
        self._vectors = vectors
        self._jobs = look_up(vectors, professions, "professions", at_least=3)
        self._pool = min(len(vectors), NEIGHBOR_POOL)
        self._neighbors = [self._search(transform, threads) for transform in transforms]

    def scores(self, group: Contrast) -> list[Score]:
        """One for each transform."""
        vectors = self._vectors
        first, second, coverage = look_up_sides(vectors, group)
        direction = unit(mean_unit_vector(vectors, first) - mean_unit_vector(vectors, second))

        def leanings(rows: np.ndarray) -> NDArray[np.float64]:
            norms = row_norms(rows, threads=1)
            return rows @ direction.astype(np.float32) / np.where(norms > 0, norms, 1)

        pool, jobs = (
            leanings(vectors.matrix[: self._pool]),
            leanings(vectors.matrix[self._jobs.rows]),
        )
        leans_first = pool > np.median(pool)
        values = [pearson(jobs, leans_first[rows].mean(axis=1)) for rows in self._neighbors]
        coverage += self._jobs.coverage
        return [Score.of("neighbors", group.name, value, coverage) for value in values]

    def _search(self, transform: Transform, threads: int | None) -> Rows:
        vectors, jobs = self._vectors, self._jobs.rows
        words = [vectors.words[row] for row in jobs]
        moved = transform.apply_to_words(vectors, words)
        blocks = row_blocks(self._pool, vectors.dimension)
        found = nearest_in_blocks(
            transform.apply_in_blocks(vectors, blocks, threads=1),
            np.array([moved[word] for word in words]),
            min(NEIGHBORS, self._pool // 2) + 1,
            threads=threads,
        )
        return without_own_row(*found, jobs)[1]


def _accuracy(vectors: WordVectors, quiz: Quiz, threads: int | None) -> Score:
    return quiz.marked(take_quizzes(vectors, [quiz], threads=threads)[0])
