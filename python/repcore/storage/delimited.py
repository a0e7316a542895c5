"""Text files: CSV with any usual separator, and lists of an item a line."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from repcore.errors import InputError
from repcore.storage.columns import Wanted
from repcore.storage.files import MAX_LINE_CHARACTERS, batched, text_lines
from repcore.storage.grids import HEAD_LINES, Record, column_batches, say_no_header, trimmed
from repcore.storage.rows import Rows
from repcore.storage.writer import FORMULA

_SEPARATORS = ("\t", ",", ";", "|")
# Stands in for the separator of a table with one column, whose commas are its own.
_NO_SEPARATOR = "\x1f"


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
    names = wanted.names(trimmed(next(records)[1]), str(path)) if header else wanted.required
    for positions, columns in column_batches(records, names, f"{path}, line", batch_rows):
        cells = [_nulled(pa.array(column, pa.string())) for column in columns]
        if guarded:
            cells = [
                pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1") for column in cells
            ]
        yield Rows(pa.table(cells, names), str(path), positions, "line", separator in ";\t")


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
        return [len(trimmed(_split(line, mark))) for line in filled.values()]

    if wanted.may_be_list and not is_table:
        if not any(_looks_separated(list(filled.values()), mark) for mark in _SEPARATORS):
            return 0, None, False
    elif wanted.may_be_list:
        if all(2 * sum(width > 1 for width in widths(mark)) < len(filled) for mark in _SEPARATORS):
            say_no_header(label, wanted)
            return 0, _lone_separator(list(filled.values())), False
    elif wanted.headerless:
        fits = {mark: widths(mark).count(len(wanted.required)) for mark in (*_SEPARATORS, " ")}
        for mark, count in fits.items():
            if 2 * count >= len(filled):
                return 0, mark, False
    splits_of_all = (_split(line, mark) for line in filled.values() for mark in _SEPARATORS)
    raise wanted.missing(max(map(trimmed, splits_of_all), key=len), label)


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


def _split(line: str, separator: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    return next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True))


def _items(
    lines: Iterable[str], skipped: int, label: str, name: str, batch_rows: int
) -> Iterator[Rows]:
    for batch in batched(lines, batch_rows):
        cells = pa.array(batch, pa.string())
        filled = pc.indices_nonzero(pc.invert(pc.utf8_is_space(cells)))
        if len(filled):
            items = pc.utf8_rtrim(cells.take(filled), "\r\n")
            numbers = pc.add(filled.cast(pa.int64()), skipped + 1).to_numpy().tolist()
            yield Rows(pa.table([items], [name]), label, numbers, "line")
        skipped += len(batch)


def _records(lines: Iterable[str], separator: str, skipped: int, label: str) -> Iterator[Record]:
    # Arrow's reader is faster, but it drops a stray quote, or swallows the lines after an
    # unclosed one, without a word.
    latest = ""

    def remembered() -> Iterator[str]:
        nonlocal latest
        for latest in lines:  # noqa: UP028
            yield latest

    # A program quotes no text for a leading space, and dropping one would shift its spans. So
    # spaces after a separator are layout only if the first line has them too.
    first = next(lines := iter(lines), "")
    lines = chain([first], lines)
    quotes_are_optional = separator in ("\t", _NO_SEPARATOR)
    reader = csv.reader(
        remembered() if quotes_are_optional else lines,
        delimiter=separator,
        strict=True,
        skipinitialspace=not quotes_are_optional and f"{separator} " in first,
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


def _nulled(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(cells, ""), None, cells)
