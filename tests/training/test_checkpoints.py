"""A changed checkpoint keeps all that the original had."""

import json
import shutil

import pytest
import torch
import transformers
from clued_corpus import NAMES
from plain_model import PlainModel
from safetensors.torch import load_file, save_file
from tiny_models import make_tokenizer

import repcore
from repcore import InputError

QUICK = {"sentences": 6, "test_sentences": 2, "threads": 1, "flatten_prior": True}
TEXT = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "head_dim": 8}
TEXT |= {"num_attention_heads": 4, "num_key_value_heads": 2}


def saved(folder, kind, loader=transformers.AutoModelForCausalLM, dtype=torch.float32, **settings):
    tokenizer = make_tokenizer("bytes")
    (settings.get("text_config") or settings)["vocab_size"] = len(tokenizer)
    config = transformers.AutoConfig.for_model(kind, **settings)
    loader.from_config(config).to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_a_vision_tower_and_the_stored_precision_are_kept(corpus, tmp_path):
    vision = {
        "depth": 1,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_heads": 2,
        "out_hidden_size": 32,
    }
    settings = {
        "text_config": TEXT | {"layer_types": ["full_attention"] * 2, "tie_word_embeddings": True},
        "vision_config": vision,
    }
    loader = transformers.AutoModelForImageTextToText
    folder = saved(
        tmp_path, "qwen3_5", loader, torch.bfloat16, tie_word_embeddings=True, **settings
    )
    result = repcore.repair(folder, corpus, NAMES, only=["Peru", "Chad"], **QUICK)
    old, new = weights(folder), weights(result.folder)
    assert {tensor.dtype for tensor in new.values()} == {torch.bfloat16}
    changed = {name for name in new if name not in old or not new[name].equal(old[name])}
    assert changed == {"lm_head.weight"}
    assert any("visual" in name for name in new)
    model, report = loader.from_pretrained(result.folder, output_loading_info=True)
    assert not any(report.values())
    assert model.lm_head.weight.equal(new["lm_head.weight"])


def test_a_model_with_a_table_of_tokens_for_each_layer(corpus, tmp_path):
    sizes = {
        "vocab_size_per_layer_input": len(make_tokenizer("bytes")),
        "hidden_size_per_layer_input": 8,
    }
    result = repcore.repair(saved(tmp_path, "gemma4_text", **TEXT, **sizes), corpus, NAMES, **QUICK)
    answer = PlainModel(result.folder, True).predict(
        {"text": "I left Andorra.", "start": 7, "end": 14}
    )
    assert answer["pieces"] == 1


def test_a_body_that_was_stored_without_its_prefix(tiny_model, corpus, tmp_path):
    folder = shutil.copytree(tiny_model("gpt2"), tmp_path / "bare")
    bare = {name.removeprefix("transformer."): t.clone() for name, t in weights(folder).items()}
    save_file(bare, folder / "model.safetensors", {"format": "pt"})
    result = repcore.repair(folder, corpus, NAMES, **QUICK)
    new = weights(result.folder)
    assert new.keys() == {"lm_head.weight", *(f"transformer.{name}" for name in bare)}


def test_the_chat_template_and_the_settings_for_generation_are_kept(tiny_model, corpus, tmp_path):
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "chat")
    own = {"chat_template.jinja": "{{ messages }}", "LICENSE": "Mine."}
    own["generation_config.json"] = json.dumps({"do_sample": True, "temperature": 0.3})
    for name, text in own.items():
        (folder / name).write_text(text)
    result = repcore.repair(folder, corpus, NAMES, **QUICK)
    assert {name: (result.folder / name).read_text() for name in own} == own


@pytest.mark.network
def test_those_files_are_fetched_from_the_hub():
    files = repcore.Checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct").files
    assert "generation_config.json" in [file.name for file in files.companions()]


def test_a_tokenizer_that_its_family_rebuilds_is_refused_before_the_work(tmp_path):
    with pytest.raises(InputError, match="once saved and loaded, it splits"):
        repcore.repair(saved(tmp_path, "qwen2", **TEXT), "no corpus", NAMES)


def test_an_adapter_gets_one_line(tiny_model):
    model = PlainModel(tiny_model("llama"), True).model
    model.peft_config = {}
    with pytest.raises(InputError, match="merge_and_unload"):
        repcore.repair(model, "no corpus", NAMES)
