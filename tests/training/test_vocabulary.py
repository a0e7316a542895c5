from functools import cache

import numpy as np
import pytest
import transformers
from hypothesis import given, strategies as st

from repcore import Checkpoint, InputError
from repcore.training.checkpoints import failing_as_a_write
from repcore.training.vocabulary import ExtendedVocabulary, save_tokenizer

NAMES = ["Dominica", "Ghana", "Guinea-Bissau", "Papua New Guinea", "New Guinea", "St. Kitts (UK)"]
ONE_OF_EACH_TOKENIZER = ["bert", "distilbert", "roberta", "gpt2", "llama", "albert"]
WORDS = [*NAMES, "Dominican", "Dominica2", "xDominica", "New", "Guinea", "the", "'s", ",", ".", "("]


@pytest.fixture(scope="module")
def extended(tiny_model, tmp_path_factory):
    """Gives the old tokenizer, the new one as transformers reads it back, and the vocabulary."""

    @cache
    def of(architecture):
        checkpoint, folder = Checkpoint(tiny_model(architecture)), tmp_path_factory.mktemp("new")
        vocabulary = ExtendedVocabulary.extended(checkpoint, NAMES, [])
        save_tokenizer(vocabulary.tokenizer, folder)
        checkpoint.config.save_pretrained(folder)
        return checkpoint.tokenizer, transformers.AutoTokenizer.from_pretrained(folder), vocabulary

    return of


def ids(tokenizer, text):
    return tokenizer(text, add_special_tokens=False)["input_ids"]


@pytest.mark.parametrize("architecture", ONE_OF_EACH_TOKENIZER)
def test_each_name_is_one_token_and_dominican_is_as_before(extended, architecture):
    old, new, _ = extended(architecture)
    tokens = [ids(new, f"of {name}")[len(ids(old, "of")) :] for name in NAMES]
    assert list(map(len, tokens)) == [1] * len(NAMES)
    assert len({token for [token] in tokens}) == len(NAMES)
    assert ids(new, "I left Ghana.") == ids(old, "I left Ghana.")
    for text in ("a Dominican town", "of Dominicas", "the Dominica2", "New Guineas"):
        assert ids(new, text) == ids(old, text)
    assert all("\ufdd0" not in token for token in new.convert_ids_to_tokens(sum(tokens, [])))  # noqa: RUF017


@pytest.mark.parametrize("architecture", ONE_OF_EACH_TOKENIZER)
@given(st.lists(st.tuples(st.sampled_from([" ", " ", ", "]), st.sampled_from(WORDS)), max_size=8))
def test_nothing_changes_but_the_names(extended, architecture, parts):
    old, new, vocabulary = extended(architecture)
    text = "We left" + "".join(gap + word for gap, word in parts) + "."
    taken_apart = [p for token in ids(new, text) for p in vocabulary.pieces.get(token, [token])]
    assert taken_apart == ids(old, text)


@pytest.mark.parametrize("architecture", ["roberta", "gpt2", "albert"])
def test_decoding_gives_the_text_back(extended, architecture):
    _, new, vocabulary = extended(architecture)
    text = "We left Dominica, and Papua New Guinea. Dominica lies by Guinea-Bissau."
    assert sum(token in vocabulary.pieces for token in ids(new, text)) == 4
    assert new.decode(ids(new, text)) == text


@pytest.mark.parametrize("architecture", ONE_OF_EACH_TOKENIZER)
def test_a_repaired_tokenizer_takes_more_names(extended, architecture, tmp_path):
    _, once, _ = extended(architecture)
    texts = ["We left Dominica, Andorra and East New Guinea for New Guinea.", "a Dominican town"]
    checkpoint = Checkpoint(once.name_or_path)
    vocabulary = ExtendedVocabulary.extended(
        checkpoint, ["Andorra", "Dominica", "East New Guinea"], texts
    )
    save_tokenizer(vocabulary.tokenizer, tmp_path)
    twice = transformers.AutoTokenizer.from_pretrained(tmp_path)
    tokens = ids(twice, texts[0])
    assert [token for token in tokens if token >= len(once)] == [len(once), len(once) + 1]
    assert [p for t in tokens for p in vocabulary.pieces.get(t, [t])] == ids(once, texts[0])
    assert twice.decode(tokens) == once.decode(ids(once, texts[0]))


def test_expanding_moves_the_span_with_its_tokens(extended):
    old, _, vocabulary = extended("bert")
    texts, starts = ["Dominica left New Guinea.", "We left Peru."], np.array([14, 8])
    ends = np.array([24, 12])
    new = vocabulary.spans.encode(texts, starts, ends)
    expanded, moved = vocabulary.expand(new)
    assert expanded.ids.tolist() == [token for text in texts for token in old(text)["input_ids"]]
    assert old.decode(expanded.span_ids()) == "New Guinea Peru"
    kept = ~vocabulary.is_new(new.ids)
    assert (expanded.ids[moved[kept]] == new.ids[kept]).all()


def test_two_names_that_an_uncased_model_reads_alike_share_a_token(tiny_model):
    names = ["Dominica", "DOMINICA"]
    vocabulary = ExtendedVocabulary.extended(Checkpoint(tiny_model("distilbert")), names, [])
    assert vocabulary.spans.name_ids(names) == [list(vocabulary.pieces)] * 2


def test_a_tokenizer_that_would_change_other_text_is_refused(tiny_model):
    checkpoint = Checkpoint(tiny_model("gpt2"))
    with pytest.raises(InputError, match=r"would change 'a \\ufdd0 b'.*--method pretrain"):
        ExtendedVocabulary.extended(checkpoint, ["Dominica"], ["We left.", "a \ufdd0 b"])


def test_a_tokenizer_that_cannot_be_written_is_a_failed_write(extended, tmp_path):
    (tmp_path / "tokenizer.json").mkdir()
    with pytest.raises(OSError, match="os error"), failing_as_a_write():
        save_tokenizer(extended("bert")[2].tokenizer, tmp_path)
