"""Accuracy on a benchmark's analogies, by 3CosAdd."""

from collections.abc import Iterator

from repcore.lexicon.benchmarks import Benchmark
from repcore.stereotypes.coverage import look_up
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer
from repcore.vectors.analogy import CANDIDATES, solve_analogies


def accuracy(inputs: ScoreInputs, benchmarks: list[Benchmark]) -> Iterator[list[Score]]:
    # Benchmarks share too few words to be worth searching for together.
    for each in benchmarks:
        rows, _, coverage = look_up(inputs.vectors, each.items, each.name, among=CANDIDATES)
        answers = solve_analogies(inputs.vectors, rows[:, :3], inputs.transforms, inputs.threads)
        yield [Score(float((given == rows[:, 3]).mean()), coverage) for given in answers]


SCORER = Scorer(
    name="analogy",
    label="analogies",
    meaning="Analogies are scored by the share that is answered rightly.",
    ideal="higher",
    compute=accuracy,
    searches=True,
    kind="benchmark",
    subjects=lambda inputs: {b.name: b for b in inputs.benchmarks if b.ratings is None},
)
