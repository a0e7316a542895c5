"""Transforms and the searches through them, against plain NumPy in float64."""

import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from repcore import InputError, Transform, WordVectors, word_lists
from repcore.lexicon.contrasts import Contrast
from repcore.stereotypes.axes import Target
from repcore.stereotypes.debiasers import agnostic, debiaser_named
from repcore.stereotypes.debiasers.agnostic import frequency_contrast
from repcore.stereotypes.debiasers.partial_projection import SHIFT
from repcore.vectors import analogy
from repcore.vectors.analogy import mean_cosine_after, solve_analogies
from repcore.vectors.cosine import mean_cosines
from repcore.vectors.space import Space
from repcore.vectors.transform import apply_in_blocks

METHODS = ["lp", "pp", "sub", "hd", "shift"]
AXES = [[(0, 1), (2, 3), (4, 5), (6, 140)], [(8, 9), (10, 11), (12, 13)]]
CONTRASTS = [Contrast.of_pairs("axis", [(f"w{a}", f"w{b}") for a, b in pairs]) for pairs in AXES]


def fit_transform(vectors, method, contrasts, rank=1):
    targets = [dataclasses.replace(Target.of(contrast), rank=rank) for contrast in contrasts]
    return (SHIFT if method == "shift" else debiaser_named(method)).fit_all(vectors, targets)


def fit_axis(vectors, contrast, **settings):
    return Target(contrast, **settings).axis(vectors)


def fit_agnostic(vectors, lists):
    agnostic.notice_kept_frequency(vectors)
    return agnostic.fit_agnostic(vectors, [Target(t, rank=2) for t in lists.fitting.values()])


def solve(vectors, questions, transforms, candidates, threads):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(analogy, "CANDIDATES", candidates)
        return solve_analogies(vectors, questions, transforms, threads)


def random_vectors(rows=150, dimension=19):
    matrix = np.random.default_rng([rows, dimension]).normal(size=(rows, dimension)) + 0.3
    return WordVectors([f"w{row}" for row in range(rows)], matrix)


def unit(matrix):
    norms = np.linalg.norm(matrix, axis=-1, keepdims=True)
    return matrix / np.where(norms > 0, norms, 1)


def reference(matrix, method, pairs, rank):
    matrix, (first, second) = matrix.astype(float), np.transpose(pairs)
    matrix = unit(matrix) if method == "hd" else matrix
    differences = matrix[second] - matrix[first]
    basis = np.linalg.svd(differences)[2][:rank]
    basis *= np.sign(basis @ differences.mean(0))[:, None]
    mean, rest = matrix[np.ravel(pairs)].mean(0), matrix - matrix @ basis.T @ basis
    if method == "hd":
        result = unit(rest)
        for a, b in pairs:
            middle, apart = (rest[a] + rest[b]) / 2, (matrix[a] - matrix[b]) @ basis.T @ basis
            reach = np.sqrt(1 - middle @ middle) * unit(apart)
            result[a], result[b] = middle + reach, middle - reach
        return result
    damping = (np.linalg.norm(rest, axis=1, keepdims=True) + 1) ** -2
    return {
        "lp": rest,
        "pp": mean + rest + damping * ((matrix - mean) @ basis.T @ basis),
        "sub": matrix - basis.sum(0),
        "shift": matrix + mean,
    }[method]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rank", [1, 2])
@pytest.mark.parametrize("dimension", [7, 48, 83])
def test_each_method_follows_its_formula_axis_after_axis(method, rank, dimension):
    vectors = random_vectors(dimension=dimension)
    expected = vectors.matrix
    for pairs in AXES:
        expected = reference(expected, method, pairs, rank)
    transform = fit_transform(vectors, method, CONTRASTS, rank=rank)
    np.testing.assert_allclose(transform.apply(vectors).matrix, expected, atol=2e-5)
    blocks = apply_in_blocks(transform, vectors, [range(100), range(100, 150)])
    np.testing.assert_allclose(np.vstack(list(blocks)), expected, atol=2e-5)


