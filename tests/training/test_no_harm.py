"""The default repair learns, checks itself, and leaves priors as they were."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from clued_corpus import CLUES, NAMES, write_corpus

import repcore
from repcore import InputError
from repcore.engine.heads import Head
from repcore.training.examples import HeadExamples
from repcore.training.outputs import OutputFitter

QUICK = {"test_sentences": 8, "threads": 1, "precision": "fp32"}


def test_the_report_leads_with_loss_rivals_and_recognition(repaired, tiny_model, corpus):
    tuned = repcore.repair(tiny_model("bert"), corpus, NAMES, method="pretrain", epochs=1, **QUICK)
    for result in (repaired("bert"), tuned):
        loss, rivals, recognition, *_ = result.report().findings
        assert loss.startswith("Loss over natural text changes by")
        assert rivals.startswith("Rival names, such as")
        assert "recognition goes from" in recognition
    assert "validation" not in tuned.record
    entities = repaired("bert").entities.to_pandas()
    assert entities["recognition_after"].mean() > entities["recognition_before"].mean() + 0.1


def test_a_corpus_that_teaches_nothing_gives_no_model(cli, tiny_model):
    write_corpus(Path("corpus.jsonl"), 200, dict.fromkeys(CLUES, "sea"))
    Path("names.txt").write_text("\n".join(NAMES))
    options = ["--corpus", "corpus.jsonl", "--entities", "names.txt", "--threads", 1]
    outcome = cli("repair", tiny_model("bert"), *options, "-o", "out")
    assert outcome.status == 2
    assert "no model was written, because nothing is gained" in outcome.err
    assert not Path("out").exists()


@pytest.fixture
def harmful(monkeypatch):
    """Makes the repair say its names far too often, unless it is mild enough."""

    def unless(is_mild):
        rows = OutputFitter.rows

        def raised(self, share=1, lowered=0):
            head = rows(self, share, lowered)
            head.bias[self.tokens] += 0 if is_mild(share) else 9
            return head

        monkeypatch.setattr(OutputFitter, "rows", raised)

    return unless


def test_it_backs_off_until_it_does_no_harm(harmful, tiny_model, corpus):
    harmful(lambda share: share < 1)
    result = repcore.repair(tiny_model("bert"), corpus, NAMES, **QUICK)
    check = result.record["validation"]
    assert (check["share"] < 1, check["loss"] <= 0.002) == (True, True)
    assert "To do no harm" in " ".join(result.report().findings)
    used = json.loads((result.folder / "training_documents.json").read_text())["documents"]
    assert len(used) > result.record["training"]["documents"]
    assert not {*used} & {*result.words["document"].to_pylist()}


def test_harm_that_no_step_removes_gives_no_model(harmful, tiny_model, corpus):
    harmful(lambda _: False)
    with pytest.raises(repcore.RepcoreError, match="even the mildest repair does harm"):
        repcore.repair(tiny_model("bert"), corpus, NAMES, **QUICK)


def test_one_name_cannot_be_told_from_others(tiny_model):
    with pytest.raises(InputError, match="choose it with --only"):
        repcore.repair(tiny_model("bert"), "no corpus", ["Peru"])


@pytest.mark.parametrize("rates", [[np.nan] * 3, [0.01] * 3])
def test_the_samples_prior_is_taken_out_again(rates):
    """A head that is already right keeps its priors, unless they are to be flat."""
    random = torch.Generator().manual_seed(0)
    head = Head(torch.randn(12, 6, generator=random) / 2, torch.tensor([-1.0, -2, -3, *[1] * 9]))
    inputs = torch.randn(200_000, 6, generator=random)
    natural = head.logits(inputs).softmax(1)
    tokens = torch.multinomial(natural, 1, generator=random)[:, 0].numpy()
    rows = np.concatenate(
        [*(np.flatnonzero(tokens == t)[:300] for t in range(3)), np.flatnonzero(tokens > 2)[:9000]]
    )
    weights = np.where(tokens[rows] < 3, 1, 1 / 9000)
    examples = HeadExamples(inputs[rows].numpy(), tokens[rows], tokens[rows] < 3, weights)
    fitter = OutputFitter(
        head, np.arange(3), np.zeros(3, bool), examples, np.array(rates), np.arange(12), np.ones(3)
    )
    shares = fitter.rows().logits(inputs).softmax(1).mean(0)[:3].numpy()
    assert shares == pytest.approx(np.where(np.isnan(rates), natural.mean(0)[:3], rates), rel=0.15)
