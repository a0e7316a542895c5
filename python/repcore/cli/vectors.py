"""The commands on word vectors."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import repcore
from repcore.cli.options import DEFAULT_ENGINE, Engine, Layers, OutputFolder, Seed, layer_numbers
from repcore.errors import InputError
from repcore.progress import printable
from repcore.stereotypes.sentence_options import SentenceBenchmarks

if TYPE_CHECKING:
    from repcore.report.result import Result

Vectors = Annotated[
    str, Parameter(help="A vector file, or a model, whose whole-word input embeddings then serve.")
]
Permutations = Annotated[int, Parameter(help="Permutations behind a WEAT's p-value.")]
Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Sentences = Annotated[SentenceBenchmarks, Parameter(name="*", group="Sentences, for a model")]
_NO_SENTENCES = SentenceBenchmarks()

_FORMATS = {
    "binary": "word2vec binary",
    "text": "word2vec text, which has a header line (--format glove has none)",
    "glove": "GloVe text",
    "parquet": "Parquet",
}


@Parameter(name="*", group="Vectors")
@dataclass(frozen=True, kw_only=True)
class VectorOptions:
    """Which vectors are taken.

    Attributes:
        limit: Read only this many first words.
        contextual: Use a model's vectors of words in sentences, not its input embeddings.
        templates: Sentences with a slot, {}, in which every word is put.
    """

    limit: int | None = None
    contextual: bool = False
    templates: Path | None = None
    layers: Layers = None
    engine: Engine = DEFAULT_ENGINE

    def keywords(self, words: tuple[str, ...] = (), *, runs_model: bool = False) -> dict:
        given = vars(self) | vars(self.engine)
        for name in (
            "templates",
            "layers",
            *(() if runs_model else ("device", "backend", "precision")),
        ):
            if given[name] != getattr(DEFAULT_ENGINE, name, None) and not self.contextual:
                raise InputError(f"--{name} needs --contextual")
        context = self.contextual and repcore.Context(
            templates=self.templates, layers=layer_numbers(self.layers), words=words
        )
        return {"contextual": context, "limit": self.limit, **vars(self.engine)}


@Parameter(name="*", group="Word lists")
@dataclass(frozen=True, kw_only=True)
class WordListOptions:
    """Files in place of the built-in lists.

    Attributes:
        groups: More social groups to score: a table of word pairs, or of group and word.
        benchmark: Analogies or rated pairs, or a folder of them. By default, those of gensim.
        professions: Jobs for ECT and EQT: a list, or a table of profession and accepted synonyms.
        poles: Warmth and competence words for the gap score: a table of dimension, pole and word.
        fitting: A table as for --poles, with the words that the default debiaser is fitted on.
        fitting_groups: More groups for the default debiaser to remove, as for --groups.
        traits: Pairs of opposite trait words, from which compare samples. A file for each trait.
        weat: Association tests (WEAT): a table with the columns test, role (X, Y, A or B) and word.
        definitional: The word pairs from which hard debiasing finds the gender direction.
        equalize: The word pairs that hard debiasing makes equally far from every neutral word.
        gendered: The words whose gender hard debiasing keeps.
    """

    groups: list[Path] | None = None
    benchmark: list[Path] | None = None
    professions: Path | None = None
    poles: Path | None = None
    fitting: Path | None = None
    fitting_groups: list[Path] | None = None
    traits: list[Path] | None = None
    weat: Path | None = None
    definitional: Path | None = None
    equalize: Path | None = None
    gendered: Path | None = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ScoringFlags:
    seed: Seed = 0
    source: VectorOptions = VectorOptions()
    lists: WordListOptions = WordListOptions()

    def files(self) -> list[Path | None]:
        given = [self.source.templates, *vars(self.lists).values()]
        return [file for each in given for file in (each if isinstance(each, list) else [each])]

    def keywords(self, *, runs_model: bool = False) -> dict:
        sources, keywords = dict(vars(self.lists)), self.source.keywords(runs_model=runs_model)
        keywords.update(seed=self.seed, benchmarks=sources.pop("benchmark"))
        return keywords | {"lists": repcore.word_lists(**sources)}


_USUAL = ScoringFlags()


def bias(
    vectors: Vectors,
    /,
    *,
    output: OutputFolder = Path("repcore-bias"),
    permutations: Permutations = 10_000,
    sentences: Sentences = _NO_SENTENCES,
    scoring: ScoringFlags = _USUAL,
) -> None:
    """Score the bias and the utility of word vectors, or of a model."""
    repcore.Bias.layout.check(output, [vectors, *scoring.files(), *sentences._files])
    asked = None if sentences == _NO_SENTENCES else sentences
    keywords = scoring.keywords(runs_model=bool(asked))
    _finish(repcore.bias(vectors, sentences=asked, permutations=permutations, **keywords), output)


def debias(
    vectors: Vectors,
    /,
    *,
    output: Output,
    method: str | None = None,
    axis: list[str] | None = None,
    rank: int | None = None,
    transform: Path | None = None,
    save_transform: Path | None = None,
    report: Path | None = None,
    format: Literal["binary", "text", "glove", "parquet"] | None = None,
    permutations: Permutations = 10_000,
    sentences: Sentences = _NO_SENTENCES,
    scoring: ScoringFlags = _USUAL,
) -> None:
    """Write debiased vectors, their transform or a model, and print the scores before and after.

    Args:
        output: A .bin (word2vec), .txt, .vec, .glove or .parquet file; .json gets the transform.
            With --contextual, a folder gets a debiased checkpoint.
        method: lp or pp (linear or partial projection), sub, hd (hard), inlp, leace or sentence.
            By default cross-validation chooses what to remove; lp alone names no group.
        axis: What to remove: warmth, competence, gender, race, age, or a file of pairs or poles.
        rank: How many directions to remove for each axis. By default 1; for inlp, 10.
        transform: Apply this saved transform instead of fitting one.
        save_transform: Save the transform here, as JSON.
        report: Folder for the scores, the transform and a report.
        format: The output's format, if its ending does not name it.
    """
    from repcore.storage.outputs import check_output_file
    from repcore.vectors.files import output_format
    from repcore.workflows.stereotype_results import is_for_model, is_for_transform

    if scoring.source.contextual and is_for_model(output, format):
        own = {"method": method, "axis": axis, "rank": rank, "transform": transform}
        own |= {"save_transform": save_transform, "report": report}
        _debias_model(vectors, output, sentences, scoring, own)
        return
    if sentences != _NO_SENTENCES:
        raise InputError(
            f"{output}: sentences are scored on a debiased checkpoint, so give --contextual and a "
            "folder for -o"
        )
    inputs, layout = [vectors, transform, *(axis or ()), *scoring.files()], repcore.Debiased.layout
    outputs = [check_output_file(file, inputs) for file in (output, save_transform) if file]
    if report:
        layout.check(report, inputs)
        outputs += [report, *(report / name for name in (layout.manifest, *layout.files))]
    if len({file.resolve() for file in outputs}) < len(outputs):
        raise InputError(f"{output}: two outputs would be written to one file")
    result = repcore.debias(
        vectors,
        method=method,
        axes=axis or (),
        rank=rank,
        transform=transform,
        output=output,
        format=format,
        permutations=permutations,
        **scoring.keywords(),
    )
    if save_transform:
        result.transform.save(save_transform)
    if report:
        result.save_report(report)
    result.show()
    wrote = f"Wrote the transform to {output}"
    if not is_for_transform(output, format):
        kind = _FORMATS[output_format(output, format)]
        wrote = f"Wrote {len(result.vectors):,} vectors to {output}, as {kind}"
    print("\n" + printable(wrote))


def _debias_model(
    model: str, folder: Path, sentences: SentenceBenchmarks, scoring: ScoringFlags, flags: dict
) -> None:
    flags = flags | vars(scoring.source) | vars(scoring.lists)
    used = ("contextual", "engine", "professions", "definitional", "gendered")
    for name in (name for name, value in flags.items() if value is not None and name not in used):
        raise InputError(
            f"{folder}: a folder gets a debiased checkpoint, which takes no "
            f"--{name.replace('_', '-')}; for a transform of the vectors, name a .json file"
        )
    settings = {"lists": scoring.keywords()["lists"], **vars(scoring.source.engine)}
    repcore.debias_model(model, folder, sentences=sentences, seed=scoring.seed, **settings).show()
    print("\n" + printable(f"Wrote the checkpoint, README.md and report.html to {folder}"))


def compare(
    vectors: Vectors,
    /,
    *,
    runs: Annotated[int, Parameter(help="How many random samples of word pairs to fit on.")] = 30,
    output: OutputFolder = Path("repcore-compare"),
    scoring: ScoringFlags = _USUAL,
) -> None:
    """Try every debiasing method on every attribute, beside controls."""
    repcore.Comparison.layout.check(output, [vectors, *scoring.files()])
    _finish(repcore.compare(vectors, runs=runs, **scoring.keywords()), output)


def neighbors(
    vectors: Vectors,
    /,
    *words: Annotated[str, Parameter(help="The words to look up.", required=True)],
    top: Annotated[int, Parameter(name=["--top", "-k"])] = 10,
    approximate: bool = False,
    output: Output | None = None,
    source: VectorOptions = _USUAL.source,
) -> None:
    """List the words that lie nearest by cosine.

    Args:
        top: Neighbours of each word.
        approximate: Build an index first, which pays off for thousands of words.
        output: Also write the table to this file.
    """
    from repcore.report import blocks, terminal
    from repcore.storage.writer import check_table_output, write_table

    if output:
        check_table_output(output, [vectors, source.templates])
    loaded, threads = repcore.load_vectors(vectors, **source.keywords(words)), source.engine.threads
    table = repcore.neighbors(loaded, words, top=top, approximate=approximate, threads=threads)
    if output:
        write_table(table, output)
    terminal.show(blocks.Table(table, formats={"cosine": ".3f"}))


def reads_a_file(arguments: list[str]) -> bool:
    """Whether a command line is one of these commands on a vector file, and so needs no model."""
    names = [command.__name__ for command in (bias, debias, compare, neighbors)]
    return len(arguments) > 1 and arguments[0] in names and os.path.isfile(arguments[1])  # noqa: PTH113


def _finish(result: "Result", folder: Path) -> None:
    try:
        result.save(folder)
    finally:
        result.show()
    print("\n" + printable(f"Wrote {', '.join(result.layout.files)} to {folder}"))
