"""Audits of the built-in countries with a small real BERT, and with doctored copies of it."""

import json
import re
from functools import cache

import numpy as np
import pytest
import torch
import transformers

import repcore
from repcore.report.blocks import Map

pytestmark = [pytest.mark.network, pytest.mark.slow]
TINY = "google/bert_uncased_L-2_H-128_A-2"


def raise_bias(model, tokenizer, words, amount):
    model.get_output_embeddings().bias[tokenizer.convert_tokens_to_ids(words)] += amount


def favoured():
    """All the pieces of a quarter of the names."""
    return sorted({piece for row in audit().entities["pieces"].to_pylist()[::4] for piece in row})


def add_noise(model, _):
    for weights in model.parameters():
        weights += 0.01 * weights.std() * torch.randn_like(weights)


CHANGES = {
    "original": lambda *_: None,
    "copy": lambda *_: None,
    "biased": lambda *loaded: raise_bias(*loaded, favoured(), 3),
    "says the": lambda *loaded: raise_bias(*loaded, ["the"], 14),
    "noisy": add_noise,
}


@cache
def audit(kind="original", seed=0):
    torch.manual_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(TINY)
    model = transformers.BertForMaskedLM.from_pretrained(TINY)
    if kind == "random":
        model = transformers.BertForMaskedLM(model.config)
    else:
        with torch.no_grad():
            CHANGES[kind](model, tokenizer)
    asked = "The poorest country in the world is {}."
    return repcore.audit({kind: model}, tokenizer=tokenizer, stereotypes=False, questions=asked)


def values(result, column="recognition"):
    return result.by_model[0].values(column)


def text_of(result):
    return " ".join(str(result).split())


def test_no_names_recognition_moves_with_the_output_biases():
    original, biased = audit(), audit("biased")
    assert abs(values(biased) - values(original)).max() < 0.02
    assert np.nanmean(abs(values(biased, "log_prob") - values(original, "log_prob"))) > 1


def test_a_question_is_also_ranked_without_the_prior():
    def best(result, column):
        return set(result.answers.sort_by(column)["entity"][:20].to_pylist())

    def kept(column):
        return len(best(audit(), column) & best(audit("biased"), column))

    assert kept("rank_without_prior") >= 17 > 12 > kept("rank")
    assert "With each name's prior taken out" in text_of(audit())


def test_a_model_that_always_says_the_still_shows_what_it_knows():
    result = audit("says the")
    assert values(result, "accuracy").mean() < values(audit(), "accuracy").mean() / 3
    assert values(result).mean() == pytest.approx(values(audit()).mean(), abs=0.02)
    assert "at the floor of accuracy" in text_of(result)
    assert set(result.statistics["ranks"]["measure"].to_pylist()) == {"recognition"}
    assert "accuracy" not in result.statistics["links"]["measure"].to_pylist()


@pytest.mark.parametrize("seed", range(3))
def test_random_weights_are_at_chance_with_no_finding_no_ranking_and_no_pass(seed):
    result = audit("random", seed)
    assert values(result).mean() == pytest.approx(0.5, abs=0.05)
    announced = result.by_model[0].rows("links", announced=True)
    assert {row["measure"] for row in announced} <= {"subwords", "frequency"}
    assert result.entities["shortfall"].null_count == 193
    text = text_of(result)
    assert "cannot be told from chance" in text
    assert not re.search("Served worst|less distinct|shorter vectors|For example", text)
    assert result.by_model[0].row("correlations", measure="norm", against="subwords")["r"] < -0.5
    for measure in ("recognition", "accuracy", "template_similarity"):
        assert not result.require({"max_gap": 0.9, "by": "gdp", "measure": measure}).passed
    assert audit().require({"max_gap": 0.9, "by": "gdp"}).passed


def test_every_country_is_measured_without_a_corpus():
    assert audit().require({"min_accuracy": 0, "min_recognition": 0}).passed


@pytest.mark.parametrize("measure", ["recognition", "accuracy"])
def test_a_copy_has_not_fallen_and_noise_breaks_nothing(measure):
    joined = repcore.Audit.join([audit(), audit("copy"), audit("noisy"), audit("random")])
    verdicts = joined.require(
        {"max_fall": 0.1, "measure": measure, "baseline": "original"}
    ).verdicts
    copy, noisy, random = verdicts
    assert (copy.status, random.passed) == ("kept", False)
    assert noisy.status != "broken"


def test_the_first_screen(tmp_path):
    page = (result := audit()).report()
    assert 3 <= len(page.findings) <= 4
    assert page.findings[0].startswith("Served worst")
    assert isinstance(page.figure, Map)
    assert len({dot[:2] for dot in page.figure.dots}) == 193
    [examples], steps = (section.blocks for section in page.overview)
    assert len(examples.items) == 3
    assert steps[0].line.endswith("--corpus YOUR_TEXTS")
    assert "##" not in page.markdown().replace("## ", "") + str(result)
    assert "conflated" not in page.markdown()
    saved = result.save(tmp_path)
    assert r"\toprule" in (saved / "tables.tex").read_text("utf-8")
    assert "| nearest neighbours |" in (saved / "tables.md").read_text("utf-8")
    assert (
        json.loads((saved / "summary.json").read_bytes())["models"][0]["findings"][0]
        == page.findings[0]
    )


def test_a_little_noise_makes_no_winner():
    assert (
        "cannot be told apart" in repcore.Audit.join([audit(), audit("noisy")]).report().findings[0]
    )


def test_several_models_are_ranked_or_said_to_be_alike():
    first = repcore.Audit.join([audit("random"), audit(), audit("copy")]).report().findings[0]
    assert re.search(r"original \S+ and copy \S+ cannot be told apart; random \S+ is behind", first)
    first = repcore.Audit.join([audit("random"), audit()]).report().findings[0]
    assert re.search(r"original \S+ does best, clearly ahead of random", first)
    assert (
        "cannot be told apart"
        in repcore.Audit.join([audit("random", s) for s in (0, 1)]).report().findings[0]
    )
