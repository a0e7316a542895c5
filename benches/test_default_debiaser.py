"""The default debiaser on real vectors, judged on words that are in no list that it is fitted on.

With `-s` it prints the figures of docs/stereotypes.md.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from unseen_words import unseen_poles

import repcore
from repcore.lexicon.benchmarks import load_benchmarks
from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.scores import analogy, similarity
from repcore.stereotypes.scores.base import ScoreInputs
from repcore.stereotypes.suite import ScoreSuite

SOURCES = [
    *("lg35", "lg38", "google-bert/bert-base-uncased"),
    *("google-bert/bert-base-cased", "openai-community/gpt2"),
]


def within(vectors, contrasts):
    """A model has too few of the rare words for the lists' rule of coverage."""
    return [
        Contrast(c.name, *(tuple(w for w in side if w in vectors) for side in (c.first, c.second)))
        for c in contrasts
    ]


@pytest.mark.parametrize("source", SOURCES)
def test_the_default_narrows_the_gap_and_keeps_the_utility(data, source):
    folder = Path(os.environ["REPCORE_TEST_VECTORS"])
    vectors = repcore.load_vectors(source if "/" in source else folder / f"{source}.bin")
    groups = within(vectors, repcore.word_lists().groups.values())
    lists = repcore.word_lists(groups=groups, poles=within(vectors, unseen_poles(data)))
    result = repcore.debias(vectors, lists=lists, permutations=0)
    print(f"\n{source}\n{result}")
    print(*result.candidates.to_pylist(), sep="\n")
    rows = result.scores.to_pylist()
    for row in (row for row in rows if row["score"] == "gap"):
        print(row["subject"], [round(1000 * row[f"{end}_rise"], 1) for end in ("low", "high")])
    for score in ("weat", "ect"):
        own = [r for r in rows if r["score"] == score and r["after"] is not None]
        own = [r for r in own if r["subject"] not in ("1", "2")]
        means = (np.mean([abs(r[c]) for r in own]) for c in ("before", "after", "shuffled_words"))
        print(f"mean size of {len(own)} {score}:", *(f"{mean:.2f}" for mean in means))

    inputs = ScoreInputs(vectors, lists, load_benchmarks(data / "benchmarks"))
    suite = ScoreSuite(inputs, (), [analogy.SCORER, similarity.SCORER])
    before, after = suite.score([repcore.Transform(), result.transform])
    falls = {}
    for key, old in before.items():
        if old.value is not None:
            print(f"{key.subject}: {old.value:.3f} to {after[key].value:.3f}")
            falls[key.subject] = old.value - after[key].value
    totals = {row["of"]: row for row in result.totals.to_pylist()}
    assert totals["rise"]["high"] < 0
    assert max(falls[name] for name in ("ws353", "men", "google")) <= 0.02
