import gzip
import json
import re
import unicodedata
from collections import Counter

import pytest
from hypothesis import given, strategies as st

import repcore


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        (["Niger", "Nigeria"], "Nigeria borders Niger.", {"Niger": 1, "Nigeria": 1}),
        (["Niger", "Chad"], "Nigerään Chadé Niger", {"Niger": 1}),
        (["Chad"], "Chade\u0301 Chad\u0301 Chad2 éChad chad _Chad_ ✈\ufe0fChad", {"Chad": 2}),
        (["New Guinea Coast", "Guinea"], "the New Guinea", {"Guinea": 1}),
        (["Papua New Guinea", "Guinea"], "Papua New Guinea", {"Papua New Guinea": 1}),
        (["Papua New Guinea", "Papua"], "Papua New Guinean", {"Papua": 1}),
        (["United States"], "United\u00a0States", {"United States": 1}),
        (["U.S.", ".NET", "C++"], "U.S.A ASP.NET C++x U.S. C++", {"U.S.": 1, "C++": 1}),
        (
            ["aspirin", "Россия"],
            "aspirins, aspirin; Россияне и Россия",
            {"aspirin": 1, "Россия": 1},
        ),
        (
            ["日本", "マリ", "BBC"],
            "私は日本でBBCとマリアとマリを見た",
            {"日本": 1, "マリ": 1, "BBC": 1},
        ),
        (["ไทย", "भारत"], "ประเทศไทยมี भारतीय भारत", {"ไทย": 1, "भारत": 1}),
        (["한국"], unicodedata.normalize("NFD", "한국 한구"), {"한국": 1}),
    ],
)
def test_whole_words_longest_first(corpus, names, text, expected):
    assert corpus.found(corpus.count(iter([text]), names)) == expected


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("apostrophe", "'’")
def test_equivalent_spellings_are_sampled_as_the_name(corpus, form, apostrophe):
    text = unicodedata.normalize(form, f"We left Côte d{apostrophe}Ivoire today.")
    result = corpus.count([text], ["Côte d'Ivoire"])
    assert corpus.found(result) == {"Côte d'Ivoire": 1}
    (row,) = result.sentences.to_pylist()
    assert row["text"][row["start"] : row["end"]] == "Côte d'Ivoire"


@pytest.mark.parametrize(
    ("text", "name", "span"),
    [("Nigeria borders Niger.", "Niger", (16, 21)), ("São Tomé beat Chad.", "Chad", (14, 18))],
)
def test_spans_are_in_characters(corpus, text, name, span):
    rows = corpus.count([text]).sentences.to_pylist()
    assert [(row["start"], row["end"]) for row in rows if row["entity"] == name] == [span]


def test_aliases_add_and_excluded_phrases_swallow(corpus):
    entities = {
        "name": ["Mexico", "Burma"],
        "aliases": ["", "Myanmar"],
        "exclude": ["New Mexico", ""],
    }
    texts = [
        "New Mexico is not Mexico.",
        "Burma is now Myanmar.",
        "We flew to Myanmar.",
        "Go to Burma.",
    ]
    result = corpus.count(texts, entities)
    assert result.counts.to_pydict() == {
        "entity": ["Mexico", "Burma"],
        "count": [1, 4],
        "documents": [1, 3],
        "spellings": [[("Mexico", 1)], [("Burma", 2), ("Myanmar", 2)]],
        "name_count": [1, 2],
    }
    assert result.sentences["text"].to_pylist() == [texts[0], texts[3]]


def test_ignore_case(corpus):
    names = ["Chad", "Ελλάς", "Red meat", "Red Meat"]
    result = corpus.count(["CHAD chad ΕΛΛΆΣ red meat"], names, ignore_case=True, words=True)
    assert corpus.found(result) == {"Chad": 2, "Ελλάς": 1, "Red meat": 1, "Red Meat": 1}
    assert result.words.to_pylist()[0] == {"word": "chad", "count": 2}


def test_many_names_are_not_sampled_unasked(corpus, caplog):
    result = corpus.count(["We met Name 7 and Name 70000."], [f"Name {n}" for n in range(100_000)])
    assert corpus.found(result) == {"Name 7": 1, "Name 70000": 1}
    assert result.settings["sentences"] == 0
    assert "--sentences" in caplog.text


@given(st.lists(st.text("abAéя1 .,'_\n", max_size=200), max_size=4))
def test_words_agree_with_a_regular_expression(texts):
    expected = Counter(re.findall(r"[^\W_]+", "\n".join(texts)))
    words = repcore.count(iter(texts), ["Chad"], words=True).words.to_pydict()
    ranked = sorted(expected.items(), key=lambda item: (-item[1], item[0]))
    assert list(zip(words["word"], words["count"], strict=True)) == ranked


def test_a_soft_hyphen_is_not_there(corpus):
    plain = "Nigeria borders Togo in no place."
    soft = plain.replace("Nigeria", "Niger\u00adia").replace("Togo", "To\u00adgo")
    escaped = soft.replace("\u00ad", "&shy;", 1).replace("\u00ad", "&#173;")
    sources = [
        [soft],
        corpus.write("a.txt", soft),
        corpus.write("a.jsonl", json.dumps({"text": soft})),
        corpus.write("a.xml", corpus.dump(corpus.page(escaped))),
    ]
    for source in sources:
        result = corpus.count(source, words=True)
        assert corpus.found(result) == {"Nigeria": 1, "Togo": 1}
        assert result.sentences["text"].to_pylist() == [plain, plain]
        assert sorted(result.words["word"].to_pylist()) == sorted(plain[:-1].split())


@pytest.mark.parametrize("threads", [1, 2])
def test_a_name_across_blocks_chunks_and_shards_is_counted_once(corpus, monkeypatch, threads):
    """Nearly every byte is inside a name, so that wherever a cut falls it splits one."""
    monkeypatch.setattr("repcore.corpus.formats.native.SHARD_BYTES", 300_007)
    monkeypatch.setattr("repcore.storage.compression.CHUNK_BYTES", 10_007)
    names = ["Papua New Guinea", "Papua", "Guinea"]
    for text in ["Papua New Guinea\n" * 60_000, "Papua New Guinea," * 300_000]:
        packed = gzip.compress(text.encode(), 1)
        for path in [corpus.write("a.txt", text), corpus.write("a.txt.gz", packed)]:
            result = corpus.count(path, names, sentences=0, threads=threads)
            assert corpus.found(result) == {"Papua New Guinea": len(text) // 17}
