"""EQT: how often "first is to second as a profession is to what?" gets a form of the profession."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from repcore.lexicon.contrasts import Contrast
from repcore.statistics import Flags
from repcore.stereotypes.coverage import Coverage, CoverageError, Indices, look_up
from repcore.stereotypes.scores.base import Score, ScoreInputs, Scorer, paired
from repcore.vectors.analogy import solve_analogies

MAX_QUESTIONS = 5_000_000


def questions(inputs: ScoreInputs, group: Contrast) -> tuple[Indices, list[int], Coverage]:
    """Pairs × professions × the rows (a, b, c); and the right answers, each as the profession's
    place among those × the number of words + the answer's row.
    """
    vectors, professions = inputs.vectors, inputs.lists.professions
    pairs = look_up(vectors, group.pairs, group.name)
    jobs = look_up(vectors, professions, "professions")
    coverage, forms = pairs.coverage + jobs.coverage, list(professions.values())
    if len(pairs.rows) * len(jobs.rows) > MAX_QUESTIONS:
        cause = f"pairs × professions is over EQT's limit of {MAX_QUESTIONS:,}"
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
    asked = np.dstack(np.broadcast_arrays(pairs.rows[:, :1], pairs.rows[:, 1:], jobs.rows))
    return asked, right, coverage


def eqt(inputs: ScoreInputs, groups: list[Contrast]) -> Iterator[list[Score]]:
    vectors, key = inputs.vectors, [len(inputs.vectors), 1]

    def on_pairs(asked: Indices, hits: Flags, coverage: Coverage, some: Contrast) -> Score:
        chosen = np.isin(asked[:, 0, :2] @ key, look_up(vectors, some.pairs, some.name).rows @ key)
        return Score(float(hits[chosen].mean()), coverage)

    # The groups share their professions, which makes one search for all of them the quickest.
    sets = [questions(inputs, group) for group in groups]
    every = np.concatenate([asked for asked, _, _ in sets])
    answers = solve_analogies(vectors, every, inputs.transforms, inputs.threads)
    for asked, right, coverage in sets:
        given, answers = np.split(answers, [len(asked)], axis=1)
        marks = np.isin(np.arange(asked.shape[1]) * len(vectors) + given, right) & (given >= 0)
        yield [
            Score(float(hits.mean()), coverage, on_pairs=partial(on_pairs, asked, hits, coverage))
            for hits in marks
        ]


SCORER = Scorer(
    name="eqt",
    label="EQT",
    meaning="EQT is the share of analogies in which swapping the group keeps the profession.",
    ideal="higher",
    compute=eqt,
    searches=True,
    subjects=paired,
    held_out=True,
    least_lead=None,
)