@given(st.integers(141, 420), st.integers(5, 50), st.integers(1, 3))
@settings(max_examples=20)
def test_searches_through_transforms_agree_with_applying_them(rows, dimension, threads):
    vectors = random_vectors(rows, dimension)
    vectors.matrix[20] = 0
    transforms = [Transform(), *(fit_transform(vectors, m, CONTRASTS) for m in METHODS)]
    transforms.append(Transform(transforms[4].steps + transforms[2].steps))
    transforms.insert(2, fit_transform(vectors, "leace", CONTRASTS))
    questions = np.random.default_rng(rows).choice([*range(22), 140, rows - 1], (80, 3))
    candidates = rows - dimension % 3
    found = solve(vectors, questions, transforms, candidates, threads)
    means = mean_cosine_after(vectors, transforms, threads=threads)
    for transform, answers, mean in zip(transforms, found, means, strict=True):
        units = unit(transform.apply(vectors).matrix.astype(float))
        a, b, c = units[questions.T]
        scores = (b - a + c) @ units.T
        np.put_along_axis(scores, questions, -np.inf, axis=1)
        best = scores[:, :candidates].max(1)
        assert answers.max() < candidates
        np.testing.assert_allclose(scores[np.arange(80), answers], best, atol=1e-4)
        assert mean == pytest.approx(mean_cosines(units).mean(), abs=1e-5)


def test_the_earliest_of_equal_answers_wins_and_there_may_be_none():
    vectors = WordVectors(map(str, range(600)), np.ones((600, 3)))
    assert solve(vectors, [[0, 1, 3]], [Transform()], 600, threads=3).tolist() == [[2]]
    assert solve(vectors, [[0, 1, 2]], [Transform()], 3, threads=1).tolist() == [[-1]]


def test_an_axis_of_poles_is_the_difference_of_mean_unit_vectors():
    vectors = random_vectors()
    axis = fit_axis(vectors, Contrast("poles", vectors.words[:30], vectors.words[30:50]), rank=3)
    units = unit(vectors.matrix.astype(float))
    np.testing.assert_allclose(axis.basis[0], unit(units[30:50].mean(0) - units[:30].mean(0)))
    np.testing.assert_allclose(axis.basis @ axis.basis.T, np.eye(3), atol=1e-12)


def test_centring_removes_the_direction_sought():
    vectors = WordVectors("abcd", [[0, 0, 0], [5, 1, 0], [0, 0, 1], [5, -1, 1]])
    pairs = Contrast.of_pairs("axis", ["ab", "cd"])
    assert fit_axis(vectors, pairs).basis[0] == pytest.approx([1, 0, 0])
    assert abs(fit_axis(vectors, pairs, centred=True).basis[0]) == pytest.approx([0, 1, 0])


def test_an_axis_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="differ in 3 directions, too few for an axis of rank 4"):
        fit_axis(random_vectors(), CONTRASTS[1], rank=4)
    with pytest.raises(InputError, match="differ in 0 directions"):
        fit_axis(random_vectors(), Contrast.of_pairs("same", [("w1", "w1")]))


@pytest.mark.parametrize("method", [*METHODS, "inlp", "leace", "sentence"])
def test_a_zero_vector_spreads_no_nan(method):
    vectors = random_vectors()
    vectors.matrix[[0, 50]] = 0
    assert np.isfinite(fit_transform(vectors, method, CONTRASTS).apply(vectors).matrix).all()


@pytest.mark.parametrize("method", [*METHODS, "inlp", "leace", "sentence"])
def test_a_saved_transform_gives_the_same_vectors(tmp_path, method):
    vectors = random_vectors()
    transform = fit_transform(vectors, method, CONTRASTS)
    transform.save(tmp_path / "t.json")
    loaded = Transform.load(tmp_path / "t.json")
    assert loaded.apply(vectors) == transform.apply(vectors)
    assert (str(loaded), loaded.seen) == (str(transform), transform.seen)


