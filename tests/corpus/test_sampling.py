import json
from collections import Counter

import pytest

from repcore.corpus.formats import native

EVERYTHING = {"sentences": 20, "ordinary_sentences": 10, "words": True}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It rained. Dr. Smith left Chad in 1990. Nobody knew.", "Dr. Smith left Chad in 1990."),
        ("It rained. The U.S. left Chad for St. Kitts. So.", "The U.S. left Chad for St. Kitts."),
        ("Title\nChad grew by 3.5 percent!", "Chad grew by 3.5 percent!"),
        ("we left chad , and then Chad left us , sadly .", None),
        ("Chad , a country , is dry .", "Chad , a country , is dry ."),
        ("Chad is far from Lake Chad.", None),
        ("History of Chad", None),
        ("and so we came to Chad.", None),
        ("Chad () is a country.", None),
        ("Chad covers , of which half is sand.", None),
        ("Chad is <b>dry</b> land.", None),
        ("Chad is " + "very " * 300 + "dry.", None),
    ],
)
def test_only_clean_sentences_that_name_the_entity_once(corpus, text, expected):
    result = corpus.count(iter([text]), ["Chad"])
    assert result.sentences["text"].to_pylist() == ([expected] if expected else [])


def test_a_script_without_spaces(corpus):
    (row,) = corpus.count(["雨だ。私は日本に住む。良い。"], ["日本"]).sentences.to_pylist()
    assert (row["text"], row["start"], row["end"]) == ("私は日本に住む。", 2, 4)


def test_a_repeated_sentence_is_kept_once(corpus):
    texts = [f"Day {n} began. We all left Chad. Day {n} ended." for n in range(50)]
    result = corpus.count(texts)
    assert corpus.found(result) == {"Chad": 50}
    assert result.sentences.num_rows == 1


def test_a_smaller_sample_is_a_prefix_and_the_seed_picks_it(corpus):
    def sample(**settings):
        return (
            corpus.count(corpus.documents(900), ["Chad"], **settings).sentences["text"].to_pylist()
        )

    assert sample(sentences=5) == sample(sentences=50)[:5] != sample(sentences=5, seed=1)


def test_the_sample_is_uniform_however_long_or_often_repeated(corpus):
    texts = [f"Chad won {'and won ' * n}again." for n in range(10)] + ["Chad won again."] * 30
    texts += [f"It is {n} miles. Mr. J. Lee went{' far' * n}. So it is." for n in range(5)]
    mentions, ordinary = Counter(), Counter()
    for seed in range(400):
        result = corpus.count(texts, ["Chad"], sentences=2, ordinary_sentences=2, seed=seed)
        mentions.update(result.sentences["text"].to_pylist())
        ordinary.update(result.ordinary["text"].to_pylist())
    for drawn, kinds in [(mentions, 10), (ordinary, 11)]:
        assert len(drawn) == kinds
        # The 99.9th percentile of chi-squared with ten degrees of freedom.
        assert sum((n - 800 / kinds) ** 2 / (800 / kinds) for n in drawn.values()) < 29.6


@pytest.mark.parametrize("as_json", [False, True])
def test_threads_shards_and_files_change_nothing(corpus, monkeypatch, as_json):
    lines = corpus.documents(6000)
    if as_json:
        lines = [json.dumps({"id": n % 1000, "text": text}) for n, text in enumerate(lines)]
    whole = corpus.write("whole", "\n".join(lines))
    expected = corpus.tables(corpus.count(whole, threads=1, **EVERYTHING))
    parts = [corpus.write(f"parts/{n}", "\r\n".join(lines[n::3])) for n in range(3)]
    monkeypatch.setattr(native, "SHARD_BYTES", 7001)
    for source in [whole, parts[::-1], parts[0].parent]:
        assert corpus.tables(corpus.count(source, threads=5, **EVERYTHING)) == expected


def test_skipped_documents_are_neither_counted_nor_sampled(corpus):
    texts = corpus.documents(40)
    path = corpus.write("a.txt", "\n".join(texts))
    first = corpus.count(path, ["Chad"], sentences=2).sentences
    rest = corpus.count(path, ["Chad"], skip_documents=first["document"].to_pylist(), words=True)
    kept = [text for text in texts if not any(s in text for s in first["text"].to_pylist())]
    assert corpus.tables(rest) == corpus.tables(corpus.count(kept, ["Chad"], words=True))


def test_a_record_with_an_id_is_known_by_it(corpus):
    records = [{"id": 7, "text": "We left Chad. It was hot."}, {"id": 8, "text": "We left Mali."}]
    result = corpus.count(records, ordinary_sentences=5)
    assert result.sentences["document"].to_pylist() == ["7", "8"]
    assert result.ordinary["text"].to_pylist() == ["It was hot."]
    assert corpus.found(corpus.count(records, skip_documents={"7"})) == {"Mali": 1}
    assert corpus.found(corpus.count(records, skip_documents="78")) == {"Chad": 1, "Mali": 1}
