"""Entity sets: names, their other spellings, and what is known about each."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.columns import UNNAMED, folded
from repcore.storage.rows import Rows, first_true, quoted
from repcore.storage.tables import TableSource, read_table

MAX_ENTITIES = 5_000_000
MAX_NAME_CHARACTERS = 500

_SPECIAL_COLUMNS = ("aliases", "exclude", "frequency", "ambiguous")
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")
_FOOTER = re.compile(r"(?i)((grand )?total|sum|(sources?|notes?):.*)")


@dataclass(frozen=True, eq=False, repr=False)
class EntitySet:
    """Entities in a fixed order, which every list and column here follows."""

    label: str
    names: list[str]
    aliases: list[list[str]]
    exclude: list[list[str]]
    #: `name` and the set's own columns, numbers as float64 and the rest as text.
    table: pa.Table
    covariates: list[str]
    groups: list[str]
    frequency: pa.Array | None = None
    frequency_source: str | None = None
    #: Reference frequencies yield to a corpus's counts. A user's own do not.
    frequency_is_reference: bool = False
    #: The names that often mean something else, each with the reason.
    ambiguous: Mapping[str, str] = field(default_factory=dict)
    #: The word that a name needs before it in a sentence, as "the" before "Netherlands".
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


EntitySource = EntitySet | TableSource


def load_entities(source: EntitySource = "countries") -> EntitySet:
    """A built-in set by its name, a list of names, or a table with a `name` column."""
    from repcore.lexicon.builtin import SETS

    if isinstance(source, EntitySet):
        return source
    if isinstance(source, str) and source in SETS:
        return SETS[source]()
    if isinstance(source, str) and source.isalpha() and not Path(source).exists():
        raise InputError(f"{source}: no such file; the built-in sets are {' and '.join(SETS)}")
    return read_entities(source)


def read_entities(source: TableSource) -> EntitySet:
    rows = read_table(source, ["name"], _SPECIAL_COLUMNS, headerless=True, max_rows=MAX_ENTITIES)
    rows, names = _without_repeats(rows, _names(rows))
    aliases, exclude = _phrases(rows, "aliases"), _phrases(rows, "exclude")
    _check_spellings(rows, names, aliases, exclude)
    headers = _own_columns(rows)
    columns = {name: rows.typed(header) for name, header in headers.items()}
    label = Path(source).name if isinstance(source, str | os.PathLike) else "entities"
    frequency = _frequency(rows)
    reasons = []
    if "ambiguous" in rows.table.column_names:
        reasons = rows.texts("ambiguous", allow_empty=True).to_pylist()
    return EntitySet(
        label=label,
        names=names,
        aliases=aliases,
        exclude=exclude,
        table=pa.table({"name": pa.array(names, pa.string()), **columns}),
        covariates=[name for name, cells in columns.items() if cells.type == pa.float64()],
        groups=[name for name, cells in columns.items() if _is_grouping(cells)],
        frequency=frequency,
        frequency_source=None if frequency is None else f"the frequency column of {label}",
        ambiguous={name: why for name, why in zip(names, reasons, strict=False) if why},
        column_labels=headers,
    )


def _tidy(name: str) -> str:
    """Without the differences that nobody can see."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", _INVISIBLE.sub("", name))
    return " ".join(name.split())


def _spelling(name: str) -> str:
    """Counting takes a curly and a straight apostrophe for the same."""
    return name.replace("’", "'")


def _names(rows: Rows) -> list[str]:
    cells = rows.texts("name")
    faults = {
        f"is over {MAX_NAME_CHARACTERS} characters long": pc.greater(
            pc.utf8_length(cells), MAX_NAME_CHARACTERS
        ),
        "holds a tab; a table needs a header with a 'name' column": pc.match_substring(cells, "\t"),
    }
    for cause, faulty in faults.items():
        if (row := first_true(faulty)) is not None:
            raise rows.error(row, f"the name {quoted(cells[row])} {cause}")
    names = list(map(_tidy, cells.to_pylist()))
    if not all(names):
        raise rows.error(names.index(""), "'name' is empty")
    if rows.table.num_columns > 1 and _FOOTER.fullmatch(names[-1]):
        cause = "looks like a footer; delete its row or, if it is a name, move it up"
        raise rows.error(len(names) - 1, f"{quoted(names[-1])} {cause}")
    return names


