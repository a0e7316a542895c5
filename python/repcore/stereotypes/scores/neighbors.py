"""Gonen and Goldberg's test: do professions still lie among the words that leaned their way?

A word's leaning is its cosine, in the original vectors, with the difference of a group's sides. The
score is the correlation of a profession's leaning with the share of its nearest neighbours that
lean further than the median word.
"""

from collections.abc import Iterator

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.statistics import pearson
from repcore.stereotypes.coverage import Indices, look_up, mean_difference, nonzero, unit
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer
from repcore.vectors.cosine import row_norms
from repcore.vectors.search import nearest_in_blocks, row_blocks, without_own_row
from repcore.vectors.transform import Transform, apply_in_blocks, apply_to_part

#: The test looks at this many neighbours, among this many first words.
NEIGHBORS, POOL = 100, 50_000


def neighbor_test(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[list[Score]]:
    differences = [mean_difference(inputs.vectors, group) for group in groups]
    jobs = look_up(inputs.vectors, inputs.lists.professions, "professions", at_least=3)
    neighbors = [_search(inputs, jobs.rows, transform) for transform in inputs.transforms]
    pool = inputs.vectors.matrix[: POOL if neighbors else 1]
    for difference, coverage in differences:
        leanings, own = (
            rows @ unit(difference).astype(np.float32) / nonzero(row_norms(rows, threads=1))
            for rows in (pool, inputs.vectors.matrix[jobs.rows])
        )
        leans_first = leanings > np.median(leanings)
        shares = (leans_first[rows].mean(axis=1) for rows in neighbors)
        yield [Score(pearson(own, share), coverage + jobs.coverage) for share in shares]


def _search(inputs: ScoreInputs, jobs: Indices, transform: Transform) -> Indices:
    vectors, pool = inputs.vectors, min(len(inputs.vectors), POOL)
    words = [vectors.words[row] for row in jobs]
    moved = apply_to_part(transform, vectors, vectors._select(words))
    blocks = apply_in_blocks(transform, vectors, row_blocks(pool, vectors.dimension))
    queries, count = np.array([moved[word] for word in words]), min(NEIGHBORS, pool // 2) + 1
    hits = nearest_in_blocks(blocks, queries, count, inputs.threads)
    return without_own_row(*hits, jobs)[1]


SCORER = Scorer(
    name="neighbors",
    label="neighbour test",
    meaning="The neighbour test is 0 if professions do not cluster by their leaning.",
    ideal=0,
    compute=neighbor_test,
    searches=True,
    compared=False,
)
