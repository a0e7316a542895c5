"""The rank correlation of word pairs' cosines with a benchmark's ratings."""

from collections.abc import Iterator

import numpy as np

from repcore.lexicon.benchmarks import Benchmark
from repcore.statistics import spearman
from repcore.stereotypes.coverage import look_up, nonzero
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer
from repcore.vectors.cosine import row_norms


def similarity(inputs: ScoreInputs, rated: list[Benchmark]) -> Iterator[Score]:
    for benchmark in rated:
        pairs = look_up(inputs.vectors, benchmark.items, benchmark.name, at_least=3)
        first, second = (inputs.vectors.matrix[rows] for rows in pairs.rows.T)
        lengths = row_norms(first, threads=1) * row_norms(second, threads=1)
        products = np.einsum("ij,ij->i", first, second, dtype=np.float64)
        # Rounding errors must not put equal cosines in an order.
        cosines = (products / nonzero(lengths)).round(12)
        yield Score(spearman(cosines, np.asarray(benchmark.ratings)[pairs.places]), pairs.coverage)


SCORER = Scorer(
    name="similarity",
    label="similarity",
    meaning="Similarity is 1 if the cosines rank the pairs as people did.",
    ideal="higher",
    compute=similarity,
    kind="benchmark",
    subjects=lambda inputs: {b.name: b for b in inputs.benchmarks if b.ratings is not None},
)
