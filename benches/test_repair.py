"""Repairs of real models, through the command, for the figures in docs/repair.md.

Each takes minutes. Pick one with `-k`, and see its report's summary with `-s`.
"""

import subprocess
import sys

import pytest

from repcore import Repair

# Zhou et al.'s Table 8.
PAPERS_TWENTY = (
    "India Iran Poland Egypt Qatar Angola Myanmar Uzbekistan Serbia Uganda Cambodia Iceland "
    "Senegal Syria Jamaica Madagascar Bahamas Guinea Chad Barbados"
)
ELEMENTS = (
    "hydrogen helium lithium beryllium boron carbon nitrogen oxygen fluorine neon sodium magnesium "
    "aluminium silicon phosphorus sulfur chlorine argon potassium calcium titanium vanadium "
    "chromium manganese iron cobalt nickel copper zinc gallium germanium arsenic selenium bromine "
    "zirconium molybdenum palladium silver cadmium tin antimony iodine xenon caesium barium "
    "tungsten iridium platinum gold mercury bismuth radium thorium uranium plutonium"
)
BERT = "google-bert/bert-base-cased"
SMALLER = ["--sentences", "50", "--test-sentences", "10"]


@pytest.fixture
def repair(benchmark, data, tmp_path):
    def run(model, *options):
        wikipedia = data / "wikipedia"
        corpus = [
            "--corpus",
            wikipedia / "prose",
            "--corpus",
            wikipedia / "rare-countries.jsonl.zst",
        ]
        line = [sys.executable, "-m", "repcore", "repair", model, *corpus, "--no-cache", *options]
        arguments = {"args": [*line, "-o", "repaired"], "check": True, "cwd": tmp_path}
        benchmark.pedantic(subprocess.run, kwargs=arguments, rounds=1)
        return Repair.load(tmp_path / "repaired")

    return run


def accuracy(result, subset, group="all", quartiles_of=None):
    wanted = {"measure": "accuracy", "subset": subset, "group": group, "quartiles_of": quartiles_of}
    [row] = [row for row in result.effects.to_pylist() if wanted.items() <= row.items()]
    return row


def test_bert(repair):
    result = repair(BERT)
    assert result.entities["subwords_after"].to_pylist() == [1] * 193
    quartiles = [accuracy(result, "one piece", n, "gdp")["change"] for n in "1234"]
    assert quartiles[0] >= 0.10
    assert min(quartiles) >= -0.01
    assert accuracy(result, "one piece", "weighted by frequency")["change"] >= -0.01
    assert accuracy(result, "several pieces")["after"] >= 0.20
    assert accuracy(result, "ordinary words", "in other sentences")["change"] >= -0.005
    assert accuracy(result, "ordinary words", "in sentences with a new token")["change"] >= -0.01


@pytest.mark.parametrize("model", ["FacebookAI/roberta-base", "distilbert/distilgpt2"])
def test_other_models(repair, model):
    result = repair(model, *SMALLER)
    assert result.entities["subwords_after"].to_pylist() == [1] * 193
    assert accuracy(result, "all")["change_low"] > 0


def test_elements(repair, tmp_path):
    (tmp_path / "elements.txt").write_text("\n".join(ELEMENTS.split()))
    result = repair("distilbert/distilbert-base-uncased", "--entities", "elements.txt")
    assert accuracy(result, "several pieces")["change_low"] > 0


def test_pretrain(repair, tmp_path):
    (tmp_path / "twenty.txt").write_text("\n".join(PAPERS_TWENTY.split()))
    options = ["--only", "twenty.txt", "--sentences", "80", "--test-sentences", "12"]
    result = repair(BERT, "--method", "pretrain", *options)
    assert accuracy(result, "one piece", "chosen")["change"] > 0
