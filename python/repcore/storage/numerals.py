"""Numbers as people type them: with either decimal mark, grouped digits, a currency or percent."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

Mark = Literal[".", ","]
MARKS: tuple[Mark, Mark] = (".", ",")

# These mean "unknown" among numbers only. In a column of text, NA is Namibia.
_UNKNOWN = r"^(|#?n/?a|n\.a\.?|nan|null|none|unknown|missing|[-–—?]+|\.{1,3}|…)$"
_UNIT = r"^-?\p{Sc}\pZ?|\pZ?[\p{Sc}%]$"
_PLAIN = r"^-?(0|[1-9]\d*)(\.\d+)?$"
_THOUSANDS = r"^-?[1-9]\d?\d?\.\d{3}$"
_SPACER = r"[\pZ'’]"


def plain(cells: pa.Array) -> pa.Array | None:
    """The values, if all cells are written as a program writes them and leave no doubt."""
    if not pc.all(pc.match_substring_regex(cells, _PLAIN), min_count=0).as_py():
        return None
    decimals = cells.filter(pc.match_substring(cells, "."))
    might_be_thousands = pc.all(pc.match_substring_regex(decimals, _THOUSANDS)).as_py()
    return None if might_be_thousands else cells.cast(pa.float64())


def known(cells: pa.Array) -> pa.Array:
    """Trimmed cells, with null for each of the usual ways to write "unknown"."""
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
    return pc.if_else(pc.match_substring_regex(cells, _UNKNOWN, ignore_case=True), None, cells)


def units(cells: pa.Array) -> pa.Array:
    """Each cell's currency or percent sign, or null."""
    return pc.struct_field(pc.extract_regex(cells, r"(?P<unit>[\p{Sc}%])"), "unit")


def parse(cells: pa.Array, mark: Mark) -> pa.Array:
    """The cells' values if `mark` is the decimal mark, and null where that makes no number."""
    other = "," if mark == "." else "."
    grouped = rf"[1-9]\d{{0,2}}(({_SPACER}|[{other}])\d{{3}})+"
    in_lakhs = rf"[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}}"
    number = rf"^[-+]?((\d+|{grouped}|{in_lakhs})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    if units(cells).null_count < len(cells):
        cells = pc.replace_substring_regex(cells, r"^-\p{Sc}", "-")
        cells = pc.replace_substring_regex(cells, _UNIT, "")
    cells = pc.if_else(pc.match_substring_regex(cells, number), cells, None)
    digits = pc.replace_substring_regex(cells, rf"{_SPACER}|[{other}]|^\+", "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64())


def proven_marks(cells: pa.Array) -> set[Mark]:
    """The decimal marks under which every cell is a number."""
    return {mark for mark in MARKS if parse(cells, mark).null_count == cells.null_count}


def are_codes(cells: pa.Array) -> bool:
    """Whether leading zeros show that these digits are labels, such as postcodes."""
    return bool(pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py())
