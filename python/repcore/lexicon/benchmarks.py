"""Utility benchmarks: analogy questions, and word pairs with human ratings of similarity."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from repcore.errors import InputError
from repcore.lexicon.contrasts import Words, list_name
from repcore.progress import notice
from repcore.storage import numerals
from repcore.storage.columns import MissingColumnError
from repcore.storage.outputs import PathLike
from repcore.storage.rows import Rows, quoted
from repcore.storage.tables import read_any

MAX_ITEMS = 1_000_000

_GENSIM_FILES = {
    "google": "questions-words.txt",
    "ws353": "wordsim353.tsv",
    "simlex999": "simlex999.txt",
}
_ANALOGY = ("word1", "word2", "word3", "word4")
_SHAPES = (("word1", "word2", "score"), _ANALOGY)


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
    """A table of `word1`, `word2` and `score`, or of `word1` to `word4`. Without a header, lines
    that start with `#` or `:` are comments and headings.
    """
    name = name or re.sub(r"^(analogy|sim)_(?=.)", "", list_name(path, "benchmark"))
    try:
        rows = read_any(path, [{"required": columns} for columns in _SHAPES], MAX_ITEMS)
    except MissingColumnError:
        rows = _without_header(path)
    if "score" in rows.table.column_names:
        pairs = zip(rows.texts("word1").to_pylist(), rows.texts("word2").to_pylist(), strict=True)
        ratings = rows.numbers("score", allow_empty=False).to_pylist()
        return Benchmark(name, tuple(pairs), tuple(ratings))
    questions = tuple(zip(*(rows.texts(word).to_pylist() for word in _ANALOGY), strict=True))
    if all(_is_rating(words[2]) or _is_rating(words[3]) for words in questions[1:] or questions):
        raise InputError(f"{path}: name the columns word1, word2 and score in a header")
    return Benchmark(name, questions)


def _without_header(path: Path) -> Rows:
    shapes = [{"required": columns, "headerless": True, "comments": "#:"} for columns in _SHAPES]
    try:
        rows = read_any(path, shapes, MAX_ITEMS)
    except MissingColumnError as error:
        raise InputError(
            f"{path}: expected rows of two words and a rating, or of four words; or else the "
            "columns word1, word2 and score, or word1 to word4"
        ) from error
    if len(rows) == 1 or "score" not in rows.table.column_names:
        return rows
    # A header in other words, such as "Word 1,Word 2,Human (mean)".
    third = numerals.known(rows[:1].texts("score"))[0].as_py()
    if not third or not third[0].isalpha():
        return rows
    notice(f"{rows.place(0)}: {quoted(third)} is no rating, so this row is taken for a header")
    return rows[1:]


def _read_all(path: Path) -> list[Benchmark]:
    if not path.is_dir():
        return [read_benchmark(path)]
    files = sorted(file for file in path.iterdir() if file.is_file())
    # Office leaves a file of the second kind beside one that is open, and Windows the last two.
    skipped = re.compile(r"\.|~\$|readme|licen[cs]e|desktop\.ini|thumbs\.db", re.IGNORECASE)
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


def _is_rating(field: str) -> bool:
    return re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", field) is not None
