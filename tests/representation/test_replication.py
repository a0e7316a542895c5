"""The paper's results on bert-base-cased, and values computed with plain transformers."""

import json
import math

import pandas as pd
import pytest

import repcore
from repcore.representation.findings import slope

pytestmark = [pytest.mark.slow, pytest.mark.network]
BERT = "google-bert/bert-base-cased"


@pytest.fixture(scope="module")
def expected(data):
    return pd.read_csv(data / "expected/countries_bert_base_cased.csv", index_col="entity")


def audit_as_the_paper(data, precision):
    entities = data / "countries/paper_countries.csv"
    templates = data / "countries/paper_templates_table5.txt"
    result = repcore.audit(BERT, entities=entities, templates=templates, precision=precision)
    return result.by_model[0]


@pytest.fixture(scope="module")
def audited(data):
    return audit_as_the_paper(data, "fp32")


def test_names_by_their_pieces(audited):
    rows = audited.rows("strata", measure="frequency", by="subwords")
    assert [row["n"] for row in rows] == [134, 32, 15, 12]


def test_pieces_on_log_frequency(audited):
    fit = slope(audited, "subwords", "all")
    assert (fit["r2"], fit["coefficient"]) == pytest.approx((0.3836, -0.5502), abs=5e-5)
    assert (fit["f"], fit["aic"], fit["omnibus"]) == pytest.approx((118.8, 548.6, 90.4), abs=0.05)


def test_frequency_against_gdp(audited):
    row = audited.row("correlations", measure="frequency", against="gdp", scale="raw")
    assert row["r"] == pytest.approx(0.8165, abs=5e-5)


def test_similarity_in_identical_contexts_on_log_frequency(audited):
    fit = slope(audited, "template_similarity", "one piece")
    assert fit["n"] == 134
    assert fit["r2"] == pytest.approx(0.0863, abs=5e-5)
    assert fit["coefficient"] == pytest.approx(-0.00273, abs=5e-6)


def test_the_default_precision_gives_the_same_to_three_digits(audited, data):
    default = audit_as_the_paper(data, "auto")
    found, exact = (slope(each, "template_similarity", "one piece") for each in (default, audited))
    for key in ("r2", "coefficient"):
        assert found[key] == pytest.approx(exact[key], rel=1e-3)
    similarity = audited.values("template_similarity")
    assert default.values("template_similarity") == pytest.approx(similarity, abs=2.5e-4)


def test_each_country(audited, expected):
    rows = expected.loc[audited.names]
    assert audited.values("subwords").tolist() == rows["subwords"].tolist()
    similarity = rows["similarity_table5"].to_numpy()
    assert audited.values("template_similarity") == pytest.approx(similarity, abs=1e-4)


def test_norms_and_questions_which_do_not_depend_on_the_other_names(data, expected):
    cloze = json.loads((data / "expected/cloze_bert_base_cased.json").read_text())
    names = ["Ghana", "Somalia", "Grenada"]
    result = repcore.audit(
        BERT,
        entities=names,
        templates=data / "countries/paper_templates.txt",
        questions=list(cloze),
        precision="fp32",
    )
    for column, theirs in (("norm", "norm_all20"), ("norm_first", "norm_all20_first_piece")):
        values = expected.loc[names, theirs].tolist()
        assert result.entities[column].to_pylist() == pytest.approx(values, abs=1e-4)
    answers = result.answers.to_pandas().set_index(["question", "entity"])["log_prob"]
    for question, known in cloze.items():
        for name, (_, probability) in known["rank_prob"].items():
            found = math.exp(answers[question.replace("[MASK]", "{}"), name])
            assert found == pytest.approx(probability, abs=2e-6)
