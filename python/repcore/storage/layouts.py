"""Telling from its first lines how a text file is laid out."""

import csv
import re

from repcore.errors import InputError
from repcore.storage.columns import Wanted
from repcore.storage.files import MAX_LINE_CHARACTERS
from repcore.storage.grids import HEAD_LINES, say_no_header, trimmed

# Stands in for the separator of a table with one column, whose commas are its own.
NO_SEPARATOR = "\x1f"

_SEPARATORS = ("\t", ",", ";", "|")


def layout_of(
    lines: list[str], wanted: Wanted, ending: str, label: str
) -> tuple[int, str | None, bool]:
    """The line where the table starts, its separator (None for a list), and if it has a header."""
    is_table = ending in (".csv", ".tsv")
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    # Excel's way to name the separator.
    skipped = first + 1 if lines and re.fullmatch(r"sep=.\s*", lines[first]) else 0
    head = enumerate(lines[first : first + HEAD_LINES], first)
    filled = {number: line for number, line in head if line.strip() and number >= skipped}
    if not filled:
        raise InputError(f"{label}: the file is empty")
    for number, line in filled.items():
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
                if is_table:
                    return number, _lone_separator(below), True
                return number + 1, None, False

    def widths(mark: str) -> list[int]:
        return [len(trimmed(_split(line, mark))) for line in filled.values()]

    if wanted.may_be_list and not is_table:
        if not any(_looks_separated(list(filled.values()), mark) for mark in _SEPARATORS):
            return skipped, None, False
    elif wanted.may_be_list:
        # Whatever saved a file with tabs had no reason to quote a comma.
        marks = ("\t",) if ending == ".tsv" else _SEPARATORS
        if all(2 * sum(width > 1 for width in widths(mark)) < len(filled) for mark in marks):
            say_no_header(label, wanted)
            return skipped, _lone_separator(list(filled.values())), False
    elif wanted.headerless:
        # Beside another separator, a space is part of a cell.
        divides = any(2 * sum(w > 1 for w in widths(mark)) > len(filled) for mark in _SEPARATORS)
        for mark in _SEPARATORS if divides else (*_SEPARATORS, " "):
            if wanted.fits(widths(mark)):
                return skipped, mark, False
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
    return NO_SEPARATOR


def _split(line: str, separator: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    return next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True))
