"""Spreadsheets: xlsx, xls and ods."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import python_calamine as calamine

from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.columns import MAX_TABLE_BYTES, Wanted, as_text, column_of
from repcore.storage.grids import HEAD_LINES, Record, columns_of, say_no_header, trimmed
from repcore.storage.rows import Rows

#: From the first to the last filled row and column, over all visible sheets.
MAX_CELLS = 20_000_000

_END_OF_SHARED_TEXT = re.compile(rb"</(?:\w+:)?si>")
_USE_OF_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})""")
_SHORTEST_USE = len('<c t="s"><v>0</v></c>')


def read_workbook(path: Path, wanted: Wanted) -> Iterator[Rows]:
    """The first visible sheet that has the wanted columns. A sheet is held in memory whole."""
    label, records, names = _sheet(path, wanted)
    positions, columns = columns_of(records, names, f"{label}, row")
    if positions:
        arrays = [column_of(list(map(_value, cells))) for cells in columns]
    yield Rows(pa.table(arrays, names), label, positions)


def _sheet(path: Path, wanted: Wanted) -> tuple[str, list[Record], Sequence[str]]:
    try:
        if zipfile.is_zipfile(path) and _unpacked_bytes(path) > MAX_TABLE_BYTES:
            raise InputError(f"{path}: it unpacks to over the limit of {MAX_TABLE_BYTES:,} bytes")
        sheets = {name: rows for name, rows in _visible_sheets(path) if rows}
    except (
        calamine.CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
        EOFError,
    ) as error:
        raise InputError(f"{path}: not a readable spreadsheet: {error}") from error
    if not sheets:
        raise InputError(f"{path}: the file is empty")

    def label(sheet: str) -> str:
        if len(sheets) == 1:
            return str(path)
        notice(f"{path}: of its {len(sheets)} sheets, only {sheet!r} is read")
        return f"{path}, sheet {sheet!r}"

    for name, records in sheets.items():
        for index, (_, cells) in enumerate(records[:HEAD_LINES]):
            if wanted.is_header(cells):
                header = [as_text(cell) for cell in trimmed(cells)]
                return label(name), records[index + 1 :], wanted.names(header, str(path))
    name, records = max(sheets.items(), key=lambda sheet: len(sheet[1]))
    marks = tuple(wanted.comments)
    records = [record for record in records if not str(record[1][0]).startswith(marks)] or records
    widest = max((trimmed(cells) for _, cells in records[:HEAD_LINES]), key=len)
    # Among several sheets only a header tells the data from a cover or a page of notes.
    if len(sheets) > 1:
        raise wanted.missing(widest, f"{path}, sheet {name!r}, the longest of {len(sheets)}")
    if not wanted.headerless or len(widest) != len(wanted.required):
        raise wanted.missing(widest, str(path))
    if wanted.may_be_list:
        say_no_header(str(path), wanted)
    return label(name), records, wanted.required


def _unpacked_bytes(path: Path) -> int:
    """Calamine copies a shared text into each of its cells, and aborts if memory runs out."""
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        size = sum(part.file_size for part in parts)
        if size > MAX_TABLE_BYTES:
            return size
        # Reading a part also shows that it is no longer than it claims.
        contents = {part.filename.lower(): archive.read(part) for part in parts}
    lengths = list(map(len, _END_OF_SHARED_TEXT.split(contents.get("xl/sharedstrings.xml", b""))))
    if max(lengths) * (size // _SHORTEST_USE) <= MAX_TABLE_BYTES:
        return size
    uses = (use for content in contents.values() for use in _USE_OF_SHARED_TEXT.finditer(content))
    return max(size, sum(lengths[int(use[1]) % len(lengths)] for use in uses))


def _visible_sheets(path: Path) -> Iterator[tuple[str, list[Record]]]:
    can_merge, cells = path.suffix.lower() != ".ods", 0
    with calamine.CalamineWorkbook.from_path(path) as book:
        for about in book.sheets_metadata:
            if about.visible != calamine.SheetVisibleEnum.Visible:
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=can_merge)
            merged = sheet.merged_cell_ranges if can_merge else []
            spanned = sum(min(last - first, sheet.height) for (first, _), (last, _) in merged)
            if (cells := cells + max(sheet.height * sheet.width, spanned)) > MAX_CELLS:
                raise InputError(
                    f"{path}, sheet {about.name!r}: more than the limit of {MAX_CELLS:,} cells, in "
                    f"{sheet.height:,} rows and {sheet.width:,} columns"
                )
            yield about.name, _filled_rows(sheet, merged)


def _filled_rows(sheet: calamine.CalamineSheet, merged: Sequence[Any]) -> list[Record]:
    if sheet.start is None:
        return []
    top, left = sheet.start
    grid: list[list[Any]] = sheet.to_python(preserve_errors=True)
    # A cell merged downwards, such as a region beside its members, holds for each of its rows.
    for (first, column), (last, _) in merged:
        if first >= top and 0 <= column - left < sheet.width:
            for cells in grid[first - top + 1 : last - top + 1]:
                cells[column - left] = grid[first - top][column - left]
    rows = enumerate(grid, top + 1)
    return [(number, cells) for number, cells in rows if cells.count("") < len(cells)]


def _value(cell: object) -> object:
    if isinstance(cell, float):
        # A spreadsheet keeps every number as a float.
        return int(cell) if cell.is_integer() else cell
    if isinstance(cell, calamine.CellError):
        return cell.value
    return None if cell == "" else cell
