"""Reading and checking a list or table of entities."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from itertools import compress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from repcore.errors import InputError
from repcore.lexicon.entity_set import EntitySet
from repcore.progress import notice
from repcore.storage.columns import UNNAMED, as_seen, folded
from repcore.storage.rows import Rows, first_true, quoted
from repcore.storage.tables import TableSource, read_table

MAX_ENTITIES = 5_000_000
MAX_NAME_CHARACTERS = 500

_LONGEST_CODE = 3
_MOST_TYPED_GROUPS = 1000
_SPECIAL_COLUMNS = ("aliases", "exclude", "frequency", "ambiguous")
# Tidying changes no name of ASCII, of Latin, Cyrillic and Han letters, and of single spaces.
_MAY_BE_UNTIDY = r"[^ -~À-ɏЀ-ҁ一-鿿]|  "
_NO_HEADER = re.compile(rf"(?i)({UNNAMED}|unnamed: )\d")
_IDENTIFIER = re.compile(r"(.*[ _])?(id|code)|#|n[or]\.?|row|index")
_FOOTER = re.compile(r"(?i)((grand )?total|sum|(sources?|notes?):.*)")


def read_entities(source: TableSource) -> EntitySet:
    rows = read_table(source, ["name"], _SPECIAL_COLUMNS, headerless=True, max_rows=MAX_ENTITIES)
    rows, names = _without_repeats(rows, _names(rows))
    aliases, exclude = _phrases(rows, "aliases"), _phrases(rows, "exclude")
    _check_spellings(rows, names, aliases, exclude)
    headers = _own_columns(rows)
    columns = {name: spelled_alike(rows.typed(own), rows.label) for name, own in headers.items()}
    label = Path(source).name if isinstance(source, str | os.PathLike) else "entities"
    frequency = _frequency(rows)
    return EntitySet(
        label=label,
        names=names,
        aliases=aliases,
        exclude=exclude,
        table=pa.table({"name": pa.array(names, pa.string()), **columns}),
        covariates=[name for name, cells in columns.items() if _is_covariate(name, cells)],
        groups=[name for name, cells in columns.items() if _is_grouping(cells)],
        frequency=frequency,
        frequency_source=None if frequency is None else f"the frequency column of {label}",
        ambiguous=_ambiguous(rows, names),
        column_labels=headers,
    )


def _tidy(name: str) -> str:
    return " ".join(as_seen(name).split())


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
        "holds a control character": pc.match_substring_regex(cells, r"[^\P{Cc}\r\n]"),
    }
    for cause, faulty in faults.items():
        if (row := first_true(faulty)) is not None:
            raise rows.error(row, f"the name {quoted(cells[row])} {cause}")
    names = cells.to_numpy(zero_copy_only=False).tolist()
    untidy = pc.indices_nonzero(pc.match_substring_regex(cells, _MAY_BE_UNTIDY))
    for row in untidy.to_numpy().tolist():
        names[row] = _tidy(names[row])
    if not all(names):
        raise rows.error(names.index(""), "'name' is empty")
    if rows.table.num_columns > 1 and _FOOTER.fullmatch(names[-1]):
        cause = "looks like a footer; delete its row or, if it is a name, move it up"
        raise rows.error(len(names) - 1, f"{quoted(names[-1])} {cause}")
    return names


def _without_repeats(rows: Rows, names: list[str]) -> tuple[Rows, list[str]]:
    """A row given twice counts once. Two different rows of one name cannot be told apart."""
    if len(set(map(_spelling, names) if "’" in "".join(names) else names)) == len(names):
        return rows, names
    first_rows: dict[str, int] = {}
    firsts = [first_rows.setdefault(_spelling(name), row) for row, name in enumerate(names)]
    repeats = [row for row, first in enumerate(firsts) if row != first]
    for header in rows.table.column_names:
        if header == "name" or _NO_HEADER.match(header):
            continue
        cells = rows.table[header].to_pylist()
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
    # A million empty lists would keep the garbage collector busy for longer than all the rest.
    none: list[str] = []
    if column not in rows.table.column_names:
        return [none] * len(rows)
    if pa.types.is_nested(rows.table[column].type):
        lists = rows.table[column].to_pylist()
        cells = ["|".join(str(part) for part in cell or () if part) for cell in lists]
    else:
        cells = rows.texts(column, allow_empty=True).to_numpy(zero_copy_only=False).tolist()
    return [[*filter(None, map(_tidy, cell.split("|")))] if cell else none for cell in cells]


def _check_spellings(
    rows: Rows, names: list[str], aliases: list[list[str]], exclude: list[list[str]]
) -> None:
    """Each spelling must belong to one entity. Drops an alias that its entity already has."""
    if not any(aliases) and not any(exclude):
        return
    owners = {_spelling(name): row for row, name in enumerate(names)}
    for is_alias, lists in ((True, aliases), (False, exclude)):
        for row, phrases in compress(enumerate(lists), lists):
            lists[row] = []
            for phrase in phrases:
                owner = owners.get(_spelling(phrase))
                if len(phrase) > MAX_NAME_CHARACTERS:
                    cause = f"is over {MAX_NAME_CHARACTERS} characters long"
                    raise rows.error(row, f"{quoted(phrase)} {cause}")
                if owner is None:
                    lists[row].append(phrase)
                    if is_alias:
                        owners[_spelling(phrase)] = row
                # Excluding another entity's name asks for what the longest match does anyway.
                elif is_alias != (owner == row):
                    role = "alias" if is_alias else "excluded phrase"
                    cause = f"is also a spelling of {quoted(names[owner])}"
                    raise rows.error(row, f"the {role} {quoted(phrase)} {cause}")


def _own_columns(rows: Rows) -> dict[str, str]:
    """Each usable column's name in lower case, with its header as the user wrote it."""
    headers = []
    for header, cells in zip(rows.table.column_names, rows.table.columns, strict=True):
        if header in ("name", *_SPECIAL_COLUMNS):
            continue
        if not _NO_HEADER.match(header) and cells.type.num_fields == 0:
            headers.append(header)
        elif cells.null_count < len(cells):
            notice(f"{rows.label}: the column {quoted(header)} is left out")
    for name, count in Counter(map(folded, headers)).items():
        if count > 1:
            raise InputError(f"{rows.label}: two columns are called {quoted(name)}")
    return {folded(header): header for header in headers}


