"""Text files and spreadsheets: grids of cells in which the table has yet to be found."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.columns import Wanted, as_text, column_of
from repcore.storage.files import MAX_LINE_CHARACTERS, batched, text_lines
from repcore.storage.rows import Rows
from repcore.storage.writer import FORMULA

# The header is looked for in this many lines, which leaves room for any title and notes above it.
HEAD_LINES = 100

_SEPARATORS = ("\t", ",", ";", "|")
# Stands in for the separator of a table with one column, whose commas are its own.
_NO_SEPARATOR = "\x1f"

Record = tuple[int, Sequence[Any]]


def read_text(path: Path, ending: str, wanted: Wanted, batch_rows: int) -> Iterator[Rows]:
    lines = text_lines(path)
    head = list(islice(lines, HEAD_LINES))
    if not any(map(str.strip, head)):
        head.extend(_through_first_filled(lines))
    is_table = ending in (".csv", ".tsv")
    start, separator, header = _layout(head, wanted, is_table, str(path))
    body = chain(head[start:], lines)
    if separator is None:
        yield from _items(body, start, str(path), wanted.required[0], batch_rows)
        return
    records = _records(body, separator, start, str(path))
    # The writer quotes its header, and puts an apostrophe before whatever looks like a formula.
    guarded = header and head[start].startswith('"')
    names = wanted.names(_trimmed(next(records)[1]), str(path)) if header else wanted.required
    for positions, columns in _columns(records, names, f"{path}, line", batch_rows):
        cells = [_nulled(pa.array(column, pa.string())) for column in columns]
        if guarded:
            cells = [
                pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1") for column in cells
            ]
        yield Rows(pa.table(cells, names), str(path), positions, "line", separator in ";\t")


def read_workbook(path: Path, wanted: Wanted, batch_rows: int) -> Iterator[Rows]:
    """The first visible sheet that has the wanted columns. A sheet is held in memory whole."""
    label, records, names = _sheet(path, wanted)
    for positions, columns in _columns(iter(records), names, f"{label}, row", len(records) or 1):
        table = pa.table([_sheet_column(column) for column in columns], names)
        for start in range(0, len(positions), batch_rows):
            yield Rows(table.slice(start, batch_rows), label, positions[start : start + batch_rows])


def _through_first_filled(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        yield line
        if line.strip():
            return


def _layout(
    head: list[str], wanted: Wanted, is_table: bool, label: str
) -> tuple[int, str | None, bool]:
    """The line where the table starts, its separator (None for a list), and if it has a header."""
    filled = {number: line for number, line in enumerate(head) if line.strip()}
    if not filled:
        raise InputError(f"{label}: the file is empty")
    first = next(iter(filled))
    for number, line in filled.items():
        if re.fullmatch(r"sep=.\s*", line):
            continue
        # Further down a list of sentences, "a name, text, or both" is no header.
        in_prose = wanted.may_be_list and not is_table and number > first
        splits = {mark: _split(line, mark) for mark in ("\t" if in_prose else _SEPARATORS)}
        headers = {mark: cells for mark, cells in splits.items() if wanted.is_header(cells)}
        if headers:
            mark = max(headers, key=lambda mark: len(headers[mark]))
            if len(headers[mark]) > 1:
                return number, mark, True
            if not in_prose:
                below = [text for place, text in filled.items() if place > number]
                return (
                    (number, _lone_separator(below), True)
                    if is_table
                    else (number + 1, None, False)
                )

    def widths(mark: str) -> list[int]:
        return [len(_trimmed(_split(line, mark))) for line in filled.values()]

    if wanted.may_be_list and not is_table:
        if not any(_looks_separated(list(filled.values()), mark) for mark in _SEPARATORS):
            return 0, None, False
    elif wanted.may_be_list:
        if all(2 * sum(width > 1 for width in widths(mark)) < len(filled) for mark in _SEPARATORS):
            _say_no_header(label, wanted)
            return 0, _lone_separator(list(filled.values())), False
    elif wanted.headerless:
        fits = {mark: widths(mark).count(len(wanted.required)) for mark in (*_SEPARATORS, " ")}
        for mark, count in fits.items():
            if 2 * count >= len(filled):
                return 0, mark, False
    splits_of_all = (_split(line, mark) for line in filled.values() for mark in _SEPARATORS)
    raise wanted.missing(max(map(_trimmed, splits_of_all), key=len), label)


def _looks_separated(lines: list[str], mark: str) -> bool:
    """In prose and in names, a space follows the mark: "Korea, South"."""
    counts = {len(re.findall(rf"\S{re.escape(mark)}\S", line)) for line in lines}
    return len(lines) > 1 and len(counts) == 1 and counts != {0}


def _lone_separator(lines: list[str]) -> str:
    """One column keeps its commas, unless every line shows that there are further cells."""
    for mark in _SEPARATORS:
        if _looks_separated(lines, mark) or all(
            line.strip("\r\n").endswith(mark) for line in lines
        ):
            return mark
    return _NO_SEPARATOR


def _say_no_header(label: str, wanted: Wanted) -> None:
    notice(f"{label}: no header says {wanted.required[0]!r}, so the first row is read as data")


def _split(line: str, separator: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    return next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True))


def _trimmed(cells: Sequence[Any]) -> Sequence[Any]:
    end = len(cells)
    while end and not str(cells[end - 1]).strip():
        end -= 1
    return cells[:end]


def _items(
    lines: Iterable[str], skipped: int, label: str, name: str, batch_rows: int
) -> Iterator[Rows]:
    filled = (
        (number, line) for number, line in enumerate(lines, skipped + 1) if not line.isspace()
    )
    for batch in batched(filled, batch_rows):
        items = pc.utf8_rtrim(pa.array([line for _, line in batch], pa.string()), "\r\n")
        yield Rows(pa.table([items], [name]), label, [number for number, _ in batch], "line")


def _records(lines: Iterable[str], separator: str, skipped: int, label: str) -> Iterator[Record]:
    # Arrow's reader is faster, but it drops a stray quote, or swallows the lines after an
    # unclosed one, without a word.
    latest = ""

    def remembered() -> Iterator[str]:
        nonlocal latest
        for latest in lines:  # noqa: UP028
            yield latest

    quotes_are_optional = separator in ("\t", _NO_SEPARATOR)
    reader = csv.reader(
        remembered(), delimiter=separator, strict=True, skipinitialspace=not quotes_are_optional
    )
    number = skipped + 1
    while True:
        try:
            for cells in reader:
                yield number, cells
                number = skipped + reader.line_num + 1
            return
        except csv.Error as error:
            if not quotes_are_optional or number != skipped + reader.line_num:
                raise InputError(
                    f"{label}, line {number}: a quoted cell does not end where it should; "
                    'inside one, write a quotation mark twice ("")'
                ) from error
            yield number, latest.rstrip("\r\n").split(separator)
            number += 1


def _columns(
    records: Iterator[Record], names: Sequence[str], place: str, batch_rows: int
) -> Iterator[tuple[list[int], list[list[Any]]]]:
    """Batches of row numbers and columns, without empty rows and repeats of the header."""
    width = len(names)
    header = [name.lower() for name in names]

    def checked() -> Iterator[Record]:
        for record in records:
            number, cells = record
            lead = str(cells[0]).strip().lower() if cells else ""
            if not lead and not _trimmed(cells):
                continue
            if len(cells) != width and (len(cells) < width or len(_trimmed(cells)) > width):
                hint = "; put quotes around a cell that holds the separator"
                raise InputError(
                    f"{place} {number}: expected {width} cells, found {len(cells)}"
                    + (hint if len(cells) > width and place.endswith("line") else "")
                )
            # With one column, a row that equals the header may well be an item.
            is_repeat = width > 1 and lead == header[0]
            if not is_repeat or [str(cell).strip().lower() for cell in cells[:width]] != header:
                yield record

    for batch in batched(checked(), batch_rows):
        columns = [[cells[index] for _, cells in batch] for index in range(width)]
        yield [number for number, _ in batch], columns


def _nulled(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _sheet(path: Path, wanted: Wanted) -> tuple[str, list[Record], Sequence[str]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets: dict[str, list[Record]] = {}
    try:
        with CalamineWorkbook.from_path(path) as book:
            for about in book.sheets_metadata:
                if about.visible == SheetVisibleEnum.Visible:
                    sheet = book.get_sheet_by_name(about.name)
                    margin = sheet.start[1] if sheet.start else 0
                    rows = enumerate(sheet.to_python(skip_empty_area=False), 1)
                    if filled := [(n, cells[margin:]) for n, cells in rows if _trimmed(cells)]:
                        sheets[about.name] = list(filled)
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
                header = [as_text(cell) for cell in _trimmed(cells)]
                return label(name), records[index + 1 :], wanted.names(header, str(path))
    name, records = next(iter(sheets.items()))
    widest = max((_trimmed(cells) for _, cells in records[:HEAD_LINES]), key=len)
    if not wanted.headerless or len(widest) != len(wanted.required):
        raise wanted.missing(widest, str(path))
    if wanted.may_be_list:
        _say_no_header(str(path), wanted)
    return label(name), records, wanted.required


def _sheet_column(cells: list[Any]) -> pa.Array:
    """A spreadsheet keeps every number as a float."""
    values = [None if cell == "" else cell for cell in cells]
    return column_of([int(v) if isinstance(v, float) and v.is_integer() else v for v in values])
