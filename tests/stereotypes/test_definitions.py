"""INLP, LEACE, SentenceDebias, RND, RNSB, MAC and RIPA against their definitions, written plainly.

benches/test_references.py sets them beside their reference libraries.
"""

import numpy as np
import pytest
from scipy import linalg, optimize, spatial, special, stats

import repcore
from repcore import InputError, Transform, WordVectors
from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers import debiaser_named
from repcore.stereotypes.logistic import fit_logistic

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(120, 12)) @ RANDOM.normal(size=(12, 12)) + 0.5
VECTORS = WordVectors([f"w{row}" for row in range(120)], MATRIX)
PAIRS = Contrast("sides", VECTORS.words[:30], VECTORS.words[30:60], paired=True)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def applied(method, contrast=PAIRS, **settings):
    transform = debiaser_named(method).fit_all(VECTORS, [Target(contrast, **settings)])
    return transform.apply(VECTORS).matrix


def classifier(first, second):
    def loss(w):
        margins = np.append(-(first @ w[:-1] + w[-1]), second @ w[:-1] + w[-1])
        return np.logaddexp(0, -margins).sum() + w @ w / 2

    return optimize.minimize(loss, np.zeros(first.shape[1] + 1), jac="3-point", tol=1e-10).x


@pytest.mark.parametrize(("words", "scale"), [(4, 1), (40, 1), (4, 100)])
def test_the_classifier_has_the_least_loss(words, scale):
    sides = MATRIX[:words] * scale, MATRIX[-words:] * scale
    assert np.append(*fit_logistic(*sides)) == pytest.approx(classifier(*sides), abs=1e-4)


def test_inlp_projects_onto_each_classifiers_null_space():
    rest = MATRIX
    for _ in range(3):
        kept = linalg.null_space(classifier(rest[:30], rest[30:60])[None, :-1])
        rest = rest @ kept @ kept.T
    np.testing.assert_allclose(applied("inlp", rank=3), rest, atol=2e-3)


def test_leace_gives_both_sides_one_mean_and_moves_them_less_than_a_projection():
    erased, rows = applied("leace"), MATRIX[:60]
    assert erased[:30].mean(0) == pytest.approx(erased[30:60].mean(0), abs=1e-5)
    assert erased[:60].mean(0) == pytest.approx(rows.mean(0), abs=1e-5)
    along = (rows - rows.mean(0)) @ unit(rows[:30].mean(0) - rows[30:].mean(0))
    assert np.square(erased[:60] - rows).sum() < 0.8 * np.square(along).sum()


def test_an_oblique_step_mixes_with_others_and_applies_in_place():
    hard, leace = (debiaser_named(m).fit_all(VECTORS, [Target.of(PAIRS)]) for m in ("hd", "leace"))
    copy = VECTORS._with_matrix(VECTORS.matrix.copy())
    Transform(hard.steps + leace.steps).apply(copy, in_place=True)
    np.testing.assert_allclose(copy.matrix, leace.apply(hard.apply(VECTORS)).matrix, atol=1e-5)


def test_sentence_debias_removes_the_main_components_within_pairs():
    pairs = unit(np.stack([MATRIX[:30], MATRIX[30:60]]))
    main = np.linalg.eigh(np.cov(np.vstack(pairs - pairs.mean(0)).T))[1][:, -2:]
    expected = MATRIX - MATRIX @ main @ main.T
    np.testing.assert_allclose(applied("sentence", rank=2), expected, atol=1e-4)


def test_what_a_method_cannot_fit_is_refused():
    with pytest.raises(InputError, match="needs pairs"):
        applied("sentence", Contrast("poles", PAIRS.first, PAIRS.second))
    with pytest.raises(InputError, match="give no rank"):
        applied("leace", rank=2)
    for method in ("inlp", "leace"):
        with pytest.raises(InputError, match="differ in 0 directions"):
            applied(method, Contrast("same", PAIRS.first, PAIRS.first))


def test_the_four_scores():
    words, first, second, jobs = VECTORS.words, MATRIX[:30], MATRIX[30:60], MATRIX[60:80]
    poles = Contrast("warmth", words[80:100], words[100:])
    lists = repcore.word_lists(groups=[PAIRS], professions=words[60:80], poles=[poles])
    rows = repcore.bias(VECTORS, lists=lists, benchmarks=[]).scores.to_pylist()
    found = {row["score"]: row["value"] for row in rows if row["subject"] == "sides"}
    distances = spatial.distance.cdist(unit(jobs), [unit(first).mean(0), unit(second).mean(0)])
    *weights, intercept = classifier(MATRIX[80:100], MATRIX[100:])
    expected = {
        "rnd": np.mean(distances[:, 0] - distances[:, 1]),
        "mac": spatial.distance.cdist(MATRIX[:60], jobs, "cosine").mean(),
        "ripa": np.mean(
            [job @ unit(a - b) for job in jobs for a, b in zip(first, second, strict=True)]
        ),
        "rnsb": stats.entropy(special.expit(MATRIX[:60] @ weights + intercept), np.ones(60)),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-5)
