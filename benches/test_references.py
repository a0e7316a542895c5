"""Debiasers and scores beside their reference libraries, on real vectors.

It needs `pip install --no-deps wefe concept-erasure`, and scikit-learn.
"""

import os
from pathlib import Path

import numpy as np
import pytest

import repcore
from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers import debiaser_named

LISTS = repcore.word_lists()
GENDER = LISTS.groups["gender"]
EXACT = {"solver": "liblinear", "tol": 1e-10, "max_iter": 10_000}


@pytest.fixture(scope="module")
def vectors():
    return repcore.load_vectors(
        Path(os.environ["REPCORE_TEST_VECTORS"]) / "lg38.bin", limit=100_000
    )


@pytest.fixture(scope="module")
def sides(vectors):
    return np.array([vectors[w] for w in GENDER.words], float), np.repeat([0, 1], len(GENDER.first))


def agrees(vectors, method, expected, rank=None):
    fitted = debiaser_named(method).fit_all(vectors, [Target(GENDER, rank=rank)])
    error = abs(fitted.apply(vectors.matrix[:2000]) - expected).max()
    print(f"{method}: largest difference {error:.1e}")
    return error < 1e-4


def test_leace(vectors, sides, monkeypatch):
    import torch

    # The library asks for TorchScript, which newer torch lacks, in a part that is not used here.
    monkeypatch.setattr(torch.jit, "script", lambda function: function, raising=False)
    eraser = pytest.importorskip("concept_erasure").LeaceEraser.fit(*map(torch.tensor, sides))
    assert agrees(vectors, "leace", eraser(torch.tensor(vectors.matrix[:2000]).double()).numpy())


def test_inlp(vectors, sides):
    """Its authors' code is no package. It is this loop over scikit-learn's classifiers."""
    classifier = pytest.importorskip("sklearn.linear_model").LogisticRegression(**EXACT)
    (rows, labels), projection = sides, np.eye(vectors.dimension)
    for _ in range(10):
        weights = classifier.fit(rows @ projection, labels).coef_
        projection -= projection @ np.linalg.pinv(weights) @ weights
    assert agrees(vectors, "inlp", vectors.matrix[:2000] @ projection)


def test_sentence_debias(vectors, sides):
    """Likewise: scikit-learn's first component, of unit vectors less their pairs' means."""
    pairs = np.array(np.split(sides[0] / np.linalg.norm(sides[0], axis=1, keepdims=True), 2))
    analysis = pytest.importorskip("sklearn.decomposition").PCA(1, svd_solver="full")
    main, rows = analysis.fit(np.vstack(pairs - pairs.mean(0))).components_, vectors.matrix[:2000]
    assert agrees(vectors, "sentence", rows - rows @ main.T @ main)


@pytest.mark.parametrize("score", ["rnd", "rnsb", "mac", "ripa"])
def test_scores(vectors, score):
    wefe = pytest.importorskip("wefe")
    from wefe import metrics
    from wefe.query import Query

    attributes, options = [list(LISTS.professions)], {"normalize": score == "rnd"}
    if score == "rnsb":
        traits = LISTS.poles.values()
        attributes = [[w for t in traits for w in getattr(t, side)] for side in ("first", "second")]
        options = {"holdout": False, "estimator_params": EXACT}
    query = Query([list(GENDER.first), list(GENDER.second)], attributes)
    model = wefe.word_embedding_model.WordEmbeddingModel(vectors.to_gensim(), "lg38")
    metric = getattr(metrics, score.upper())()
    expected = metric.run_query(query, model, lost_vocabulary_threshold=0.9, **options)["result"]
    rows = repcore.bias(vectors, benchmarks=[], permutations=0).scores.to_pylist()
    (found,) = (r["value"] for r in rows if (r["score"], r["subject"]) == (score, "gender"))
    print(f"{score}: {found:.7f}, and WEFE's {expected:.7f}")
    assert found == pytest.approx(expected, abs=1e-5)
