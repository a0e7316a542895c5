"""Word vectors: a mapping from word to vector, over one matrix."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from repcore import _core
from repcore.errors import InputError, RepcoreError
from repcore.options import thread_budget
from repcore.progress import notice
from repcore.storage.files import table_ending
from repcore.storage.outputs import PathLike
from repcore.vectors.buffers import Matrix, as_matrix
from repcore.vectors.cosine import row_norms
from repcore.vectors.files import Format, parse_vectors, write_vectors
from repcore.vectors.space import Space
from repcore.vectors.tables import read_parquet, to_table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

# Markers such as <UNK> and [PAD] say nothing about the case of a vocabulary.
_MARKER = re.compile(r"<.+>|\[.+\]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Vocabulary:
    """Distinct words and their rows. Vectors that differ only in their values share one."""

    def __init__(self, rows: dict[str, int]) -> None:
        self.rows = rows
        self.words = tuple(rows)

    @cached_property
    def has_capitals(self) -> bool:
        return any(word != word.lower() and not _MARKER.fullmatch(word) for word in self.words)

    def find(self, word: str) -> int | None:
        """A word's row. Look-up is exact, but lower-cased in a vocabulary without capitals."""
        if (row := self.rows.get(word)) is not None:
            return row
        word = unicodedata.normalize("NFC", word if self.has_capitals else word.lower())
        return self.rows.get(word, self.rows.get(unicodedata.normalize("NFD", word)))


class WordVectors(Mapping[str, Matrix]):
    """Word vectors are a mapping from word to vector, over one `matrix`.

    Args:
        words: Of a repeated word the first vector is kept.
        matrix: A row for each word. It is not copied if it is float32 in C order.
        name: What stands for the vectors in messages.
    """

    #: If they are a model's: which of its vectors, and in which templates if any.
    space: Space | None = None
    templates: tuple[str, ...] = ()

    def __init__(self, words: Iterable[str], matrix: ArrayLike, name: str = "the vectors") -> None:
        if not isinstance(words, Iterable):
            raise InputError(f"{name}: the words must be a list, not {type(words).__name__}")
        keys, values = list(words), as_matrix(matrix)
        if len(keys) != len(values):
            raise InputError(f"{name}: there are {len(keys)} words but {len(values)} vectors")
        if not keys:
            raise InputError(f"{name}: there are no vectors")
        if set(map(type, keys)) != {str}:
            keys = [_as_word(key, row, name) for row, key in enumerate(keys)]
        _check_characters(keys, name)
        _check_values(keys, values, name)
        self._adopt(keys, values, name, owned=False)

    def _adopt(self, keys: list[str], matrix: Matrix, name: str, *, owned: bool) -> None:
        rows = dict(zip(keys, range(len(keys)), strict=True))
        if len(rows) < len(keys):
            firsts = _first_rows(keys, name)
            rows = dict(zip(rows, range(len(rows)), strict=True))
            matrix = _compacted(matrix, firsts) if owned else matrix[firsts]
        self.vocabulary, self.matrix, self.name = Vocabulary(rows), matrix, name

    @property
    def words(self) -> Sequence[str]:
        """These are the words, in the order of the rows."""
        return self.vocabulary.words

    @property
    def dimension(self) -> int:
        """This is the length of each vector."""
        return self.matrix.shape[1]

    def __getitem__(self, word: str) -> Matrix:
        row = self.vocabulary.find(word) if isinstance(word, str) else None
        if row is None:
            raise KeyError(word)
        return self.matrix[row]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self.matrix)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, WordVectors):
            return NotImplemented
        return self.words == other.words and np.array_equal(self.matrix, other.matrix)

    def __repr__(self) -> str:
        return f"<WordVectors {self.name}: {len(self):,} words × {self.dimension}>"

    def _with_matrix(self, matrix: Matrix) -> Self:
        """The same words with other values."""
        changed = copy(self)
        changed.matrix = matrix
        return changed

    def _select(self, words: Iterable[str]) -> Self:
        """A copy of those of `words` that are here, in which look-up works as it does here."""
        rows = sorted({row for row in map(self.vocabulary.find, words) if row is not None})
        part = self._with_matrix(self.matrix[rows])
        part.vocabulary = Vocabulary({self.words[row]: at for at, row in enumerate(rows)})
        part.vocabulary.has_capitals = self.vocabulary.has_capitals
        return part

    def to_arrow(self) -> pa.Table:
        """Return a table of `word` and `vector`. The vectors are not copied."""
        return to_table(self.words, self.matrix)

    def to_gensim(self) -> "KeyedVectors":
        """Return gensim's `KeyedVectors`, with a copy of the matrix, which gensim may write to."""
        try:
            from gensim.models import KeyedVectors
        except ImportError as error:
            raise RepcoreError("to_gensim needs `pip install gensim`") from error

        keyed = KeyedVectors(self.dimension)
        keyed.vectors, keyed.index_to_key = self.matrix.copy(), list(self.words)
        keyed.key_to_index = dict(self.vocabulary.rows)
        return keyed

    def save(
        self, path: PathLike, format: Format | None = None, *, threads: int | None = None
    ) -> None:
        """Write the vectors, whole or not at all.

        Args:
            path: The file.
            format: Its format, if its ending does not name it.
            threads: As in `RunOptions`.
        """
        write_vectors(self.words, self.matrix, path, format, thread_budget(threads))


