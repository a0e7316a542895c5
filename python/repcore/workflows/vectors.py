"""Word vectors from wherever users keep them, and their nearest neighbours."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from repcore.errors import InputError
from repcore.lexicon.benchmarks import Benchmark, Benchmarks, load_benchmarks
from repcore.lexicon.contrasts import Contrast
from repcore.lexicon.wordlists import Contrasts, WordLists, word_lists
from repcore.options import RunKeywords, RunOptions, thread_budget
from repcore.storage.files import table_ending
from repcore.storage.tables import ArrowStream
from repcore.vectors.files import FORMATS
from repcore.vectors.search import approximately_nearest, nearest, without_own_row
from repcore.vectors.space import Space
from repcore.vectors.tables import from_table
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors, read_vectors
from repcore.workflows.contextual import Context, WordEmbedder

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

    from repcore.engine.checkpoint import Checkpoint, ModelSource
    from repcore.engine.encoder import Encoder

_InMemory = Mapping[str, ArrayLike] | tuple[Iterable[str], ArrayLike] | ArrowStream
VectorSource: TypeAlias = "ModelSource | Checkpoint | Encoder | KeyedVectors | _InMemory"
_MODEL_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?(@.+)?")
_FILE_ENDINGS = (*FORMATS, ".pq", ".kv", ".npy", ".pkl", ".zip", ".csv", ".tsv", ".model", ".w2v")
_SUGGESTION_POOL = 50_000


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(RunOptions):
    """`bias`, `debias` and `compare` take these as keywords, and those of `RunOptions`.

    Attributes:
        contextual: Take a model's vectors of the lists' words in templates, not its inputs.
        limit: Read only this many first words.
        groups: Social groups to score beside the built-in ones, as in `word_lists`.
        lists: What `word_lists` returned, in place of the built-in lists.
        benchmarks: Files or folders of analogies and rated pairs. By default, those of gensim.
        seed: The seed of everything that is sampled.
    """

    contextual: bool | Context = False
    limit: int | None = None
    groups: Contrasts | None = None
    lists: WordLists | None = None
    benchmarks: Benchmarks = None
    seed: int = 0

    @cached_property
    def _lists(self) -> WordLists:
        return word_lists(groups=self.groups, base=self.lists)

    @cached_property
    def _benchmarks(self) -> list[Benchmark]:
        return load_benchmarks(self.benchmarks)


class ScoringKeywords(RunKeywords, total=False):
    contextual: bool | Context
    limit: int | None
    groups: Contrasts | None
    lists: WordLists | None
    benchmarks: Benchmarks
    seed: int


def load_vectors(
    source: VectorSource,
    *,
    contextual: bool | Context = False,
    limit: int | None = None,
    **options: Unpack[RunKeywords],
) -> WordVectors:
    """Load word vectors, as a mapping from word to vector over one float32 matrix.

    Args:
        source: A vector file; a model (a Hugging Face name, a folder, or one that is loaded), whose
            whole-word input embeddings then serve; gensim's KeyedVectors; `(words, matrix)`; a
            dict; or a table with the columns `word` and `vector`.
        contextual: Take a model's vectors of the built-in lists' words in templates.
        limit: Read only this many first words.
        **options: Those of `RunOptions`.
    """
    return open_vectors(source, ScoringOptions(contextual=contextual, limit=limit, **options))


def open_vectors(
    source: VectorSource,
    options: ScoringOptions,
    transform: Transform | None = None,
    axes: Iterable[Contrast] = (),
) -> WordVectors:
    """Contextual vectors include the words of `axes`, and are not made if `transform` won't fit."""
    context, limit = Context() if options.contextual is True else options.contextual, options.limit
    if limit is not None and not 1 <= limit < 2**63:
        raise InputError(f"the limit must be a positive number of words, not {limit}")
    if limit and context:
        raise InputError("contextual vectors are those of the word lists, so they take no limit")
    if isinstance(source, str | os.PathLike) and is_vector_file(source):
        if context:
            raise InputError(f"{source}: contextual vectors come from a model, and this is a file")
        return read_vectors(source, limit, thread_budget(options.threads))
    if context:
        embedder = WordEmbedder(source, context, options)
        if transform:
            transform._check_fits(embedder.space.model, len(embedder.space.sample), embedder.space)
        are_own = options.benchmarks is not None
        return embedder.vectors(options._lists, options._benchmarks, are_own, axes)
    vectors = _in_memory(source, options.allow_pickle)
    if limit is None or limit >= len(vectors):
        return vectors
    first = WordVectors(vectors.words[:limit], vectors.matrix[:limit], vectors.name)
    first.space, first.templates = vectors.space, vectors.templates
    return first


