import gzip
import json
import textwrap

import pytest

from repcore.corpus.formats import native

NAMES = ["Papua New Guinea", "Guinea", "Guinea-Bissau", "United States", "St. Lucia"]
EVERYTHING = {"sentences": 1000, "ordinary_sentences": 50, "words": True}
PARAGRAPHS = [
    f"On day {n} we sailed {'on and ' * (n % 11)}on to {NAMES[n % 5]} with a cargo of salt. "
    f"Nobody from the {NAMES[n % 4]} office had heard of voyage {n}, or of Captain Lee and his "
    f"crew. It rained for {n} hours, and then the wind dropped."
    for n in range(3000)
]


def wrapped(paragraph, width=70, indent=""):
    return textwrap.fill(paragraph, width, initial_indent=indent, subsequent_indent=indent)


@pytest.mark.parametrize(
    ("width", "indent", "newline"), [(45, "", "\n"), (70, "", "\r\n"), (120, "    ", "\n")]
)
def test_a_wrapped_book_counts_as_its_paragraphs(corpus, monkeypatch, width, indent, newline):
    monkeypatch.setattr(native, "SHARD_BYTES", 7001)
    paragraphs = ["CHAPTER I", *PARAGRAPHS]
    expected = corpus.tables(corpus.count(paragraphs, NAMES, **EVERYTHING))
    book = "\n\n".join(wrapped(p, width, indent) for p in paragraphs).replace("\n", newline)
    assert book.count("Papua New Guinea") < " ".join(paragraphs).count("Papua New Guinea")
    for name, content in [("book.txt", book), ("book.gz", gzip.compress(book.encode("utf-16"), 1))]:
        result = corpus.count(corpus.write(name, content), NAMES, threads=3, **EVERYTHING)
        assert result.description["files"][0]["format"] == "wrapped"
        assert corpus.tables(result) == expected


def test_a_long_line_in_the_header_does_not_hide_the_wrapping(corpus):
    paragraphs = ["Credits: " + "many readers, " * 25, *map(wrapped, PARAGRAPHS[:100])]
    result = corpus.count(corpus.write("book.txt", "\n\n".join(paragraphs)), NAMES)
    assert corpus.found(result) == corpus.found(corpus.count(PARAGRAPHS[:100], NAMES))


def test_a_wrapped_record_is_joined_too(corpus):
    expected = corpus.tables(corpus.count(PARAGRAPHS[:100], NAMES, **EVERYTHING))
    texts = [wrapped(paragraph) for paragraph in PARAGRAPHS[:100]]
    path = corpus.write("a.jsonl", "\n".join(json.dumps({"text": text}) for text in texts))
    for source in [texts, path]:
        assert corpus.tables(corpus.count(source, NAMES, **EVERYTHING)) == expected


def test_a_script_without_spaces_is_joined_without_one(corpus):
    text = wrapped("私は日本に住んでいる。" * 30, 36)
    assert text.count("日本") < 30
    assert corpus.found(corpus.count([text], ["日本"])) == {"日本": 30}


@pytest.mark.parametrize(
    "lines",
    [
        ["Papua New", "Guinea"] * 20,
        ["Guinea is what we left, and not Papua New"] * 40,
        ["guinea pigs on sale in the shops of papua new"] * 40,
        ["We all sailed to Guinea in the spring."] * 40,
        ["A short history of Papua New", "Guinea is " + "very " * 40 + "far."] * 20,
    ],
)
def test_lists_headlines_and_sentences_stay_a_document_a_line(corpus, lines):
    result = corpus.count(corpus.write("a.txt", "\n".join(lines)), NAMES, ignore_case=True)
    assert corpus.found(result).keys() == {"Guinea"}
    assert result.description["documents"] == 40


def test_a_sentence_that_lacks_its_stop_is_not_taken_for_wrapped(corpus):
    lines = ["They sailed " + "on and " * 12 + "on to Papua New", "Guinea is where the film ends."]
    result = corpus.count(["\n".join(lines)], NAMES)
    assert result.sentences["text"].to_pylist() == lines[1:]


def test_an_endless_paragraph_is_cut_between_sentences(corpus):
    lines = (
        "We sailed along the coast of Papua New\nGuinea for a week or more, and then we\n"
        "turned for home at long last.\n"
    )
    result = corpus.count(corpus.write("a.txt", lines * 90_000), NAMES)
    assert corpus.found(result) == {"Papua New Guinea": 90_000}
    assert result.description["documents"] == 3
