import csv
import json

import numpy as np
import pyarrow as pa
import pytest

from repcore import InputError
from repcore.storage.tables import read_table
from repcore.storage.writer import table_writer, write_table

TEXTS = ["=1+1", "'=1", "@x", "-5 in Chad", "\tx", "-0.5", "'tis", 'a,"b";\nc', "é", "NA"]


@pytest.mark.parametrize("ending", ["parquet", "csv", "tsv", "jsonl", "csv.gz", "jsonl.zst"])
def test_batches_come_back_as_written(tmp_path, ending):
    table = pa.table({"text": TEXTS, "note": [None, "x"] * 5})
    with table_writer(tmp_path / f"t.{ending}") as write:
        write(table.slice(0, 3))
        write(table.slice(3))
    assert read_table(tmp_path / f"t.{ending}", ["text"]).table == table


def test_a_spreadsheet_finds_no_formula(tmp_path):
    table = pa.table({"=name": pa.array(TEXTS[:6]).dictionary_encode(), "n": [-1] * 6})
    write_table(table, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        names, numbers = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", "'=1+1", "''=1", "'@x", "'-5 in Chad", "'\tx", "-0.5")
    assert set(numbers[1:]) == {"-1"}


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 3)])
def test_vectors_survive_as_text(tmp_path, kind):
    matrix = np.random.default_rng(0).normal(size=(1500, 3)).astype(np.float32) ** 9
    table = pa.table({"vector": pa.array([None, *matrix.tolist()], kind), "n": range(1501)})
    write_table(table, tmp_path / "t.csv")
    write_table(table, tmp_path / "t.jsonl")
    cells = read_table(tmp_path / "t.csv", ["vector"]).table["vector"].to_pylist()
    lines = (tmp_path / "t.jsonl").read_text().splitlines()
    for vectors in ([c and json.loads(c) for c in cells], [json.loads(x)["vector"] for x in lines]):
        assert vectors[0] is None
        np.testing.assert_array_equal(np.array(vectors[1:], np.float32), matrix)


def test_json_lines_hold_maps_and_no_nan(tmp_path):
    spellings = pa.array([[("US", 2)]], pa.map_(pa.string(), pa.int64()))
    write_table(pa.table({"x": [float("nan")], "s": spellings}), tmp_path / "t.jsonl")
    assert (tmp_path / "t.jsonl").read_text() == '{"x":null,"s":{"US":2}}\n'


def test_a_failure_keeps_the_old_file(tmp_path):
    def interrupted():
        with table_writer(tmp_path / "t.csv") as write:
            write(pa.table({"a": [1]}))
            raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.csv", "old")]


@pytest.mark.parametrize("name", ["t.xlsx", "t", "t.parquet.gz", "t.csv.xz"])
def test_an_unknown_ending_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="must end in"):
        write_table(pa.table({"a": [1]}), tmp_path / name)