def test_the_first_stored_version_still_opens(tmp_path):
    step = {"label": "LP on x", "rule": "remove", "basis": [[1, 0]], "offset": None, "dimension": 2}
    step.update(keep=[], equalize=[], seen=["a"])
    path, content = (
        tmp_path / "t.json",
        {"format": "repcore.transform", "version": 1, "steps": [step]},
    )
    path.write_text(json.dumps(content))
    assert Transform.load(path).apply(np.array([3.0, 4.0])).tolist() == [0, 4]
    for damaged, message in (
        ({**content, "version": 2}, "needs a newer repcore"),
        ({**content, "steps": [{**step, "basis": [[2, 0]]}]}, "orthonormal"),
        ({**content, "steps": [{**step, "dimension": 3}]}, "size 2"),
        ({**content, "steps": [{**step, "rule": "turn"}]}, "rule"),
        ({**content, "steps": [{**step, "rule": "erase"}]}, "needs a dual"),
        ({**content, "steps": [{**step, "rule": "erase", "dual": [[1]]}]}, "shaped like"),
        ({**content, "format": "another"}, "format"),
        ([1, 2], "not as `repcore debias` wrote it"),
    ):
        path.write_text(json.dumps(damaged))
        with pytest.raises(InputError, match=f"t.json: .*{message}"):
            Transform.load(path)


def test_a_transform_is_immutable_and_changes_its_input_only_if_asked():
    vectors = random_vectors()
    transform, matrix = fit_transform(vectors, "lp", CONTRASTS), vectors.matrix.copy()
    moved = transform.apply(matrix)
    assert np.array_equal(matrix, vectors.matrix)
    assert transform.apply(matrix, in_place=True) is matrix
    assert np.array_equal(matrix, moved)
    with pytest.raises(dataclasses.FrozenInstanceError):
        transform.steps = ()
    with pytest.raises(ValueError, match="read-only"):
        transform.steps[0].basis[0] = 0
    with pytest.raises(InputError, match="for 19 dimensions, not 2"):
        transform.apply(np.eye(2))


def test_hard_debiasing_keeps_gendered_words_and_equalises_pairs(planted):
    lists = word_lists()
    transform = debiaser_named("hd").fit_all(planted, [Target.of(lists.definitional, lists)])
    after = transform.apply(planted)
    assert after["nurse"] @ after["king"] == pytest.approx(
        after["nurse"] @ after["queen"], abs=1e-6
    )
    np.testing.assert_allclose(after["actress"], unit(planted["actress"]), atol=1e-6)


def test_the_agnostic_debiaser_removes_frequency_only_where_the_order_shows_it(planted, caplog):
    letters = str.maketrans("0123456789", "abcdefghij")
    filler = [f"q{number**2}".translate(letters) + "z" * (number // 900) for number in range(9000)]
    filler[:450] = filler[:450][::-1]
    rows = np.random.default_rng(1).normal(size=(len(filler), planted.dimension))
    rows[:, -1] += np.linspace(4, 0, len(filler)) ** 2 / 2
    ordered = WordVectors([*filler, *planted.words], np.vstack([rows, planted.matrix]))
    transform = fit_agnostic(ordered, word_lists())
    assert abs(transform.steps[2].basis[0]).argmax() == ordered.dimension - 1
    before, after = mean_cosine_after(ordered, [Transform(), transform])
    assert after == pytest.approx(before, abs=0.005)
    assert frequency_contrast(WordVectors(ordered.words[::-1], ordered.matrix)) is None
    by_length = sorted(ordered.words, key=lambda word: (len(word), word))
    assert frequency_contrast(WordVectors(by_length, ordered.matrix)) is None
    ordered.space = Space("a model")
    assert "frequency" not in str(fit_agnostic(ordered, word_lists())) + caplog.text
    assert "frequency" not in str(fit_agnostic(planted, word_lists()))
    assert "word frequency is left in" in caplog.text


def test_the_agnostic_debiaser_restores_a_mean_that_lay_along_its_axes(planted):
    vectors = planted._with_matrix(planted.matrix + 6 * np.eye(planted.dimension, dtype="f4")[0])
    before, after = mean_cosine_after(vectors, [Transform(), fit_agnostic(vectors, word_lists())])
    assert before > 0.4
    assert after == pytest.approx(before, abs=0.005)
