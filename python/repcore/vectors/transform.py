"""A fitted debiasing transform: a few directions, and what happens to a vector along them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NotRequired, TypedDict, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from repcore import _core
from repcore.errors import InputError
from repcore.options import check_choice, thread_budget
from repcore.statistics import Floats
from repcore.storage.outputs import PathLike, whole_file
from repcore.storage.results import Document
from repcore.vectors.buffers import Matrix, as_arrow, as_matrix
from repcore.vectors.cosine import unit_rows
from repcore.vectors.space import Space
from repcore.vectors.words import WordVectors

VERSION = 1
_BLOCK_ROWS = 4096

Rule = Literal["remove", "damp", "neutralize", "erase"]
Given = TypeVar("Given", WordVectors, np.ndarray)


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """A step treats a vector's part along a few directions, and then adds an offset.

    Attributes:
        rule: `remove` drops that part. `damp` is partial projection's rule, about the offset.
            `neutralize` drops it and scales the rest to length one. `erase` is an oblique
            projection, which takes off as much of each direction as `dual` reads from the vector.
        basis: The directions, as orthonormal rows.
        offset: The vector that is added, if any.
        keep: Words that are only scaled, and not neutralised.
        equalize: Pairs of words that are then made symmetric about the basis.
        label: Its name in reports.
        seen: The words that it was fitted on, which a fair score leaves out.
        dual: For `erase`, a row for each of the basis.
    """

    rule: Rule
    basis: Floats
    offset: Floats | None = None
    keep: tuple[str, ...] = ()
    equalize: tuple[tuple[str, str], ...] = ()
    label: str = ""
    seen: tuple[str, ...] = ()
    dual: Floats | None = None

    def __post_init__(self) -> None:
        check_choice("a step's rule", self.rule, get_args(Rule))
        basis, offset = _frozen(self.basis), None if self.offset is None else _frozen(self.offset)
        is_matrix = basis.ndim == 2 and len(basis) <= basis.shape[1] > 0
        if not is_matrix or not (abs(basis @ basis.T - np.eye(len(basis))) <= 1e-4).all():
            raise InputError("a step's basis must be a matrix of orthonormal rows")
        if offset is None and self.rule == "damp":
            raise InputError("a step that damps needs an offset")
        if offset is not None and not (
            offset.shape == basis.shape[1:] and (abs(offset) <= _core.MAX_MAGNITUDE).all()
        ):
            raise InputError("a step's offset must be a finite vector as long as its basis's rows")
        dual = None if self.dual is None else _frozen(self.dual)
        if (dual is None) == (self.rule == "erase") or not (
            dual is None or (dual.shape == basis.shape and (abs(dual) <= _core.MAX_MAGNITUDE).all())
        ):
            raise InputError("a step that erases, and no other, needs a dual shaped like its basis")
        object.__setattr__(self, "dual", dual)
        object.__setattr__(self, "basis", basis)
        object.__setattr__(self, "offset", offset)


@dataclass(frozen=True, eq=False, repr=False)
class Transform:
    """A transform is what a debiaser fits. It applies to any vectors of the same space.

    Attributes:
        steps: They apply in turn. Without any it changes nothing.
        space: Which vectors it was fitted on, if they were a model's.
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
        """These are the words that it was fitted on."""
        return frozenset(word for step in self.steps for word in step.seen)

    @property
    def _is_oblique(self) -> bool:
        """The core runs orthogonal steps only."""
        return any(step.dual is not None for step in self.steps)

    def _then(self, *steps: Step) -> "Transform":
        return Transform((*self.steps, *steps), self.space)

    def _check_fits(self, name: str, dimension: int, space: Space | None = None) -> None:
        """Refuse vectors of another dimension or, as far as both are known, of another space."""
        if self.steps and (fitted := self.steps[0].basis.shape[1]) != dimension:
            raise InputError(f"{name}: the transform is for {fitted} dimensions, not {dimension}")
        if self.space and space:
            self.space._require(space)

    def apply(self, vectors: Given, *, in_place: bool = False, threads: int | None = None) -> Given:
        """Transform word vectors, a matrix or one vector.

        Args:
            vectors: A bare matrix has no words, so hard debiasing neutralises all of its rows.
            in_place: Overwrite them, and make no second matrix.
            threads: As in `RunOptions`.
        """
        if isinstance(vectors, np.ndarray) and vectors.ndim == 1:
            return self.apply(vectors[None], in_place=in_place, threads=threads)[0]
        matrix = vectors.matrix if isinstance(vectors, WordVectors) else as_matrix(vectors)
        given = vectors if isinstance(vectors, WordVectors) else matrix
        if in_place and not (matrix.flags.writeable and given is vectors):
            raise InputError("only a writable float32 matrix in C order can be changed in place")
        output, source = (matrix, None) if in_place else (np.empty_like(matrix), as_arrow(matrix))
        if self._is_oblique:
            rows, replacements = _treated_apart(self, given)
            _apply_in_turn(self.steps, matrix, output, threads)
            output[rows] = replacements
        else:
            _core.apply_transform(core_arrays(self, given), source, output, thread_budget(threads))
        if isinstance(vectors, WordVectors):
            return vectors._with_matrix(output)
        return output

    def save(self, path: PathLike) -> None:
        """Write the transform as JSON.

        Args:
            path: The file, which is written whole or not at all.
        """
        steps = [{**asdict(step), "dimension": step.basis.shape[1]} for step in self.steps]
        steps = [{k: v for k, v in own.items() if k != "dual" or v is not None} for own in steps]
        content = {"format": "repcore.transform", "version": VERSION, "steps": steps}
        content |= {"space": asdict(self.space)} if self.space else {}
        with whole_file(path) as staged:
            staged.write_text(json.dumps(content, default=np.ndarray.tolist) + "\n", "utf-8")

    @classmethod
    def load(cls, path: PathLike) -> "Transform":
        """Read a saved transform.

        Args:
            path: A file that `save` or `debias` wrote.
        """
        stored = Document.read(Path(path), "debias", VERSION, "version").record(_StoredTransform)
        try:
            return cls(tuple(map(_restored, stored["steps"])), stored.get("space"))
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error


