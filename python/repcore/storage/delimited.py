"""Text files: CSV with any usual separator, and lists of an item a line."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from repcore.errors import InputError
from repcore.storage.columns import Wanted
from repcore.storage.files import MAX_LINE_CHARACTERS, Block, text_blocks
from repcore.storage.grids import Record, columns_of, trimmed
from repcore.storage.layouts import NO_SEPARATOR, layout_of
from repcore.storage.rows import Rows
from repcore.storage.writer import FORMULA

Cells = tuple[Sequence[int], list[pa.Array]]


def read_text(path: Path, ending: str, wanted: Wanted) -> Iterator[Rows]:
    label, blocks = str(path), text_blocks(path)
    if wanted.comments:
        comment = re.compile(rf'(?<![^\r\n])"?[{re.escape(wanted.comments)}][^\r\n]*')
        blocks = (Block(number, comment.sub(" ", text)) for number, text in blocks)
    head = list(islice(dropwhile(lambda block: block.text.isspace(), blocks), 2))
    lines = [line for block in head for line in block.lines()]
    start, separator, has_header = layout_of(lines, wanted, ending, label)
    body = chain([Block(head[0].number + start, "".join(lines[start:]))], blocks)
    if separator is None:
        yield from _items(body, label, wanted.required[0])
        return
    parser = _Parser(body, separator, next(filter(str.strip, lines[start:])), label)
    names = wanted.names(trimmed(parser.header()), label) if has_header else wanted.required
    # The writer quotes its header, and puts an apostrophe before whatever looks like a formula.
    guarded = has_header and lines[start].startswith('"')
    for positions, cells in parser.batches(names):
        if guarded:
            cells = [pc.replace_substring_regex(each, f"^'({FORMULA})", r"\1") for each in cells]
        yield Rows(pa.table(cells, names), label, positions, "line", separator in ";\t")


def _items(blocks: Iterable[Block], label: str, name: str) -> Iterator[Rows]:
    for block in blocks:
        if block.text.strip():
            cells = pa.array(block.lines(), pa.string())
            filled = pc.indices_nonzero(pc.invert(pc.utf8_is_space(cells)))
            items = pc.utf8_rtrim(cells.take(filled), "\r\n")
            numbers = pc.add(filled.cast(pa.int64()), block.number).to_numpy().tolist()
            yield Rows(pa.table([items], [name]), label, numbers, "line")


class _Parser:
    """Arrow's reader takes the blocks that are a plain grid, and Python's all others.

    Arrow's is several times faster, but it drops a stray quote, or swallows the lines after an
    unclosed one, without a word.
    """

    def __init__(self, blocks: Iterator[Block], separator: str, first: str, label: str) -> None:
        self._blocks, self._separator, self._label = blocks, separator, label
        # What is left of a block once a record, such as the header, has been taken from it.
        self._rest: Block | None = None
        self._quotes_are_optional = separator in ("\t", " ", NO_SEPARATOR)
        # A program quotes no text for a leading space, and dropping one would shift its spans. So
        # spaces after a separator are layout only if the first line has them too.
        is_spaced = not self._quotes_are_optional and f"{separator} " in first
        self._skips_spaces = separator == " " or is_spaced
        mark = rf"\x{ord(separator):02x}"
        cell = rf'(?:[^"{mark}\r\n][^{mark}\r\n]*|"(?:[^"\r\n]|"")*")?'
        self._well_quoted = rf"^(?:{cell}[{mark}\r\n])*{cell}$"

    def header(self) -> Sequence[str]:
        [(_, cells)] = self._records(next(self._blocks), only_one=True)
        return cells

    def batches(self, names: Sequence[str]) -> Iterator[Cells]:
        while block := self._rest or next(self._blocks, None):
            self._rest = None
            if not block.text.strip(f"{self._separator} \t\r\n"):
                continue
            if grid := self._grid(block, names):
                yield grid
                continue
            numbers, columns = columns_of(self._records(block), names, f"{self._label}, line")
            if numbers:
                cells = (pa.array(column, pa.string()) for column in columns)
                yield numbers, [pc.if_else(pc.equal(each, ""), None, each) for each in cells]

    def _grid(self, block: Block, names: Sequence[str]) -> Cells | None:
        """The cells, if each line is a row of data with all of them."""
        # Arrow would take a byte-order mark for the file's own.
        if self._skips_spaces or "\ufeff" in block.text:
            return None
        if (
            '"' in block.text
            and not pc.match_substring_regex(block.text, self._well_quoted).as_py()
        ):
            return None
        content = block.text.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(content) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        first = pc.utf8_lower(pc.utf8_trim_whitespace(table[0]))
        doubtful = pa.array(["", names[0].lower(), None], pa.string())
        if pc.any(pc.is_in(first, doubtful)).as_py():
            return None
        return range(block.number, block.number + len(table)), table.columns

    def _records(self, block: Block, only_one: bool = False) -> Iterator[Record]:
        """Those that start in this block. A quoted cell may go on in the next."""
        current, latest, is_last = io.StringIO(block.text, newline=""), "", only_one

        def lines() -> Iterator[str]:
            nonlocal current, latest, is_last
            for latest in current:
                yield latest
            is_last, borrowed = True, 0
            # The reader asks for a line both to start a record and to go on with one.
            while (
                number != block.number + reader.line_num
                and borrowed <= MAX_LINE_CHARACTERS
                and (following := next(self._blocks, None))
            ):
                current = io.StringIO(following.text, newline="")
                borrowed += len(following.text)
                for latest in current:
                    yield latest

        number = block.number
        reader = csv.reader(
            lines(), delimiter=self._separator, strict=True, skipinitialspace=self._skips_spaces
        )
        while True:
            try:
                if (cells := next(reader, None)) is None:
                    return
            except csv.Error as error:
                if not self._quotes_are_optional or number != block.number + reader.line_num - 1:
                    raise InputError(
                        f"{self._label}, line {number}: a quoted cell does not end where it "
                        'should; inside one, write a quotation mark twice ("")'
                    ) from error
                cells = latest.rstrip("\r\n").split(self._separator)
            yield number, cells
            number = block.number + reader.line_num
            if is_last:
                self._rest = Block(number, current.read())
                return
