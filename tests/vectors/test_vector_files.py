import gzip
import pickle
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, strategies as st

import repcore
from repcore import InputError, WordVectors, load_vectors

WORDS, ROWS = ["cat", "Straße", "42"], [[0.5, -1.0], [2.0, 1e-3], [0.0, 7.0]]
LINES = ["cat 0.5 -1", "Straße 2.0 1e-3", "42 0 7"]


def binary(words=WORDS, rows=ROWS, end=b"", count=None):
    keys = [word if isinstance(word, bytes) else word.encode() for word in words]
    body = (
        key + b" " + struct.pack("<2f", *row) + end for key, row in zip(keys, rows, strict=True)
    )
    return f"{count or len(words)} 2\n".encode() + b"".join(body)


def text(*lines, end="\n"):
    return "".join(line + end for line in lines).encode()


@pytest.fixture
def read(tmp_path):
    def load(content, name="vectors.txt", **settings):
        (tmp_path / name).write_bytes(content)
        return load_vectors(tmp_path / name, **settings)

    return load


def random_vectors(rows, dimension):
    matrix = np.random.default_rng(rows).normal(size=(rows, dimension))
    return WordVectors([f"wört{row}" for row in range(rows)], matrix)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", text(*LINES)),
        ("word2vec.txt", text("3 2", *LINES)),
        ("fasttext.vec", text("3 2", *LINES, end=" \n")),
        ("windows.txt", b"\xef\xbb\xbf" + text("3 2", *LINES, end="\r\n")),
        ("unfinished.txt", text(*LINES).rstrip()),
        ("loose.txt", text("", *LINES, "", end=" \n\n").replace(b" ", b"  ")),
        ("tabs.tsv", text(*LINES).replace(b" ", b"\t")),
        ("packed.vec.gz", gzip.compress(text("3 2", *LINES))),
        ("members.txt.gz", gzip.compress(text(LINES[0])) + gzip.compress(text(*LINES[1:]))),
        ("bare.bin", binary()),
        ("lines.bin", binary(end=b"\n")),
        ("packed.bin.gz", gzip.compress(binary())),
        ("misnamed.txt", binary()),
        ("misnamed.bin", text("3 2", *LINES)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_form_gives_the_same_vectors(read, name, content):
    assert read(content, name) == WordVectors(WORDS, ROWS)
    assert read(content, name, limit=2) == WordVectors(WORDS[:2], ROWS[:2])


@pytest.mark.parametrize("header", [["2 2"], []])
@pytest.mark.parametrize("key", ["New Zealand", "New\xa0Zealand", ". . .", "a\x85b", "to infinity"])
def test_a_key_may_hold_spaces(read, header, key):
    vectors = read(text(*header, "x 0 1", f"{key} 1 0"))
    assert vectors.words == ("x", key)
    assert vectors[key].tolist() == [1, 0]


def test_a_key_may_end_in_a_whole_number(read):
    assert read(text("Apollo 11 0.5 0.5", "a 0.1 0.2", "b 0.3 0.4")).words[0] == "Apollo 11"


def test_the_binary_writer_refuses_a_space(read, tmp_path):
    vectors = read(text("New Zealand 1 0"))
    with pytest.raises(InputError, match=r'out.bin: the key "New Zealand" holds a space'):
        vectors.save(tmp_path / "out.bin")
    assert not (tmp_path / "out.bin").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (binary(["a", "é".encode()[:1], "c"]), "row 2: the key .* is not valid UTF-8"),
        (b"a 1 2\ncaf\xc3 1 2\n", "line 2: the key .* is not valid UTF-8"),
        (text("3 2", "a 1 2", "b 1", "c 1 2"), "line 3: expected 2 numbers .* found 1"),
        (text("2 2", "a 1", "é 1 2"), "line 2: expected 2 numbers .* found 1"),
        (text("a 0.1 0.2", "b 0.1 0.2 0.3"), "line 2: expected 2 numbers .* found 3"),
        (text("a 1 2", "b 1 nan"), "line 2: the vector holds NaN"),
        (text("a 1 2", "b 1 1e30"), "line 2: the vector holds 1e30"),
        (text("1 2", "a 1,5 2"), 'line 2: "1,5" is not a number'),
        (binary(rows=[[0, 1], [float("inf"), 0], [0, 1]]), "row 2: the vector holds inf"),
        (binary(count=10**12), "line 1: the header promises 1000000000000 rows"),
        (binary(count=10**8), "row 4: the file is cut off"),
        (binary()[:-3], "row 3: the file is cut off"),
        (binary(count=2), "row 3: the file goes on"),
        (text("1 65537", "a" + " 1" * 65_537), "line 1: vectors must have 1 to 65536 dimensions"),
        (b"", "the file holds no vectors"),
        (b"version https://example.org/spec\nsize large\n", "line 1: this is not a vector file"),
        (struct.pack("<2i", 793712314, 12), "this is a fastText model.* Use its .vec file"),
        (gzip.compress(binary()), "this is compressed .* Add .gz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=f"bad.bin: {message}"):
        read(content, "bad.bin")


def test_a_pickle_is_never_opened(read, tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    with pytest.raises(InputError, match=r"a Python pickle.*save_word2vec_format"):
        read(pickle.dumps(Touches()), "vectors.kv")
    assert not (tmp_path / "touched").exists()


def test_a_cut_off_archive_is_no_shorter_vocabulary(read):
    with pytest.raises(InputError, match=r"cut.txt.gz: cannot be read"):
        read(gzip.compress(text(*LINES))[:-6], "cut.txt.gz")


def test_the_first_of_a_repeated_key_wins(read, caplog):
    vectors = read(text("a 1 2", "b 3 4", "a 5 6", "c 7 8"))
    assert vectors == WordVectors("abc", [[1, 2], [3, 4], [7, 8]])
    assert "row 3 repeats the key 'a'" in caplog.text


@pytest.mark.parametrize(
    "name",
    ["v.bin", "v.txt", "v.glove", "v.parquet", "v.vec.gz", "v.bin.bz2", "v.txt.zst", "v.bin.xz"],
)
def test_what_is_written_reads_back_exactly(tmp_path, name, monkeypatch):
    monkeypatch.setattr("repcore.vectors.files._WRITE_VALUES", 700)
    vectors = random_vectors(2100, 7)
    vectors.save(tmp_path / name)
    assert load_vectors(tmp_path / name) == vectors
    assert load_vectors(tmp_path / name, limit=2050).words == vectors.words[:2050]


@pytest.mark.parametrize("name", ["v.bin", "v.glove"])
def test_a_file_of_many_blocks(tmp_path, name):
    vectors = random_vectors(12_000, 300)
    vectors.save(tmp_path / name)
    assert load_vectors(tmp_path / name, threads=1) == vectors
    assert load_vectors(tmp_path / name, threads=3) == vectors


@given(
    st.dictionaries(
        st.text(" \t\n\r\xa0é1.-ae", max_size=6),
        st.lists(st.floats(-(2.0**40), 2.0**40, width=32), min_size=2, max_size=2),
        min_size=1,
    ),
    st.sampled_from(["v.bin", "v.txt", "v.glove", "v.parquet"]),
)
@example({"": [0.0, 0.0]}, "v.glove")
@example({"1 1": [0.0, 0.0]}, "v.glove")
@example({"1\r1": [0.0, 0.0]}, "v.glove")
def test_any_key_survives_or_is_refused(tmp_path_factory, rows, name):
    path, vectors = tmp_path_factory.mktemp("keys") / name, load_vectors(rows)
    try:
        vectors.save(path)
    except InputError:
        assert name != "v.parquet"
        assert not path.exists()
    else:
        assert load_vectors(path) == vectors


@pytest.mark.parametrize("name", ["v.bin", "v.txt", "v.glove", "v.bin.gz", "v.vec.bz2"])
def test_gensim_and_repcore_read_each_other(tmp_path, name):
    keyed_vectors = pytest.importorskip("gensim.models").KeyedVectors
    vectors, path = random_vectors(50, 9), str(tmp_path / name)
    vectors.save(path)
    theirs = keyed_vectors.load_word2vec_format(
        path, binary=".bin" in name, no_header="glove" in name
    )
    assert load_vectors(theirs) == vectors
    assert np.shares_memory(load_vectors(theirs).matrix, theirs.vectors)
    theirs.save_word2vec_format(path, binary=".bin" in name, write_header="glove" not in name)
    assert load_vectors(path) == vectors


def test_gensim_gets_its_own_copy(tmp_path):
    pytest.importorskip("gensim")
    vectors = WordVectors(["a", "New York", "c"], [[2, 0], [3, 1], [0, 4]])
    keyed = vectors.to_gensim()
    assert keyed.most_similar("a", topn=1)[0][0] == "New York"
    keyed.save_word2vec_format(tmp_path / "again.txt")
    assert load_vectors(tmp_path / "again.txt") == vectors
    keyed.unit_normalize_all()
    assert vectors["a"].tolist() == [2, 0]


def test_vectors_in_memory():
    expected = WordVectors(WORDS, ROWS)
    table = pa.table({"token": WORDS, "embedding": ROWS})
    for source in ((WORDS, np.array(ROWS)), dict(zip(WORDS, ROWS, strict=True)), table):
        assert load_vectors(source) == expected
    assert np.shares_memory(load_vectors(expected.to_arrow()).matrix, expected.matrix)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ((["a"], [[1, 2], [3, 4]]), "1 words but 2 vectors"),
        ({"a": [1, 2], "b": [np.nan, 0]}, "row 2: the vector of 'b' holds nan"),
        ({"a": [1, 2], "b": [1]}, "not a matrix of numbers"),
        (pa.table({"word": ["a", None], "vector": [[1], [2]]}), "row 2: a word must be text"),
        (pa.table({"word": ["a"], "x": [1]}), "expected a column 'word'"),
        (np.eye(2), "an array has no words"),
        ((None, None), "the words must be a list, not NoneType"),
        ((["a"], None), "must be a matrix"),
        ({"a": [1], "caf\udcc3": [2]}, "row 2: the word .* holds half of a character"),
        ("glove.6B.50d.txt", "no such file"),
        ("./vectors", "no such file"),
    ],
)
def test_unusable_sources(source, message):
    with pytest.raises(InputError, match=message):
        load_vectors(source)


def test_a_later_parquet_version_is_refused(tmp_path):
    table = WordVectors(WORDS, ROWS).to_arrow()
    pq.write_table(
        table.replace_schema_metadata({"repcore.vectors.version": "2"}), tmp_path / "v.parquet"
    )
    with pytest.raises(InputError, match="a later release"):
        load_vectors(tmp_path / "v.parquet")


def test_look_up_is_exact_unless_there_are_no_capitals():
    cased, uncased = (
        WordVectors(["Paris", "rose"], np.eye(2)),
        WordVectors(["<UNK>", "café"], np.eye(2)),
    )
    assert "paris" not in cased
    assert "Rose" not in cased._select(["rose"])
    assert uncased["Café"].tolist() == uncased["cafe\u0301"].tolist() == [0, 1]


def test_neighbors_are_exact_or_nearly_so():
    generator = np.random.default_rng(0)
    matrix = generator.normal(size=(60, 16)).repeat(50, 0) + 0.3 * generator.normal(size=(3000, 16))
    vectors = WordVectors(map(str, range(3000)), matrix)
    asked = vectors.words[::100]
    units = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    expected = np.argsort(-units[::100] @ units.T)[:, 1:6].astype(str).ravel()
    assert repcore.neighbors(vectors, asked, top=5)["neighbor"].to_pylist() == expected.tolist()
    rough = repcore.neighbors(vectors, asked, top=5, approximate=True)["neighbor"].to_pylist()
    assert np.mean(expected == rough) > 0.9


def test_the_neighbors_command(cli, tmp_path):
    (tmp_path / "v.txt").write_bytes(text("nurse 1 0", "[red] 1 1", "zero 0 0"))
    shown = cli("neighbors", "v.txt", "nurse", "-k", "1").out
    assert shown.splitlines()[-1].split() == ["nurse", "1", "[red]", "0.707"]
    assert "did you mean 'nurse'?" in cli("neighbors", "v.txt", "nurses").err
    assert "is zero" in cli("neighbors", "v.txt", "zero").err


def test_keys_that_are_numbers_can_be_asked_for_as_numbers():
    assert repcore.neighbors(([7, 8], ROWS[:2]), [7])["neighbor"].to_pylist() == ["8"]


@pytest.mark.parametrize("header", [b"", b"2 2\r"])
def test_lines_that_end_in_a_carriage_return_alone_are_not_one_key(tmp_path, header):
    (tmp_path / "v.txt").write_bytes(header + b"he 1.5 0.5\rshe 0.5 1.5\r")
    with pytest.raises(InputError, match=r"v\.txt: line 1 ends in a carriage return alone"):
        load_vectors(tmp_path / "v.txt")
