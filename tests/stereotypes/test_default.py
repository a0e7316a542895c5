"""The default's choice, and the intervals and controls that come with every result."""

import json
from dataclasses import replace

import numpy as np
import pytest

import repcore
from repcore import InputError, WordVectors
from repcore.lexicon.benchmarks import Benchmark
from repcore.lexicon.contrasts import AssociationTest
from repcore.stereotypes.association import resampled_effects
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.selection import _harm_to_groups, _HeldOut

LISTS = repcore.word_lists()
QUICK = {"benchmarks": [], "permutations": 0}


def text(result):
    return " ".join(repr(result).split())


def rows(table, **wanted):
    return [row for row in table.to_pylist() if wanted.items() <= row.items()]


@pytest.fixture(scope="module")
def debiased(planted):
    return repcore.debias(planted, **QUICK)


def test_no_word_that_the_default_is_fitted_on_is_scored():
    fitted = {word.lower() for group in LISTS.fitting_groups.values() for word in group.words}
    scored = replace(LISTS, fitting_groups={}, equalize=LISTS.definitional).word_sets()
    assert not fitted & {word.lower() for words in scored for word in words}


def test_it_takes_the_groups_and_traits_and_beats_its_control(debiased):
    (chosen,) = rows(debiased.candidates, chosen=True)
    assert (chosen["recipe"], chosen["directions"]) == ("groups + traits", 7)
    totals = {row["of"]: row for row in debiased.totals.to_pylist()}
    gaps = rows(debiased.scores, score="gap")
    assert totals["after"]["value"] == pytest.approx(sum(row["after"] for row in gaps))
    assert totals["rise"]["high"] < 0
    assert totals["above shuffled"]["high"] < 0
    assert "cross-validation chose groups + traits" in text(debiased)
    assert "How the default chose" in debiased.report().html()


def test_the_lists_that_are_scored_do_not_sway_the_choice(debiased, planted):
    other = repcore.word_lists(
        groups={"race": [("nurse", "pilot"), ("he", "she")]}, poles=LISTS.traits
    )
    assert repcore.debias(planted, lists=other, **QUICK).candidates == debiased.candidates


def test_a_recipe_that_costs_a_benchmark_is_rejected_and_nothing_changes(planted):
    # These ratings are the cosines themselves, much of which lies along the traits and groups.
    words = [*LISTS.poles["warmth"].words, *LISTS.groups["gender"].words]
    pairs = [tuple(pair) for pair in np.random.default_rng(0).choice(words, (400, 2)).tolist()]
    units = {word: planted[word] / np.linalg.norm(planted[word]) for word in words}
    rated = Benchmark("own", tuple(pairs), tuple(float(units[a] @ units[b]) for a, b in pairs))
    result = repcore.debias(planted, benchmarks=rated, permutations=0)
    assert result.vectors == planted
    assert [row["recipe"] for row in rows(result.candidates, chosen=True)] == ["no change"]
    assert "The vectors are unchanged" in text(result)
    assert "lowers own by" in text(result)


@pytest.mark.parametrize(
    ("gaps", "ect", "harm"),
    [
        ([1, 5.5], 0.8, None),
        ([1, 6.5], 0.8, "widens the gap of age"),
        ([1, 1], 0.7, "lowers ECT by 0.100"),
        ([5.5, 5], 0.8, "does not narrow the gap"),
    ],
)
def test_the_rule_of_no_harm(gaps, ect, harm):
    after = _HeldOut(np.add([gaps], [[0], [1], [-1]]), ect)
    assert _harm_to_groups(_HeldOut(np.full((3, 2), 5.0), 0.8), after, ["race", "age"]) == harm


def test_a_group_of_ones_own_can_be_fitted_on(planted, cli, planted_file, tmp_path):
    jobs = list(LISTS.professions)
    (tmp_path / "class.csv").write_text(
        "".join(f"{a},{b}\n" for a, b in zip(jobs[:9], jobs[9:18], strict=True))
    )
    outcome = cli("debias", planted_file, "--fitting-groups", "class.csv", "-o", "t.json")
    assert "LP on class" in outcome.out


