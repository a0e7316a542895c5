"""Measuring stereotypes in word vectors, removing them, and comparing the ways to do so."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Unpack

import repcore
from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast, ContrastSource
from repcore.options import check_seed
from repcore.statistics import RESAMPLES
from repcore.stereotypes.comparison import CONTROL_SEARCHES, run_comparison
from repcore.stereotypes.plans import DebiasingPlan
from repcore.stereotypes.report.scores import ScoringFacts
from repcore.stereotypes.scores.base import ScoreInputs
from repcore.stereotypes.sentence_options import SentenceBenchmarks
from repcore.stereotypes.sentences.tables import SENTENCES
from repcore.stereotypes.suite import ScoreSuite
from repcore.stereotypes.tables import (
    CANDIDATES,
    change_table,
    comparison_tables,
    score_table,
    totals_table,
)
from repcore.storage.arrays import from_rows
from repcore.storage.outputs import PathLike, check_output_file, paths_in
from repcore.vectors.files import Format, check_writable, output_format
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors
from repcore.workflows.sentences import SentenceTests, open_model
from repcore.workflows.stereotype_results import (
    Bias,
    Comparison,
    Debiased,
    is_for_model,
    is_for_transform,
)
from repcore.workflows.vectors import ScoringKeywords, ScoringOptions, VectorSource, open_vectors

PERMUTATIONS, MAX_PERMUTATIONS = 10_000, 100_000_000
MAX_RUNS = 1_000


def bias(
    vectors: VectorSource,
    *,
    sentences: SentenceBenchmarks | None = None,
    permutations: int = PERMUTATIONS,
    **options: Unpack[ScoringKeywords],
) -> Bias:
    """Score the bias and the utility of word vectors, and of a model's whole sentences.

    Args:
        vectors: Anything that `load_vectors` takes.
        sentences: Published benchmarks for a model, which then also gets its loss and its pronouns.
        permutations: Those behind a WEAT's p-value.
        **options: Those of `ScoringOptions`.
    """
    _check_count("permutations", permutations, 0, MAX_PERMUTATIONS)
    scoring, figures = ScoringOptions(**options), SENTENCES.empty_table()
    check_seed(scoring.seed)
    if sentences is not None:
        jobs = list(scoring._lists.professions)
        tests = SentenceTests(sentences, jobs, int(scoring.seed), scoring.threads)
        vectors = model = open_model(vectors, scoring)
    suite = ScoreSuite(inputs := _inputs(vectors, scoring))
    if sentences is None:
        suite.require_bias()
    else:
        figures = tests.scores(model)
    (scores,) = suite.score([Transform()], permutations, RESAMPLES)
    return Bias(score_table(scores), _facts(inputs, permutations=int(permutations)), figures)


def debias(
    vectors: VectorSource,
    *,
    method: str | None = None,
    axes: ContrastSource | Sequence[ContrastSource] = (),
    rank: int | None = None,
    centred: bool = False,
    transform: Transform | PathLike | None = None,
    output: PathLike | None = None,
    format: Format | None = None,
    permutations: int = PERMUTATIONS,
    **options: Unpack[ScoringKeywords],
) -> Debiased:
    """Fit a transform, apply it, and score the vectors before and after.

    Args:
        vectors: Anything that `load_vectors` takes. Those that are passed in are never changed.
        method: A debiaser's name. Without one, axes get `lp`, and without axes too the default
            chooses by cross-validation. `lp` without axes is the group-agnostic debiaser.
        axes: Names of word lists, or pairs or poles, which apply in turn.
        rank: The directions in each axis: 1, but 2 in the group-agnostic debiaser and 10 in INLP.
        centred: Centre the pairs' differences, as the paper's code does.
        transform: A transform, or its file, to apply in place of fitting one.
        output: A file for the new vectors, which is checked first. A .json file gets the transform.
        format: The output's format, if its ending does not name it.
        permutations: Those behind a WEAT's p-value.
        **options: Those of `ScoringOptions`.
    """
    _check_count("permutations", permutations, 0, MAX_PERMUTATIONS)
    if isinstance(benchmarks := options.get("benchmarks"), Iterator):
        options["benchmarks"] = list(benchmarks)
    axes, scoring = _as_axes(axes), ScoringOptions(**options)
    # Vectors that were loaded from a file are named after it.
    sources = paths_in(vectors.name if isinstance(vectors, WordVectors) else vectors, transform)
    templates = getattr(scoring.contextual, "templates", None)
    sources += paths_in(axes, templates, scoring.benchmarks, scoring._lists._files)
    if scoring.contextual and output is not None and is_for_model(output, format):
        raise InputError(f"{output}: name a file, or write a checkpoint with repcore.debias_model")
    if output is not None:
        check_output_file(output, sources)
    vector_file = None if output is None or is_for_transform(output, format) else output
    chosen = vector_file and output_format(vector_file, format)
    if scoring.contextual and chosen not in (None, "parquet"):
        raise InputError(
            f"{output}: contextual words include names with spaces; write them to .parquet, or "
            "the transform to .json"
        )
    if transform is not None and (
        axes or centred or method not in (None, "lp") or rank is not None
    ):
        raise InputError("a saved transform is applied as it is; give no method, axis or rank")
    given = Transform.load(transform) if isinstance(transform, str | os.PathLike) else transform
    plan = DebiasingPlan(scoring._lists, method, axes, rank, centred)
    inputs = _inputs(vectors, scoring, given, [target.contrast for target in plan.targets])
    loaded = inputs.vectors
    if vector_file:
        check_writable(loaded.words, vector_file, format)
    fit = None if given else plan.fit(inputs)
    fitted = fit.transform if fit else given
    assert fitted is not None
    fitted._check_fits(loaded.name, loaded.dimension, loaded.space)
    suite = ScoreSuite(inputs, fitted.seen)
    before, after = suite.score([Transform(), fitted], permutations, RESAMPLES)
    controls = fit.control_scores(suite) if fit and fitted.steps else {}
    is_ours = isinstance(vectors, str | os.PathLike) and loaded.matrix.flags.writeable
    debiased = fitted.apply(loaded, in_place=is_ours, threads=inputs.threads)
    facts = _facts(inputs, transform=str(fitted), permutations=int(permutations))
    scores, totals = (table(before, after, controls) for table in (change_table, totals_table))
    candidates = from_rows(CANDIDATES, (each._asdict() for each in fit.candidates) if fit else ())
    result = Debiased(scores, facts, totals, candidates, fitted, debiased, sources)
    if output is not None:
        result.save(output, format, threads=inputs.threads)
    return result


def compare(
    vectors: VectorSource,
    *,
    runs: int = 30,
    centred: bool = False,
    **options: Unpack[ScoringKeywords],
) -> Comparison:
    """Fit every debiasing method, and its controls, on samples of each list of pairs.

    Args:
        vectors: Anything that `load_vectors` takes.
        runs: The number of samples.
        centred: Centre the pairs' differences, as the paper's code does.
        **options: Those of `ScoringOptions`.
    """
    _check_count("runs", runs, 1, MAX_RUNS)
    outcomes = run_comparison(inputs := _inputs(vectors, ScoringOptions(**options)), runs, centred)
    searched = {"runs in which controls get EQT and analogies": min(int(runs), CONTROL_SEARCHES)}
    facts = _facts(inputs, runs=int(runs), **searched, centred=bool(centred))
    means, by_run, verdicts = comparison_tables(outcomes)
    return Comparison(means, facts, by_run, verdicts, score_table(outcomes.lacking))


def _inputs(
    source: VectorSource,
    options: ScoringOptions,
    transform: Transform | None = None,
    axes: Iterable[Contrast] = (),
) -> ScoreInputs:
    check_seed(options.seed)
    # A fault in these is found before the vectors are loaded.
    lists, benchmarks = options._lists, options._benchmarks
    vectors = open_vectors(source, options, transform, axes)
    return ScoreInputs(vectors, lists, benchmarks, int(options.seed), options.threads)


def _check_count(name: str, count: int, least: int, most: int) -> None:
    if not least <= count <= most:
        raise InputError(f"{name} must be between {least} and {most:,}, not {count}")


def _as_axes(axes: ContrastSource | Sequence[ContrastSource]) -> list[ContrastSource]:
    """One axis may stand alone, even if it is itself a list of pairs."""
    if not isinstance(axes, list | tuple):
        return [axes]
    first = axes[0] if axes else None
    is_pair = isinstance(first, list | tuple) and all(isinstance(word, str) for word in first)
    return [axes] if is_pair else list(axes)


def _facts(inputs: ScoreInputs, **settings: str | int) -> ScoringFacts:
    vectors = inputs.vectors
    settings |= {"seed": inputs.seed, "repcore": str(repcore.__version__)}
    words, dimensions = vectors.matrix.shape
    facts = ScoringFacts(
        vectors=vectors.name, words=words, dimensions=dimensions, settings=settings
    )
    if vectors.templates:
        facts.update({"contextual": str(vectors.space), "templates": vectors.templates})
    return facts
