"""Spreadsheets: xlsx, xls and ods."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.columns import Wanted, as_text, column_of
from repcore.storage.grids import HEAD_LINES, Record, column_batches, say_no_header, trimmed
from repcore.storage.rows import Rows


def read_workbook(path: Path, wanted: Wanted, batch_rows: int) -> Iterator[Rows]:
    """The first visible sheet that has the wanted columns. A sheet is held in memory whole."""
    label, records, names = _sheet(path, wanted)
    for positions, columns in column_batches(
        iter(records), names, f"{label}, row", len(records) or 1
    ):
        table = pa.table([_sheet_column(column) for column in columns], names)
        for start in range(0, len(positions), batch_rows):
            yield Rows(table.slice(start, batch_rows), label, positions[start : start + batch_rows])


def _sheet(path: Path, wanted: Wanted) -> tuple[str, list[Record], Sequence[str]]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            visible = [
                s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible
            ]
            sheets = {name: rows for name in visible if (rows := _filled_rows(book, name, path))}
    except CalamineError as error:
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
    widest = max((trimmed(cells) for _, cells in records[:HEAD_LINES]), key=len)
    # Among several sheets only a header tells the data from a cover or a page of notes.
    if len(sheets) > 1:
        raise wanted.missing(widest, f"{path}, sheet {name!r}, the longest of {len(sheets)}")
    if not wanted.headerless or len(widest) != len(wanted.required):
        raise wanted.missing(widest, str(path))
    if wanted.may_be_list:
        say_no_header(str(path), wanted)
    return label(name), records, wanted.required


def _filled_rows(book: CalamineWorkbook, name: str, path: Path) -> list[Record]:
    can_merge = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=can_merge)
    if sheet.start is None:
        return []
    top, left = sheet.start
    grid: list[list[Any]] = sheet.to_python(preserve_errors=True)
    # A cell merged downwards, such as a region beside its members, holds for each of its rows.
    for (first, column), (last, _) in sheet.merged_cell_ranges if can_merge else ():
        if first >= top and 0 <= column - left < sheet.width:
            for cells in grid[first - top + 1 : last - top + 1]:
                cells[column - left] = grid[first - top][column - left]
    rows = enumerate(grid, top + 1)
    return [(number, cells) for number, cells in rows if cells.count("") < len(cells)]


def _sheet_column(cells: Sequence[Any]) -> pa.Array:
    return column_of(list(map(_value, cells)))


def _value(cell: Any) -> Any:
    if isinstance(cell, float):
        # A spreadsheet keeps every number as a float.
        return int(cell) if cell.is_integer() else cell
    if isinstance(cell, CellError):
        return cell.value
    return None if cell == "" else cell