def neighbors(
    vectors: VectorSource,
    words: str | Iterable[str],
    *,
    top: int = 10,
    approximate: bool = False,
    threads: int | None = None,
) -> pa.Table:
    """Find each word's nearest others, as a table of `word`, `rank`, `neighbor` and `cosine`.

    Args:
        vectors: Anything that `load_vectors` takes.
        words: One word, or several.
        top: The number of neighbours of each.
        approximate: Build an index, which takes seconds and pays off from some thousands of words.
        threads: As in `RunOptions`.
    """
    if top < 1:
        raise InputError(f"top must be at least 1, not {top}")
    if not (asked := [words] if isinstance(words, str) else list(map(str, words))):
        raise InputError("name at least one word")
    loaded = load_vectors(vectors, threads=threads)
    rows = np.array([_row_of(loaded, word) for word in asked])
    search = approximately_nearest if approximate else nearest
    hits = search(loaded.matrix, loaded.matrix[rows], top + 1, threads)
    cosines, found = without_own_row(*hits, rows)
    query, rank = np.nonzero(found >= 0)
    word = pa.array([asked[at] for at in query], pa.string())
    neighbor = pa.array([loaded.words[row] for row in found[query, rank]], pa.string())
    cosine = cosines[query, rank].clip(-1, 1)
    return pa.table({"word": word, "rank": rank + 1, "neighbor": neighbor, "cosine": cosine})


def is_vector_file(source: str | os.PathLike[str]) -> bool:
    """A mistyped file's name must not be sent to Hugging Face."""
    path = Path(source)
    if path.exists():
        return not path.is_dir()
    is_name = isinstance(source, str) and _MODEL_NAME.fullmatch(source)
    ending = table_ending(path)
    if not is_name or ending in _FILE_ENDINGS or ending != path.suffix.lower():
        raise InputError(f"{source}: no such file")
    return False


def _in_memory(source: object, allow_pickle: bool) -> WordVectors:
    if isinstance(source, WordVectors):
        return source
    if isinstance(source, tuple | list) and len(source) == 2:
        words, matrix = source
        return WordVectors(words.to_pylist() if hasattr(words, "to_pylist") else words, matrix)
    if isinstance(source, Mapping):
        if not source:
            raise InputError("the dict holds no vectors")
        return WordVectors(source.keys(), [*source.values()])
    table = source.with_format("arrow")[:] if hasattr(source, "with_format") else source
    if hasattr(table, "__arrow_c_stream__"):
        return WordVectors(*from_table(pa.table(table), "the table"), "the table")
    keyed = getattr(source, "wv", source)
    if hasattr(keyed, "index_to_key") and hasattr(keyed, "vectors"):
        # gensim sets rows aside for words that have not been added yet.
        return WordVectors(keyed.index_to_key, keyed.vectors[: len(keyed.index_to_key)])
    source = getattr(source, "checkpoint", source)
    is_model = any(hasattr(source, part) for part in ("base_model", "allow_pickle"))
    if is_model or isinstance(source, str | os.PathLike):
        from repcore.engine.checkpoint import Checkpoint
        from repcore.engine.weights import word_embeddings

        if not isinstance(source, Checkpoint):
            source = Checkpoint(source, allow_pickle=allow_pickle)
        vectors = WordVectors(*word_embeddings(source), source.name)
        vectors.space = Space(source.name)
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
