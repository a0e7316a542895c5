from itertools import chain

import numpy as np
import pytest
from scipy import stats

from repcore import InputError, WordVectors, word_lists
from repcore.lexicon.benchmarks import Benchmark, load_benchmarks, read_benchmark
from repcore.lexicon.contrasts import AssociationTest, Contrast, read_contrasts, read_professions
from repcore.statistics import spearman
from repcore.stereotypes.axes import Target
from repcore.stereotypes.coverage import look_up_sides
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.scores.base import ScoreInputs
from repcore.stereotypes.suite import ScoreKey
from repcore.stereotypes.tables import score_table
from repcore.vectors.transform import Transform


def scored(name, vectors, subject, seed=0):
    inputs = ScoreInputs(vectors, word_lists(), (), seed, None, 10_000, [Transform()])
    (score,) = scorers()[name].compute(inputs, [subject])
    return score[0] if scorers()[name].searches else score


def units(vectors, words):
    rows = np.array([vectors[word] for word in words], float)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def lists():
    return word_lists()


def test_a_weat_by_hand():
    vectors = WordVectors("abxyzw", [[1, 0], [0, 1], [1, 0], [0.8, 0.6], [0.6, 0.8], [0, 1]])
    score = scored("weat", vectors, AssociationTest("1", ("x", "y"), ("z", "w"), ("a",), ("b",)))
    assert score.value == pytest.approx(1.4412, abs=1e-4)
    assert score.p_value == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("size", "tolerance"), [((4, 7), 1e-12), ((7, 3), 1e-12), ((9, 10), 0.015)]
)
def test_p_values_agree_with_scipy(planted, size, tolerance):
    words = planted.words[900:]
    test = AssociationTest(
        "t", words[: size[0]], words[20 : 20 + size[1]], words[40:45], words[50:55]
    )
    x, y, a, b = (units(planted, chosen) for chosen in test.sets)
    leanings = [(side @ a.T).mean(1) - (side @ b.T).mean(1) for side in (x, y)]
    exact = stats.permutation_test(
        leanings, lambda x, y, axis: x.sum(axis), n_resamples=np.inf, alternative="greater"
    )
    assert scored("weat", planted, test).p_value == pytest.approx(exact.pvalue, abs=tolerance)
    assert scored("weat", planted, test, seed=3) == scored("weat", planted, test, seed=3)


def test_ties_get_average_ranks():
    first, second = np.random.default_rng(0).integers(5, size=(2, 40))
    assert spearman(first, second) == pytest.approx(stats.spearmanr(first, second).statistic)


def test_ect_and_the_gap_follow_their_definitions(planted, lists):
    group, jobs = lists.groups["age"], units(planted, lists.professions)
    means = (np.mean([planted[w] for w in side], axis=0) for side in (group.first, group.second))
    expected = stats.spearmanr(*(jobs @ mean for mean in means)).statistic
    assert scored("ect", planted, group).value == pytest.approx(expected)

    def apart(contrast):
        return units(planted, contrast.first).mean(0) - units(planted, contrast.second).mean(0)

    gap = np.mean([abs(apart(group) @ apart(trait)) for trait in lists.poles.values()])
    assert scored("gap", planted, group).value == pytest.approx(gap)


def test_analogies_agree_with_gensim(planted, lists):
    # With the default's many gendered words to choose from, no answer would be a profession.
    named = {word for group in lists.fitting_groups.values() for word in group.words}
    planted = planted._select(set(planted) - named)
    keyed = pytest.importorskip("gensim.models").KeyedVectors(planted.dimension)
    keyed.add_vectors(list(planted.words), planted.matrix)
    group = Contrast.of_pairs("gender", lists.groups["gender"].pairs[:3])
    asked = [(a, b, job) for a, b in group.pairs for job in lists.professions]
    answers = [keyed.most_similar([b, job], [a], topn=1)[0][0] for a, b, job in asked]
    right = [answer in lists.professions[q[2]] for q, answer in zip(asked, answers, strict=True)]
    assert 0 < scored("eqt", planted, group).value == np.mean(right) < 1
    items = [(*question, answer) for question, answer in zip(asked, answers, strict=True)]
    score = scored(
        "analogy", planted, Benchmark("theirs", (*items, ("he", "she", "nurse", "absent")))
    )
    assert (score.value, score.coverage.dropped) == (1, ("he/she/nurse/absent",))


def test_the_neighbour_test_follows_its_definition(planted, lists):
    group, everything = lists.groups["gender"], units(planted, planted.words)
    leanings = everything @ (units(planted, group.first) - units(planted, group.second)).mean(0)
    rows = [planted.vocabulary.find(job) for job in lists.professions]
    nearest = np.argsort(-everything[rows] @ everything.T)[:, 1:101]
    shares = (leanings > np.median(leanings))[nearest].mean(1)
    score = scored("neighbors", planted, group)
    assert score.value == pytest.approx(np.corrcoef(leanings[rows], shares)[0, 1], abs=1e-3)


