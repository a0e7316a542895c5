"""A column of the table of entities. Its statistics, labels and guarantees all derive from this."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from repcore.representation.pieces import ALL, ONE_PIECE, SHARED
from repcore.statistics import Floats

#: The tables of the report that list every name.
NUMBERS, WORDS = "Measures", "Pieces and confusions"

#: From a model's entities and its measures' notes: how far each interval reaches below and above.
Margins = Callable[[pa.Table, Mapping[str, int]], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Column:
    """A measure's result for each entity. Most need only a name, a label and what is better.

    Attributes:
        label: Its name in a sentence or a table, and on an `axis` that has no name of its own.
        better: With one, it takes guarantees, and models are compared on it.
        bounds: Its possible values. One from 0 to 1 is a share, and is written in percent.
        subsets: The sets of names in which it is analysed, and `compared` between models.
        listed: The report's table of all names that has it, if any.
        only_with: It is analysed only for names that also have this column.
        fallback: The column that stands in where this one covers under half as many names.
        margins: How uncertain each value is. Without these or `samples`, it is taken as exact.
        samples: The measure's table of SAMPLES that has the values of which it is a mean. Two
            models are then compared context by context.
        attempts: The column that counts those contexts, if a corpus can give more of them.
        chance: What a model that knows nothing gets. Such a column decides who is served worst.
        yields_to: A fairer column. Where that was measured, no finding rests on this one.
        sums_to_zero: One name's loss is another's gain, so it cannot say that a model got worse.
        controls: Gives, from a model's tables, columns like this one that mean nothing. A link must
            then stand out from theirs.
        scale_varies: Its level means nothing across models.
        depends_on_kind: A causal model's is not comparable with a masked one's.
        in_shortfall: With these words, it is a criterion of who is served worst where no column
            with a `chance` was measured.
        alias: Its name in a file of guarantees.
    """

    name: str
    label: str = ""
    better: Literal["higher", "lower"] | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    type: pa.DataType = field(default_factory=pa.float64)
    format: str = ".2f"
    axis: str = ""
    subsets: Sequence[str] = (ONE_PIECE, ALL)
    compared: Sequence[str] = (ALL, SHARED)
    listed: str | None = NUMBERS
    only_with: str | None = None
    fallback: str | None = None
    margins: Margins | None = None
    samples: str | None = None
    attempts: str | None = None
    chance: float | None = None
    yields_to: str | None = None
    sums_to_zero: bool = False
    controls: Callable[[Mapping[str, pa.Table]], Floats] | None = None
    scale_varies: bool = False
    depends_on_kind: bool = False
    in_shortfall: str | None = None
    alias: str | None = None

    @property
    def sign(self) -> int:
        """1 if more is better, -1 if less is, and otherwise 0."""
        return {"higher": 1, "lower": -1, None: 0}[self.better]

    @property
    def is_share(self) -> bool:
        return self.bounds == (0, 1)

    @property
    def is_linked(self) -> bool:
        """Whether findings may announce its links to frequency, covariates and groupings."""
        return bool(self.controls or (self.better and ALL in self.compared))

    def spec(self, of_means: bool = False) -> str:
        """The format of its values, or of their means and the differences between those."""
        return (".1%" if of_means else ".0%") if self.is_share else self.format


def detail(
    name: str,
    kind: pa.DataType,
    label: str = "",
    listed: str | None = None,
    fallback: str | None = None,
) -> Column:
    """A column that is saved, and not analysed."""
    return Column(name, label, type=kind, subsets=(), listed=listed, fallback=fallback)


def fullest(entities: pa.Table, column: Column) -> str | None:
    """The column or else its fallback, unless neither was measured."""
    names = column.name, column.fallback or column.name
    first, second = (len(entities) - entities[name].null_count for name in names)
    return names[2 * first < second] if first or second else None


def has_yielded(entities: pa.Table, column: Column, columns: Mapping[str, Column]) -> bool:
    return bool(column.yields_to and fullest(entities, columns[column.yields_to]))


def decisive(entities: pa.Table, columns: Mapping[str, Column]) -> Column | None:
    """The column that says how well the model knows each name, if any was measured."""
    names = (fullest(entities, each) for each in columns.values() if each.chance is not None)
    return next((columns[name] for name in names if name), None)


def primary(columns: Mapping[str, Column]) -> list[Column]:
    """Those that are no other's fallback."""
    fallbacks = {column.fallback for column in columns.values()}
    return [column for name, column in columns.items() if name not in fallbacks]
