"""Matching the columns that a caller asks for with those that a table has."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from repcore.errors import InputError
from repcore.storage.rows import quoted

MAX_COLUMNS = 16_384
#: Of a table that is read whole. A small compressed file could otherwise fill any memory.
MAX_TABLE_BYTES = 500_000_000
UNNAMED = "unnamed "

_LISTED_COLUMNS = 8
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")


class MissingColumnError(InputError):
    """A table lacks a column that was asked for. A caller may then try another shape."""


def free_names(columns: Sequence[str], results: Container[str]) -> list[str]:
    """A user's column that has a result's name is kept, as `input_vector` for example."""
    names = list(columns)
    for index, name in enumerate(names):
        while name in results or name in names[:index] + names[index + 1 :]:
            name = f"input_{name}"
        names[index] = name
    return names


def check_width(columns: int, place: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{place}: more than {MAX_COLUMNS:,} columns")


def as_seen(text: str) -> str:
    """Without the differences that nobody can see, but that a tokenizer would."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).replace("\u00a0", " ")


def folded(name: object) -> str:
    return " ".join(as_seen(str(name)).split()).lower()


@dataclass(frozen=True)
class Wanted:
    required: Sequence[str]
    optional: Sequence[str]
    headerless: bool
    #: The characters with which a line of comment may start.
    comments: str = ""
    #: Of a table that is read whole.
    max_rows: int | None = None

    @property
    def may_be_list(self) -> bool:
        return self.headerless and len(self.required) == 1

    def is_header(self, cells: Iterable[object]) -> bool:
        return set(map(folded, self.required)) <= set(map(folded, cells))

    def fits(self, widths: Sequence[int]) -> bool:
        """Whether rows of these widths are mostly the required columns. The first breaks a tie."""
        width = len(self.required)
        return 2 * widths.count(width) + (widths[0] == width) > len(widths)

    def check_size(self, rows: int, size: int, label: str) -> None:
        if self.max_rows is None:
            return
        if rows > self.max_rows:
            raise InputError(f"{label}: more than the limit of {self.max_rows:,} rows")
        if size > MAX_TABLE_BYTES:
            raise InputError(f"{label}: more than the limit of {MAX_TABLE_BYTES:,} bytes")

    def names(self, header: Sequence[object], place: str) -> list[str]:
        """The header, with each column that was asked for spelled as it was asked for."""
        check_width(len(header), place)
        if not self.is_header(header):
            raise self.missing(header, place)
        asked = {folded(name): name for name in (*self.required, *self.optional)}
        names: dict[str, None] = {}
        for number, cell in enumerate(header, 1):
            name = asked.get(folded(cell), str(cell).strip()) or f"{UNNAMED}{number}"
            if name in names:
                raise InputError(f"{place}: two columns are called {quoted(name)}")
            names[name] = None
        return list(names)

    def missing(self, header: Sequence[object], place: str) -> InputError:
        present = set(map(folded, header))
        absent = " or ".join(quoted(name) for name in self.required if folded(name) not in present)
        found = ", ".join(map(quoted, header[:_LISTED_COLUMNS]))
        more = ", …" if len(header) > _LISTED_COLUMNS else ""
        return MissingColumnError(f"{place}: no column is called {absent}; found {found}{more}")


def as_text(value: object) -> str | None:
    """A cell as a spreadsheet shows it, where 12.0 is 12."""
    if isinstance(value, float):
        return None if value != value else repr(value).removesuffix(".0")
    return None if value is None else str(value)


def column_of(values: Sequence[object]) -> pa.Array:
    """Python values in their own type or, if they have several, as text."""
    try:
        if not {str, bytes} <= set(map(type, values)):
            return pa.array(values, from_pandas=False)
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array(map(as_text, values), pa.string())