class _StoredStep(TypedDict):
    rule: Rule
    basis: list[list[float]]
    dimension: int
    offset: list[float] | None
    keep: tuple[str, ...]
    equalize: tuple[tuple[str, str], ...]
    label: str
    seen: tuple[str, ...]
    dual: NotRequired[list[list[float]] | None]


class _StoredTransform(TypedDict):
    format: Literal["repcore.transform"]
    steps: list[_StoredStep]
    space: NotRequired[Space | None]


def _restored(stored: _StoredStep) -> Step:
    fields: dict = {**stored, "basis": np.reshape(stored["basis"], (-1, stored["dimension"]))}
    del fields["dimension"]
    return Step(**fields)


def translation(offset: Floats, label: str = "") -> Step:
    """The step that only adds a vector."""
    return Step("remove", np.empty((0, len(offset))), offset, label=label)


def apply_to_part(transform: Transform, vectors: WordVectors, part: WordVectors) -> WordVectors:
    """Transform a selection of `vectors`. An equalised word's partner may lie outside it."""
    moved = transform.apply(part.matrix, threads=1)
    for row, vector in zip(*_treated_apart(transform, vectors), strict=True):
        if (own := part.vocabulary.rows.get(vectors.words[row])) is not None:
            moved[own] = vector
    return part._with_matrix(moved)


def apply_in_blocks(
    transform: Transform, vectors: WordVectors, blocks: Iterable[range]
) -> Iterator[Matrix]:
    """The transformed rows of each block in turn, so that no second matrix is needed."""
    rows, replacements = _treated_apart(transform, vectors)
    for block in blocks:
        moved = transform.apply(vectors.matrix[block.start : block.stop], threads=1)
        inside = (rows >= block.start) & (rows < block.stop)
        moved[rows[inside] - block.start] = replacements[inside]
        yield moved


def core_arrays(transform: Transform, vectors: WordVectors | Matrix) -> tuple[object, ...]:
    """The transform as the core takes it for these vectors."""
    steps = [
        (s.rule, as_arrow(s.basis), None if s.offset is None else as_arrow(s.offset[None]))
        for s in transform.steps
    ]
    return steps, *map(as_arrow, _treated_apart(transform, vectors))


def _apply_in_turn(
    steps: Iterable[Step], matrix: Matrix, output: Matrix, threads: int | None
) -> None:
    output[:] = matrix
    for step in steps:
        if step.dual is None:
            Transform((step,)).apply(output, in_place=True, threads=threads)
            continue
        for start in range(0, len(output), _BLOCK_ROWS):
            block = output[start : start + _BLOCK_ROWS]
            block -= block @ step.dual.T @ step.basis
            block += 0 if step.offset is None else step.offset


def _treated_apart(transform: Transform, vectors: WordVectors | Matrix) -> tuple[np.ndarray, ...]:
    """The rows of the words that the steps keep or equalise, and their new vectors."""
    dimension = vectors.dimension if isinstance(vectors, WordVectors) else vectors.shape[1]
    transform._check_fits(getattr(vectors, "name", "the vectors"), dimension)
    named = [w for step in transform.steps for words in (step.keep, *step.equalize) for w in words]
    if not named or not isinstance(vectors, WordVectors):
        return np.empty(0, np.uint32), np.empty((0, dimension), np.float32)
    part = vectors._select(named)
    for step in transform.steps:
        part.matrix = _with_named_words(step, part)
    return np.array([vectors.vocabulary.rows[word] for word in part], np.uint32), part.matrix


def _frozen(values: ArrayLike) -> Matrix:
    with np.errstate(over="ignore"):
        array = np.array(values, np.float32, order="C")
    array.flags.writeable = False
    return array


def _with_named_words(step: Step, vectors: WordVectors) -> Matrix:
    moved, find = Transform((step,)).apply(vectors.matrix, threads=1), vectors.vocabulary.find
    kept = [row for row in map(find, step.keep) if row is not None]
    moved[kept] = unit_rows(vectors.matrix[kept], threads=1)
    basis = step.basis.astype(float)
    for first, second in (map(find, pair) for pair in step.equalize):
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
