import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from repcore import InputError
from repcore.vectors.buffers import as_arrow, as_matrix
from repcore.vectors.cosine import count_neighbors, mean_cosines, row_norms, unit_rows
from repcore.vectors.search import nearest, nearest_others

shapes = st.tuples(st.integers(2, 300), st.integers(1, 70))


def random_rows(shape):
    return (np.random.default_rng(shape).normal(size=shape) + 0.4).astype(np.float32)


def all_cosines(matrix):
    units = matrix / np.linalg.norm(matrix.astype(float), axis=1, keepdims=True)
    cosines = units @ units.T
    np.fill_diagonal(cosines, np.nan)
    return cosines


@given(shapes)
def test_cosines_agree_with_the_table_of_all_pairs(shape):
    matrix = random_rows(shape)
    cosines = all_cosines(matrix)
    assert mean_cosines(matrix) == pytest.approx(np.nanmean(cosines, 1), abs=1e-12)
    assert count_neighbors(matrix, 0.3).tolist() == (cosines >= 0.3).sum(1).tolist()
    assert row_norms(matrix) == pytest.approx(np.linalg.norm(matrix.astype(float), axis=1))
    np.testing.assert_allclose(unit_rows(matrix) * row_norms(matrix)[:, None], matrix, rtol=1e-6)


def test_groups_keep_to_themselves():
    matrix, groups = random_rows((41, 9)), np.array(["a", "b"] * 20 + ["alone"])
    means = mean_cosines(matrix, groups)
    for label in "ab":
        expected = np.nanmean(all_cosines(matrix[groups == label]), 1)
        assert means[groups == label] == pytest.approx(expected)
    assert np.isnan(means[-1])


def test_no_thread_count_changes_a_mean():
    matrix = random_rows((9000, 20))
    assert np.array_equal(mean_cosines(matrix, threads=1), mean_cosines(matrix, threads=3))


def test_zero_and_equal_rows():
    matrix = [[0, 0], [0.1, 0.3], [0.1, 0.3]]
    assert mean_cosines(matrix) == pytest.approx([0, 0.5, 0.5])
    assert count_neighbors(matrix, 1).tolist() == [0, 1, 1]
    assert unit_rows(matrix)[0].tolist() == [0, 0]


def test_no_rows():
    empty = np.empty((0, 3))
    assert len(mean_cosines(empty)) == len(count_neighbors(empty, 0.5)) == 0
    assert len(nearest_others(empty, 5)[1]) == 0


def test_arrow_and_numpy_share_memory():
    matrix = random_rows((10, 4))
    tail = as_matrix(as_arrow(matrix)[3:])
    assert np.shares_memory(tail, matrix)
    assert np.array_equal(tail, matrix[3:])
    with pytest.raises(InputError, match="differ in length"):
        as_matrix(pa.array([[1.0], [1.0, 2.0, 3.0]]))


@pytest.fixture(params=["faiss", "numpy, as on macOS"])
def _each_search(request, monkeypatch):
    if request.param != "faiss":
        monkeypatch.setattr("repcore.vectors.search._FAISS_CLASHES_WITH_TORCH", True)
        monkeypatch.setattr("repcore.vectors.search._SCORES_AT_ONCE", 100)
        monkeypatch.setitem(sys.modules, "faiss", None)


@pytest.mark.usefixtures("_each_search")
def test_nearest_by_cosine_spans_blocks(monkeypatch):
    monkeypatch.setattr("repcore.vectors.search._BLOCK_VALUES", 16 * 33)
    matrix = random_rows((200, 16))
    scores, found = nearest(matrix, matrix[:7], 6)
    cosines = np.nan_to_num(all_cosines(matrix), nan=1)[:7]
    assert np.array_equal(found, np.argsort(-cosines)[:, :6])
    np.testing.assert_allclose(scores, -np.sort(-cosines)[:, :6], atol=1e-6)


@pytest.mark.usefixtures("_each_search")
def test_a_row_is_not_its_own_neighbour():
    _, found = nearest_others([[1, 0], [3, 0.1], [0, 1]], 5)
    assert found.tolist() == [[1, 2], [0, 2], [1, 0]]