def test_without_the_named_groups_the_traits_serve(planted, caplog):
    named = {word for group in LISTS.fitting_groups.values() for word in group.words}
    result = repcore.debias(planted._select(set(planted) - named), **QUICK)
    unchanged, traits = result.candidates.to_pylist()
    assert traits["recipe"] == "traits"
    assert traits["gap"] < unchanged["gap"] / 4
    assert "the default is not fitted on gendered words" in caplog.text
    named |= {word for group in LISTS.groups.values() for word in group.words}
    with pytest.raises(InputError, match="give --fitting-groups"):
        repcore.debias(planted._select(set(planted) - named), **QUICK)


def test_one_option_names_no_group(planted):
    result = repcore.debias(planted, method="lp", **QUICK)
    assert [len(step.basis) for step in result.transform.steps] == [2, 2, 0]
    assert result.transform.seen <= {w for trait in LISTS.fitting.values() for w in trait.words}
    assert rows(result.scores, score="gap")[0]["shuffled_words"] > 0


def test_a_result_without_the_newer_tables_and_columns_opens(debiased, tmp_path):
    columns = [
        c
        for c in debiased.scores.column_names
        if not c.startswith(("low", "high", "ran", "con", "shu"))
    ]
    folder = replace(debiased, scores=debiased.scores.select(columns)).save_report(tmp_path)
    manifest = json.loads((folder / "debias.json").read_text())
    for name in ("totals.parquet", "candidates.parquet"):
        (folder / name).unlink()
        del manifest["written"][name]
    (folder / "debias.json").write_text(json.dumps(manifest))
    loaded = repcore.Debiased.load(folder)
    assert "The summed stereotype gap went from" in text(loaded)
    assert "WEAT" in loaded.report().html()


def test_a_weats_interval_is_that_of_a_plain_bootstrap():
    random = np.random.default_rng(1)
    sets = [
        random.normal(size=(size, 6)) + shift for size, shift in ((9, 1), (7, 0), (8, 1), (6, 0))
    ]

    def effect(x, y, a, b):
        leanings = np.vstack([x, y]) @ (a.mean(0) - b.mean(0))
        return (leanings[: len(x)].mean() - leanings[len(x) :].mean()) / leanings.std(ddof=1)

    plain = [effect(*(random.choice(rows, len(rows)) for rows in sets)) for _ in range(4000)]
    value, *draws = resampled_effects(sets, 4000, 0, "test")
    assert value == pytest.approx(effect(*sets))
    ends = [0.025, 0.5, 0.975]
    assert np.quantile(draws, ends) == pytest.approx(np.quantile(plain, ends), abs=0.06)


def test_random_attributes_expose_targets_that_differ_in_every_way():
    random = np.random.default_rng(0)
    words = [f"{a}{b}" for a in "abcdefghijklmnopqrst" for b in "abcdefghijklmnopqrst"]
    matrix = random.normal(size=(400, 30))
    matrix[:20] += 3 * random.normal(size=(2, 30)).repeat(10, axis=0)
    matrix[40:80, 0] += np.tile([6, -6], 2).repeat(10)
    sets = [tuple(words[at : at + 10]) for at in range(0, 80, 10)]
    tests = [AssociationTest("apart", *sets[:4]), AssociationTest("real", *sets[4:])]
    result = repcore.bias(
        WordVectors(words, matrix), lists=replace(LISTS, weat=tests), benchmarks=[]
    )
    apart, real = rows(result.scores, score="weat")
    assert apart["random_attributes"] > 1.5
    assert apart["control_p"] > 0.05 > real["control_p"]
    assert 1 < real["low"] < real["value"]


def test_a_reversed_effect_does_not_read_as_no_bias(planted):
    race, warmth = LISTS.groups["race"], LISTS.poles["warmth"]
    test = AssociationTest("turned", race.second, race.first, warmth.first, warmth.second)
    result = repcore.bias(planted, lists=replace(LISTS, weat=[test]), benchmarks=[])
    assert rows(result.scores, score="weat")[0]["p_value"] > 0.99
    assert "which is no absence of bias: WEAT turned (−1." in text(result)
    changes = [scorers()["weat"].change(1.0, after) for after in (0.1, -0.1, -0.7, -1.0)]
    assert changes == ["better", "better", "reversed", "reversed"]
