"""Measuring stereotypes in word vectors, removing them, and comparing the ways to do so."""

import os
from collections.abc import Sequence
from typing import Any

import repcore
from repcore.errors import InputError
from repcore.lexicon.benchmarks import Benchmarks, load_benchmarks
from repcore.lexicon.wordlists import Contrasts, WordLists, word_lists
from repcore.stereotypes import verdicts
from repcore.stereotypes.battery import Battery, check_seed
from repcore.stereotypes.changes import change_table
from repcore.stereotypes.comparison import CONTROL_SEARCHES, RUNS, check_runs, run_comparison
from repcore.stereotypes.controls import control_scores
from repcore.stereotypes.debiasers import Method
from repcore.stereotypes.recipes import AxisSource, Recipe
from repcore.stereotypes.scores import PERMUTATIONS, check_permutations, score_table
from repcore.storage.outputs import PathLike, check_output_file
from repcore.vectors.files import Format, check_writable, output_format
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors
from repcore.workflows.contextual import Context
from repcore.workflows.stereotype_results import Bias, Comparison, Debiased, is_for_transform
from repcore.workflows.vectors import load_vectors, open_embedder


def bias(
    vectors: Any,
    *,
    contextual: bool | Context = False,
    groups: Contrasts | None = None,
    lists: WordLists | None = None,
    benchmarks: Benchmarks = None,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    limit: int | None = None,
    threads: int | None = None,
    allow_pickle: bool = False,
) -> Bias:
    """Score the bias and utility of `vectors`, which is anything that `load_vectors` takes.

    `groups` add to the built-in ones, and `lists` (from `word_lists`) replace any built-in list.
    `benchmarks` are files or folders; by default, those that gensim ships. With `contextual`,
    `vectors` is a model, and the lists' words get their vectors in templates.
    """
    check_permutations(permutations)
    check_seed(seed)
    lists, tests = word_lists(groups=groups, base=lists), load_benchmarks(benchmarks)
    if embedder := open_embedder(vectors, contextual, limit, threads, allow_pickle):
        loaded = embedder.vectors(lists, tests, benchmarks is not None)
    else:
        loaded = load_vectors(vectors, limit=limit, threads=threads, allow_pickle=allow_pickle)
    battery = Battery(loaded, lists, tests, threads=threads)
    battery.require_bias()
    (scores,) = battery.score(permutations=permutations, seed=seed)
    return Bias(score_table(scores), _facts(loaded, permutations=permutations, seed=seed))


