import bz2
import gzip
import io
import json
import lzma
import sqlite3

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from repcore import InputError
from repcore.corpus.formats import native

COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def texts(corpus):
    return corpus.documents(3000)


@pytest.fixture
def check(corpus, texts):
    """Asserts that a source gives what the same documents give as a list."""
    expected = corpus.tables(corpus.count(texts, words=True))

    def same(source, **settings):
        assert corpus.tables(corpus.count(source, words=True, **settings)) == expected

    return same


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
def test_text_and_json_lines_as_people_save_them(corpus, texts, check, encoding, newline):
    check(corpus.write("a.txt", newline.join(texts).encode(encoding)))
    records = [json.dumps({"meta": {"text": "Chad"}, "body": text}) for text in texts]
    records.append('{"body": null}')
    check(corpus.write("a.jsonl", newline.join(records).encode(encoding)), text_field="body")


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_every_member_of_a_compressed_file_is_read(corpus, texts, check, compression):
    plain = "\n".join(texts).encode()
    middle = plain.index(b"Ghana", 100_000) + 2
    members = COMPRESSORS[compression](plain[:middle]) + COMPRESSORS[compression](plain[middle:])
    for threads in (1, 3):
        check(corpus.write("no-ending", members), threads=threads)
    check(io.BytesIO(members))


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("threads", [1, 2])
def test_a_cut_off_compressed_file_is_refused(corpus, texts, compression, threads):
    member = COMPRESSORS[compression]("\n".join(texts).encode())
    for kept in [2, 5, 12, len(member) // 2, len(member) - 2]:
        path = corpus.write("cut", member + member[:kept])
        for source, name in [(path, "cut"), (io.BytesIO(path.read_bytes()), "the stream")]:
            with pytest.raises(InputError, match=f"{name}: the {compression} data is cut off"):
                corpus.count(source, threads=threads)


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_a_damaged_later_member_is_refused(corpus, texts, compression):
    member = COMPRESSORS[compression]("\n".join(texts).encode())
    for at in [0, len(member) // 2]:
        if at and compression == "zst":
            continue  # Arrow writes no checksum.
        path = corpus.write("bad", member + member[:at] + b"\x55\x55" + member[at + 2 :])
        for source in [path, io.BytesIO(path.read_bytes())]:
            with pytest.raises(InputError, match="cut off or damaged"):
                corpus.count(source)


def test_parquet_and_arrow_files(corpus, texts, check):
    table = pa.table({"text": [*texts, None], "title": ["Chad"] * 3001})
    pq.write_table(table, corpus.folder / "a.parquet", row_group_size=700)
    check(corpus.folder / "a.parquet", threads=3)
    corpus.write("saved/state.json", "{}")
    for writer in (pa.ipc.new_file, pa.ipc.new_stream):
        with writer(corpus.folder / "saved/data-00000-of-00001.arrow", table.schema) as file:
            file.write_table(table, 500)
        check(corpus.folder / "saved")
    for path in [corpus.folder / "a.parquet", corpus.folder / "saved/data-00000-of-00001.arrow"]:
        with pytest.raises(InputError, match="cut off or damaged"):
            corpus.count(corpus.write("cut", path.read_bytes()[:-8]))


def test_python_objects(corpus, texts, check):
    check(text for text in texts)
    check({"text": text} for text in texts)
    check(pa.array(texts))
    check(pa.chunked_array([texts[:5], texts[5:]]))
    check(pa.table({"text": pa.array(texts, pa.string_view())}).to_reader(100))
    check(pa.table({"text": pa.array(texts).dictionary_encode()}))
    check([pa.table({"text": texts[:9]}), corpus.write("rest.txt", "\n".join(texts[9:]))])
    check(corpus.folder.joinpath(corpus.write("a/b.txt", "\n".join(texts)).parent).glob("*"))


def test_a_generator_stays_on_the_calling_thread(corpus):
    database = sqlite3.connect(":memory:")
    rows = database.execute("select 'Chad' union all select 'Chad and Mali'")
    assert corpus.found(corpus.count(row[0] for row in rows)) == {"Chad": 2, "Mali": 1}
    database.close()


def test_the_error_of_a_generator_comes_through(corpus):
    with pytest.raises(ZeroDivisionError):
        corpus.count(f"Chad {1 // (20_000 - n)}" for n in range(30_000))


def test_ids_are_the_same_in_every_format(corpus):
    record = {"id": 12, "text": "We left Chad."}
    pq.write_table(pa.Table.from_pylist([record]), corpus.folder / "a.parquet")
    for source in [corpus.folder / "a.parquet", corpus.write("a.jsonl", json.dumps(record))]:
        assert corpus.tables(corpus.count(source)) == corpus.tables(corpus.count([record]))


def test_half_a_surrogate_pair_is_no_error(corpus):
    path = corpus.write("a.jsonl", json.dumps({"text": "Chad \ud83d Mali"}))
    assert corpus.found(corpus.count(path)) == {"Chad": 1, "Mali": 1}


def test_json_files_that_were_joined_with_their_byte_order_marks(corpus):
    part = '{"text": "Chad\ufeff"}\r\n'.encode("utf-8-sig")
    assert corpus.found(corpus.count(corpus.write("a.jsonl", part * 3))) == {"Chad": 3}


def test_a_file_given_twice_counts_once(corpus):
    path = corpus.write("a/b.txt", "Chad")
    assert corpus.found(corpus.count([str(path), str(path.parent)])) == {"Chad": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Chad\n" * 9000 + b"C\xf4te\n", "line 9001: the text is not UTF-8"),
        ('{"text": "a"}\n' * 9000 + '{"text": "Ch', "line 9001: not JSON Lines"),
        ('{"text": "a"}\n{"text": 5}', "line 2: .*expected a string"),
        ('{"body": "a", "id": 1}', 'line 1: no field "text"; choose one of .*"body"'),
        ('[\n {"text": "a"}\n]', "line 1: not JSON Lines"),
        ('{"text": "a"}\n{"text": "b"}{"text": "c"}\n{"text": "d"}', "line 2: .*trailing"),
        (b"PK\x03\x04\0\0", "unpack it"),
    ],
    ids=range(7),
)
def test_bad_content_is_named_with_its_line(corpus, monkeypatch, content, message):
    monkeypatch.setattr(native, "SHARD_BYTES", 10_000)
    with pytest.raises(InputError, match=f"bad.*{message}"):
        corpus.count(corpus.write("bad", content))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing", "missing: no such file"),
        (["missing.txt", "some/folder"], "missing.txt: no such file"),
        ([], "no corpus"),
        (5, "not int"),
        (["Chad", 5], "item 2: expected text"),
        (pa.table({"body": ["Chad"]}), "no field 'text'"),
        (pa.table({"text": [1]}), "holds int64"),
        (pa.table({"text": [b"Chad", b"\xff"]}), "row 2: the text is not UTF-8"),
    ],
)
def test_bad_sources(corpus, source, message):
    with pytest.raises(InputError, match=message):
        corpus.count(source)


