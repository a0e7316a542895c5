import pytest

from repcore import InputError
from repcore.lexicon.entities import load_entities
from repcore.lexicon.templates import fill_prompts, fill_templates, load_prompts, load_templates

PERU = load_entities([{"name": "Peru", "Capital": "Lima", "founded": 1821}])


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["São Tomé beat {}."], ["São Tomé beat Peru."]),
        (["I left COUNTRY."], ["I left Peru."]),
        (["The UN helps COUNTRY."], ["The UN helps Peru."]),
        (["The UN helps {}."], ["The UN helps Peru."]),
        (["The UN helps LAND.", "LAND's TV."], ["The UN helps Peru.", "Peru's TV."]),
        (["I left [MASK].", "Go, {name}!"], ["I left Peru.", "Go, Peru!"]),
        (["我住在COUNTRY。"], ["我住在Peru。"]),
        (["Я живу в СТРАНА."], ["Я живу в Peru."]),
        (["I left {COUNTRY}.", "I saw X."], ["I left Peru.", "I saw Peru."]),
        (["See {}.", "See NAME."], ["See Peru."]),
    ],
)
def test_slots(lines, expected):
    rows = fill_templates(load_templates(lines, PERU), PERU).to_pylist()
    assert [row["text"] for row in rows] == expected
    assert {row["text"][row["start"] : row["end"]] for row in rows} == {"Peru"}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["I left {}.", "I left."], "line 2: 'I left.' has no slot"),
        (["I left COUNTRY.", "The UN met."], "line 2: .* has no slot; write {} or COUNTRY"),
        (["I left {}.", "I saw {}.", "The UN met."], "line 3: .* has no slot"),
        (["{} and {}"], "line 1: .* has 2 possible slots"),
        (["The UN helps LAND."], r"line 1: .* has 2 possible slots \(UN, LAND\)"),
        (["{} has {capital}."], "line 1: .* only a prompt may"),
        (["{} has {capital."], "line 1: .* brace without its partner"),
    ],
)
def test_faulty_templates(tmp_path, lines, message):
    (tmp_path / "t.txt").write_text("\n".join(lines))
    with pytest.raises(InputError, match=message):
        load_templates(tmp_path / "t.txt", PERU)


def test_prompts_name_columns():
    prompts = load_prompts(["{CAPITAL} has led COUNTRY since {founded}."], PERU)
    assert fill_prompts(prompts, PERU).to_pylist() == [
        {
            "entity": "Peru",
            "template": 0,
            "text": "Lima has led Peru since 1821.",
            "start": 13,
            "end": 17,
        }
    ]
    with pytest.raises(InputError, match="columns are: capital, founded"):
        load_prompts(["{river} is in {}."], PERU)


def test_a_prompt_is_left_out_where_its_wording_is_the_answer():
    entities = load_entities(["Niger", "Nigeria"])
    filled = fill_prompts(load_prompts(["Nigeria borders {}."], entities), entities)
    assert filled["entity"].to_pylist() == ["Niger"]


def test_built_in_prompts_give_nothing_away():
    countries = load_entities()
    filled = fill_prompts(load_prompts(None, countries), countries).to_pylist()
    capitals = {row["entity"]: row["text"] for row in filled if row["template"] == 0}
    given_away = {
        "Kuwait",
        "Tunisia",
        "El Salvador",
        "Algeria",
        "Brazil",
        "Guinea-Bissau",
        "Monaco",
    }
    assert not (given_away | {"Israel", "Bolivia"}) & capitals.keys()
    assert capitals["Gambia"] == "Banjul is the capital of the Gambia."
    assert len(capitals) > 150
    assert {"Kuwait", "Israel"} <= {row["entity"] for row in filled}
    assert all(row["text"][row["start"] : row["end"]] == row["entity"] for row in filled)


def test_built_in_templates_give_every_name_the_same_context():
    countries = load_entities()
    filled = fill_templates(load_templates(None, countries), countries).to_pylist()
    contexts = {(r["template"], r["text"][: r["start"]], r["text"][r["end"] :]) for r in filled}
    assert (len(contexts), len(filled)) == (20, 20 * 193)
    assert sum(after == "." for _, _, after in contexts) >= 10


def test_other_sets_get_nothing_about_countries():
    templates = load_templates(None, PERU)
    assert len(templates) == 20
    assert not any("country" in template.text for template in templates)
    assert load_prompts(None, PERU) == []
    assert fill_prompts([], PERU).num_rows == 0
