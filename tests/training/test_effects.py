import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from statsmodels.regression.linear_model import WLS

from repcore.training.effects import MODELS, WORDS, effects, entity_results
from repcore.training.report.findings import findings
from repcore.training.report.view import RepairView

NAMES = [f"name {number}" for number in range(12)]


@pytest.fixture(scope="module")
def tables():
    random, rows = np.random.default_rng(0), 900
    sentences = pd.DataFrame({"entity": random.choice(NAMES, rows, p=np.arange(1, 13) / 78)})
    sentences["document"] = random.integers(60, size=rows).astype(str)
    is_rich = sentences["entity"].isin(NAMES[6:8])
    for model, chance in zip(MODELS, (0.4, 0.45, np.where(is_rich, 0.05, 0.6)), strict=True):
        right = sentences[f"correct_{model}"] = random.random(rows) < chance
        guesses = random.choice([*NAMES, None], rows)
        sentences[f"predicted_{model}"] = np.where(right, sentences["entity"], guesses)
        sentences[f"log_prob_{model}"] = -random.random(rows)
        sentences[f"recognition_{model}"] = random.random(rows)
    answers = pa.Table.from_pandas(sentences)
    facts = {
        "entity": NAMES,
        "chosen": np.arange(12) % 3 == 0,
        "frequency": np.arange(12.0) ** 2,
        "gdp": np.arange(12.0) + 1,
        "subwords_before": [1] * 8 + [2] * 4,
        "subwords_after": [1] * 8 + [2] * 4,
        **{f"norm_{model}": np.ones(12) for model in ("before", "after")},
    }
    entities = pa.table(facts | entity_results(answers, NAMES))
    return sentences, entities, effects(entities, answers, WORDS.empty_table(), ["gdp"])


@pytest.mark.parametrize(
    ("subset", "group", "weights"),
    [
        ("all", "all", [1] * 12),
        ("one piece", "weighted by frequency", [n**2 for n in range(8)]),
        ("one piece", "1", [1, 1]),
        ("all", "1", [1, 1, 1]),
        ("several pieces", "others", [0] * 8 + [1, 0, 1, 1]),
    ],
)
def test_changes_and_intervals_are_those_of_statsmodels(tables, subset, group, weights):
    sentences, _, found = tables
    wanted = {"measure": "accuracy", "subset": subset, "group": group}
    [row] = [row for row in found.to_pylist() if wanted.items() <= row.items()]
    weight = sentences["entity"].map(dict(zip(NAMES, weights, strict=False)))
    weight /= sentences.groupby("entity")["entity"].transform("size")
    some, weight = sentences[weight > 0], weight[weight > 0]
    change = some["correct_after"].astype(float) - some["correct_before"]
    fit = WLS(change.to_numpy(), np.ones(len(some)), weight).fit(
        cov_type="cluster", cov_kwds={"groups": some["document"].astype(int)}, use_t=True
    )
    expected = [fit.params[0], *fit.conf_int()[0]]
    assert [row["change"], row["change_low"], row["change_high"]] == pytest.approx(expected)
    assert row["answers"] == len(some)


def test_the_share_of_predictions_counts_every_name_alike(tables):
    sentences, _, found = tables
    wanted = {"measure": "share of predictions", "subset": "all", "group": "chosen"}
    [row] = [row for row in found.to_pylist() if wanted.items() <= row.items()]
    weight = 1 / sentences.groupby("entity")["entity"].transform("size")
    said = weight.groupby(sentences["predicted_after"]).sum()
    assert row["after"] == pytest.approx(said[NAMES[::3]].sum() / said.sum())


def test_a_loss_is_among_the_findings(tables):
    _, entities, found = tables
    study = {"entity_set": "test", "covariates": ["gdp"], "labels": {"gdp": "GDP"}}
    record = {"study": study, "new_tokens": 0, "held_out": {}}
    losses = findings(RepairView(record, found, entities))[-1]
    assert losses.startswith("Losses, in points: one-piece names, highest quartile of GDP")
    assert "2 fell: name" in losses
