"""A large corpus is counted in parts, which are cached."""

import gzip
import os
from pathlib import Path

import pytest

import repcore
from repcore.corpus.formats.base import CorpusFile
from repcore.corpus.formats.native import JsonLines
from repcore.workflows import counting_parts
from repcore.workflows.counting_parts import parts_of

NAMES = ["Ghana", "Peru", "Chad"]


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setenv("REPCORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(counting_parts, "PART_SIZE", 1)
    (folder := tmp_path / "corpus").mkdir()
    for part in range(40):
        lines = [f"We saw {n + part} boats in {name}.\n" for n in range(5) for name in NAMES]
        (folder / f"{part:02}.txt").write_text("".join(lines) + f"It rained on day {part} there.\n")
    return folder


def count(corpus, entities=NAMES, **settings):
    settings = {"sentences": 7, "ordinary_sentences": 3, "words": True, "threads": 1} | settings
    return vars(repcore.count(corpus, entities, **settings))


def test_parts_give_what_one_pass_gives_and_then_come_from_the_cache(corpus, monkeypatch):
    expected = count(corpus, cache=False)
    assert count(corpus) == expected
    monkeypatch.delattr(counting_parts, "count_part")
    assert count(corpus) == expected


def test_a_broken_file_loses_no_earlier_part(corpus, caplog):
    whole = gzip.compress(b"".join(b"It won %d times.\n" % n for n in range(400_000)), 1)
    settings = {"words": False, "ordinary_sentences": 0}
    (corpus / "zz.gz").write_bytes(whole[:-20])
    with pytest.raises(repcore.InputError, match=r"zz\.gz"):
        count(corpus, **settings)
    (corpus / "zz.gz").write_bytes(whole)
    assert count(corpus, **settings) == count(corpus, cache=False, **settings)
    assert "40 of 41 files came from the cache" in caplog.text


def test_no_stale_count_after_a_change_of_file_or_setting(corpus):
    count(corpus)
    file = corpus / "03.txt"
    before = file.stat()
    file.write_text(file.read_text().replace("Peru", "Chad"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    for settings in ({}, {"seed": 1}, {"entities": NAMES[::-1]}):
        assert count(corpus, **settings) == count(corpus, cache=False, **settings)


def test_a_part_keeps_every_thread_busy():
    def sizes(compression, size, threads):
        files = [CorpusFile(Path(), size, JsonLines(), compression, 0)] * 64
        return {len(part) for part in parts_of(files, threads)}

    assert sizes(None, 1 << 20, 8) == {64}
    assert sizes(None, 4 << 30, 8) == {2}
    assert sizes("bz2", 1 << 30, 8) == sizes("gz", 1 << 30, 1) == {1}
    assert sizes("gz", 1 << 30, 8) == {32}
