"""Rows of a user's table that remember where they came from, and checked views of their columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage import numerals

_QUOTED_CHARACTERS = 60


def quoted(value: object) -> str:
    """A user's value, short enough for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…")


def first_true(mask: pa.Array) -> int | None:
    return pc.index(mask, True).as_py() if pc.any(mask).as_py() else None


@dataclass(frozen=True)
class Rows:
    """A table, or one batch of it. `positions` holds each row's number in the source."""

    table: pa.Table
    label: str
    positions: Sequence[int]
    unit: str = "row"
    # Separators other than the comma are what spreadsheets use where 1.234 is a thousand and more.
    points_may_group: bool = False

    def __len__(self) -> int:
        return self.table.num_rows

    def __getitem__(self, rows: slice) -> "Rows":
        return replace(self, table=self.table[rows], positions=self.positions[rows])

    def place(self, row: int) -> str:
        return f"{self.label}, {self.unit} {self.positions[row]}"

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.place(row)}: {cause}")

    def texts(self, column: str, *, strip: bool = True, allow_empty: bool = False) -> pa.Array:
        """A column as strings, with null for a blank cell."""
        try:
            cells = self._cells(column).cast(pa.string())
        except pa.ArrowException as error:
            kind = self.table[column].type
            raise InputError(f"{self.label}: {quoted(column)} holds {kind}, not text") from error
        trimmed = pc.utf8_trim_whitespace(cells)
        cells = pc.if_else(pc.equal(trimmed, ""), None, trimmed if strip else cells)
        return cells if allow_empty else self._filled(column, cells)

    def numbers(self, column: str, *, allow_empty: bool = True) -> pa.Array:
        """A column as finite float64, with null for a cell that is empty or says "unknown"."""
        if self._is_numeric(column):
            values = self._cells(column).cast(pa.float64(), safe=False)
            values = pc.if_else(pc.is_nan(values), None, values)
        else:
            values = self._parsed(column)
        values = self._finite(column, values)
        return values if allow_empty else self._filled(column, values)

    def integers(self, column: str, *, allow_empty: bool = True) -> pa.Array:
        values = self.numbers(column, allow_empty=allow_empty)
        self._refuse(column, pc.not_equal(values, pc.floor(values)), "is not a whole number")
        self._refuse(column, pc.greater(pc.abs(values), 2.0**53), "is too large")
        return values.cast(pa.int64())

    def typed(self, column: str) -> pa.Array:
        """Numbers if most of a column's cells are, in which case all must be. Otherwise text."""
        if self._is_numeric(column):
            return self.numbers(column)
        texts = self.texts(column, allow_empty=True)
        if not pc.any(pc.match_substring_regex(texts, r"^\PL*\d")).as_py():
            return texts
        if (values := numerals.plain(texts)) is not None:
            return self._finite(column, values)
        cells = numerals.known(texts).drop_null()
        if numerals.are_codes(cells):
            return texts
        numeric = pc.coalesce(*(numerals.parse(cells, mark) for mark in numerals.MARKS)).drop_null()
        if len(numeric) and 2 * len(numeric) >= len(cells):
            return self.numbers(column)
        amounts = cells.filter(pc.match_substring_regex(cells, r"^[-~<>\p{Sc} ]*\d[^-/]*$"))
        if 2 * len(amounts) > len(cells):
            notice(f"{self.label}: {quoted(column)} is read as text, as in {quoted(amounts[0])}")
        return texts

    def _cells(self, column: str) -> pa.Array:
        return self.table[column].combine_chunks()

    def _is_numeric(self, column: str) -> bool:
        kind = self.table[column].type
        return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)

    def _filled(self, column: str, cells: pa.Array) -> pa.Array:
        if (row := first_true(cells.is_null())) is not None:
            raise self.error(row, f"{quoted(column)} is empty")
        return cells

    def _finite(self, column: str, values: pa.Array) -> pa.Array:
        self._refuse(column, pc.is_inf(values), "is not a finite number")
        return values

    def _refuse(self, column: str, faulty: pa.Array, cause: str) -> None:
        if (row := first_true(faulty)) is not None:
            raise self.error(row, f"{quoted(self.table[column][row])} in {quoted(column)} {cause}")

    def _parsed(self, column: str) -> pa.Array:
        texts = self.texts(column, allow_empty=True)
        if (values := numerals.plain(texts)) is not None:
            return values
        cells = numerals.known(texts)
        point, comma = (numerals.parse(cells, mark) for mark in numerals.MARKS)
        stray = pc.and_(cells.is_valid(), pc.coalesce(point, comma).is_null())
        self._refuse(column, stray, "is not a number; correct it or leave the cell empty")
        units = numerals.units(cells)
        if len(signs := units.drop_null()):
            other_unit = pc.not_equal(units, signs[0])
            if signs[0].as_py() == "%":
                other_unit = pc.or_kleene(other_unit, pc.and_(units.is_null(), cells.is_valid()))
            self._refuse(column, other_unit, f"is not in {signs[0]}, as other cells are")
        best = point if point.null_count <= comma.null_count else comma
        misfit = pc.and_(cells.is_valid(), best.is_null())
        self._refuse(column, misfit, "has another decimal mark than the rest of the column")
        differ = pc.not_equal(point, comma)
        if point.null_count != comma.null_count or first_true(differ) is None:
            return best
        marks = set(self._decimal_marks)
        if not self.points_may_group and not pc.any(pc.match_substring(cells, ",")).as_py():
            marks.add(".")
        if len(marks) != 1:
            cause = "may have decimals or thousands; drop the thousands mark, or add a last 0"
            self._refuse(column, differ, cause)
        return point if marks == {"."} else comma

    @cached_property
    def _decimal_marks(self) -> set[numerals.Mark]:
        """The marks that whole columns leave no doubt about."""
        texts = (cells for cells in self.table.columns if pa.types.is_string(cells.type))
        proofs = (numerals.proven_marks(numerals.known(cells)) for cells in texts)
        return {marks.pop() for marks in proofs if len(marks) == 1}