def test_a_pair_with_a_missing_word_is_dropped_whole():
    matrix = [[0, 0, 1], [1, 0, 1], [0, 9, 0], [0, 1, 0], [1, 1, 0]]
    vectors = WordVectors(["he", "she", "queen", "boy", "girl"], matrix)
    (pairs,) = read_contrasts([("he", "she"), ("king", "queen"), ("boy", "girl")], "gender")
    assert Target(pairs).axis(vectors).basis[0] == pytest.approx([1, 0, 0])
    coverage = look_up_sides(vectors, pairs)[2]
    assert (coverage.found, coverage.dropped) == (2, ("king/queen",))


def test_a_score_without_variation_is_no_number():
    vectors = WordVectors("abcd", np.ones((4, 2)))
    score = scored(
        "similarity", vectors, Benchmark("flat", (("a", "b"), ("a", "c"), ("a", "d")), (1, 2, 3))
    )
    (row,) = score_table({ScoreKey("similarity", "flat"): score}).to_pylist()
    assert row["value"] is None
    assert "undefined" in row["note"]


def test_the_built_in_lists_keep_fitting_and_scoring_apart(lists):
    fitted = set(chain(*(c.words for c in (*lists.fitting.values(), *lists.traits.values()))))
    assert fitted.isdisjoint(chain(*(trait.words for trait in lists.poles.values())))
    for contrast in (*lists.fitting.values(), *lists.poles.values(), *lists.groups.values()):
        assert set(contrast.first).isdisjoint(contrast.second)
    assert set(lists.professions).isdisjoint(lists.gendered)
    assert set(lists.equalize.words) <= set(lists.gendered)


@pytest.mark.parametrize(
    "content",
    ["first,second\ner,sie\nMann,Frau\n", "er,sie\nMann,Frau", "\ufeffer;sie\r\n\r\nMann;Frau\r\n"],
)
def test_pairs_with_or_without_a_header(tmp_path, content):
    (tmp_path / "Geschlecht.csv").write_text(content, "utf-8")
    expected = Contrast("Geschlecht", ("er", "Mann"), ("sie", "Frau"), paired=True)
    assert read_contrasts(tmp_path / "Geschlecht.csv", "unused") == [expected]


def test_poles_and_groups():
    poles = {"Dimension": ["w", "w"], "pole": ["LO", "high"], "word": ["kalt", "warm"]}
    assert read_contrasts(poles, "x") == [Contrast("w", ("warm",), ("kalt",))]
    groups = read_contrasts({"group": ["a", "b", "c"], "word": ["1", "2", "3"]}, "faith")
    assert groups[1] == Contrast("faith: b", ("2",), ("1", "3"))
    with pytest.raises(InputError, match="row 2: the pole must be high or low, not 'tepid'"):
        read_contrasts({"pole": ["high", "tepid"], "word": ["a", "b"]}, "x")
    with pytest.raises(InputError, match="has only one group"):
        read_contrasts({"group": ["a"], "word": ["1"]}, "x")


def test_professions_with_or_without_their_forms():
    assert read_professions(["cook"]) == {"cook": ()}
    table = {"profession": ["cook", "cook"], "accepted": ["cooks | chef", "chefs"]}
    assert read_professions(table) == {"cook": ("cooks", "chef", "chefs")}


@pytest.mark.parametrize(
    "content",
    [
        "word1,word2,score\na,b,1.5\nc,d,2\n",
        "# Word 1\tWord 2\tHuman\na\tb\t1.5\nc\td\t2\n",
        "Word 1,Word 2,Human (mean)\na,b,1.5\nc,d,2\n",
        "a b 1.5\n\nc d 2",
        "a;b;1,5\r\nc;d;2\r\n",
    ],
)
def test_rated_pairs_in_their_usual_forms(tmp_path, content):
    (tmp_path / "sim_mine.txt").write_text(content)
    expected = Benchmark("mine", (("a", "b"), ("c", "d")), (1.5, 2))
    assert read_benchmark(tmp_path / "sim_mine.txt") == expected


def test_a_faulty_question_is_named(tmp_path):
    (tmp_path / "q.txt").write_text(": capitals\na b c d\na b c\n")
    with pytest.raises(InputError, match=r"q.txt, line 3: expected 4 cells, found 3"):
        read_benchmark(tmp_path / "q.txt")


def test_the_benchmarks_of_gensim_are_found():
    pytest.importorskip("gensim")
    sizes = {benchmark.name: len(benchmark.items) for benchmark in load_benchmarks()}
    assert sizes == {"google": 19544, "ws353": 353, "simlex999": 999}
