import bz2
import json

import pytest

import repcore
from repcore import InputError


def counted(corpus, *pages):
    return corpus.count(corpus.write("dump.xml", corpus.dump(*pages)), words=True)


@pytest.mark.parametrize(
    ("wikitext", "mentions", "sentences"),
    [
        ("[[File:Map of Mali.png|thumb|200px|Dunes]] Togo is small.", "Togo", ["Togo is small."]),
        ("[[Datei:Map of Mali|thumb|200px|Dunes]] Togo is small.", "Togo", ["Togo is small."]),
        ("Togo is small. [[de:Togo]] [[Category:Togo]]", "Togo", ["Togo is small."]),
        ("[[Kingdom of Spain|Spain]] and [[Peru]]vian food", "Spain", []),
        ("Cuba<ref>Atlas of Spain</ref> is long.", "Cuba", ["Cuba is long."]),
        ("Chad covers {{convert|1284000|km2}} of land.", "Chad", []),
        ("Nauru has {{formatnum:12000}} people.", "Nauru", ["Nauru has 12000 people."]),
        ("{{quote|Ghana will be free.}}", "Ghana", ["Ghana will be free."]),
        ("==Laos==\nLaos is green.", "Laos", ["Laos is green."]),
        ('{| class="thumb"\n|-\n| Mali\n|}\nLaos is green.', "Laos", ["Laos is green."]),
        ("* A History of Chad.", "Chad", []),
    ],
)
def test_the_prose_that_a_reader_sees(corpus, wikitext, mentions, sentences):
    result = counted(corpus, corpus.page(wikitext))
    assert corpus.found(result) == {mentions: 1}
    assert result.sentences["text"].to_pylist() == sentences
    words = dict(zip(*result.words.to_pydict().values(), strict=True))
    assert words[mentions] == 1
    assert not words.keys() & {"thumb", "200px", "ref", "class", "convert", "Category"}


def test_a_heading_and_a_table_leave_no_words(corpus):
    result = counted(corpus, corpus.page("==Laos==\n{| border=1\n| Cell\n|}\nLaos is green."))
    assert result.words.to_pydict() == {"word": ["Laos", "green", "is"], "count": [1, 1, 1]}


def test_only_articles_count(corpus):
    result = counted(
        corpus,
        corpus.page("Peru is high.", title="Mission: Peru"),
        corpus.page("Mali is hot.", title="Diskussion:Mali", ns=1),
        corpus.page("#REDIRECT [[Spain]]"),
        corpus.page("#WEITERLEITUNG [[Spain]]", extra='<redirect title="Spain" />'),
        '<page><ns>0</ns><revision><text bytes="0" /></revision></page>',
        corpus.page("Cuba is long."),
        '<page><ns>0</ns><revision><model>wikibase-item</model><text>"Togo"</text></revision></page>',
    )
    assert corpus.found(result) == {"Peru": 1, "Cuba": 1}
    assert result.description["documents"] == 2


def test_an_old_schema_has_namespaces_only_in_titles(corpus):
    titles = {"Mission: Peru": "Peru", "Diskussion:Mali": "Mali", "A": "#WEITERLEITUNG [[Spain]]"}
    pages = [corpus.page(text, title, ns=None) for title, text in titles.items()]
    assert corpus.found(counted(corpus, *pages)) == {"Peru": 1}


def test_the_last_revision_of_a_long_history(corpus):
    old = "<revision><text>" + "Mali is hot. " * 1000 + "</text></revision>"
    assert corpus.found(counted(corpus, corpus.page("Togo.", extra=old * 200))) == {"Togo": 1}


@pytest.mark.parametrize(
    "broken", ["{{", "[[", "{{a|" * 10_000 + "}}" * 10_000, "[[" * 10_000, "<!--", "{|"]
)
def test_broken_markup_leaves_the_next_page_unharmed(corpus, broken):
    result = counted(corpus, corpus.page(broken), corpus.page("Togo is small."))
    assert result.sentences["text"].to_pylist() == ["Togo is small."]


def test_a_dump_that_is_cut_anywhere_is_refused(corpus):
    dump = corpus.dump(corpus.page("Togo is small."), corpus.page("Mali is hot."))
    for end in range(len("<mediawiki"), len(dump) - 1, 7):
        with pytest.raises(InputError, match=r"cut\.xml, line \d: the dump is cut off"):
            corpus.count(corpus.write("cut.xml", dump[:end]))
    with pytest.raises(InputError, match="a page has no end"):
        corpus.count(corpus.write("joined.xml", dump[:-40] + dump))


def test_a_download_folder(corpus, caplog):
    dump = corpus.dump(corpus.page("Togo is small."))
    streams = bz2.compress(dump[:100].encode()) + bz2.compress(dump[100:].encode())
    corpus.write("dl/xxwiki-pages-articles-multistream.xml.bz2", streams)
    corpus.write("dl/xxwiki-pages-articles-multistream-index.txt.bz2", bz2.compress(b"6:1:Mali\n"))
    corpus.write("dl/xxwiki-sha1sums.txt", "0a1b Chad")
    corpus.write("dl/logo.png", b"\x89PNG\0\0 Cuba")
    assert corpus.found(corpus.count(corpus.folder / "dl")) == {"Togo": 1}
    assert all(name in caplog.text for name in ["index.txt", "sha1sums", "logo.png"])
    corpus.write("dl/more.xml.bz2.part", streams[:20])
    with pytest.raises(InputError, match="unfinished download"):
        corpus.count(corpus.folder / "dl")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_english_names_in_a_foreign_dump_get_a_notice(corpus, caplog, encoding):
    dump = '<mediawiki xml:lang="{}">' + corpus.page("Austria e Italia.") + "</mediawiki>"
    repcore.count(corpus.write("en.xml", dump.format("en").encode(encoding)))
    italian = corpus.write("it.xml", dump.format("it").encode(encoding))
    repcore.count(italian, ["Italia"])
    assert not caplog.messages
    repcore.count(italian)
    assert "is in 'it', but the built-in countries have English names" in caplog.text


def test_cirrussearch(corpus):
    lines = []
    for namespace, text in [(0, "Togo is small."), (1, "Mali is hot.")]:
        page = {"namespace": namespace, "page_id": 5, "title": "Chad", "text": text}
        lines += [json.dumps({"index": {"_type": "page", "_id": "5"}}), json.dumps(page)]
    result = corpus.count(corpus.write("cirrus.json", "\n".join(lines)))
    assert corpus.found(result) == {"Togo": 1}
    assert result.sentences["document"].to_pylist() == ["5"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "articles", "word"),
    [
        ("bgwiki*", 1, "календар"),
        ("enwiki-2009*", 2, "Anarchism"),
        ("enwiki-dbpedia*", 24, "Samsung"),
        ("enwiki-latest*", 106, "Andorra"),
        ("enwiki-table*", 5, "Germany"),
        ("enwiktionary*.xml.bz2", 268, "dictionary"),
        ("itwiki*", 606, "Italia"),
        ("ltgwiki*", 895, "Latgolys"),
        ("aawiki*", 0, None),
    ],
)
def test_real_dumps(data, pattern, articles, word):
    result = repcore.count(next((data / "wikipedia/dumps").glob(pattern)), words=True)
    words = set(result.words["word"].to_pylist())
    assert result.description["documents"] == articles
    assert word is None or word in words
    assert not words & {"px", "colspan", "jpg", "quot", "http"}


def test_the_real_dump_that_is_cut_off(data):
    with pytest.raises(InputError, match=r"jawiki.*cut off"):
        repcore.count(next((data / "wikipedia/dumps").glob("jawiki*")))
