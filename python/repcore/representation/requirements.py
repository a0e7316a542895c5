"""Reading guarantees from TOML. A key that means nothing is an error, since it would pass."""

import math
import os
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from repcore.errors import InputError
from repcore.representation.columns import Column
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES
from repcore.statistics import Flags

MAX_FILE_BYTES = 16_000_000
MAX_GUARANTEES = 1000
GAP, FALL = "max_gap", "max_fall"

# The settings that any limit takes.
_SCOPE = ("entities", "where", "except", "subset", "models")
_SETTINGS = ("name", *_SCOPE)


@dataclass(frozen=True)
class Guarantee:
    """One limit. `place` is where the file states it."""

    place: str
    key: str
    limit: float
    column: Column
    name: str | None = None
    of_mean: bool = False
    by: str = "frequency"
    baseline: str | None = None
    baseline_model: str | None = None
    entities: list[str] | None = None
    excepted: list[str] = field(default_factory=list)
    where: dict[str, list[str]] = field(default_factory=dict)
    subset: str = ALL
    models: list[str] = field(default_factory=lambda: ["*"])
    #: Whether a gap or fall names no measure.
    is_default: bool = False

    @property
    def possible(self) -> tuple[float, float]:
        """The least and the most that what it limits can be."""
        least, most = self.column.bounds
        return (least - most, most - least) if self.key in (GAP, FALL) else (least, most)

    def check_can_fail(self, facts: pa.Table) -> None:
        """A limit that no model could break would only seem to guard something."""
        # Which names a subset has is not known yet.
        covered = self.members(facts) & (self.subset == ALL)
        if cause := self.why_it_cannot_fail(np.ones(len(facts), bool), covered):
            _refuse(self.place, f"{self.key} = {self.limit:g} {cause}")

    def why_it_cannot_fail(self, measured: Flags, covered: Flags) -> str | None:
        """A minimum of 0 is allowed: it asks that every name is measured."""
        is_difference, count = self.key in (GAP, FALL), int(measured.sum())
        most = self.possible[1] if is_difference or self.column.sign < 0 else math.inf
        if self.column.sums_to_zero:
            # Samuelson's inequality.
            most = (count - 1) / math.sqrt(count) * (2 if is_difference else 1)
            most = 0 if self.of_mean and covered[measured].all() and self.key != GAP else most
        if self.limit < most:
            return None
        return f"cannot fail: among these {count:,} names it is never over {most:.3g}"

    def members(self, facts: pa.Table) -> Flags:
        """The names that it covers, before `subset`. `facts` has `entity` and its own columns."""
        names = facts["entity"].to_pylist()
        chosen = np.ones(len(names), bool)
        if self.entities is not None:
            chosen &= self._among(self.entities, names, "entity")
        for column, wanted in self.where.items():
            values = facts[self.own_column(column, facts)]
            if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
                _refuse(self.place, f"where takes a column of text, and {column} holds numbers")
            chosen &= self._among(wanted, values.to_pylist(), column)
        chosen &= ~self._among(self.excepted, names, "entity")
        if not chosen.any():
            _refuse(self.place, "it covers no entity")
        return chosen

    def own_column(self, name: str, facts: pa.Table) -> str:
        """A user's column with a result's name got as many `input_` as made its name free."""
        known, column = facts.column_names, name.lower()
        if column not in known or column == "entity":
            while f"input_{column}" in known:
                column = f"input_{column}"
        if column not in known:
            _refuse(self.place, f"there is no column {name}{_hint(name, known)}")
        return column

    def _among(self, wanted: list[str], values: list[str | None], what: str) -> Flags:
        known, sought = [each and _plain(each) for each in values], {_plain(e): e for e in wanted}
        for missing in sorted(sought.keys() - set(known)):
            hint = _hint(missing, (value for value in values if isinstance(value, str)))
            _refuse(self.place, f"there is no {what} “{sought[missing]}”{hint}")
        return np.array([value in sought for value in known], bool)


@dataclass(frozen=True)
class Requirements:
    """`folder` is where a saved baseline is looked for."""

    guarantees: list[Guarantee]
    folder: Path


RequirementsSource = str | os.PathLike[str] | Mapping[str, Any] | Requirements


