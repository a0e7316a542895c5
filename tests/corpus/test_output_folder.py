"""A count replaces only what an earlier count wrote, and never its own input."""

import json
import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from repcore import CountResult, InputError
from repcore.storage.results import Layout

SAVED = Path(__file__).parents[1] / "saved_by_0_2_0"
OLD_NAMES = ["Ghana", "Peru", "Chad"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_own_table(path):
    Path(path).parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({"text": ["We left Mali for good."]}), path)


@pytest.fixture(params=["command", "save"])
def refused(request, cli, corpus, monkeypatch):
    """Counts into a folder, which must fail and touch nothing. Gives the message."""
    corpus.write("a.txt", "We left Chad.")

    def run(source, folder):
        before = contents(corpus.folder)
        if request.param == "save":
            result = corpus.count(source)
            with pytest.raises(InputError) as caught:
                result.save(folder)
            message = str(caught.value)
        else:
            monkeypatch.delattr("repcore.corpus.reading.CorpusCounter.count")
            outcome = cli("count", source, "-o", folder)
            assert (outcome.status, outcome.err.count("\n")) == (2, 1)
            message = outcome.err
        assert contents(corpus.folder) == before
        return message

    return run


@pytest.mark.parametrize("name", ["words.parquet", "sentences.parquet", "counts.parquet"])
def test_a_users_table_is_not_replaced(refused, name):
    write_own_table(f"out/{name}")
    assert f"{name}: no `repcore count` wrote it" in refused("a.txt", "out")


@pytest.mark.parametrize(
    ("name", "message"),
    [("words.parquet", "no `repcore count` wrote it"), ("sentences.parquet", "it has changed")],
)
def test_nor_is_one_that_was_put_among_earlier_counts(refused, corpus, name, message):
    corpus.count("a.txt").save("out")
    write_own_table(f"out/{name}")
    assert f"{name}: {message}" in refused("a.txt", "out")


def test_a_repair_is_not_replaced(refused):
    shutil.copytree(SAVED / "repair", "out")
    assert "sentences.parquet: no `repcore count` wrote it" in refused("a.txt", "out")


def test_a_table_of_the_corpus_is_not_replaced(refused):
    write_own_table("data/sentences.parquet")
    assert "sentences.parquet: no `repcore count` wrote it" in refused(".", "data")


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
@pytest.mark.parametrize("source", ["out/sentences.parquet", "linked"])
def test_an_earlier_sample_is_not_replaced_by_its_own_count(refused, corpus, source):
    corpus.count("a.txt").save("out")
    Path("linked").mkdir()
    Path("linked/sample.parquet").symlink_to(Path("out/sentences.parquet").resolve())
    assert "sentences.parquet: the output would replace its own input" in refused(source, "out")


def test_counting_again_into_a_folder_of_the_corpus(cli, corpus):
    corpus.write("data/a.txt", "We left Chad.")
    for options in (["--words"], []):
        assert "1 mention of 1 of" in cli("count", ".", "-o", "data", *options).out
    names = {path.name for path in contents("data")}
    assert names == {"a.txt", "count.json", "counts.parquet", "sentences.parquet"}


def test_a_corpus_skips_a_result_of_any_kind_but_not_the_texts_beside_it(corpus, caplog):
    folder = corpus.write("texts/results/a.txt", "Chad").parent
    with Layout("novelty", "novelty.json", ["*.md"]).writing(folder) as draft:
        draft.add_text("notes.md", "Mali")
        draft.add_tables({"more/scores": pa.table({"text": ["Mali"]})})
    for source in (folder, folder.parent):
        assert corpus.found(corpus.count(source)) == {"Chad": 1}
    assert "novelty.json" in caplog.text


def test_a_corpus_skips_the_results_of_0_2_0(corpus):
    folder = corpus.write("texts/a.txt", "Togo").parent
    for name in ("count", "repair"):
        shutil.copytree(SAVED / name, folder / name)
    assert corpus.found(corpus.count(folder)) == {"Togo": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not Unicode")
def test_counts_of_a_file_whose_name_is_not_utf8_load(corpus):
    result = corpus.count(corpus.write("caf\udce9.txt", "Chad"), output=corpus.folder / "out")
    assert CountResult.load(corpus.folder / "out").description == result.description


def test_a_count_of_0_2_0_opens_whole_and_can_be_saved_elsewhere(tmp_path):
    manifest = json.loads((SAVED / "count/count.json").read_text())
    old = CountResult.load(SAVED / "count")
    for result in (old, CountResult.load(old.save(tmp_path))):
        assert result.description == {k: v for k, v in manifest.items() if k in result.description}
        assert manifest.keys() - result.description.keys() == {"format_version", "rows"}
        for name in ("counts", "sentences", "ordinary", "words"):
            assert getattr(result, name) == pq.read_table(SAVED / f"count/{name}.parquet")
    assert manifest.items() <= json.loads((tmp_path / "count.json").read_text()).items()
    assert "of 3 of 3 names" in repr(old)


def test_a_count_of_0_2_0_merges_with_a_new_one(corpus):
    old = CountResult.load(SAVED / "count")
    settings = {"sentences": 3, "ordinary_sentences": 2, "words": True}
    path = corpus.write("new.txt", "We left Chad by boat.")
    merged = CountResult.merge([old, corpus.count(path, OLD_NAMES, **settings)])
    assert corpus.found(merged) == corpus.found(old) | {"Chad": corpus.found(old)["Chad"] + 1}
    added = corpus.count([SAVED / "count", path], OLD_NAMES, **settings)
    assert corpus.tables(added) == corpus.tables(merged)


def test_a_count_of_0_2_0_is_replaced_whole(cli, corpus):
    shutil.copytree(SAVED / "count", "out")
    assert cli("count", corpus.write("a.txt", "Togo"), "-o", "out").status == 0
    names = {path.name for path in contents("out")}
    assert names == {"count.json", "counts.parquet", "sentences.parquet"}
    assert corpus.found(CountResult.load("out")) == {"Togo": 1}


def test_a_count_of_0_2_0_with_a_foreign_table_is_refused(tmp_path):
    folder = shutil.copytree(SAVED / "count", tmp_path / "count")
    pq.write_table(pq.read_table(folder / "words.parquet")[:1], folder / "words.parquet")
    with pytest.raises(InputError, match=r"count\.json: not as .* rows differ"):
        CountResult.load(folder)


@pytest.mark.parametrize("had_words", [False, True])
def test_a_users_table_among_counts_of_0_2_0_is_not_replaced(refused, had_words):
    shutil.copytree(SAVED / "count", "out")
    if not had_words:
        manifest = json.loads(Path("out/count.json").read_text())
        del manifest["rows"]["words"]
        manifest["settings"]["words"] = False
        Path("out/count.json").write_text(json.dumps(manifest))
    write_own_table("out/words.parquet")
    assert "words.parquet: " in refused("a.txt", "out")
