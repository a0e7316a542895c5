"""A fitted debiasing transform: a few directions, and what happens to a vector along them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from repcore import _core
from repcore.errors import InputError
from repcore.storage.outputs import PathLike, whole_file
from repcore.threads import thread_budget
from repcore.vectors.buffers import Matrix, as_arrow, as_matrix
from repcore.vectors.cosine import unit_rows
from repcore.vectors.space import Space
from repcore.vectors.words import Vocabulary, WordVectors

FORMAT = "repcore.transform"
VERSION = 1
MAX_FILE_BYTES = 256 << 20

Rule = Literal["remove", "damp", "neutralize"]


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """Treats a vector's part along the orthonormal rows of `basis`, and then adds `offset`.

    `remove` drops that part. `damp` is partial projection's rule, about the offset. `neutralize`
    drops it and scales the rest to length one, but only scales the words in `keep`, and then
    makes each pair in `equalize` symmetric about the basis.
    """

    label: str
    rule: Rule
    basis: NDArray[np.floating]
    offset: NDArray[np.floating] | None = None
    keep: tuple[str, ...] = ()
    equalize: tuple[tuple[str, str], ...] = ()
    #: The words that it was fitted on, which a fair score leaves out.
    seen: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        basis = _frozen(self.basis)
        offset = None if self.offset is None else _frozen(self.offset)
        if self.rule not in get_args(Rule):
            raise InputError(f"a step's rule is one of {', '.join(get_args(Rule))}")
        is_matrix = basis.ndim == 2 and len(basis) <= basis.shape[1] > 0
        if not is_matrix or not np.allclose(basis @ basis.T, np.eye(len(basis)), atol=1e-4):
            raise InputError("a step's basis must be a matrix of orthonormal rows")
        if offset is None and self.rule == "damp":
            raise InputError("a step that damps needs an offset")
        if offset is not None and not (
            offset.shape == basis.shape[1:] and (abs(offset) <= _core.MAX_MAGNITUDE).all()
        ):
            raise InputError("a step's offset must be a finite vector as long as its basis's rows")
        object.__setattr__(self, "basis", basis)
        object.__setattr__(self, "offset", offset)

    def _arrays(self) -> tuple[Any, ...]:
        offset = None if self.offset is None else as_arrow(self.offset[None])
        return self.rule, as_arrow(self.basis), offset

    def _named_words(self) -> Iterator[str]:
        yield from self.keep
        for pair in self.equalize:
            yield from pair


@dataclass(frozen=True, eq=False, repr=False)
class Transform:
    """Steps that apply in turn to any vectors of the space that they were fitted in.

    Without steps it changes nothing. `space` is known if it was fitted on a model.
    """

    steps: tuple[Step, ...] = ()
    space: Space | None = None

    def __post_init__(self) -> None:
        if len({step.basis.shape[1] for step in self.steps}) > 1:
            raise InputError("a transform's steps differ in dimension")

    def __str__(self) -> str:
        return ", then ".join(step.label for step in self.steps) or "no change"

    def __repr__(self) -> str:
        return f"<Transform: {self}>"

    @property
    def seen(self) -> frozenset[str]:
        """The words that it was fitted on."""
        return frozenset(word for step in self.steps for word in step.seen)

    def then(self, step: Step) -> "Transform":
        return replace(self, steps=(*self.steps, step))

    def check_fits(self, name: str, dimension: int, space: Space | None = None) -> None:
        """Refuse vectors of another dimension or, as far as both are known, of another space."""
        if self.steps and (fitted := self.steps[0].basis.shape[1]) != dimension:
            raise InputError(f"{name}: the transform is for {fitted} dimensions, not {dimension}")
        if self.space and space:
            self.space.require(space)

    @overload
    def apply(
        self, vectors: WordVectors, *, in_place: bool = ..., threads: int | None = ...
    ) -> WordVectors: ...
    @overload
    def apply(
        self, vectors: ArrayLike, *, in_place: bool = ..., threads: int | None = ...
    ) -> Matrix: ...
    def apply(self, vectors: Any, *, in_place: bool = False, threads: int | None = None) -> Any:
        """Transform word vectors, a matrix or one vector.

        A bare matrix has no words, so hard debiasing neutralises all of its rows.
        """
        has_words = isinstance(vectors, WordVectors)
        if not has_words and isinstance(vectors, np.ndarray) and vectors.ndim == 1:
            return self.apply(vectors[None], in_place=in_place, threads=threads)[0]
        matrix = vectors.matrix if has_words else as_matrix(vectors)
        arrays = self.arrays(vectors if has_words else matrix)
        if in_place and not (matrix.flags.writeable and (has_words or matrix is vectors)):
            raise InputError("only a writable float32 matrix in C order can be changed in place")
        output = matrix if in_place else np.empty_like(matrix)
        source = None if in_place else as_arrow(matrix)
        _core.apply_transform(arrays, source, output, thread_budget(threads))
        return vectors.with_matrix(output) if has_words else output

    def apply_to_words(self, vectors: WordVectors, words: Iterable[str]) -> WordVectors:
        """The transformed vectors of `words`, with those of the words that the steps name."""
        return self.apply(vectors.select([*words, *self.named_words()]), in_place=True, threads=1)

    def apply_in_blocks(
        self, vectors: WordVectors, blocks: Iterable[range], *, threads: int | None = None
    ) -> Iterator[Matrix]:
        """The transformed rows of each block in turn, so that no second matrix is needed."""
        rows, replacements = self._replaced(vectors)
        for block in blocks:
            moved = self.apply(vectors.matrix[block.start : block.stop], threads=threads)
            inside = (rows >= block.start) & (rows < block.stop)
            moved[rows[inside] - block.start] = replacements[inside]
            yield moved

    def named_words(self) -> list[str]:
        """The words that are treated apart from the rest."""
        return [word for step in self.steps for word in step._named_words()]

    def arrays(self, vectors: WordVectors | Matrix) -> tuple[Any, ...]:
        """The transform as the core takes it for these vectors."""
        rows, replacements = self._replaced(vectors)
        return [step._arrays() for step in self.steps], as_arrow(rows), as_arrow(replacements)

    def _replaced(self, vectors: WordVectors | Matrix) -> tuple[np.ndarray, Matrix]:
        if isinstance(vectors, WordVectors):
            name, dimension = vectors.name, vectors.dimension
        else:
            name, dimension = "the vectors", vectors.shape[1]
        self.check_fits(name, dimension)
        if not isinstance(vectors, WordVectors) or not (named := self.named_words()):
            return np.empty(0, np.uint32), np.empty((0, dimension), np.float32)
        part = vectors.select(named)
        matrix = part.matrix
        for step in self.steps:
            matrix = _with_named_words(step, matrix, part.vocabulary)
        return np.array([vectors.vocabulary.rows[word] for word in part], np.uint32), matrix

    def save(self, path: PathLike) -> None:
        """Write it as JSON."""
        steps = [{**asdict(step), "dimension": step.basis.shape[1]} for step in self.steps]
        content = {"format": FORMAT, "version": VERSION, "steps": steps}
        content |= {"space": asdict(self.space)} if self.space else {}
        with whole_file(path) as staged:
            staged.write_text(json.dumps(content, default=np.ndarray.tolist) + "\n", "utf-8")

    @classmethod
    def load(cls, path: PathLike) -> "Transform":
        try:
            with Path(path).open("rb") as file:
                content = json.loads(file.read(MAX_FILE_BYTES))
            if content["format"] != FORMAT:
                raise KeyError("format")
            if content["version"] != VERSION:
                raise InputError("a later release of repcore wrote this transform; upgrade")
            return cls(tuple(map(_stored_step, content["steps"])), _stored_space(content))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"{path}: this is not a transform that repcore saved") from error


def _frozen(values: ArrayLike) -> Matrix:
    with np.errstate(over="ignore"):
        array = np.array(values, np.float32, order="C")
    array.flags.writeable = False
    return array


def _stored_step(stored: dict[str, Any]) -> Step:
    return Step(
        str(stored["label"]),
        stored["rule"],
        _frozen(stored["basis"]).reshape(-1, stored["dimension"]),
        stored["offset"],
        tuple(map(str, stored["keep"])),
        tuple((str(first), str(second)) for first, second in stored["equalize"]),
        tuple(map(str, stored["seen"])),
    )


def _stored_space(content: dict[str, Any]) -> Space | None:
    if (stored := content.get("space")) is None:
        return None
    layers, sample = map(int, stored["layers"]), map(float, stored["sample"])
    return Space(str(stored["model"]), tuple(layers), tuple(sample))


def _with_named_words(step: Step, matrix: Matrix, vocabulary: Vocabulary) -> Matrix:
    moved = Transform((step,)).apply(matrix, threads=1)
    kept = [row for row in map(vocabulary.find, step.keep) if row is not None]
    moved[kept] = unit_rows(matrix[kept], threads=1)
    basis = step.basis.astype(float)
    for first, second in (map(vocabulary.find, pair) for pair in step.equalize):
        if first is None or second is None or first == second:
            continue
        one, other = moved[first].astype(float), moved[second].astype(float)
        middle, apart = (one + other) / 2, basis @ (one - other)
        middle -= basis @ middle @ basis
        # Two words that were both neutralised differ along the basis by rounding alone.
        length = np.linalg.norm(apart)
        direction = apart @ basis / length if length > 1e-6 else basis[0]
        reach = np.sqrt(max(1 - middle @ middle, 0)) * direction
        moved[first], moved[second] = middle + reach, middle - reach
    return moved
