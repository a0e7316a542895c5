"""A format is added by one registration, and then works wherever a corpus can be."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import pytest

from repcore import InputError
from repcore.corpus import formats
from repcore.corpus.files import format_of
from repcore.corpus.formats.base import CorpusFormat, Shard
from repcore.workflows import counting_parts

TABLE = b'id,country,body\n7,Chad,"We left Mali, at last."\n8,Chad,They came to Peru.\n'
FOUND = {"Mali": 1, "Peru": 1}


class Csv(CorpusFormat):
    name, endings = "test-csv", (".csv",)

    def documents(self, stream, options):
        return csv.DictReader(io.TextIOWrapper(stream, "utf-8", newline=""), strict=True)


class Zip(CorpusFormat):
    """Hands each member to the format that it has."""

    name, endings, needs_file = "test-zip", (".zip",), True

    def shards(self, file, options, threads, advance):
        with zipfile.ZipFile(file.path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        return [
            Shard(name, kind.name, kind.read(iter([content]), name, options))
            for name, content in members.items()
            for kind in [format_of(content, name, can_seek=False)]
        ]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, Csv(), Zip()))


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("a.csv", bytes),
        ("a.CSV.gz", gzip.compress),
        ("a.csv.bz2", bz2.compress),
        ("a.csv.xz", lzma.compress),
    ],
)
def test_a_registered_format_is_counted_from_a_file_and_a_stream(corpus, caplog, name, compress):
    with (path := corpus.write(name, compress(TABLE))).open("rb") as stream:
        for source in (path, stream):
            result = corpus.count(source, text_field="body")
            assert corpus.found(result) == FOUND
            assert result.sentences["document"].to_pylist() == ["7", "8"]
            assert result.description["files"][0]["format"] == "test-csv"
    assert "plain text" not in caplog.text


def test_a_registered_format_is_counted_in_a_folder(cli, corpus):
    corpus.write("texts/a.csv", TABLE)
    corpus.write("texts/more/b.csv.gz", gzip.compress(TABLE))
    corpus.write("texts/c.txt", "Ghana")
    assert "5 mentions of 3 of" in cli("count", "texts", "--text-field", "body").out


def test_an_archive_can_hand_its_members_to_other_formats(corpus):
    with zipfile.ZipFile(path := corpus.folder / "a.zip", "w") as archive:
        archive.writestr("a.csv", TABLE)
        archive.writestr("b.jsonl", '{"title": "Chad", "body": "Togo"}')
    assert corpus.found(corpus.count(path, text_field="body")) == FOUND | {"Togo": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"body\nC\xf4te\n", "cannot be read as test-csv"),
        (b'body\n"Chad', r"cannot be read as test-csv \(unexpected end"),
        (b"title\nChad\n", "item 1: no field 'body'"),
        (gzip.compress(TABLE + b"9,,\n" * 200_000)[:-9], "the gz data is cut off"),
    ],
    ids=range(4),
)
def test_a_fault_in_a_registered_format_names_the_file(corpus, content, message):
    with pytest.raises(InputError, match=rf"bad\.csv.*{message}"):
        corpus.count(corpus.write("bad.csv", content), text_field="body")


def test_a_mistyped_path_with_a_registered_ending_is_not_counted_as_a_text(corpus):
    with pytest.raises(InputError, match=r"missing\.csv: no such file"):
        corpus.count(["missing.csv"])


def test_a_formats_cost_decides_the_parts_and_its_version_their_cache(corpus, monkeypatch):
    monkeypatch.setenv("REPCORE_CACHE", str(corpus.folder / "cache"))
    monkeypatch.setattr(counting_parts, "PART_SIZE", 10 * len(TABLE))
    monkeypatch.setattr(Csv, "cost", 10)
    paths = [corpus.write(name, TABLE) for name in ("a.csv", "b.csv")]
    for version, entries in [(1, 2), (1, 2), (2, 4)]:
        monkeypatch.setattr(Csv, "version", version)
        assert corpus.found(corpus.count(paths, text_field="body")) == {"Mali": 2, "Peru": 2}
        assert len(list(Path(corpus.folder, "cache/counts").iterdir())) == entries
