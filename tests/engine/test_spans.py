"""Inputs that trip similar tools."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from plain_model import PlainModel, row
from tiny_models import CAUSAL, POSITIONS

from repcore import Checkpoint, Encoder, InputError, RepcoreError


def always_answering(folder, token):
    plain = PlainModel(folder)
    plain.model.get_output_embeddings().bias[plain.tokenizer.convert_tokens_to_ids(token)] = 1e3
    return Encoder(plain.model, plain.tokenizer)


def test_names_that_share_a_first_piece_are_scored_on_all_their_pieces(tiny_model):
    encoder = always_answering(tiny_model("bert"), "And")
    assert encoder.checkpoint.pieces(["Andorra", "Andes"]) == [["And", "##orra"], ["And", "##es"]]
    rows = [row(f"I left {name}.", name) for name in ("Andorra", "Andes", "And")]
    found = encoder.predict(rows).to_pydict()
    assert found["correct"] == [False, False, True]
    assert found["log_prob"][0] != found["log_prob"][1]


@pytest.mark.parametrize("token", ["Ghana", "ĠGhana"])
def test_a_leading_space_is_no_mismatch(tiny_model, token):
    rows = [row("I left Ghana.", "Ghana"), row("Ghana won.", "Ghana"), row("I left Peru.", "Peru")]
    found = always_answering(tiny_model("roberta"), token).predict(rows).to_pydict()
    assert found["prediction"] == ["Ghana"] * 3
    assert found["correct"] == [True, True, False]


def test_an_uncased_model_may_answer_in_lower_case(tiny_model):
    encoder = always_answering(tiny_model("distilbert"), "ghana")
    rows = [row("I left Ghana.", "Ghana"), row("I left Peru.", "Peru")]
    found = encoder.recognize(rows, ["Peru", "Ghana"]).to_pydict()
    assert found["prediction"] == ["ghana", "ghana"]
    assert (found["correct"], found["predicted"]) == ([True, False], [1, 1])


def test_an_unknown_name_is_not_one_piece_and_never_correct(tiny_model):
    encoder = always_answering(tiny_model("bert"), "[UNK]")
    assert encoder.checkpoint.pieces(["Жж", "Peru"]) == [None, ["Peru"]]
    (found,) = encoder.recognize([row("I left Жж.", "Жж")], ["Жж"]).to_pylist()
    assert (found["correct"], found["log_prob"], found["predicted"]) == (None, None, None)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_recognize_agrees_with_predict(tiny_model, architecture):
    encoder = Encoder(tiny_model(architecture))
    frames = ["I left {}.", "They speak of {} today.", "He lives in {} by the river."]
    names = ["Peru", "New Guinea", "a small town"]
    rows = [row(frame.format(name), name) for frame in frames for name in names]
    full = encoder.predict(rows).to_pydict()
    names += [text for text in full["prediction"] if text.replace(" ", "").isalpha()][::2]
    quick = encoder.recognize(rows, names).to_pydict()
    assert quick["correct"] == full["correct"]
    assert None in quick["prediction"]
    for index, text in enumerate(quick["prediction"]):
        assert text in (None, full["prediction"][index])
        assert quick["predicted"][index] == (names.index(text) if text in names else None)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "llama", "gpt2"])
@pytest.mark.parametrize("after", [0, 600])
def test_a_long_text_gets_a_window_that_holds_the_name(tiny_model, architecture, after):
    folder, causal = tiny_model(architecture), architecture in CAUSAL
    sentence = row("the sea " * 300 + "New Guinea" + " and" * after, "New Guinea")
    plain = PlainModel(folder, causal)
    ids, span = plain.tokens(**sentence)
    leading, trailing = int(architecture != "gpt2"), int(not causal)
    room = POSITIONS - leading - trailing - 2 * (architecture == "roberta")
    before = (room - len(span)) // 2 if after and not causal else room - len(span)
    window = ids[:leading] + ids[span[0] - before :][:room] + ids[len(ids) - trailing :]
    expected = plain.vector_of(window, [leading + before + i for i in range(len(span))])
    encoder = Encoder(folder)
    np.testing.assert_allclose(encoder.vectors([sentence])["mean"][0], expected, atol=1e-4)
    assert encoder.predict([sentence])["log_prob"][0].as_py() < 0


def test_a_whole_text_that_is_too_long_is_cut_with_a_notice(tiny_model, caplog):
    texts = ["the sea " * 300, "the sea " * 31]
    long, cut = Encoder(tiny_model("bert")).vectors(texts)["mean"]
    np.testing.assert_allclose(long, cut, atol=1e-5)
    assert "1 texts were cut to the 64 tokens" in caplog.text


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "gpt2"])
def test_special_tokens_in_a_text_are_ordinary_text(tiny_model, architecture):
    checkpoint = Checkpoint(tiny_model(architecture))
    text = "I left [MASK] <s> <mask> </s> [SEP] <unk> Ghana"
    ids = checkpoint.spans.encode([text]).ids.tolist()
    inner = ids[checkpoint.spans.leading : len(ids) - checkpoint.spans.trailing]
    assert not set(inner) & set(checkpoint.tokenizer.all_special_ids)
    assert checkpoint.spans.decode([inner])[0].replace(" ", "") == text.replace(" ", "")


def test_a_sentence_gives_the_same_result_alone_and_beside_a_long_one(tiny_model, device):
    encoder = Encoder(tiny_model("bert"), device=device)
    short, long = row("I left Ghana.", "Ghana"), row("the sea " * 15 + "Peru", "Peru")
    alone, beside = (encoder.vectors(rows)["mean"][0] for rows in ([short], [short, long]))
    np.testing.assert_allclose(alone, beside, atol=1e-5)
    alone, beside = (encoder.predict(rows).to_pylist()[0] for rows in ([short], [short, long]))
    assert alone == pytest.approx(beside, abs=1e-5)


@pytest.mark.network
def test_the_same_beside_200_tokens_in_a_trained_model():
    encoder = Encoder("google/bert_uncased_L-2_H-128_A-2", precision="fp32")
    short, long = row("I left Ghana.", "Ghana"), row("the sea " * 100 + "Peru", "Peru")
    alone, beside = (encoder.vectors(rows)["mean"][0] for rows in ([short], [short, long]))
    np.testing.assert_allclose(alone, beside, atol=1e-5)
    alone, beside = (encoder.predict(rows).to_pylist()[0] for rows in ([short], [short, long]))
    assert alone == pytest.approx(beside, abs=1e-5)


@pytest.mark.parametrize(("text", "piece"), [("I left Ghana.", "ĠGhana"), ("Ghana won.", "Ghana")])
def test_a_name_has_the_pieces_that_the_tokenizer_gives_in_its_place(tiny_model, text, piece):
    plain, sentence = PlainModel(tiny_model("roberta")), row(text, "Ghana")
    ids, (place,) = plain.tokens(**sentence)
    assert plain.tokenizer.convert_ids_to_tokens(ids[place]) == piece
    [found] = Encoder(tiny_model("roberta")).predict([sentence]).to_pylist()
    assert found == pytest.approx(sentence | plain.predict(sentence), abs=1e-4)


def test_a_causal_model_scores_a_first_word_only_after_a_start_token(tiny_model):
    rows = [row("Ghana won.", "Ghana")]
    (without,) = Encoder(tiny_model("gpt2")).predict(rows).to_pylist()
    assert (without["prediction"], without["correct"], without["log_prob"]) == (None, None, None)
    assert Encoder(tiny_model("llama")).predict(rows)["log_prob"][0].as_py() < 0


@pytest.mark.parametrize("workers", [1, 3])
def test_rows_keep_their_order_and_columns_across_parts(tiny_model, monkeypatch, workers):
    monkeypatch.setattr("repcore.engine.encoder._PARTS", {"cpu": (7, workers)})
    monkeypatch.setattr("repcore.engine.inputs._PART_CHARACTERS", 100)
    monkeypatch.setattr("repcore.engine.tokens._TEXTS_A_TURN", 2)
    monkeypatch.setattr("repcore.engine.filling.QUERY_TOKENS", 30)
    rows = [row("the sea " * (n * 7 % 9) + "of New Guinea", "New Guinea") for n in range(20)]
    frame = pd.DataFrame(rows).assign(vector="mine", number=range(20))
    encoder, plain = Encoder(tiny_model("bert"), device="cpu"), PlainModel(tiny_model("bert"))
    embedded = encoder.embed(frame).to_pydict()
    assert (embedded["number"], embedded["input_vector"]) == (list(range(20)), ["mine"] * 20)
    np.testing.assert_allclose(embedded["vector"], [plain.vector(r) for r in rows], atol=1e-4)
    expected = [plain.predict(sentence)["log_prob"] for sentence in rows]
    assert encoder.predict(frame)["log_prob"].to_pylist() == pytest.approx(expected, abs=1e-4)


def test_a_span_of_very_many_pieces_is_not_scored(tiny_model, monkeypatch, caplog):
    monkeypatch.setattr("repcore.engine.encoder.MAX_HIDDEN_PIECES", 1)
    rows = [row("I left Ghana.", "Ghana"), row("I left New Guinea.", "New Guinea")]
    assert Encoder(tiny_model("bert")).predict(rows)["log_prob"].is_null().to_pylist() == [
        False,
        True,
    ]
    assert "1 spans of over 1 tokens are not scored" in caplog.text


def test_lines_without_a_row_are_pointed_out(tiny_model, tmp_path, caplog):
    (tmp_path / "in.txt").write_text("Peru\n\n\nChad\n")
    assert len(Encoder(tiny_model("bert")).embed(tmp_path / "in.txt")) == 2
    assert "2 lines are blank" in caplog.text


def test_a_decoder_that_sees_both_ways_gets_its_whole_text(tiny_model):
    plain = PlainModel(tiny_model("llama"), causal=True)
    plain.model.config.is_causal = False
    encoder = Encoder(plain.model, plain.tokenizer)
    rows = [row("Ghana won.", "Ghana"), row("He lives in Peru by the river today.", "Peru")]
    expected = [plain.vector(sentence) for sentence in rows]
    np.testing.assert_allclose(encoder.vectors(rows)["mean"], expected, atol=1e-4)
    assert encoder.kind == "masked"
    assert encoder.why_no_head


@pytest.mark.parametrize("prompt", ["The capital of {} is Paris.", "{}."])
def test_a_causal_model_ranks_only_a_slot_that_comes_last(tiny_model, prompt):
    with pytest.raises(InputError, match="put the slot last"):
        Encoder(tiny_model("gpt2")).rank(prompt, ["Peru"])


def test_training_a_loaded_model_further_does_not_reach_its_encoder(tiny_model):
    plain = PlainModel(tiny_model("bert"))
    encoder, expected = Encoder(plain.model, plain.tokenizer), plain.vector({"text": "Peru"})
    for parameter in plain.model.parameters():
        parameter.mul_(2)
    np.testing.assert_allclose(encoder.vectors(["Peru"])["mean"][0], expected, atol=1e-4)


def test_a_head_that_gives_nan_is_an_error_and_no_wrong_answer(tiny_model):
    plain = PlainModel(tiny_model("bert"))
    plain.model.get_output_embeddings().bias[7] = torch.nan
    with pytest.raises(RepcoreError, match="logits are NaN"):
        Encoder(plain.model, plain.tokenizer).predict([row("I left Ghana.", "Ghana")])


def test_a_loaded_model_is_left_as_it_was(tiny_model):
    folder = tiny_model("gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).train()
    Encoder(model).predict([row("I left Ghana.", "Ghana")])
    assert model.training
    assert model.config.use_cache
    assert model.dtype == torch.bfloat16
    assert not any("forward" in vars(module) for module in model.modules())


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"text": "Peru", "start": 2, "end": 9}, r"2: 2\.\.9 is no span of a text of 4"),
        ({"text": "Peru", "start": 2, "end": 2}, "2: 2..2 is no span"),
        ({"text": "Peru", "start": -1, "end": 2}, "2: -1..2 is no span"),
        ({"text": "Peru", "start": 0, "end": None}, "2: 'end' is empty"),
        ({"text": None, "start": 0, "end": 1}, "2: 'text' is empty"),
        ({"text": "a   b", "start": 1, "end": 3}, "2: the model's tokenizer finds no token"),
        ({"text": "a " * 99, "start": 0, "end": 190}, "2: the span has more than 62 tokens"),
        ({"text": "a" * 1_000_001, "start": 0, "end": 1}, "2: the text has more than 1,000,000"),
    ],
)
def test_a_bad_row_is_named(tiny_model, second, message):
    with pytest.raises(InputError, match=message):
        Encoder(tiny_model("bert")).predict([row("I left Ghana.", "Ghana"), second])


def test_bad_settings_are_named(tiny_model):
    encoder = Encoder(tiny_model("bert"))
    with pytest.raises(InputError, match="has layers 0 to 5"):
        encoder.embed(["a"], layers=6)
    with pytest.raises(InputError, match="has layers 0 to 5"):
        encoder.embed(["a"], layers="-1")
    with pytest.raises(InputError, match="2: 'candidate' is empty"):
        encoder.rank("In {}.", [1990, None])
    with pytest.raises(InputError, match="pooling is one of"):
        encoder.embed(["a"], pooling="max")
    with pytest.raises(InputError, match="exactly one slot"):
        encoder.rank("No slot.", ["Peru"])
    with pytest.raises(InputError, match="there is no device cuda:99"):
        Encoder(tiny_model("bert"), device="cuda:99")