@pytest.mark.parametrize(
    ("name", "content"),
    [("b.xml.bz2", b""), ("b.gz", b"<html>404</html>"), ("b.jsonl.zst", b"\0\0\xfd")],
)
def test_a_failed_download_in_a_folder_is_not_passed_over(corpus, name, content):
    corpus.write("dl/a.txt", "Chad")
    with pytest.raises(InputError, match=name):
        corpus.count(corpus.write(f"dl/{name}", content).parent)


def test_a_faulty_first_record_is_not_taken_for_plain_text(corpus):
    stream = io.BytesIO(b'{"score": NaN, "title": "Chad", "text": "Mali"}\n')
    with pytest.raises(InputError, match="line 1: not JSON Lines"):
        corpus.count(stream)


def test_a_csv_file_is_not_silently_counted_whole(corpus, caplog):
    path = corpus.write("a.csv", "country,body\nChad,We left Mali.\n")
    with pytest.raises(InputError, match="plain text, which has no field 'body'"):
        corpus.count(path, text_field="body")
    assert corpus.found(corpus.count(path)) == {"Chad": 1, "Mali": 1}
    assert "a.csv: counted as plain text" in caplog.text


@pytest.mark.parametrize("manifest", ["summary.json", "repair.json"])
def test_an_audit_or_a_repair_that_was_saved_in_the_folder_is_not_counted(corpus, caplog, manifest):
    for name in (manifest, "entities.parquet", "report.html"):
        corpus.write(f"texts/repcore-audit/{name}", "Mali")
    assert corpus.found(corpus.count(corpus.write("texts/a.txt", "Chad").parent)) == {"Chad": 1}
    assert "repcore-audit" in caplog.text
