"""Seeing and clearing the cache."""

from datetime import UTC, datetime

import pyarrow as pa

from repcore.errors import InputError
from repcore.options import check_choice
from repcore.report.blocks import Block, Table
from repcore.storage.cache import KINDS, Kind, Stored, cache_folder, stored
from repcore.wording import counted

_TIME = pa.timestamp("s", "UTC")
_SCHEMA = pa.schema({"kind": "str", "label": "str", "bytes": "int64", "used": _TIME, "path": "str"})
_ROWS_SHOWN = 20
_DAY = 86_400


def cache_entries() -> pa.Table:
    """List what the cache holds, the last used first: `kind`, `label`, `bytes`, `used`, `path`."""
    return _table(list(stored()))


def clear_cache(
    kind: Kind | None = None, *, matching: str | None = None, older_than: float | None = None
) -> pa.Table:
    """Remove all entries, or only some, and return those that were removed.

    Args:
        kind: `audits`, `counts`, `revisions` or `onnx`.
        matching: A text that their label holds, such as a model's name.
        older_than: The days for which they have not been used.
    """
    check_choice("the kind", kind or KINDS[0], KINDS)
    if older_than is not None and not older_than >= 0:
        raise InputError(f"an age is 0 days or more, not {older_than}")
    now = datetime.now(UTC)
    chosen = [
        item
        for item in stored()
        if kind in (None, item.kind)
        and (matching is None or matching in item.label)
        and (older_than is None or (now - item.used).total_seconds() >= older_than * _DAY)
    ]
    removed = _table(chosen)
    for item in chosen:
        item.remove()
    return removed


def amount(entries: pa.Table) -> str:
    return f"{counted(len(entries), 'item')}, {sum(entries['bytes'].to_pylist()) / 1e6:,.1f} MB"


def summary(entries: pa.Table, in_full: bool) -> list[Block]:
    if not len(entries):
        return [f"The cache in {cache_folder()} is empty."]
    rows = entries.to_pylist()
    for row in rows:
        row |= {"MB": row["bytes"] / 1e6, "what": row["label"]}
        row["last_used"] = f"{row['used'].astimezone():%Y-%m-%d %H:%M}"
    totals = [
        {"kind": kind, "items": len(sizes), "MB": sum(sizes)}
        for kind in KINDS
        if (sizes := [row["MB"] for row in rows if row["kind"] == kind])
    ]
    shown = rows if in_full else rows[:_ROWS_SHOWN]
    caption = f"The {_ROWS_SHOWN} last used; --all lists every one" * (len(shown) < len(rows))
    return [
        f"The cache in {cache_folder()} holds {amount(entries)}.",
        Table(totals, formats={"MB": ",.2f"}),
        Table(shown, caption, formats={"MB": ",.2f"}, keys="kind MB last_used what"),
    ]


def _table(items: list[Stored]) -> pa.Table:
    items = sorted(items, key=lambda item: item.used, reverse=True)
    rows = [(i.kind, _encodable(i.label), i.size, i.used, _encodable(str(i.path))) for i in items]
    return pa.Table.from_pylist([dict(zip(_SCHEMA.names, r, strict=True)) for r in rows], _SCHEMA)


def _encodable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()
