"""Seeing and clearing the cache."""

from datetime import UTC, datetime

import pyarrow as pa

from repcore.errors import InputError
from repcore.report.blocks import Block, Table
from repcore.storage.cache import KINDS, Kind, Stored, cache_folder, stored
from repcore.wording import counted

_SCHEMA = pa.schema(
    [
        ("kind", pa.string()),
        ("label", pa.string()),
        ("bytes", pa.int64()),
        ("used", pa.timestamp("s", "UTC")),
        ("path", pa.string()),
    ]
)
_ROWS_SHOWN = 20
_DAY = 86_400


def cache_entries() -> pa.Table:
    """What the cache holds, the last used first: `kind`, `label`, `bytes`, `used` and `path`."""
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
    if kind is not None and kind not in KINDS:
        raise InputError(f"the kind is one of {', '.join(KINDS)}, not {kind}")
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
    rows = [
        {
            "kind": row["kind"],
            "MB": row["bytes"] / 1e6,
            "last used": f"{row['used'].astimezone():%Y-%m-%d %H:%M}",
            "what": row["label"],
        }
        for row in entries.to_pylist()
    ]
    totals = [
        {"kind": kind, "items": len(sizes), "MB": sum(sizes)}
        for kind in KINDS
        if (sizes := [row["MB"] for row in rows if row["kind"] == kind])
    ]
    cut = not in_full and len(rows) > _ROWS_SHOWN
    caption = f"The {_ROWS_SHOWN} last used; --all lists every one" if cut else ""
    return [
        f"The cache in {cache_folder()} holds {amount(entries)}.",
        Table(totals, formats={"MB": ",.2f"}),
        Table(rows[:_ROWS_SHOWN] if cut else rows, caption, formats={"MB": ",.2f"}),
    ]


def _table(items: list[Stored]) -> pa.Table:
    rows = [
        {
            "kind": i.kind,
            "label": _encodable(i.label),
            "bytes": i.size,
            "used": i.used,
            "path": _encodable(str(i.path)),
        }
        for i in sorted(items, key=lambda item: item.used, reverse=True)
    ]
    return pa.Table.from_pylist(rows, _SCHEMA)


def _encodable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()
