"""Entities: names, their other spellings, and what is known about each."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa


@dataclass(frozen=True, eq=False, repr=False)
class EntitySet:
    """Entities in a fixed order, which every list and column here follows."""

    label: str
    names: list[str]
    aliases: list[list[str]]
    exclude: list[list[str]]
    # `name` and the set's own columns, numbers as float64 and the rest as text.
    table: pa.Table
    covariates: list[str]
    groups: list[str]
    frequency: pa.Array | None = None
    frequency_source: str | None = None
    # Reference frequencies yield to a corpus's counts. A user's own do not.
    frequency_is_reference: bool = False
    # The names that often mean something else, each with the reason.
    ambiguous: Mapping[str, str] = field(default_factory=dict)
    # The word that a name needs before it in a sentence, as "the" before "Netherlands".
    articles: Mapping[str, str] = field(default_factory=dict)
    column_labels: Mapping[str, str] = field(default_factory=dict)
    builtin: str | None = None

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<EntitySet {self.label!r}: {len(self):,} names>"

    def display(self, column: str) -> str:
        """A column's name as a reader should see it."""
        return self.column_labels.get(column, column).replace("_", " ")