def read_vectors(path: PathLike, limit: int | None = None, threads: int = 1) -> WordVectors:
    """The vectors of a file, or its first `limit`."""
    if table_ending(Path(path)) in (".parquet", ".pq"):
        return WordVectors(*read_parquet(Path(path), limit), str(Path(path)))
    # The parser has checked the values, and gives up its matrix.
    vectors = WordVectors.__new__(WordVectors)
    vectors._adopt(*parse_vectors(path, limit, threads), str(path), owned=True)
    return vectors


def _as_word(key: object, row: int, name: str) -> str:
    if not isinstance(key, str | int | np.integer):
        raise InputError(f"{name}, row {row + 1}: a word must be text, not {type(key).__name__}")
    return str(key)


def _check_characters(keys: list[str], name: str) -> None:
    """gensim's `unicode_errors="surrogateescape"` gives such keys, which no file can store."""
    if _SURROGATE.search("".join(keys)):
        row = next(row for row, key in enumerate(keys) if _SURROGATE.search(key))
        raise InputError(f"{name}, row {row + 1}: the word {keys[row]!r} holds half of a character")


def _check_values(keys: list[str], matrix: Matrix, name: str) -> None:
    limit = _core.MAX_MAGNITUDE
    for row in np.flatnonzero(~(row_norms(matrix) <= limit)):
        if not (abs(matrix[row]) <= limit).all():
            raise InputError(
                f"{name}, row {row + 1}: the vector of {keys[row]!r} holds "
                f"{abs(matrix[row]).max():g}; values must be finite and within ±{limit:.0e}"
            )


def _first_rows(keys: list[str], name: str) -> np.ndarray:
    firsts: dict[str, int] = {}
    repeats = [row for row, key in enumerate(keys) if firsts.setdefault(key, row) != row]
    more = f", and {len(repeats) - 1:,} more rows repeat a key" if len(repeats) > 1 else ""
    notice(
        f"{name}: row {repeats[0] + 1} repeats the key {keys[repeats[0]]!r}{more}; "
        "the first vector of a key is kept"
    )
    return np.fromiter(firsts.values(), np.int64)


def _compacted(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Moves rising `rows` to the front, without a second matrix."""
    step = 4096
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        if block[-1] != start + len(block) - 1:
            matrix[start : start + len(block)] = matrix[block]
    return matrix[: len(rows)]
