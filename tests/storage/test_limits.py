"""Small compressed files that unpack to far more than any limit. The limits are lowered."""

import gzip
import io
import zipfile

import openpyxl
import pyarrow as pa
import pytest

from repcore import InputError
from repcore.storage.tables import read_batches, read_table

LONG = "a" * 10_000


@pytest.fixture(autouse=True)
def _low_limits(monkeypatch):
    for name in (
        "columns.MAX_TABLE_BYTES",
        "files.MAX_BLANK_CHARACTERS",
        "workbooks.MAX_TABLE_BYTES",
    ):
        monkeypatch.setattr(f"repcore.storage.{name}", 1_000_000)
    monkeypatch.setattr("repcore.storage.workbooks.MAX_CELLS", 10_000)


@pytest.mark.parametrize(
    ("name", "start", "unit", "message"),
    [
        ("t.csv.gz", "name\n", "a", "line 2: over 16,000,000 characters"),
        ("t.csv.zst", "name,n\n", "a,1\n", "limit of 1,000 rows"),
        ("t.txt.gz", "", "a\n", "limit of 1,000 rows"),
        ("t.jsonl.zst", "", '"a"\n', "limit of 1,000 rows"),
        ("t.csv.gz", "name,n\n", f"a,{LONG}\n", "limit of 1,000,000 bytes"),
        ("t.jsonl.zst", "", f'"{LONG}"\n', "limit of 1,000,000 bytes"),
        ("t.csv.zst", "name,n\na,1\n", ",\n", "characters of empty rows"),
        ("t.txt.gz", "", "\n", "characters of empty rows"),
        ("t.csv.zst", 'name,n\na,"', f'{LONG}\n","', "line 2: a quoted cell does not end"),
    ],
    ids=lambda value: value[:12],
)
def test_a_text_is_refused_before_its_end_is_read(tmp_path, name, start, unit, message):
    def packed(text):
        raw = text.encode()
        return (
            gzip.compress(raw) if name.endswith(".gz") else pa.compress(raw, "zstd", asbytes=True)
        )

    # Whoever read on to the end would complain of the damage there.
    content = packed(start) + packed(unit * (1_000_000 // len(unit))) * 100 + b"damage"
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_table(tmp_path / name, ["name"], headerless=True, max_rows=1000)


def test_batches_of_long_rows_are_short(tmp_path, monkeypatch):
    monkeypatch.setattr("repcore.storage.tables._BATCH_BYTES", 500_000)
    (tmp_path / "t.txt").write_text(f"{LONG}\n" * 500)
    sizes = list(map(len, read_batches(tmp_path / "t.txt", ["text"], headerless=True)))
    assert sum(sizes) == 500
    assert max(sizes) < 150


SHARED = '<row><c t="s"><v>1</v></c></row>'


def workbook(path, rows, after=""):
    plain = io.BytesIO()
    openpyxl.Workbook().save(plain)
    header = '<row><c t="s"><v>0</v></c></row>'
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        parts = {name: source.read(name) for name in source.namelist()}
        parts["xl/sharedStrings.xml"] = f"<sst><si><t>name</t></si><si><t>{LONG}</t></si></sst>"
        parts["xl/worksheets/sheet1.xml"] = (
            f"<worksheet><sheetData>{header}{rows}</sheetData>{after}</worksheet>"
        )
        for name, content in parts.items():
            book.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("rows", "after", "message"),
    [
        ("<row/>" * 200_000, "", "unpacks to over the limit"),
        (SHARED * 200, "", "unpacks to over the limit"),
        ('<row r="900"><c r="Z900"><v>1</v></c></row>', "", "cells, in 900 rows and 26 columns"),
        (
            SHARED * 50,
            "<mergeCells>" + '<mergeCell ref="A2:A50"/>' * 300 + "</mergeCells>",
            "cells",
        ),
    ],
    ids=["long sheet", "one long text in many cells", "far cell", "overlapping merges"],
)
def test_a_workbook_is_refused(tmp_path, rows, after, message):
    with pytest.raises(InputError, match=f"t.xlsx.*{message}"):
        read_table(workbook(tmp_path / "t.xlsx", rows, after), ["name"])


def test_one_long_text_among_many_cells_is_no_bomb(tmp_path):
    path = workbook(tmp_path / "t.xlsx", SHARED + SHARED.replace("1", "0") * 500)
    assert len(read_table(path, ["name"])) == 501
