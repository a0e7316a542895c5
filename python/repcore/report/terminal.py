"""Blocks as terminal text. Nothing in them is read as markup or as a control sequence."""

import sys

from rich import box, table as rich_table
from rich.console import Console, RenderableType
from rich.text import Text

from repcore.progress import printable
from repcore.report.blocks import (
    Block,
    Command,
    Examples,
    Facts,
    Figure,
    Findings,
    Note,
    Table,
    formatted,
)

_PROSE_WIDTH = 100
_UNLIMITED = 1_000_000


def show(*blocks: Block) -> None:
    """Print to standard output, with styles if that is a terminal."""
    console = Console(force_jupyter=False)
    if not console.is_terminal:
        console.width = _PROSE_WIDTH
    encoding = console.encoding
    sys.stdout.write(_text(console, blocks).encode(encoding, "backslashreplace").decode(encoding))


def render(*blocks: Block, width: int = _PROSE_WIDTH) -> str:
    console = Console(width=width, color_system=None, force_jupyter=False)
    return _text(console, blocks).rstrip("\n")


def _text(console: Console, blocks: tuple[Block, ...]) -> str:
    parts = []
    width = console.width
    for block in blocks:
        if isinstance(block, Figure):
            continue
        if isinstance(block, Examples):
            block = Findings([*map(str, block.items)])
        renderable = _renderable(block)
        console.width = min(width, _PROSE_WIDTH)
        if isinstance(block, Table):
            # Squeezed into too few columns, a table would lose digits. A long line loses nothing.
            needs = console.measure(renderable, options=console.options.update_width(_UNLIMITED))
            console.width = max(width, needs.minimum) if console.is_terminal else needs.maximum
        with console.capture() as capture:
            if isinstance(block, Table) and block.caption:
                console.print(_plain(block.caption, "bold"), soft_wrap=True)
            console.print(renderable, soft_wrap=isinstance(renderable, Text) or None)
        parts.append("".join(f"{line.rstrip()}\n" for line in capture.get().splitlines()))
    return "\n".join(filter(None, parts))


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _renderable(block: str | Note | Findings | Facts | Table | Command) -> RenderableType:
    if isinstance(block, str):
        return _plain(block)
    if isinstance(block, Note):
        return _plain(f"Note: {block.text}", "dim")
    if isinstance(block, Command):
        return Text.assemble(_plain(block.purpose), "\n    ", _plain(block.line, "bold"))
    if isinstance(block, Table):
        table = rich_table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        columns = block.columns()
        for column in columns:
            side = "right" if column.numbers else "left"
            table.add_column(_plain(column.label), justify=side, overflow="fold")  # type: ignore[arg-type]
        for cells in zip(*(column.cells for column in columns), strict=True):
            table.add_row(*map(_plain, cells))
        return table
    grid = rich_table.Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    if isinstance(block, Findings):
        for item in block.items:
            grid.add_row("-", _plain(item))
    else:
        for label, value in block.values.items():
            grid.add_row(_plain(f"{label}:", "dim"), _plain(formatted(value)))
    return grid
