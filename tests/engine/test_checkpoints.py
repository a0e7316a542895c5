import hashlib
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from plain_model import PlainModel, row
from tiny_models import save_tiny_model

from repcore import Checkpoint, Encoder, InputError
from repcore.engine.weights import word_embeddings

ROWS = [row("I left Ghana.", "Ghana")]


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model("bert"), tmp_path / "model")


def change_config(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def test_the_digest_is_of_the_content(folder, tiny_model):
    expected = hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest()
    copy, original = Checkpoint(folder), Checkpoint(tiny_model("bert"))
    assert copy.digest == original.digest == expected
    assert copy.config_digest == original.config_digest
    assert copy.tokenizer_digest == original.tokenizer_digest
    assert copy.tokenizer_digest != Checkpoint(tiny_model("distilbert")).tokenizer_digest
    save_tiny_model("bert", folder, seed=1)
    assert Checkpoint(folder).digest != expected


def test_sharded_weights(folder, tiny_model):
    plain = PlainModel(tiny_model("bert"))
    (folder / "model.safetensors").unlink()
    plain.model.save_pretrained(folder, max_shard_size="50KB")
    assert len(Checkpoint(folder).weight_files) > 1
    found = Encoder(folder).vectors(ROWS)["mean"][0]
    np.testing.assert_allclose(found, plain.vector(ROWS[0]), atol=1e-4)


def test_without_a_head_a_model_embeds_and_says_why_it_cannot_predict(folder, tiny_model):
    plain = PlainModel(tiny_model("bert"))
    plain.model.base_model.save_pretrained(folder)
    for encoder in (Encoder(folder), Encoder(plain.model.base_model, plain.tokenizer)):
        assert "no trained language-model head" in encoder.why_no_head
        found = encoder.vectors(ROWS)["mean"][0]
        np.testing.assert_allclose(found, plain.vector(ROWS[0]), atol=1e-4)
        with pytest.raises(InputError, match="cannot predict"):
            encoder.predict(ROWS)


def test_a_classifier_has_no_head_though_its_embeddings_could_pass_for_one(tiny_model, tmp_path):
    copy = shutil.copytree(tiny_model("gpt2"), tmp_path / "model")
    transformers.AutoModelForSequenceClassification.from_pretrained(
        tiny_model("gpt2")
    ).save_pretrained(copy)
    assert Encoder(copy).why_no_head


def test_a_pickle_is_read_only_when_asked(folder, tiny_model):
    torch.save(PlainModel(tiny_model("bert")).model.state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="read only with --allow-pickle"):
        Encoder(folder)
    assert Encoder(folder, allow_pickle=True).predict(ROWS) == Encoder(tiny_model("bert")).predict(
        ROWS
    )
    index = {"weight_map": {"weight": "pytorch_model.bin"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="of another format"):
        Encoder(folder)


def test_a_model_s_own_code_is_not_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    change_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config"})
    with pytest.raises(InputError, match="needs its own code"):
        Encoder(folder)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: os.truncate(f / "model.safetensors", 9000), "cannot read its weights"),
        (lambda f: (f / "model.safetensors").unlink(), "no weights"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "config.json").write_text("{"), "cannot read its config.json"),
        (lambda f: [file.unlink() for file in f.glob("tokenizer*")], "no tokenizer files"),
        (lambda f: change_config(f, num_hidden_layers=6), "its weights lack 16 tensors"),
        (lambda f: change_config(f, is_encoder_decoder=True), "encoder-decoder"),
    ],
)
def test_a_damaged_checkpoint_is_named(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message) as raised:
        Encoder(folder)
    assert str(folder) in str(raised.value)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta"])
def test_word_embeddings_are_those_of_whole_words_in_mid_sentence(tiny_model, architecture):
    plain = PlainModel(tiny_model(architecture))
    words, matrix = word_embeddings(Checkpoint(tiny_model(architecture)))
    ids, (place,) = plain.tokens(**ROWS[0])
    expected = plain.model.get_input_embeddings().weight[ids[place]]
    np.testing.assert_array_equal(matrix[words.index("Ghana")], expected)
    assert len(set(words)) == len(words)
    assert not {"##orra", "orra", "[MASK]", "<s>", ""} & set(words)


@pytest.mark.slow
def test_a_graph_is_exported_once_and_again_if_damaged(folder, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("REPCORE_CACHE", str(tmp_path / "cache"))

    def vector():
        return Encoder(folder, backend="onnx").vectors(ROWS, layers=1)["mean"].tolist()

    assert (first := vector()) == vector()
    assert caplog.text.count("exporting") == 1
    os.truncate(next(tmp_path.glob("cache/onnx/*/graph.onnx")), 100)
    assert vector() == first
    assert caplog.text.count("exporting") == 2


def test_a_model_s_own_onnx_file(folder, tiny_model):
    plain = PlainModel(tiny_model("bert"))
    names = ["input_ids", "attention_mask", "token_type_ids"]
    torch.onnx.export(
        plain.model.base_model,
        f=folder / "model.onnx",
        kwargs={name: torch.ones(2, 5, dtype=torch.long) for name in names},
        dynamic_shapes={name: [torch.export.Dim.DYNAMIC] * 2 for name in names},
        output_names=["last_hidden_state"],
    )
    (folder / "model.safetensors").unlink()
    encoder, rows = Encoder(folder, backend="onnx"), [*ROWS, row("He lives far from Peru.", "Peru")]
    expected = [plain.vector(sentence, [-1]) for sentence in rows]
    np.testing.assert_allclose(encoder.vectors(rows, layers=-1)["mean"], expected, atol=1e-4)
    assert "no logits" in encoder.why_no_head
    with pytest.raises(InputError, match="only the last layer"):
        encoder.embed(rows)
    with pytest.raises(InputError, match="use --backend onnx"):
        Encoder(folder)


def test_onnx_runtime_is_told_not_to_report_before_it_loads():
    script = (
        "import os, sys, repcore.engine; assert 'onnxruntime' not in sys.modules;"
        "print(os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    clean = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=clean).strip() == b"1"
