import json

import pytest

from repcore import CountResult, InputError

SETTINGS = {"sentences": 7, "ordinary_sentences": 5, "words": True}
ENTITIES = {"name": ["Chad", "Mali", "Oman"], "aliases": ["Togo|Cuba", "", ""]}
REORDERED = {"name": ["Oman", "Mali", "Chad"], "aliases": ["", "", "Cuba|Togo"]}


def test_merged_parts_equal_the_whole(corpus):
    texts = corpus.documents(900)
    whole = corpus.tables(corpus.count(texts, ENTITIES, **SETTINGS))
    first = corpus.count(texts[:300], ENTITIES, **SETTINGS)
    second = corpus.count(texts[300:600], REORDERED, **{**SETTINGS, "sentences": 50})
    last = corpus.write("last.txt", "\n".join(texts[600:]))
    parts = [first, second, corpus.count(last, ENTITIES, **SETTINGS)]
    assert corpus.tables(CountResult.merge(parts)) == whole
    second.save(corpus.folder / "second")
    mixed = corpus.count([corpus.folder / "second", last, first], ENTITIES, **SETTINGS)
    assert corpus.tables(mixed) == whole


def test_saving_and_loading(corpus):
    result = corpus.count(corpus.write("a.txt", "\n".join(corpus.documents(50))), **SETTINGS)
    result.save(corpus.folder / "out")
    loaded = CountResult.load(corpus.folder / "out")
    assert corpus.tables(loaded) == corpus.tables(result)
    assert loaded.description == json.loads(json.dumps(result.description))
    corpus.count(["Chad"]).save(corpus.folder / "out")
    assert CountResult.load(corpus.folder / "out").words is None
    assert not (corpus.folder / "out/words.parquet").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"names": ["Chad"]}, "other names"),
        ({"ignore_case": True}, "--ignore-case"),
        ({"words": True}, "without --words"),
        ({"seed": 3}, "--seed 0"),
        ({"skip_documents": ["1"]}, "other documents skipped"),
    ],
)
def test_earlier_counts_must_fit(corpus, settings, message):
    corpus.count(["We left Chad."]).save(corpus.folder / "old")
    with pytest.raises(InputError, match=f"old: .*{message}"):
        corpus.count([corpus.folder / "old", corpus.write("new.txt", "Mali")], **settings)


def test_a_file_is_never_added_to_itself(corpus):
    path = corpus.write("a.txt", "Chad")
    result = corpus.count(path)
    for merge in [
        lambda: CountResult.merge([result, result]),
        lambda: corpus.count([result, path]),
    ]:
        with pytest.raises(InputError, match="counted again"):
            merge()


def test_results_inside_a_corpus_are_not_part_of_it(corpus):
    folder = corpus.write("corpus/a.txt", "We left Chad.").parent
    names = corpus.write("corpus/names.txt", "Chad\nMali")
    corpus.count(folder, names).save(folder / "counts")
    assert corpus.found(corpus.count(folder, names)) == {"Chad": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("count.json", '{"format_version": 99}', "needs a newer repcore"),
        ("count.json", "[", "count.json: not as"),
        ("count.json", '{"format_version": 1, "rows": {}, "files": 3}', "count.json: not as"),
        ("sentences.parquet", "PAR1", "sentences.parquet: not as"),
    ],
)
def test_a_damaged_folder(corpus, name, content, message):
    corpus.count(["Chad"]).save(corpus.folder / "out")
    corpus.write(f"out/{name}", content)
    with pytest.raises(InputError, match=message):
        corpus.count(corpus.folder / "out")


def test_names_stay_text_on_display(corpus):
    result = corpus.count(["a <i>x [red] b"], ["<i>x", "[red]"])
    assert "[red]" in repr(result)
    assert "&amp;lt;i&amp;gt;x" in result._repr_html_()


def test_the_hashes_of_the_stored_format_stay_the_same(corpus):
    """With others, earlier folders would be refused or would merge into a wrong sample."""
    result = corpus.count([{"id": 1, "text": "We left Chad."}], ["Chad"])
    assert result.settings["entities_digest"] == "dbdae9fb1743971abd3b46930b5c39b1"
    assert result.sentences.select(["hash", "tie_break"]).to_pylist() == [
        {"hash": 2974129424521502433, "tie_break": 7808735193935352368}
    ]