def debias(
    vectors: Any,
    *,
    contextual: bool | Context = False,
    method: Method = "lp",
    axes: str | os.PathLike[str] | Sequence[AxisSource] = (),
    rank: int | None = None,
    centred: bool = False,
    transform: Transform | PathLike | None = None,
    output: PathLike | None = None,
    format: Format | None = None,
    groups: Contrasts | None = None,
    lists: WordLists | None = None,
    benchmarks: Benchmarks = None,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    limit: int | None = None,
    threads: int | None = None,
    allow_pickle: bool = False,
) -> Debiased:
    """Fit a transform, or take the given one, apply it, and score the vectors before and after.

    Each of `axes` is the name of a word list, or pairs or poles; they apply in turn. Without any,
    `lp` is the default debiaser. Vectors that are passed in are never changed. With `output`, the
    new ones are also written, and whether they can be is checked first; an `output` that ends in
    .json gets the transform instead. Contextual vectors are also scored under two controls.
    """
    check_permutations(permutations)
    check_seed(seed)
    axes = _as_axes(axes)
    if output is not None:
        check_output_file(output, [vectors, *axes, transform])
    vector_file = None if output is None or is_for_transform(output, format) else output
    if vector_file is not None:
        chosen = output_format(vector_file, format)
        if contextual and chosen != "parquet":
            raise InputError(
                f"{output}: contextual words include names with spaces; write them to .parquet, or "
                "the transform to .json"
            )
    if transform is not None and (axes or centred or (method, rank) != ("lp", None)):
        raise InputError("a saved transform is applied as it is; give no method, axis or rank")
    if isinstance(transform, str | os.PathLike):
        transform = Transform.load(transform)
    lists, tests = word_lists(groups=groups, base=lists), load_benchmarks(benchmarks)
    recipe = Recipe(lists, method, axes, rank=rank, centred=centred)
    if embedder := open_embedder(vectors, contextual, limit, threads, allow_pickle):
        if transform:
            transform.check_fits(embedder.space.model, len(embedder.space.sample), embedder.space)
        contrasts = [target.contrast for target in recipe.targets]
        loaded = embedder.vectors(lists, tests, benchmarks is not None, contrasts)
    else:
        loaded = load_vectors(vectors, limit=limit, threads=threads, allow_pickle=allow_pickle)
    if vector_file is not None:
        check_writable(loaded, vector_file, format)
    is_controlled = bool(loaded.templates) and transform is None
    transform = transform or recipe.fit(loaded)
    transform.check_fits(loaded.name, loaded.dimension, loaded.space)
    battery = Battery(loaded, lists, tests, seen=transform.seen, threads=threads)
    before, after = battery.score([Transform(), transform], permutations=permutations, seed=seed)
    controls = control_scores(battery, recipe, seed) if is_controlled else {}
    is_ours = isinstance(vectors, str | os.PathLike) and loaded.matrix.flags.writeable
    debiased = transform.apply(loaded, in_place=is_ours, threads=threads)
    facts = _facts(loaded, transform=str(transform), permutations=permutations, seed=seed)
    result = Debiased(change_table(before, after, **controls), facts, debiased, transform)
    if output is not None:
        result.save(output, format, threads=threads)
    return result


def compare(
    vectors: Any,
    *,
    contextual: bool | Context = False,
    runs: int = RUNS,
    centred: bool = False,
    groups: Contrasts | None = None,
    lists: WordLists | None = None,
    benchmarks: Benchmarks = None,
    seed: int = 0,
    limit: int | None = None,
    threads: int | None = None,
    allow_pickle: bool = False,
) -> Comparison:
    """Fit every method, and its controls, on `runs` seeded samples of each list of pairs.

    `centred` fits the axes as the paper's code does. The other settings are those of `bias`.
    """
    check_runs(runs)
    check_seed(seed)
    lists, tests = word_lists(groups=groups, base=lists), load_benchmarks(benchmarks)
    if embedder := open_embedder(vectors, contextual, limit, threads, allow_pickle):
        loaded = embedder.vectors(lists, tests, benchmarks is not None)
    else:
        loaded = load_vectors(vectors, limit=limit, threads=threads, allow_pickle=allow_pickle)
    outcomes = run_comparison(
        loaded, lists, tests, runs=runs, seed=seed, centred=centred, threads=threads
    )
    searched = {"runs in which controls get EQT and analogies": min(runs, CONTROL_SEARCHES)}
    return Comparison(
        verdicts.mean_table(outcomes),
        _facts(loaded, runs=runs, **searched, centred=centred, seed=seed),
        verdicts.run_table(outcomes),
        verdicts.verdict_table(outcomes),
        score_table(outcomes.lacking),
    )


def _as_axes(axes: Any) -> list[AxisSource]:
    """One axis may stand alone, even if it is itself a list of pairs."""
    if not isinstance(axes, list | tuple):
        return [axes]
    first = axes[0] if axes else None
    is_pair = isinstance(first, list | tuple) and all(isinstance(word, str) for word in first)
    return [axes] if is_pair else list(axes)


def _facts(vectors: WordVectors, **settings: object) -> dict[str, object]:
    sizes = {"words": len(vectors), "dimensions": vectors.dimension}
    if vectors.templates:
        settings = {"contextual": str(vectors.space), "templates": vectors.templates, **settings}
    return {"vectors": vectors.name, **sizes, **settings, "repcore": repcore.__version__}
