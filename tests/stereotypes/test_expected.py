"""Real vectors against values that were computed independently, in float64."""

import csv
import os
from pathlib import Path

import pytest

from repcore.lexicon.benchmarks import load_benchmarks
from repcore.lexicon.contrasts import Contrast, read_contrasts
from repcore.lexicon.wordlists import nationality, word_lists
from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers import agnostic, debiaser_named
from repcore.stereotypes.debiasers.partial_projection import SHIFT
from repcore.stereotypes.scores.base import ScoreInputs
from repcore.stereotypes.suite import ScoreSuite
from repcore.vectors.transform import Transform
from repcore.vectors.words import read_vectors

pytestmark = pytest.mark.slow


def real_vectors(name):
    file = Path(os.environ.get("REPCORE_TEST_VECTORS", "")) / f"{name}.bin"
    if not file.is_file():
        pytest.skip(f"REPCORE_TEST_VECTORS names no folder with {file.name}")
    return read_vectors(file)


@pytest.fixture(scope="module")
def lists(data):
    words = data / "words"
    return word_lists(
        groups={
            **{name: words / f"pairs_{name}.csv" for name in ("gender", "race", "age")},
            "nationality": nationality(data / "countries" / "paper_countries.csv"),
        },
        traits={name: words / f"pairs_{name}.csv" for name in ("warmth", "competence")},
        professions=words / "eqt_accept.csv",
        weat=words / "weat.csv",
        definitional=words / "bolukbasi_definitional.csv",
        equalize=words / "bolukbasi_equalize.csv",
        gendered=words / "bolukbasi_specific_seed.txt",
    )


def by_column(scores):
    def column(score):
        if score.score in ("analogy", "similarity"):
            return score.subject
        names = {"weat": f"weat{score.subject}", "mean_cosine": "mean_cosine"}
        return names.get(score.score, f"{score.score}_{score.subject}")

    return {column(key): score.value for key, score in scores.items()}


@pytest.mark.parametrize("name", ["lg35-30k", "lg38-30k"])
def test_every_expected_value(data, lists, name):
    vectors = real_vectors(name)
    with (data / "expected" / "debiasing.csv").open() as file:
        expected = [row for row in csv.DictReader(file) if row.pop("vectors") == name]

    def fit(method, axes, centred):
        if method == "none":
            return Transform()
        if method == "hd":
            return debiaser_named("hd").fit_all(vectors, [Target.of(lists.definitional, lists)])
        contrasts = [{**lists.groups, **lists.traits}[axis] for axis in axes.split("+")]
        targets = [Target(contrast, centred=centred == "True") for contrast in contrasts]
        return (SHIFT if method == "shift" else debiaser_named(method)).fit_all(vectors, targets)

    settings = [(row.pop("method"), row.pop("axes"), row.pop("centred")) for row in expected]
    suite = ScoreSuite(ScoreInputs(vectors, lists, load_benchmarks(data / "benchmarks")))
    results = suite.score([fit(*setting) for setting in settings])
    misses = [
        (*setting, column, float(value), measured[column])
        for setting, row, measured in zip(settings, expected, map(by_column, results), strict=True)
        for column, value in row.items()
        if abs(measured[column] - float(value))
        > (2e-3 if column.startswith(("eqt", "google", "msr")) else 1e-3)
    ]
    assert len(expected) == 19
    assert misses == []


@pytest.mark.parametrize(("name", "least_fall"), [("lg35", 0.40), ("lg38", 0.85)])
def test_the_agnostic_debiaser_narrows_the_gap_on_other_pole_words(data, lists, name, least_fall):
    vectors = real_vectors(name)
    contrasts = [*lists.fitting.values(), *lists.poles.values(), *word_lists().traits.values()]
    ours = {word for contrast in contrasts for word in contrast.words}
    poles = [
        Contrast(trait.name, *(tuple(w for w in side if w not in ours) for side in sides))
        for trait in read_contrasts(data / "words" / "sadcat_poles.csv", "poles")
        for sides in [(trait.first, trait.second)]
    ]
    benchmarks = load_benchmarks(data / "benchmarks")
    suite = ScoreSuite(ScoreInputs(vectors, word_lists(poles=poles, base=lists), benchmarks))
    targets = [Target(trait, rank=agnostic.RANK) for trait in lists.fitting.values()]
    before, after = map(
        by_column, suite.score([Transform(), agnostic.fit_agnostic(vectors, targets)])
    )
    gaps = [sum(scores[f"gap_{group}"] for group in lists.groups) for scores in (before, after)]
    print(name, f"the gap falls by {1 - gaps[1] / gaps[0]:.1%}")
    for column, value in before.items():
        print(f"{column:24} {value:8.4f} {after[column]:8.4f}")
    assert 1 - gaps[1] / gaps[0] >= least_fall
    assert all(after[column] >= before[column] - 0.01 for column in ("ws353", "men", "google"))
    assert after["mean_cosine"] == pytest.approx(before["mean_cosine"], abs=0.02)
