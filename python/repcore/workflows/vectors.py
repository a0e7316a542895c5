"""Word vectors from wherever users keep them, and their nearest neighbours."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from repcore.errors import InputError
from repcore.lexicon.benchmarks import load_benchmarks
from repcore.lexicon.wordlists import word_lists
from repcore.storage.files import table_ending
from repcore.vectors.files import FORMATS, read_vectors
from repcore.vectors.search import ApproximateIndex, can_index, nearest, without_own_row
from repcore.vectors.space import Space
from repcore.vectors.tables import from_table
from repcore.vectors.words import WordVectors
from repcore.workflows.contextual import Context, Embedder

_MODEL_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?(@.+)?")
_FILE_ENDINGS = (*FORMATS, ".pq", ".kv", ".npy", ".pkl", ".zip", ".csv", ".tsv", ".model", ".w2v")
_SUGGESTION_POOL = 50_000


def load_vectors(
    source: Any,
    *,
    contextual: bool | Context = False,
    limit: int | None = None,
    threads: int | None = None,
    allow_pickle: bool = False,
) -> WordVectors:
    """A mapping from word to vector, over one float32 matrix; with `limit`, of the first words.

    `source` is a vector file; a model (a Hugging Face name, a folder, or one that is loaded),
    whose whole-word input embeddings then serve; gensim's KeyedVectors; `(words, matrix)`; a dict;
    or a table with the columns `word` and `vector`. With `contextual`, it is a model, and the
    words of the built-in lists get their vectors in templates.
    """
    if embedder := open_embedder(source, contextual, limit, threads, allow_pickle):
        return embedder.vectors(word_lists(), load_benchmarks(), own_benchmarks=False)
    if limit is not None and not 1 <= limit < 2**63:
        raise InputError(f"the limit must be a positive number of words, not {limit}")
    if isinstance(source, str | os.PathLike) and _is_vector_file(source):
        return read_vectors(source, limit=limit, threads=threads)
    vectors = _in_memory(source, allow_pickle)
    if limit is None or limit >= len(vectors):
        return vectors
    first = WordVectors(vectors.words[:limit], vectors.matrix[:limit], vectors.name)
    first.is_from_model, first.space = vectors.is_from_model, vectors.space
    first.templates = vectors.templates
    return first


def open_embedder(
    source: Any,
    contextual: bool | Context,
    limit: int | None,
    threads: int | None,
    allow_pickle: bool,
) -> Embedder | None:
    """None unless contextual vectors are wanted."""
    if not contextual:
        return None
    if not isinstance(contextual, bool | Context):
        raise InputError("contextual is True, False or a repcore.Context")
    if limit is not None:
        raise InputError("contextual vectors are those of the word lists, so they take no limit")
    if isinstance(source, str | os.PathLike) and _is_vector_file(source):
        raise InputError(f"{source}: contextual vectors come from a model, and this is a file")
    context = Context() if contextual is True else contextual
    return Embedder(source, context, threads, allow_pickle)


def neighbors(
    vectors: Any,
    words: str | Iterable[str],
    *,
    top: int = 10,
    approximate: bool = False,
    threads: int | None = None,
) -> pa.Table:
    """Each word's nearest others by cosine: the columns `word`, `rank`, `neighbor` and `cosine`.

    An `approximate` index takes seconds to build, and pays off from some thousands of words.
    """
    if top < 1:
        raise InputError(f"top must be at least 1, not {top}")
    if not (asked := [words] if isinstance(words, str) else list(map(str, words))):
        raise InputError("name at least one word")
    loaded = load_vectors(vectors, threads=threads)
    rows = np.array([_row_of(loaded, word) for word in asked])
    queries = loaded.matrix[rows]
    if approximate and can_index():
        hits = ApproximateIndex(loaded.matrix, threads=threads).nearest(queries, top + 1)
    else:
        hits = nearest(loaded.matrix, queries, top + 1, cosine=True, threads=threads)
    cosines, found = without_own_row(*hits, rows)
    query, rank = np.nonzero(found >= 0)
    columns = {
        "word": pa.array([asked[at] for at in query], pa.string()),
        "rank": rank + 1,
        "neighbor": pa.array([loaded.words[row] for row in found[query, rank]], pa.string()),
        "cosine": cosines[query, rank].clip(-1, 1),
    }
    return pa.table(columns)


def _is_vector_file(source: str | os.PathLike[str]) -> bool:
    """A mistyped file's name must not be sent to Hugging Face."""
    path = Path(source)
    if path.exists():
        return not path.is_dir()
    is_name = isinstance(source, str) and _MODEL_NAME.fullmatch(source)
    if (
        not is_name
        or table_ending(path) in _FILE_ENDINGS
        or table_ending(path) != path.suffix.lower()
    ):
        raise InputError(f"{source}: no such file")
    return False


def _in_memory(source: Any, allow_pickle: bool) -> WordVectors:
    if isinstance(source, WordVectors):
        return source
    if isinstance(source, tuple | list) and len(source) == 2:
        words, matrix = source
        return WordVectors(words.to_pylist() if hasattr(words, "to_pylist") else words, matrix)
    if isinstance(source, Mapping):
        if not source:
            raise InputError("the dict holds no vectors")
        return WordVectors(source.keys(), list(source.values()))
    if hasattr(source, "with_format"):
        return from_table(source.with_format("arrow")[:])
    if hasattr(source, "__arrow_c_stream__"):
        return from_table(pa.table(source))
    if hasattr(keyed := getattr(source, "wv", source), "index_to_key"):
        # gensim sets rows aside for words that have not been added yet.
        return WordVectors(keyed.index_to_key, keyed.vectors[: len(keyed.index_to_key)])
    source = getattr(source, "checkpoint", source)
    is_model = any(hasattr(source, part) for part in ("base_model", "allow_pickle"))
    if is_model or isinstance(source, str | os.PathLike):
        from repcore.engine.checkpoint import Checkpoint
        from repcore.engine.weights import word_embeddings

        is_checkpoint = isinstance(source, Checkpoint)
        checkpoint = source if is_checkpoint else Checkpoint(source, allow_pickle=allow_pickle)
        words, matrix = word_embeddings(checkpoint)
        vectors = WordVectors(words, matrix, checkpoint.name)
        vectors.is_from_model, vectors.space = True, Space(checkpoint.name)
        return vectors
    if hasattr(source, "__array__"):
        raise InputError("an array has no words; pass (words, matrix)")
    raise InputError(f"vectors cannot be taken from a {type(source).__name__}")


def _row_of(vectors: WordVectors, word: str) -> int:
    row = vectors.vocabulary.find(word)
    if row is None:
        cases = [other for other in (word.lower(), word.title()) if other in vectors]
        close = cases or difflib.get_close_matches(word, vectors.words[:_SUGGESTION_POOL], 1, 0.8)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise InputError(f"{vectors.name}: there is no word {word!r}{hint}")
    if not vectors.matrix[row].any():
        raise InputError(f"{vectors.name}: the vector of {word!r} is zero, and near to nothing")
    return row
