import pytest
from clued_corpus import NAMES
from plain_model import PlainModel
from tiny_models import CAUSAL

import repcore
from repcore import InputError, RepcoreError
from repcore.training import pretraining

QUICK = {"method": "pretrain", "sentences": 24, "test_sentences": 8, "epochs": 2, "threads": 1}
QUICK |= {"learning_rate": 3e-3, "precision": "fp32"}


@pytest.mark.parametrize(
    "architecture", ["bert", "gpt2", pytest.param("mobilebert", marks=pytest.mark.slow)]
)
def test_held_out_loss_falls_in_the_saved_checkpoint(tiny_model, corpus, architecture):
    result = repcore.repair(tiny_model(architecture), corpus, NAMES, **QUICK)
    losses = [row for row in result.effects.to_pylist() if row["measure"] == "loss"]
    assert next(row for row in losses if row["group"] == "all")["change_high"] < 0
    assert len(result.record["training"]["losses"]) == 2 * 24 * len(NAMES) // 16
    has_control = architecture != "mobilebert"
    assert ("Biases alone give" in result.report().html()) == has_control
    assert (result.effects["over_control"].null_count == 0) == has_control
    assert (result.entities["accuracy_control"].null_count == 0) == has_control
    plain = PlainModel(result.folder, architecture in CAUSAL)
    for row in [row for row in result.sentences.to_pylist() if row["entity"] == "Peru"][:3]:
        expected = plain.predict({key: row[key] for key in ("text", "start", "end")})
        assert row["log_prob_after"] == pytest.approx(expected["log_prob"], abs=1e-3)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(
    tiny_model, corpus, tmp_path, monkeypatch, caplog
):
    def run(folder):
        return repcore.repair(tiny_model("bert"), corpus, NAMES, output=tmp_path / folder, **QUICK)

    whole, backward, steps = run("whole"), pretraining.Pretrainer._backward, []

    def interrupted(self, rows, step):
        steps.append(step)
        if len(steps) == 16:
            raise KeyboardInterrupt
        return backward(self, rows, step)

    monkeypatch.setattr(pretraining.Pretrainer, "_backward", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run("parts")
    [state] = (tmp_path / "parts").iterdir()
    saved = state.read_bytes()
    state.write_bytes(saved[:1000])
    with pytest.raises(InputError, match="safetensors: it is damaged; delete it"):
        run("parts")
    state.write_bytes(saved)
    (other := state.with_name("unfinished-0.safetensors")).touch()
    parts = run("parts")
    assert f"{other} is of a run with other settings" in caplog.text
    assert steps == [*range(16), *range(15, 24)]
    assert "resuming after step 15 of 24" in caplog.text
    weights = [(each.folder / "model.safetensors").read_bytes() for each in (whole, parts)]
    assert weights[0] == weights[1]
    assert not state.exists()


@pytest.mark.slow
def test_mixing_in_ordinary_text_lowers_its_loss(tiny_model, corpus):
    def run(mix):
        result = repcore.repair(tiny_model("gpt2"), corpus, NAMES, only=["Peru"], mix=mix, **QUICK)
        rows = [row for row in result.effects.to_pylist() if row["group"] == "in other sentences"]
        [loss] = [row["after"] for row in rows if row["measure"] == "loss"]
        return loss, len(result.record["training"]["losses"])

    (alone, steps), (mixed, more_steps) = run(0), run(0.75)
    assert (steps, more_steps) == (2 * 2, 2 * 6)
    assert mixed < alone


def test_divergence_is_one_line_and_leaves_no_checkpoint(tiny_model, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(pretraining, "_WEIGHT_DECAY", 1e38)
    with pytest.raises(RepcoreError, match=r"diverged at step \d+; lower --learning-rate"):
        repcore.repair(tiny_model("bert"), corpus, NAMES, output=tmp_path, **QUICK)
    assert list(tmp_path.iterdir()) == []