def _without_repeats(rows: Rows, names: list[str]) -> tuple[Rows, list[str]]:
    """A row given twice counts once. Two different rows of one name cannot be told apart."""
    if len(set(map(_spelling, names))) == len(names):
        return rows, names
    first_rows: dict[str, int] = {}
    firsts = [first_rows.setdefault(_spelling(name), row) for row, name in enumerate(names)]
    repeats = [row for row, first in enumerate(firsts) if row != first]
    facts = rows.table.drop_columns("name")
    for column in facts.columns:
        cells = column.to_pylist()
        for row in repeats:
            if repr(cells[row]) != repr(cells[firsts[row]]):
                where = f"{rows.unit} {rows.positions[firsts[row]]}"
                raise rows.error(row, f"{quoted(names[row])} is in {where} too, with other values")
    example = f"{quoted(names[repeats[0]])} ({rows.unit} {rows.positions[repeats[0]]})"
    notice(f"{rows.label}: repeated names count once: {len(repeats):,}, such as {example}")
    kept = list(first_rows.values())
    positions = [rows.positions[row] for row in kept]
    return replace(rows, table=rows.table.take(kept), positions=positions), [names[r] for r in kept]


def _phrases(rows: Rows, column: str) -> list[list[str]]:
    if column not in rows.table.column_names:
        return [[] for _ in range(len(rows))]
    if pa.types.is_nested(rows.table[column].type):
        cells = [
            "|".join(str(p) for p in cell or () if p) for cell in rows.table[column].to_pylist()
        ]
    else:
        cells = rows.texts(column, allow_empty=True).to_pylist()
    return [[*filter(None, map(_tidy, cell.split("|")))] if cell else [] for cell in cells]


def _check_spellings(
    rows: Rows, names: list[str], aliases: list[list[str]], exclude: list[list[str]]
) -> None:
    """Each spelling must belong to one entity. Drops an alias that its entity already has."""
    if not any(aliases) and not any(exclude):
        return
    owners = {_spelling(name): row for row, name in enumerate(names)}
    for is_alias, lists in ((True, aliases), (False, exclude)):
        for row, phrases in enumerate(lists):
            for phrase in tuple(phrases):
                owner = owners.get(_spelling(phrase))
                if len(phrase) > MAX_NAME_CHARACTERS:
                    cause = f"is over {MAX_NAME_CHARACTERS} characters long"
                    raise rows.error(row, f"{quoted(phrase)} {cause}")
                if owner is None:
                    if is_alias:
                        owners[_spelling(phrase)] = row
                # Excluding another entity's name asks for what the longest match does anyway.
                elif is_alias == (owner == row):
                    phrases.remove(phrase)
                else:
                    role = "alias" if is_alias else "excluded phrase"
                    cause = f"is also a spelling of {quoted(names[owner])}"
                    raise rows.error(row, f"the {role} {quoted(phrase)} {cause}")


def _own_columns(rows: Rows) -> dict[str, str]:
    """Each usable column's name in lower case, with its header as the user wrote it."""
    headers = []
    for header, cells in zip(rows.table.column_names, rows.table.columns, strict=True):
        if header in ("name", *_SPECIAL_COLUMNS):
            continue
        if not re.match(rf"(?i)({UNNAMED}|unnamed: )\d", header) and cells.type.num_fields == 0:
            headers.append(header)
        elif cells.null_count < len(cells):
            notice(f"{rows.label}: the column {quoted(header)} is left out")
    for name, count in Counter(map(folded, headers)).items():
        if count > 1:
            raise InputError(f"{rows.label}: two columns are called {quoted(name)}")
    return {folded(header): header for header in headers}


def _is_grouping(cells: pa.Array) -> bool:
    """Text in which no value comes twice, such as codes, divides the entities into nothing."""
    filled = len(cells) - cells.null_count
    return cells.type == pa.string() and pc.count_distinct(cells).as_py() < filled


def _frequency(rows: Rows) -> pa.Array | None:
    if "frequency" not in rows.table.column_names:
        return None
    values = rows.numbers("frequency")
    if (row := first_true(pc.less(values, 0))) is not None:
        raise rows.error(row, "'frequency' is negative")
    return values if values.null_count < len(values) else None
