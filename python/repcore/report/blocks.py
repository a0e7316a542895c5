"""What pages and terminal summaries are made of. Every string in a block is plain text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeGuard

import pyarrow as pa

from repcore.wording import MISSING, span


@dataclass(frozen=True)
class Note:
    """A caveat, set apart from the text."""

    text: str


@dataclass(frozen=True)
class Findings:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    values: Mapping[str, object]


@dataclass(frozen=True)
class Chart:
    """A Plotly figure, as `charts` makes them."""

    figure: dict[str, Any]
    title: str = ""
    caption: str = ""


class Example(NamedTuple):
    """A text with a gap, what belongs there, and what a model put."""

    before: str
    after: str
    right: str
    wrong: str
    model: str = ""

    def __str__(self) -> str:
        who = self.model or "The model"
        return f"“{self.before}____{self.after}” {who} prefers {self.wrong} to {self.right}."


@dataclass(frozen=True)
class Examples:
    items: Sequence[Example]


@dataclass(frozen=True)
class Command:
    """A line for a shell, and what it is for."""

    purpose: str
    line: str


class Dot(NamedTuple):
    """`shade` is an index into its map's legend. A `mark` is written on it."""

    x: int
    y: int
    text: str
    shade: int
    mark: str = ""


@dataclass(frozen=True)
class Map:
    """Dots on the SVG path `land`. The `legend` has each shade's words and colour."""

    title: str
    size: tuple[int, int]
    land: str
    dots: Sequence[Dot]
    legend: Sequence[tuple[str, str]]
    caption: str


@dataclass(frozen=True)
class Cells:
    label: str
    cells: list[str]
    # The values behind the cells, if they are numbers.
    numbers: list[float | None] | None


@dataclass(frozen=True)
class Table:
    """`labels` and `formats` (such as ".1%") are by column, and may leave any out.

    `keys` picks and orders the columns. The key `interval` shows each row's `low` and `high`.
    """

    rows: pa.Table | Sequence[Mapping[str, Any]]
    caption: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    formats: Mapping[str, str] = field(default_factory=dict)
    keys: str = ""

    def columns(self) -> list[Cells]:
        if isinstance(self.rows, pa.Table):
            values = self.rows.to_pydict()
        else:
            names = self.keys.split() or dict.fromkeys(name for row in self.rows for name in row)
            values = {name: [row.get(name) for row in self.rows] for name in names}
            if "interval" in self.keys.split():
                values["interval"] = [span(row, self.formats["interval"]) for row in self.rows]
        return [self._column(name, cells) for name, cells in values.items()]

    def _column(self, name: str, values: list[Any]) -> Cells:
        known = [value for value in values if value is not None]
        is_numeric = bool(known) and all(map(_is_number, known))
        numbers = [finite(value) for value in values] if is_numeric else None
        spec = self.formats.get(name) or _common_format(numbers or [])
        cells = [formatted(value, spec) for value in values]
        return Cells(self.labels.get(name, name.replace("_", " ")), cells, numbers)


Figure = Chart | Map
Text = str | Note | Findings | Facts | Table | Examples | Command
Block = Text | Figure


def finite(value: float | None) -> float | None:
    """A number that JSON can hold, or None."""
    return float(value) if value is not None and math.isfinite(value) else None


def formatted(value: object, spec: str = "") -> str:
    if value is None or (_is_number(value) and math.isnan(value)):
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if _is_number(value):
        if spec:
            return format(value, spec)
        return f"{value:,}" if isinstance(value, Integral) else f"{value:{_common_format([value])}}"
    if isinstance(value, list | tuple):
        return ", ".join(formatted(item, spec) for item in value)
    return str(value)


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, float | int | Real) and not isinstance(value, bool)


def _common_format(numbers: Sequence[float | None]) -> str:
    """One format for a column, so that its decimal points line up."""
    sizes = [abs(number) for number in numbers if number]
    if not sizes:
        return ""
    if all(size % 1 == 0 for size in sizes) or min(sizes) >= 100:
        return ",.0f"
    largest = max(sizes)
    return ".3g" if largest < 0.1 else ",.3f" if min(sizes) < 1 or largest < 10 else ",.1f"
