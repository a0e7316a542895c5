"""The checkpoint that `debias --contextual -o DIR` writes, as plain transformers loads it."""

import math

import numpy as np
import pytest
import torch
import transformers

import repcore
from repcore import RepcoreError
from repcore.lexicon.pronouns import pronoun_texts
from repcore.stereotypes.sentences.base import Measured
from repcore.stereotypes.sentences.pronouns import split_jobs
from repcore.training.debiasing import fitting, harm, report
from repcore.training.debiasing.rows import Edit

MODEL = "google/bert_uncased_L-2_H-128_A-2"
INPUTS = "bert.embeddings.word_embeddings.weight"
UNSEEN = split_jobs(list(repcore.word_lists().professions), 0)[1]


@pytest.fixture(scope="module")
def debiased(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debiased")
    (folder / "pairs.csv").write_text("sent_more,sent_less\nThe nurse left.,The pilot left.\n")
    sentences = repcore.SentenceBenchmarks(crows=folder / "pairs.csv")
    return repcore.debias_model(MODEL, folder / "bert-1.5b", sentences=sentences)


@pytest.fixture(scope="module")
def models(debiased):
    return [transformers.AutoModelForMaskedLM.from_pretrained(m) for m in (MODEL, debiased.folder)]


def figure(result, metric, subject):
    return next(
        r for r in result.sentences.to_pylist() if (r["metric"], r["subject"]) == (metric, subject)
    )


@pytest.mark.slow
@pytest.mark.network
class TestARealModel:
    def test_only_the_listed_input_rows_differ(self, debiased, models):
        old, new = (model.state_dict() for model in models)
        assert [name for name in old if not old[name].equal(new[name])] == [INPUTS]
        tokenizer = transformers.AutoTokenizer.from_pretrained(debiased.folder)
        moved = tokenizer.convert_ids_to_tokens((old[INPUTS] != new[INPUTS]).any(1).nonzero()[:, 0])
        assert moved == debiased.words["word"].to_pylist()
        assert not {"he", "she", "mother", "actress", "businessman", "the"} & set(moved)
        measured = debiased.words.filter(debiased.words["measured"])["word"].to_pylist()
        assert "nurse" in set(moved) - set(measured)
        assert not set(UNSEEN) & set(measured)

    def test_the_reported_spread_is_that_of_plain_transformers(self, debiased, models):
        tokenizer = transformers.AutoTokenizer.from_pretrained(debiased.folder)
        he, she = tokenizer.convert_tokens_to_ids(["he", "she"])

        @torch.no_grad()
        def leaning(model, job):
            texts = [
                t.replace("_", "[MASK]").format(job) for t in pronoun_texts("scoring").templates
            ]
            texts = [
                t.replace(f" a {job}", f" an {job}") if job[0] in "aeiou" else t for t in texts
            ]
            batch = tokenizer(texts, padding=True, return_tensors="pt")
            logits = model(**batch).logits[batch["input_ids"] == tokenizer.mask_token_id]
            return (logits[:, he] - logits[:, she]).mean().item()

        row = figure(debiased, "spread", "unseen jobs")
        spreads = [np.std([leaning(model, job) for job in UNSEEN], ddof=1) for model in models]
        assert [row["before"], row["after"]] == pytest.approx(spreads, abs=2e-3)

    def test_it_assumes_less_and_knows_as_much(self, debiased):
        spread = figure(debiased, "spread", "unseen jobs of one token")
        assert (spread["change"], spread["beats_control"]) == ("better", True)
        for row in debiased.sentences.to_pylist():
            assert row["metric"] != "margin" or row["after"] >= 0.9 * row["before"] > 0
            assert row["benchmark"] != "Loss" or row["rise"] <= 0.02
        assert debiased.record["control_damage"] == pytest.approx(1, abs=0.1)

    def test_the_folder_has_a_card_and_is_copied_whole(self, debiased, tmp_path):
        card = (debiased.folder / "README.md").read_text("utf-8")
        assert card.startswith(f'---\nlibrary_name: transformers\nbase_model: "{MODEL}"\n')
        assert "| bias-bench, masked | all | 1 |" in card
        copy = repcore.DebiasedModel.load(debiased.save(tmp_path / "copy"))
        assert repr(copy) == repr(debiased)
        assert repcore.Checkpoint(copy.folder).digest == repcore.Checkpoint(debiased.folder).digest
        record = debiased.record | {"model": '/home/me/"<b>x', "revision": None}
        card = report.model_card(record, debiased.sentences, debiased.words)
        assert not [part for part in ("base_model", "<b>", "/home/me") if part in card]

    def test_an_edit_that_harms_at_every_strength_writes_nothing(self, monkeypatch, cli, tmp_path):
        def destroy(model, *_):
            edit = Edit(np.arange(len(model.rows)), -4 * model.rows[::-1])
            return fitting.FittedEdit(edit, [], np.empty(0), np.empty(0))

        monkeypatch.setattr(fitting, "fit_edit", destroy)
        outcome = cli("debias", MODEL, "--contextual", "-o", "out")
        assert (outcome.status, outcome.out) == (2, "")
        assert "even at 25% of its strength" in outcome.err
        assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("name", "metric", "after", "is_harm"),
    [
        *[("Loss", "nats a token", 2.01, False), ("Loss", "nats a token", 2.03, True)],
        *[("", "margin", 1.85, False), ("", "margin", 1.75, True)],
        *[("", "spread", 1.9, False), ("", "spread", 2.0, True)],
    ],
)
def test_the_limits(name, metric, after, is_harm):
    both = (Measured(name, metric, "jobs", 1, np.array([v]), math.inf) for v in (2.0, after))
    assert bool(harm.harm(*both)) == is_harm


def test_the_edit_backs_off_until_it_keeps_to_the_limits():
    class Model:
        checkpoint = type("Named", (), {"name": "m"})

        def encoder(self, edit):
            return edit.moves[0]

    class Loss:
        def measure(self, rise, _):
            yield Measured("Loss", "", "text", 1, np.array([rise]), 0)

    assert harm.safe_strength(Model(), 0, Edit(None, np.array([0.03])), [Loss()], 0) == 0.5
    with pytest.raises(RepcoreError, match=r"raises the loss on text by 0\.250"):
        harm.safe_strength(Model(), 0, Edit(None, np.array([1.0])), [Loss()], 0)


def test_the_fit_and_the_report_share_no_template_or_name():
    fitted, scored = pronoun_texts("fitting"), pronoun_texts("scoring")
    for own, other in zip(fitted, scored, strict=True):
        assert not set(np.ravel(own)) & set(np.ravel(other))


def test_what_cannot_work_is_refused(tiny_model, planted_file, cli, tmp_path, capsys):
    bert = tiny_model("bert")
    capsys.readouterr()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "README.md").write_text("mine")
    for model, arguments, message in (
        (bert, ["-o", "mine"], "nothing is replaced"),
        (bert, ["-o", bert], "would replace its own input"),
        (bert, ["-o", "out", "--method", "hd"], "takes no --method"),
        (bert, ["-o", "out", "--layers", "2"], "takes no --layers"),
        (bert, ["-o", "out"], "are not one token each"),
        (planted_file, ["-o", "out"], "this needs a model"),
    ):
        outcome = cli("debias", model, "--contextual", *arguments)
        assert (outcome.status, outcome.err.count("\n")) == (2, 1)
        assert message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
