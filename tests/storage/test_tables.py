import bz2
import csv
import gzip
import io
import json
import lzma
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, strategies as st

from repcore import InputError
from repcore.storage import files
from repcore.storage.tables import read_batches, read_table

CLEAN = {"name": ["Korea, South", "NA"], "code": ["007", None]}
PAIRS = {"first": ["he", "king"], "second": ["she", "queen"]}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        'name,code\n"Korea, South",007\nNA,\n',
        '\ufeffNAME ,code\r\n"Korea, South",007\r\nNA,',
        'name,code\r"Korea, South",007\rNA,\r',
        'name, code\n"Korea, South", "007"\nNA,\n',
        "name;code\nKorea, South;007\nNA;\n",
        "sep=;\nname;code\nKorea, South;007\nNA;\n",
        "name\tcode\nKorea, South\t007\nNA\t\n",
        "name|code\nKorea, South|007\nNA|\n",
        "My list, 2020;;\n;;\nName;code;\n\nKorea, South;007;\n;;\nNA;;\n\n",
        "name;code\nKorea, South;007\nname;code\nNA;\n",
        "\n" * 200 + "name;code\nKorea, South;007\nNA;\n",
    ],
)
def test_ways_of_saving_give_the_clean_table(saved, text):
    assert read_table(saved(text), ["name"]).table.to_pydict() == CLEAN


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda raw: pa.compress(raw, "zstd", asbytes=True),
}


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_compressed_files_are_read_whole_or_refused(saved, ending):
    line = json.dumps({"name": "Peru"}).encode() + b"\n"
    packed = COMPRESSORS[ending](line * 3)
    assert len(read_table(saved(packed * 2, f"t.jsonl.{ending}"), ["name"])) == 6
    with pytest.raises(InputError, match=f"t.jsonl.{ending}"):
        read_table(saved(packed[:-5], f"t.jsonl.{ending}"), ["name"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "the file is empty"),
        ("t.csv", "name,gdp\n", "there are no rows"),
        ("t.csv", "country,gdp\nPeru,1\n", "no column is called 'name'; found 'country', 'gdp'"),
        ("t.txt", "country,gdp\nPeru,1\n", "no column is called 'name'"),
        ("t.csv", "name,Name\nPeru,Chad\n", "two columns are called 'name'"),
        ("t.csv", "name,gdp\nPeru,1\n\nChad,1,5\n", "line 4: expected 2 cells, found 3"),
        ("t.csv", "name\nPeru,1\nChad,2\n", "line 2: expected 1 cell, found 2"),
        ("t.csv", 'name,gdp\n"a\nb",1\nChad\n', "line 4: expected 2 cells, found 1"),
        ("t.csv", 'gdp,name\n1,"Peru\n2,Chad\n', "line 2: a quoted cell does not end"),
        ("t.csv", 'gdp,name\n1,"Big" Apple\n', "line 2: a quoted cell does not end"),
        ("t.csv", "name\nPeru\nCôte\n".encode("cp1252"), "line 3: .* not UTF-8"),
        ("t.csv", "name\nPeru\n".encode("utf-16"), "line 1: .* not UTF-8"),
        ("t.jsonl", '{"name": "Peru"}\n\n{"name": "Ch', "line 3: expected one JSON value"),
        ("t.jsonl", "[" * 100_000, "line 1: expected one JSON value"),
        ("t.jsonl", '{"name": "\\ud800"}', "half of a character"),
        ("t.json", '["Peru", "Chad"]', "line 1: expected 'name'"),
        ("t.parquet", "name\nPeru\n", "cannot be read"),
        ("t.xlsx", "name\nPeru\n", "not a readable spreadsheet"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_faults_name_the_file_the_place_and_the_cause(saved, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_table(saved(content, name), ["name"], ["aliases"], headerless=True)


def test_missing_files_folders_and_other_objects(tmp_path):
    for source, message in [(tmp_path / "x", "no such"), (tmp_path, "folder"), (3, "not int")]:
        with pytest.raises(InputError, match=message):
            read_table(source, ["name"])


def test_limits(saved, monkeypatch):
    with pytest.raises(InputError, match="limit of 2 rows"):
        read_table(["a", "b", "c"], ["name"], max_rows=2)
    long = "word " * 100_000
    assert read_table(saved(f"text,n\n{long},1\n"), ["text"]).table["text"][0].as_py() == long
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(InputError, match="line 2: over 100 characters"):
        read_table(saved(f"text\n{long}\n"), ["text"])


SENTENCES = ['"Go," he said; I left.', "Yes, text, and more.", "  Chad is dry. "]


@pytest.mark.parametrize(
    ("name", "header"), [("s.txt", ""), ("s.txt", "Text\n"), ("s.csv", "text\n")]
)
def test_one_column_keeps_its_commas_and_quotes(saved, name, header):
    rows = read_table(saved(header + "\r\n\n".join(SENTENCES), name), ["text"], headerless=True)
    assert rows.texts("text", strip=False).to_pylist() == SENTENCES
    assert rows.place(2).endswith(f"{name}, line {5 + bool(header)}")


def test_tab_separated_text_need_not_quote(saved):
    path = saved("text\tn\n" + "".join(f"{text}\t1\n" for text in SENTENCES), "s.tsv")
    assert read_table(path, ["text"]).table["text"].to_pylist() == SENTENCES


def test_one_column_saved_with_empty_neighbours(saved):
    rows = read_table(saved("Peru,,\n,,\nChad,,\n"), ["name"], headerless=True)
    assert rows.table.to_pydict() == {"name": ["Peru", "Chad"]}


@pytest.mark.parametrize("mark", [",", ";", "\t", " ", ", "])
def test_pairs_need_no_header(saved, mark):
    path = saved(f"he{mark}she\n\nking{mark}queen\n", "pairs.txt")
    assert read_table(path, list(PAIRS), headerless=True).table.to_pydict() == PAIRS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"one\ntwo\n")))
    assert read_table("-", ["text"], headerless=True).table["text"].to_pylist() == ["one", "two"]
    assert not sys.stdin.closed