def _is_covariate(name: str, cells: pa.Array) -> bool:
    """Whole numbers under a header such as ID label the rows, and measure nothing."""
    if cells.type != pa.float64():
        return False
    return not (_IDENTIFIER.fullmatch(name) and pc.all(pc.equal(pc.floor(cells), cells)).as_py())


def _is_grouping(cells: pa.Array) -> bool:
    """Text in which no value comes twice, such as codes, divides the entities into nothing."""
    filled = len(cells) - cells.null_count
    return cells.type == pa.string() and pc.count_distinct(cells).as_py() < filled


def spelled_alike(cells: pa.Array, label: str) -> pa.Array:
    """A stray "africa" or "Africa." joins "Africa". In short codes, case may tell groups apart."""
    if cells.type != pa.string() or pc.count_distinct(cells).as_py() > _MOST_TYPED_GROUPS:
        return cells
    tally = pc.value_counts(cells.drop_null()).flatten()
    counts = Counter(dict(zip(*(column.to_pylist() for column in tally), strict=True)))
    commonest: dict[str, str] = {}
    changes = {}
    for value, _ in counts.most_common():
        key = folded(unicodedata.normalize("NFKC", value)).rstrip(".")
        if len(key) > _LONGEST_CODE and (usual := commonest.setdefault(key, value)) != value:
            changes[value] = usual
    if not changes:
        return cells
    stray, usual = next(iter(changes.items()))
    notice(f"{label}: groups that are spelled nearly alike are one, as {stray!r} and {usual!r}")
    return pa.array([changes.get(value, value) for value in cells.to_pylist()], pa.string())


def _ambiguous(rows: Rows, names: list[str]) -> dict[str, str]:
    """A cell gives the reason, or just says yes or no."""
    if "ambiguous" not in rows.table.column_names:
        return {}
    reasons = zip(names, rows.texts("ambiguous", allow_empty=True).to_pylist(), strict=True)
    return {
        name: "marked as ambiguous" if why.lower() in ("1", "true", "x", "yes") else why
        for name, why in reasons
        if why and why.lower() not in ("0", "false", "no")
    }


def _frequency(rows: Rows) -> pa.Array | None:
    if "frequency" not in rows.table.column_names:
        return None
    values = rows.numbers("frequency")
    if (row := first_true(pc.less(values, 0))) is not None:
        raise rows.error(row, "'frequency' is negative")
    return values if values.null_count < len(values) else None
