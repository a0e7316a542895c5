"""The kinds of word list that stereotypes are measured with, and their readers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from repcore.errors import InputError
from repcore.lexicon.entity_table import spelled_alike
from repcore.storage.rows import Rows, quoted
from repcore.storage.tables import TableSource, read_any, read_table

MAX_LIST_ROWS = 100_000
MAX_GROUPS = 250

_COLUMNS = {"attribute", "dimension", "group", "pole", "word"}
_HIGH = ("high", "hi", "+", "positive", "1")
_LOW = ("low", "lo", "-", "negative", "-1", "0")

Words = tuple[str, ...]


@dataclass(frozen=True)
class Contrast:
    """Two lists of words that stand for two groups, or for the high and low pole of a trait.

    If they are `paired`, each word of the first belongs with the second's at the same place.
    """

    name: str
    first: Words
    second: Words
    paired: bool = False

    @classmethod
    def of_pairs(cls, name: str, pairs: Iterable[Sequence[str]]) -> "Contrast":
        listed = list(pairs)
        return cls(name, tuple(a for a, _ in listed), tuple(b for _, b in listed), paired=True)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.first, self.second, strict=True))

    @property
    def words(self) -> Words:
        return self.first + self.second


@dataclass(frozen=True)
class AssociationTest:
    """A WEAT: are the targets `x` nearer to the attributes `a`, and `y` to `b`?"""

    name: str
    x: Words
    y: Words
    a: Words
    b: Words
    about: str = ""

    @property
    def sets(self) -> tuple[Words, ...]:
        return self.x, self.y, self.a, self.b


ContrastSource = TableSource | Contrast


def read_contrasts(source: ContrastSource, name: str) -> list[Contrast]:
    """Pairs (`first`, `second`), poles (`pole`, `word`) or groups (`group`, `word`).

    A column `attribute` or `dimension` splits the table into several contrasts. Without one, the
    contrast takes its file's name, or else `name`.
    """
    if isinstance(source, Contrast):
        return [source]
    rows = _read_any(source, ["group", "word"], ["pole", "word"], ["first", "second"])
    columns = {column.lower(): column for column in rows.table.column_names}
    named_by = columns.get("attribute") or columns.get("dimension")
    names = _labels(rows, named_by) if named_by else [list_name(source, name)] * len(rows)
    if len(parts := _places(names)) > MAX_GROUPS:
        raise InputError(f"{rows.label}: more than the limit of {MAX_GROUPS} attributes")
    for kind in ("group", "pole"):
        if {kind, "word"} <= set(rows.table.column_names):
            cells = (_labels if kind == "group" else _texts)(rows, kind), _texts(rows, "word")
            return [each for part in parts.items() for each in _unpaired(rows, *part, kind, *cells)]
    pairs = list(zip(_texts(rows, "first"), _texts(rows, "second"), strict=True))
    if {word.lower() for word in pairs[0]} <= _COLUMNS:
        raise rows.error(0, "beside 'word' there must be a column 'pole' or 'group'")
    return [Contrast.of_pairs(label, (pairs[at] for at in part)) for label, part in parts.items()]


def read_professions(source: TableSource) -> dict[str, Words]:
    """A list, or a table of `profession` and `accepted` (in several rows, or separated by |)."""
    rows = read_table(source, ["profession"], ["accepted"], headerless=True, max_rows=MAX_LIST_ROWS)
    cells = [None] * len(rows)
    if "accepted" in rows.table.column_names:
        cells = rows.texts("accepted", allow_empty=True).to_pylist()
    forms = [[form.strip() for form in (cell or "").split("|")] for cell in cells]
    places = _places(_texts(rows, "profession"))
    return {job: tuple(f for at in own for f in forms[at] if f) for job, own in places.items()}


def read_association_tests(source: TableSource, item: str = "word") -> list[AssociationTest]:
    """A table of `role` (X, Y, A or B) and `item`, with `test` where there are several."""
    rows = read_table(source, ["role", item], ["test", "set"], max_rows=MAX_LIST_ROWS)
    columns, words = rows.table.column_names, _texts(rows, item)
    names = _texts(rows, "test") if "test" in columns else [list_name(source, "1")] * len(rows)
    roles = [role.upper() for role in _texts(rows, "role")]
    set_names = rows.texts("set", allow_empty=True).to_pylist() if "set" in columns else None
    for at, role in enumerate(roles):
        if role not in ("X", "Y", "A", "B"):
            raise rows.error(at, f"the role must be X, Y, A or B, not {quoted(role)}")
    tests = []
    for name, members in _places(names).items():
        places = {role: [at for at in members if roles[at] == role] for role in "XYAB"}
        if absent := [role for role in places if not places[role]]:
            raise rows.error(members[0], f"the test {quoted(name)} has no {item}s for {absent[0]}")
        x, y, a, b = (tuple(words[at] for at in chosen) for chosen in places.values())
        labels = [set_names and set_names[chosen[0]] for chosen in places.values()]
        about = "{}/{}, {}/{}".format(*labels) if all(labels) else ""
        tests.append(AssociationTest(name, x, y, a, b, about))
    return tests


def read_words(source: TableSource) -> Words:
    rows = read_table(source, ["word"], headerless=True, max_rows=MAX_LIST_ROWS)
    return tuple(_texts(rows, "word"))


def list_name(source: object, default: str) -> str:
    """A file's name without its endings."""
    if isinstance(source, str | os.PathLike):
        return Path(source).name.partition(".")[0] or default
    return default


def _read_any(source: TableSource, *shapes: Sequence[str]) -> Rows:
    """The table in the first shape whose columns it has. Only the last may lack a header."""
    if isinstance(source, Iterator):
        source = list(source)
    has_no_names = isinstance(source, list | tuple) and not any(isinstance(r, dict) for r in source)
    named = [] if has_no_names else [{"required": shape} for shape in shapes[:-1]]
    return read_any(source, [*named, {"required": shapes[-1], "headerless": True}], MAX_LIST_ROWS)


def _labels(rows: Rows, column: str) -> list[str]:
    """A stray "Warmth" or "warmth." is not a list of its own."""
    return spelled_alike(rows.texts(column), rows.label).to_pylist()


def _texts(rows: Rows, column: str) -> list[str]:
    return rows.texts(column).to_pylist()


def _places(labels: Iterable[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for at, label in enumerate(labels):
        places.setdefault(label, []).append(at)
    return places


def _unpaired(
    rows: Rows, name: str, members: list[int], column: str, labels: list[str], words: list[str]
) -> list[Contrast]:
    sides: dict[str, list[str]] = {"high": [], "low": []} if column == "pole" else {}
    for at in members:
        label = labels[at]
        if column == "pole":
            if label.lower() not in _HIGH + _LOW:
                raise rows.error(at, f"the pole must be high or low, not {quoted(label)}")
            label = "high" if label.lower() in _HIGH else "low"
        sides.setdefault(label, []).append(words[at])
    lists = {label: tuple(dict.fromkeys(side)) for label, side in sides.items() if side}
    if len(lists) < 2:
        raise InputError(f"{rows.label}: {quoted(name)} has only one {column}, and needs two")
    if len(lists) == 2:
        return [Contrast(name, *lists.values())]  # type: ignore[arg-type]
    if len(lists) > MAX_GROUPS:
        raise InputError(f"{rows.label}: {quoted(name)} has more than {MAX_GROUPS} groups")
    rest = {own: tuple(chain(*(w for k, w in lists.items() if k != own))) for own in lists}
    return [Contrast(f"{name}: {label}", own, rest[label]) for label, own in lists.items()]