@given(
    st.lists(st.text(st.sampled_from('ab ,;|\t"\n\ré')).filter(str.strip), min_size=1),
    st.sampled_from(",;\t"),
    st.integers(1, 4),
)
@example([" a leading space"], ",", 1)
def test_what_pythons_csv_writes_is_read_back(tmp_path_factory, texts, mark, batch_rows):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=mark).writerows([("n", "text"), *enumerate(texts)])
    batches = list(read_batches(path, ["text"], batch_rows=batch_rows))
    assert max(map(len, batches)) <= batch_rows
    assert [text for batch in batches for text in batch.table["text"].to_pylist()] == texts


CELLS = [
    "a",
    "é b",
    "",
    " ",
    "name",
    '"q"',
    '"a,;\tb"',
    '"x\ny"',
    '"a""b"',
    'a"b',
    '"open',
    "\ufeffa",
]


@given(
    st.lists(st.lists(st.sampled_from(CELLS[:2] * 8 + CELLS), min_size=2, max_size=2), min_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(8, 40),
)
def test_neither_the_parser_nor_the_blocks_change_a_table(tmp_path_factory, rows, mark, end, size):
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_bytes("".join(mark.join(row) + end for row in [["name", "a"], *rows]).encode())

    def outcome(target, value):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(target, value)
            try:
                found = read_table(path, ["name"])
            except InputError as error:
                return str(error)
            return found.table.to_pydict(), list(found.positions)

    by_python_alone = outcome("repcore.storage.delimited._Parser._grid", lambda *_: None)
    assert outcome("repcore.storage.files._BLOCK_CHARACTERS", size) == by_python_alone


def test_files_that_were_joined_with_their_byte_order_marks(saved):
    for name, part in [("t.csv", '"name","n"\nPeru,1\n'), ("t.jsonl", '{"name": "Peru"}\n')]:
        rows = read_table(saved(part.encode("utf-8-sig") * 2, name), ["name"])
        assert rows.table["name"].to_pylist() == ["Peru", "Peru"]


def test_pairs_beside_a_third_column_are_not_split_at_their_spaces(saved):
    with pytest.raises(InputError, match="no column is called 'first'"):
        read_table(saved("old man,boy,1\nold woman,girl,2\n"), list(PAIRS), headerless=True)
    rows = read_table(saved("sep=;\nhe;she\nking;queen\n"), list(PAIRS), headerless=True)
    assert rows.table.to_pydict() == PAIRS


def test_spreadsheets(tmp_path, caplog):
    rows = [
        [None, "Title"],
        [],
        [None, "Name", "gdp", "id"],
        [None, "NA", 1.234, 7],
        [],
        [None, 1984],
    ]
    found = read_table(workbook(tmp_path / "t.xlsx", About=[["Read me"]], Data=rows), ["name"])
    assert found.table.to_pydict() == {
        "name": ["NA", "1984"],
        "gdp": [1.234, None],
        "id": [7, None],
    }
    assert found.place(1).endswith("t.xlsx, sheet 'Data', row 6")
    assert "only 'Data' is read" in caplog.text
    path = workbook(tmp_path / "p.xlsx", Pairs=zip(*PAIRS.values(), strict=True))
    assert read_table(path, list(PAIRS), headerless=True).table.to_pydict() == PAIRS


def test_a_cover_sheet_is_not_taken_for_a_list(tmp_path):
    data = [["Language", "Family"], ["Dutch", "Germanic"]]
    path = workbook(tmp_path / "t.xlsx", About=[["Read me"]], Data=data)
    with pytest.raises(InputError, match=r"sheet 'Data'.* called 'name'; found 'Language'"):
        read_table(path, ["name"], headerless=True)


def test_merged_and_faulty_cells(tmp_path):
    path = workbook(
        tmp_path / "t.xlsx", Data=[["name", "region", "gdp"], ["A", "x", 1], ["B", None, "#DIV/0!"]]
    )
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("B2:B3")
    book.save(path)
    rows = read_table(path, ["name"])
    assert rows.table["region"].to_pylist() == ["x", "x"]
    with pytest.raises(InputError, match="row 3: '#DIV/0!' in 'gdp' is not a number"):
        rows.typed("gdp")


@pytest.mark.parametrize("kept_bytes", [0, 10_000])
def test_json_lines_keep_one_schema_and_their_values(saved, monkeypatch, kept_bytes):
    monkeypatch.setattr("repcore.storage.records.MAX_KEPT_BYTES", kept_bytes)
    records = [
        {"Text": "a", "late": None, "mixed": 1, "score": 1, "day": "2020-01-01"},
        {"Text": "b", "late": [1], "mixed": "x", "score": 0.5, "new": True},
    ]
    path = saved("\n".join(map(json.dumps, records)), "t.jsonl")
    first, second = read_batches(path, ["text"], batch_rows=1)
    assert first.table.schema == second.table.schema
    assert pa.concat_tables([first.table, second.table]).to_pydict() == {
        "text": ["a", "b"],
        "late": [None, [1]],
        "mixed": ["1", "x"],
        "score": [1.0, 0.5],
        "day": ["2020-01-01", None],
        "new": [None, True],
    }


def test_parquet_passes_other_columns_through(tmp_path):
    table = pa.table({"TEXT": list("abc"), "Id": pa.array([1, 2, 3], pa.int8()), "v": [[1.0]] * 3})
    pq.write_table(table, tmp_path / "t.parquet")
    batches = list(read_batches(tmp_path / "t.parquet", ["text"], batch_rows=2))
    assert pa.concat_tables(b.table for b in batches) == table.rename_columns(["text", "Id", "v"])
    assert batches[1].place(0).endswith("t.parquet, row 3")


@pytest.mark.parametrize(
    "source",
    [
        PAIRS,
        pa.table(PAIRS),
        pa.table(PAIRS).to_reader(),
        pd.DataFrame(PAIRS, index=[7, 3]),
        pl.DataFrame(PAIRS),
        pl.DataFrame(PAIRS, schema_overrides={"first": pl.Categorical}),
        [("he", "she"), ["king", "queen"]],
        np.array([["he", "she"], ["king", "queen"]]),
        pa.table(PAIRS).to_pylist(),
    ],
    ids=lambda source: type(source).__name__,
)
def test_python_tables(source):
    rows = read_table(source, list(PAIRS))
    assert rows.table.to_pydict() == PAIRS
    assert rows.texts("first").to_pylist() == PAIRS["first"]


@pytest.mark.parametrize("kind", [list, set, iter, np.array, pd.Series, pl.Series, pa.array])
def test_python_lists(kind):
    rows = read_table(kind(["a", "b"]), ["text"], ["start", "end"])
    assert rows.table.to_pydict() == {"text": ["a", "b"]}
    assert rows.place(1) == "the list, item 2"


def test_tuples_fill_all_optional_columns_or_none():
    rows = read_table([("Peru won", 0, 4), "Chad"], ["text"], ["start", "end"])
    assert rows.integers("end").to_pylist() == [4, None]
    with pytest.raises(InputError, match="item 1: expected 'text'"):
        read_table([("Peru won", 0)], ["text"], ["start", "end"])


@given(st.text("aé\r\n\u2028", max_size=30), st.integers(1, 5))
def test_lines_are_whole_across_chunks(tmp_path_factory, text, size):
    path = tmp_path_factory.mktemp("lines") / "t.txt"
    path.write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_BLOCK_CHARACTERS", size)
        lines = list(files.text_lines(path))
    assert lines == [line.decode() for line in text.encode().splitlines(keepends=True)]
