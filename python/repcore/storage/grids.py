"""What text files and spreadsheets share: numbered rows of cells, some of them blank."""

from collections.abc import Iterable, Sequence
from typing import Any

from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.columns import Wanted
from repcore.storage.files import batched

# The header is looked for in this many lines, which leaves room for any title and notes above it.
HEAD_LINES = 100
# Rows that are dropped this soon never reach the garbage collector, which halves the time.
_ROWS_AT_ONCE = 128

Record = tuple[int, Sequence[Any]]


def columns_of(
    records: Iterable[Record], names: Sequence[str], place: str
) -> tuple[list[int], list[list[Any]]]:
    """The row numbers and the columns, without empty rows and repeats of the header."""
    width = len(names)
    header = list(map(_label, names))
    doubtful = ("", header[0])
    numbers: list[int] = []
    columns: list[list[Any]] = [[] for _ in names]
    for few in batched(records, _ROWS_AT_ONCE):
        # Most rows are settled by their width and first cell, which is much the quickest test.
        kept = [
            record
            for record in few
            if (len(record[1]) == width and _label(record[1][0]) not in doubtful)
            or _is_data(record, header, place)
        ]
        numbers += [number for number, _ in kept]
        transposed = zip(*[cells for _, cells in kept], strict=False)
        for column, cells in zip(columns, transposed, strict=False):
            column += cells
    return numbers, columns


def _label(cell: object) -> str:
    """Files that were joined bring their byte-order marks, and their headers after those."""
    return str(cell).strip().lstrip("\ufeff").strip('"').lower()


def _is_data(record: Record, header: list[str], place: str) -> bool:
    number, cells = record
    width, filled = len(header), len(trimmed(cells))
    if not filled:
        return False
    if len(cells) < width or filled > width:
        expected = f"{width} cells" if width > 1 else "1 cell"
        hint = "; put quotes around a cell that holds the separator"
        raise InputError(
            f"{place} {number}: expected {expected}, found {len(cells)}"
            + (hint if filled > width and place.endswith("line") else "")
        )
    # With one column, a row that equals the header may well be an item.
    return width == 1 or list(map(_label, cells[:width])) != header


def trimmed(cells: Sequence[Any]) -> Sequence[Any]:
    end = len(cells)
    while end and not str(cells[end - 1]).strip():
        end -= 1
    return cells[:end]


def say_no_header(label: str, wanted: Wanted) -> None:
    notice(f"{label}: no header says {wanted.required[0]!r}, so the first row is read as data")
