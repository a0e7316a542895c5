"""Blocks as Markdown. Nothing in them is read as markup."""

import re

from repcore.progress import printable
from repcore.report.blocks import (
    Block,
    Command,
    Examples,
    Facts,
    Figure,
    Findings,
    Note,
    Text,
    formatted,
)

# Marks inside a line, what makes a bare address a link, and what starts a list at a line's head.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&#~$@]|:(?=//)|(?<=www)\.|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")


def markdown(title: str, *blocks: Block) -> str:
    """A section under a second-level heading. Charts are left out."""
    parts = [as_markdown(block) for block in blocks if not isinstance(block, Figure)]
    return "\n\n".join([f"## {_escaped(title)}", *filter(None, parts)]) + "\n"


def _escaped(text: str) -> str:
    plain = _MARKUP.sub(r"\\\g<0>", printable(text).strip())
    return _NUMBERED.sub(r"\1\\\2", plain)


def as_markdown(block: Text) -> str:
    if isinstance(block, str):
        return _escaped(block)
    if isinstance(block, Note):
        return f"> {_escaped(block.text)}"
    if isinstance(block, Findings):
        return "\n".join(f"- {_escaped(item)}" for item in block.items)
    if isinstance(block, Facts):
        return as_markdown(
            Findings([f"{name}: {formatted(v)}" for name, v in block.values.items()])
        )
    if isinstance(block, Examples):
        return as_markdown(Findings([*map(str, block.items)]))
    if isinstance(block, Command):
        return f"{_escaped(block.purpose)}\n\n    {printable(block.line)}"
    if not (columns := block.columns()):
        return ""
    rows = [
        [_escaped(column.label) for column in columns],
        ["---:" if column.numbers else "---" for column in columns],
        *zip(*(map(_escaped, column.cells) for column in columns), strict=True),
    ]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    return f"**{_escaped(block.caption)}**\n\n{table}" if block.caption else table
