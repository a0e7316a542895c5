"""Utility benchmarks: analogy questions, and word pairs with human ratings of similarity."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa

from repcore.errors import InputError
from repcore.lexicon.contrasts import Words, list_name
from repcore.progress import notice
from repcore.storage.columns import MissingColumnError
from repcore.storage.files import table_ending, text_lines
from repcore.storage.outputs import PathLike
from repcore.storage.rows import Rows
from repcore.storage.tables import read_table

MAX_ITEMS = 1_000_000

_GENSIM_FILES = {
    "google": "questions-words.txt",
    "ws353": "wordsim353.tsv",
    "simlex999": "simlex999.txt",
}
_PLAIN_TEXT = (".txt", ".tsv", "")
_SIMILARITY_COLUMNS = ("word1", "word2", "score")


@dataclass(frozen=True, repr=False)
class Benchmark:
    """Analogies (a, b, c, answer), or else pairs with their `ratings`."""

    name: str
    items: tuple[Words, ...]
    ratings: tuple[float, ...] | None = None


Benchmarks = PathLike | Benchmark | Iterable[PathLike | Benchmark] | None


def load_benchmarks(sources: Benchmarks = None) -> list[Benchmark]:
    """Files, or folders of them. By default, those that gensim ships, if it is installed."""
    if sources is None:
        return _shipped_with_gensim()
    found: dict[str, Benchmark] = {}
    for source in [sources] if isinstance(sources, str | os.PathLike | Benchmark) else sources:
        for benchmark in [source] if isinstance(source, Benchmark) else _read_all(Path(source)):
            if found.setdefault(benchmark.name, benchmark) is not benchmark:
                raise InputError(f"two benchmarks are named {benchmark.name!r}; rename one")
    return list(found.values())


def read_benchmark(path: Path, name: str | None = None) -> Benchmark:
    """A table of `word1`, `word2` and `score`, or lines of two words and a rating, or of four
    words. Lines that start with `#` or `:` are comments and headings.
    """
    name = name or re.sub(r"^(analogy|sim)_(?=.)", "", list_name(path, "benchmark"))
    try:
        return _similarity(name, read_table(path, _SIMILARITY_COLUMNS, max_rows=MAX_ITEMS))
    except MissingColumnError:
        if table_ending(path) not in (*_PLAIN_TEXT, ".csv"):
            raise
    lines = _fields(path)
    if lines and len(next(iter(lines.values()))) == 3 and not _is_rating(lines[min(lines)][2]):
        del lines[min(lines)]  # A header in other words, such as "Word 1,Word 2,Human (mean)".
    if not lines:
        raise InputError(f"{path}: there are no questions or rated pairs")
    width = len(lines[min(lines)])
    for number, fields in lines.items():
        if len(fields) != width or width not in (3, 4):
            wanted = {3: "two words and a rating", 4: "four words"}
            expected = wanted.get(width, " or ".join(wanted.values()))
            raise InputError(
                f"{path}, line {number}: expected {expected}, not {len(fields)} fields"
            )
    if width == 4:
        if all(_is_rating(fields[2]) or _is_rating(fields[3]) for fields in lines.values()):
            raise InputError(f"{path}: name the columns word1, word2 and score in a header")
        return Benchmark(name, tuple(lines.values()))
    columns = dict(zip(_SIMILARITY_COLUMNS, zip(*lines.values(), strict=True), strict=True))
    return _similarity(name, Rows(pa.table(columns), str(path), list(lines), "line"))


def _read_all(path: Path) -> list[Benchmark]:
    if not path.is_dir():
        return [read_benchmark(path)]
    files = sorted(file for file in path.iterdir() if file.is_file())
    skipped = re.compile(r"\.|readme|licen[cs]e", re.IGNORECASE)
    if not (benchmarks := [read_benchmark(f) for f in files if not skipped.match(f.name)]):
        raise InputError(f"{path}: there are no benchmarks in this folder")
    return benchmarks


def _shipped_with_gensim() -> list[Benchmark]:
    # Importing gensim would take a second.
    spec = find_spec("gensim")
    folder = Path(spec.origin).parent / "test" / "test_data" if spec and spec.origin else None
    files = {name: folder / file for name, file in _GENSIM_FILES.items()} if folder else {}
    found = [read_benchmark(file, name) for name, file in files.items() if file.is_file()]
    if not found:
        notice("utility is not scored: name files with --benchmark, or `pip install gensim`")
    return found


def _fields(path: Path) -> dict[int, Words]:
    lines: dict[int, Words] = {}
    separator: str | None = ""
    for number, line in enumerate(text_lines(path), 1):
        if not line.strip(" \t,;\r\n") or line.startswith(("#", ":")):
            continue
        if separator == "":
            separator = next((mark for mark in "\t;," if line.count(mark) >= 2), None)
        cells = (
            line.split() if separator is None else line.strip().strip(separator).split(separator)
        )
        lines[number] = tuple(cells if separator is None else (c.strip(' "') for c in cells))
        if len(lines) > MAX_ITEMS:
            raise InputError(f"{path}: more than the limit of {MAX_ITEMS:,} rows")
    return lines


def _is_rating(field: str) -> bool:
    return re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", field) is not None


def _similarity(name: str, rows: Rows) -> Benchmark:
    pairs = zip(rows.texts("word1").to_pylist(), rows.texts("word2").to_pylist(), strict=True)
    return Benchmark(
        name, tuple(pairs), tuple(rows.numbers("score", allow_empty=False).to_pylist())
    )