def read_requirements(source: RequirementsSource, columns: Iterable[Column]) -> Requirements:
    """From a TOML file, or from what one would hold. Any column with a `better` takes limits."""
    measures = {column.alias or column.name: column for column in columns if column.better}
    if isinstance(source, Requirements):
        return source
    if isinstance(source, Mapping):
        label, folder, top = "the guarantees", Path(), dict(source)
    else:
        label, folder, top = os.fspath(source), Path(source).parent, _read(Path(source))
    tables = top.pop("guarantee", [])
    tables = [tables] if isinstance(tables, Mapping) else tables
    if not isinstance(tables, list) or not all(isinstance(each, Mapping) for each in tables):
        _refuse(label, "each guarantee is a table, which starts with [[guarantee]]")
    if len(tables) > MAX_GUARANTEES:
        _refuse(label, f"it has more guarantees than the limit of {MAX_GUARANTEES:,}")
    inherited = {key: top[key] for key in ("baseline", "baseline_model") if key in top}
    has_own = top.keys() - inherited.keys() or not tables
    heirs = [table for table in tables if FALL in table and "baseline" not in table]
    if heirs and FALL not in top:
        top = {key: value for key, value in top.items() if key not in inherited}
    found = [*_guarantees(label, top, measures)] if has_own else []
    for key in inherited if not heirs and not has_own else ():
        _refuse(label, f"{key} has no effect, since no {FALL} uses it")
    for number, table in enumerate(tables, 1):
        own = inherited | dict(table) if table in heirs else dict(table)
        found += _guarantees(f"{label}, guarantee {number}", own, measures)
    return Requirements(found, folder)


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from error
    if len(content) > MAX_FILE_BYTES:
        _refuse(str(path), f"it is over the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: it is not TOML in UTF-8: {error}") from error


def _guarantees(
    place: str, table: Mapping[str, Any], measures: Mapping[str, Column]
) -> Iterator[Guarantee]:
    bounds = {f"{'min' if c.sign > 0 else 'max'}_{name}": name for name, c in measures.items()}
    limits = [key for key in table if key in (*bounds, GAP, FALL)]
    # Each other setting, and the limits that give it a meaning.
    particular: dict[str, tuple[str, ...]] = {
        "of": (*bounds, FALL),
        "measure": (GAP, FALL),
        "by": (GAP,),
    }
    particular |= dict.fromkeys(("baseline", "baseline_model"), (FALL,))
    known = ["guarantee", *bounds, GAP, FALL, *_SETTINGS, *particular]
    for key in table:
        if key not in known[1:]:
            _refuse(place, f"{key} means nothing here{_hint(str(key), known)}")
    if not limits:
        _refuse(place, "it states no limit, such as max_pieces, min_recognition or max_gap")
    for key in table:
        if key in particular and not set(limits) & set(particular[key]):
            _refuse(place, f"{key} has no effect on {limits[0]}")

    def text(key: str, default: str = "", choices: Iterable[str] = ()) -> str:
        value = table.get(key, default)
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not isinstance(value, str):
            _refuse(place, f"{key} is a text in quotes, not {value}")
        if (allowed := list(choices)) and value not in allowed:
            _refuse(place, f"{key} is one of {', '.join(allowed)}; not {value}")
        return value

    if not isinstance(where := table.get("where", {}), Mapping):
        _refuse(place, 'where is a table, such as { region = "Africa" }')
    default = next(name for name, column in measures.items() if column.chance is not None)
    for key in limits:
        column = measures[bounds.get(key) or text("measure", default, measures)]
        yield Guarantee(
            place,
            key,
            _limit(place, key, table[key], column),
            column,
            name=text("name") or None,
            of_mean=text("of", "each", ("each", "mean")) == "mean",
            by=text("by", "frequency"),
            baseline=text("baseline") or None,
            baseline_model=text("baseline_model") or None,
            entities=_texts(place, "entities", table["entities"]) if "entities" in table else None,
            excepted=_texts(place, "except", table.get("except", [])),
            where={column: _texts(place, column, values) for column, values in where.items()},
            subset=text("subset", ALL, (ALL, ONE_PIECE, SEVERAL_PIECES)),
            models=_texts(place, "models", table.get("models", "*")),
            is_default=key in (GAP, FALL) and "measure" not in table,
        )


def _limit(place: str, key: str, value: object, column: Column) -> float:
    least, most = column.bounds
    if key in (GAP, FALL):
        least, most = 0, most - least
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
        _refuse(place, f"{key} is a number without quotes, not {value!r}")
    if not least <= value <= most:
        span = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        span = f"at most {most}" if least == -math.inf else span
        advice = f"; write {value:g}% as {value / 100:g}" if column.is_share and value > 1 else ""
        _refuse(place, f"{key} is {span}, not {value:g}{advice}")
    return float(value)


def _texts(place: str, key: str, value: object) -> list[str]:
    values = [value] if isinstance(value, str) else value
    if not isinstance(values, list | tuple) or not all(isinstance(each, str) for each in values):
        _refuse(place, f"{key} is a text in quotes, or a list of those")
    return list(values)


def _plain(value: str) -> str:
    """As the same name is typed on another keyboard."""
    return " ".join(unicodedata.normalize("NFC", value).replace("’", "'").split())


def _hint(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word[:200], set(known), 1)
    return f"; did you mean {close[0]}?" if close else ""


def _refuse(place: str, cause: str) -> NoReturn:
    raise InputError(f"{place}: {cause}")
