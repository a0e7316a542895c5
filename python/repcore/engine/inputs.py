"""Reads rows of text in parts, checks their spans, and tokenizes them."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.engine.spans import Spans
from repcore.engine.tokens import SpanTokenizer
from repcore.errors import InputError
from repcore.progress import notice
from repcore.storage.files import table_ending
from repcore.storage.tables import Rows, TableSource, read_batches

MAX_TEXT_CHARACTERS = 1_000_000
# A tokenizer's output takes about fifty bytes a character.
_PART_CHARACTERS = 1 << 22
# Nothing overlaps with the first part, so it is short.
_FIRST_PART_ROWS = 2048
_SPAN = ("start", "end")

T = TypeVar("T")


@dataclass(frozen=True)
class TextRows:
    """Checked rows. A start of -1 stands for the whole text; None, for that in every row."""

    rows: Rows
    texts: pa.Array
    starts: np.ndarray | None
    ends: np.ndarray | None


@dataclass(frozen=True)
class Part:
    rows: Rows
    spans: Spans
    shortened: int
    """How many whole texts lost their end to the model's window."""


def read_texts(source: TableSource, hidden: bool, part_rows: int = 8192) -> Iterator[TextRows]:
    """With `hidden`, every row needs a span."""
    required, optional = (["text", *_SPAN], ()) if hidden else (["text"], _SPAN)
    too_long = f"the text has more than {MAX_TEXT_CHARACTERS:,} characters"
    batches = read_batches(source, required, optional, headerless=not hidden, batch_rows=part_rows)
    is_first = True
    for rows in batches:
        texts = rows.texts("text", strip=False, allow_empty=False)
        sizes = pc.utf8_length(texts).to_numpy()
        _refuse(rows, sizes > MAX_TEXT_CHARACTERS, too_long)
        rows = _with_numeric_spans(rows, hidden)
        starts, ends = _character_spans(rows, sizes)
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes, dtype=np.int64) // _PART_CHARACTERS)) + 1
        if is_first and len(rows) > 2 * _FIRST_PART_ROWS:
            cuts = np.union1d(cuts, [_FIRST_PART_ROWS])
        is_first = False
        for part in map(slice, [0, *cuts], [*cuts, len(rows)]):
            some = replace(rows, table=rows.table[part], positions=rows.positions[part])
            if starts is None or ends is None:
                yield TextRows(some, texts[part], None, None)
            else:
                yield TextRows(some, texts[part], starts[part], ends[part])


def notice_skipped_lines(source: TableSource, last: Rows, count: int) -> None:
    """Labels for a file of a sentence a line are often kept by line number."""
    is_list = isinstance(source, str | os.PathLike) and table_ending(Path(source)) in ("", ".txt")
    if is_list and last.table.num_columns == 1 and (skipped := last.positions[-1] - count):
        notice(f"{last.label}: {skipped:,} lines are blank or a header, and have no row")


def _with_numeric_spans(rows: Rows, hidden: bool) -> Rows:
    table = rows.table
    for index, name in enumerate(table.column_names):
        if name in _SPAN:
            numbers = rows.integers(name, allow_empty=not hidden)
            if not pa.types.is_integer(table[name].type):
                table = table.set_column(index, name, numbers)
    return replace(rows, table=table)


def _character_spans(
    rows: Rows, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
    columns = [rows.table[n].cast(pa.int64()) for n in _SPAN if n in rows.table.column_names]
    if not columns:
        return None, None
    if len(columns) == 1:
        raise InputError(f"{rows.label}: a span needs both columns, start and end")
    no_start, no_end = (column.is_null().to_numpy() for column in columns)
    _refuse(rows, no_start != no_end, "a span needs both its start and its end")
    starts, ends = (column.fill_null(-1).to_numpy() for column in columns)
    faulty = np.flatnonzero(~no_start & ((starts < 0) | (starts >= ends) | (ends > sizes)))
    for row in faulty[:1]:
        cause = f"{starts[row]}..{ends[row]} is no span of a text of {sizes[row]} characters"
        raise rows.error(row, cause)
    return starts, ends


def tokenize(texts: TextRows, tokenizer: SpanTokenizer, limit: int, causal: bool) -> Part:
    spans = tokenizer.encode(texts.texts.to_pylist(), texts.starts, texts.ends)
    whole = np.full(len(spans), True) if texts.starts is None else texts.starts < 0
    _refuse(texts.rows, spans.pieces == 0, "the model's tokenizer finds no token in the span")
    # A causal model needs a token before the span to predict it from.
    room = limit - tokenizer.leading - tokenizer.trailing - causal
    _refuse(texts.rows, ~whole & (spans.pieces > room), f"the span has more than {room} tokens")
    shortened = int(np.sum(whole & (spans.lengths > limit)))
    return Part(texts.rows, tokenizer.fit(spans, limit, causal), shortened)


def map_in_order(
    work: Callable[[TextRows], T], parts: Iterator[TextRows], workers: int
) -> Iterator[T]:
    """With several workers, one part is tokenized or copied while a GPU runs another."""
    # The first part goes alone, so that what it decides for the job does not depend on a race.
    yield from map(work, parts if workers == 1 else islice(parts, 1))
    with ThreadPoolExecutor(workers) as pool:
        running = deque(pool.submit(work, part) for part in islice(parts, workers))
        while running:
            result = running.popleft().result()
            running.extend(pool.submit(work, part) for part in islice(parts, 1))
            yield result


def _refuse(rows: Rows, faulty: np.ndarray, cause: str) -> None:
    if faulty.any():
        raise rows.error(int(faulty.argmax()), cause)
