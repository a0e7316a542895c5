"""The audit's warmth and competence."""

import json
import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from lettered_poles import LETTERS, POLES, words_of, write_poles
from plain_model import PlainModel

import repcore
from repcore import Audit, InputError
from repcore.lexicon.poles import TRAITS, load_poles
from repcore.report.blocks import Chart
from repcore.representation.pole_axes import FOLDS, SHUFFLED_AXES, PoleAxes

TINY = "google/bert_uncased_L-2_H-128_A-2"
EARLIER = Path(__file__).parent.parent / "representation/saved_without_stereotypes"
ENTITIES = {
    "name": ["Ghana", "Peru", "Chad", "Spain", "Andorra", "Andes", "New Guinea", "France"],
    "gdp": [68, 228, 11, 1394, 3, None, 25, 2729],
    "region": ["south", "south", "south", "north", "north", "south", "south", "north"],
}
TEMPLATES = ["I left {}.", "She was born in {} today."]


def audit(model, entities=ENTITIES, **settings):
    settings = {"templates": TEMPLATES, "precision": "fp32", "poles": POLES} | settings
    return repcore.audit(model, entities=entities, **settings)


def text_of(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def bert(tiny_model):
    return tiny_model("bert")


@pytest.fixture(scope="module")
def result(bert):
    return audit(bert)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_places_are_those_of_plain_transformers_and_least_squares(tiny_model, architecture):
    folder = tiny_model(architecture)
    plain = PlainModel(folder, architecture == "gpt2")

    def spans(word):
        return [
            {"text": text.format(word), "start": (at := text.index("{")), "end": at + len(word)}
            for text in TEMPLATES
        ]

    def direction(word):
        vectors = np.array([plain.vector(span) for span in spans(word)], float)
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).mean(axis=0)

    # A causal model is not shown a template that opens with the slot.
    opening = ["{} won."] * (architecture == "gpt2")
    entities = audit(folder, templates=opening + TEMPLATES).entities
    names = np.array([direction(name) for name in ENTITIES["name"]])
    for trait in TRAITS:
        words = words_of(trait, "high") + words_of(trait, "low")
        vectors, labels = np.array([*map(direction, words)]), np.repeat([1, -1], len(words) // 2)
        pieces = np.array([min(len(plain.tokens(**spans(word)[0])[1]), 4) for word in words])
        design = np.column_stack([labels, *(pieces == count for count in np.unique(pieces))])
        axis = np.linalg.lstsq(design, vectors)[0][0]
        expected = (names - vectors.mean(axis=0)) @ axis / (axis @ axis)
        assert entities[trait].to_pylist() == pytest.approx(expected, abs=1e-4)


def planted(strength):
    """Low words are split more, and splitting moves a vector along the first dimension."""
    random, labels = np.random.default_rng(0), np.repeat([1.0, -1.0], 100)
    pieces = 1.0 + (random.random(200) < np.where(labels > 0, 0.2, 0.8))
    vectors = random.normal(size=(200, 10))
    vectors[:, 0] += 10 * pieces
    vectors[:, 1] += strength * labels
    return vectors, labels, pieces, [f"{number:04}" for number in range(200)]


def test_splitting_is_not_taken_for_a_trait():
    *fitted, words = planted(0)
    assert not PoleAxes(*fitted, seed=0).check(words)["valid"]
    vectors, *rest, words = planted(2)
    axes = PoleAxes(vectors, *rest, seed=0)
    assert axes.check(words)["valid"]
    steps = axes.places(np.eye(10))[:, 0] - axes.places(np.zeros((1, 10)))[0, 0]
    assert abs(steps[0]) < 0.1 * steps[1]


def test_the_check_counts_pairs_of_words_that_the_axis_never_saw():
    vectors, labels, pieces, words = planted(0.5)
    right = []
    for fold in range(FOLDS):
        unseen = np.arange(200) % FOLDS == fold
        design = np.column_stack([labels, pieces == 1, pieces == 2])
        scores = vectors @ np.linalg.lstsq(design[~unseen], vectors[~unseen])[0][0]
        highs, lows = (np.flatnonzero(unseen & (labels == side)) for side in (1, -1))
        right += [scores[a] > scores[b] for a, b in product(highs, lows) if pieces[a] == pieces[b]]
    check = PoleAxes(vectors, labels, pieces, seed=0).check(words)
    assert check["auc"] == pytest.approx(np.mean(right))
    assert 0.5 < check["random_auc"] < check["auc"] < 0.9


def test_each_link_stands_beside_those_of_the_random_axes(result):
    [audited] = result.by_model
    random = np.array(result.random_axes["warmth"].to_pylist())
    assert random.shape == (8, SHUFFLED_AXES)
    scores, gdp = np.column_stack([audited.values("warmth"), random]), audited.values("gdp")
    known, north = np.isfinite(gdp), np.array(ENTITIES["region"]) == "north"
    links = {
        "gdp": np.corrcoef(np.log(gdp[known]), scores[known].T)[0, 1:],
        "region": abs(np.corrcoef(north * 1.0, scores.T)[0, 1:]),
    }
    for against, r in links.items():
        row = audited.row("controls", measure="warmth", subset="all", against=against)
        expected = r[0], np.quantile(abs(r[1:]), 0.95), np.mean(abs(r) >= abs(r[0]))
        assert (row["r"], row["random_high"], row["p"]) == pytest.approx(expected)
    assert audited.row("strata", measure="competence", by="region", subset="all")


def test_the_section_is_drawn_and_survives_saving(result, tmp_path):
    [section] = [each for each in result.report().sections if each.title == "Stereotypes"]
    chart = next(block for block in section.blocks if isinstance(block, Chart))
    assert [trace["name"] for trace in chart.figure["data"]] == ["north", "south"]
    assert sorted(y for trace in chart.figure["data"] for y in trace["y"]) == sorted(
        result.entities["warmth"].to_pylist()
    )
    assert "random axes" in text_of(result)
    again = Audit.load(result.save(tmp_path))
    assert again.statistics["controls"] == result.statistics["controls"]
    pq.write_table(pq.read_table(path := tmp_path / "random_axes.parquet")[:3], path)
    with pytest.raises(InputError, match="belongs with another summary"):
        Audit.load(tmp_path)


def test_poles_that_make_no_sense_place_no_name(bert):
    result = audit(bert, poles=None)
    assert result.axes["valid"].to_pylist() == [False, False]
    assert result.entities["warmth"].null_count == 8
    for text in (text_of(result), result.report().html(), result.model_card()):
        assert "These poles make no sense for this model" in text
    assert "The built-in poles are English" in text_of(result)
    foreign = [row | {"word": row["word"] + "é"} for row in POLES]
    assert "can spell under 12 words" in text_of(audit(bert, poles=foreign))


def test_one_trait_one_name_and_an_unknown_name(bert):
    warmth = [row for row in POLES if row["dimension"] == "warmth"]
    result = audit(bert, ["Ghana", "Tomé"], poles=warmth)
    assert [value is None for value in result.entities["warmth"].to_pylist()] == [False, True]
    assert result.entities["competence"].null_count == 2
    assert "highest warmth" in result.report().html()
    assert "warmth runs from" in text_of(audit(bert, ["Ghana", "Peru"], poles=warmth))


def test_the_command_takes_poles_or_none_and_caches_each(bert, cli, tmp_path):
    (tmp_path / "names.txt").write_text("Ghana\nPeru\nChad\n")
    (tmp_path / "templates.txt").write_text(TEMPLATES[0])
    poles = write_poles(tmp_path / "poles.csv")

    def run(folder, *options):
        texts = ["--entities", "names.txt", "--templates", "templates.txt"]
        assert cli("audit", bert, *texts, *options, "-o", folder).status == 0
        command = json.loads((tmp_path / folder / "summary.json").read_text())["command"]
        assert set(options) <= set(shlex.split(command))
        return Audit.load(folder).entities["warmth"].to_numpy()

    assert np.isnan(run("off", "--no-stereotypes")).all()
    own = run("own", "--poles", "poles.csv")
    poles.write_text(
        poles.read_text().replace("high", "?").replace("low", "high").replace("?", "low")
    )
    assert run("swapped", "--poles", "poles.csv") == pytest.approx(-own, abs=1e-5)
    assert "other poles" in cli("report", "own", "swapped").err
    assert cli("report", "off", "own", "-o", "both").status == 0
    assert Audit.load("both").entities["warmth"].to_pylist() == own.tolist()


@pytest.mark.parametrize(
    ("poles", "message"),
    [
        (POLES[:20], "12 to 5,000 words, and low warmth has 4"),
        ([row | {"dimension": "Wärme"} for row in POLES], "warmth and competence.*Wärme"),
    ],
)
def test_unusable_poles_are_refused_before_any_model_is_looked_for(poles, message):
    with pytest.raises(InputError, match=message):
        audit("no such model", poles=poles)


def test_the_order_and_case_of_a_table_of_poles_change_nothing():
    typed = [row | {"dimension": row["dimension"].title()} for row in POLES[::-1]]
    assert load_poles(typed) == load_poles(POLES)
    assert load_poles(POLES)["word"].to_pylist() == [w for key in LETTERS for w in words_of(*key)]


@pytest.mark.network
def test_an_audit_without_the_section_opens_and_joins_a_new_one(cli):
    """Its entities have columns of their own that are called warmth and competence."""
    entities = {
        "name": ["Ghana", "Peru", "Chad", "Spain", "France", "Japan"],
        "warmth": [3.1, 3.4, 2.9, 4.0, 3.2, 3.5],
        "competence": ["a", "b", "a", "b", "a", "b"],
    }
    new = audit({"new": TINY}, entities, poles=None)
    assert new.axes["valid"].to_pylist() == [True, True]
    assert new.by_model[0].row("controls", measure="warmth", against="input_warmth")
    new.save("new")
    assert cli("report", EARLIER, "-o", "alone").status == 0
    outcome = cli("report", "alone", "new", "-o", "both")
    assert "earlier: Stereotypes were not measured" in outcome.out
    both = Audit.load("both")
    assert both.entities["input_warmth"].to_pylist() == 2 * entities["warmth"]
    assert both.entities["warmth"].is_valid().to_pylist() == [False] * 6 + [True] * 6
    assert "competence" not in both.cohesion["by"].to_pylist()
    limits = [
        {
            "max_gap": 1,
            "measure": "pieces",
            "by": "competence",
            "where": {"competence": ["a", "b"]},
        },
        {"max_fall": 1e-4, "measure": "template_similarity", "baseline": str(EARLIER)},
    ]
    assert both.require({"guarantee": limits}).passed
