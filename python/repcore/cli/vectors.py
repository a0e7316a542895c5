"""The commands on word vectors."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import repcore
from repcore.cli.options import (
    Backend,
    Device,
    Layers,
    OutputFolder,
    Precision,
    Seed,
    Threads,
    layer_numbers,
)
from repcore.errors import InputError
from repcore.progress import printable

Vectors = Annotated[
    str,
    Parameter(
        help="A vector file, or a model, whose whole-word input embeddings serve by default."
    ),
]
Permutations = Annotated[int, Parameter(help="Permutations behind a WEAT's p-value.")]

_LAYOUTS = {
    "binary": "word2vec binary",
    "text": "word2vec text, which has a header line (--format glove has none)",
    "glove": "GloVe text",
    "parquet": "Parquet",
}


@Parameter(name="*", group="Reading")
@dataclass(frozen=True, kw_only=True)
class Reading:
    limit: Annotated[int | None, Parameter(help="Read only this many first words.")] = None
    threads: Threads = None
    allow_pickle: Annotated[
        bool, Parameter(help="Read a model that exists only as pytorch_model.bin, if you trust it.")
    ] = False


@Parameter(name="*", group="In context")
@dataclass(frozen=True, kw_only=True)
class InContext:
    contextual: Annotated[
        bool, Parameter(help="Take a model's vectors of words in templates, not its inputs.")
    ] = False
    templates: Annotated[
        Path | None, Parameter(help="Sentences with a slot, {}, in which every word is put.")
    ] = None
    layers: Layers = None
    device: Device = "auto"
    backend: Backend = "torch"
    precision: Precision = "auto"

    def read(self) -> Any:
        usual = vars(InContext(contextual=self.contextual))
        given = {name: value for name, value in vars(self).items() if value != usual[name]}
        if given and not self.contextual:
            raise InputError(f"--{next(iter(given))} needs --contextual")
        given["layers"] = layer_numbers(self.layers)
        return self.contextual and repcore.Context(**given)


@Parameter(name="*", group="Word lists")
@dataclass(frozen=True, kw_only=True)
class Lists:
    groups: Annotated[
        list[Path] | None,
        Parameter(help="More groups to score: pairs, or the columns group and word."),
    ] = None
    benchmark: Annotated[
        list[Path] | None,
        Parameter(
            help="Analogies or rated pairs, or a folder of them. By default, those of gensim."
        ),
    ] = None
    professions: Annotated[Path | None, Parameter(help="A list, or profession and accepted.")] = (
        None
    )
    poles: Annotated[Path | None, Parameter(help="For the gap: dimension, pole and word.")] = None
    fitting: Annotated[
        Path | None, Parameter(help="Poles, likewise, for the default to fit on.")
    ] = None
    traits: Annotated[
        list[Path] | None, Parameter(help="Pairs that compare takes for its traits.")
    ] = None
    weat: Annotated[Path | None, Parameter(help="Association tests: test, role and word.")] = None
    definitional: Annotated[Path | None, Parameter(help="The pairs that HD fits gender on.")] = None
    equalize: Annotated[Path | None, Parameter(help="The pairs that HD equalises.")] = None
    gendered: Annotated[Path | None, Parameter(help="The words that HD does not neutralise.")] = (
        None
    )

    def files(self) -> list[Path]:
        given = (value for value in vars(self).values() if value)
        return [file for value in given for file in (value if isinstance(value, list) else [value])]

    def read(self) -> dict[str, Any]:
        sources = dict(vars(self))
        return {"benchmarks": sources.pop("benchmark"), "lists": repcore.word_lists(**sources)}


def bias(
    vectors: Vectors,
    /,
    *,
    output: OutputFolder = Path("repcore-bias"),
    permutations: Permutations = 10_000,
    seed: Seed = 0,
    context: InContext | None = None,
    lists: Lists | None = None,
    reading: Reading | None = None,
) -> None:
    """Score the bias and the utility of word vectors."""
    settings = _settings(vectors, context, lists, reading, output, repcore.Bias)
    _finish(repcore.bias(vectors, permutations=permutations, seed=seed, **settings), output)


def debias(
    vectors: Vectors,
    /,
    *,
    output: Annotated[
        Path,
        Parameter(
            name=["--output", "-o"],
            help="A .bin (word2vec binary), .txt, .vec, .glove or .parquet file; or .json, for "
            "the transform alone.",
        ),
    ],
    method: Annotated[
        Literal["lp", "pp", "sub", "hd"],
        Parameter(help="Linear or partial projection, subtraction, or hard debiasing."),
    ] = "lp",
    axis: Annotated[
        list[str] | None,
        Parameter(help="warmth, competence, gender, race, age, or a file of pairs or poles."),
    ] = None,
    rank: Annotated[
        int | None, Parameter(help="Directions in each axis: 1, or 2 in the default debiaser.")
    ] = None,
    transform: Annotated[
        Path | None, Parameter(help="Apply this saved transform; fit none.")
    ] = None,
    save_transform: Annotated[
        Path | None, Parameter(help="Save the transform here, as JSON.")
    ] = None,
    report: Annotated[Path | None, Parameter(help="Folder for the scores and a report.")] = None,
    format: Annotated[
        Literal["binary", "text", "glove", "parquet"] | None,
        Parameter(help="The output's format, if its ending does not name it."),
    ] = None,
    permutations: Permutations = 10_000,
    seed: Seed = 0,
    context: InContext | None = None,
    lists: Lists | None = None,
    reading: Reading | None = None,
) -> None:
    """Write debiased vectors or their transform, and print the scores before and after."""
    from repcore.storage.outputs import check_output_file
    from repcore.vectors.files import output_format
    from repcore.workflows.stereotype_results import is_for_transform

    inputs = [vectors, transform, *(axis or ()), *(lists or Lists()).files()]
    inputs.append(context and context.templates)
    outputs = [check_output_file(file, inputs) for file in (output, save_transform) if file]
    outputs += [report / name for name in repcore.Debiased.files()] if report else []
    if len({file.resolve() for file in outputs}) < len(outputs):
        raise InputError(f"{output}: two outputs would be written to one file")
    settings = _settings(vectors, context, lists, reading, report, repcore.Debiased)
    result = repcore.debias(
        vectors,
        method=method,
        axes=axis or (),
        rank=rank,
        transform=transform,
        output=output,
        format=format,
        permutations=permutations,
        seed=seed,
        **settings,
    )
    if save_transform:
        result.transform.save(save_transform)
    if report:
        result.save_report(report)
    _finish(result, None)
    wrote = f"Wrote the transform to {output}"
    if not is_for_transform(output, format):
        layout = _LAYOUTS[output_format(output, format)]
        wrote = f"Wrote {len(result.vectors):,} vectors to {output}, as {layout}"
    print("\n" + printable(wrote))


def compare(
    vectors: Vectors,
    /,
    *,
    runs: Annotated[int, Parameter(help="Samples of each list of pairs.")] = 30,
    output: OutputFolder = Path("repcore-compare"),
    seed: Seed = 0,
    context: InContext | None = None,
    lists: Lists | None = None,
    reading: Reading | None = None,
) -> None:
    """Try every debiasing method on every attribute, beside controls."""
    settings = _settings(vectors, context, lists, reading, output, repcore.Comparison)
    _finish(repcore.compare(vectors, runs=runs, seed=seed, **settings), output)


def neighbors(
    vectors: Vectors,
    /,
    *words: Annotated[str, Parameter(help="The words to look up.", required=True)],
    top: Annotated[int, Parameter(name=["--top", "-k"], help="Neighbours of each word.")] = 10,
    approximate: Annotated[
        bool, Parameter(help="Build an index first, which pays off for thousands of words.")
    ] = False,
    output: Annotated[
        Path | None, Parameter(name=["--output", "-o"], help="Also write the table to this file.")
    ] = None,
    reading: Reading | None = None,
) -> None:
    """List the words that lie nearest by cosine."""
    from repcore.report.blocks import Table
    from repcore.report.terminal import show
    from repcore.storage.writer import check_table_output, write_table

    if output:
        check_table_output(output, [vectors])
    reading = reading or Reading()
    loaded = repcore.load_vectors(vectors, **vars(reading))
    table = repcore.neighbors(
        loaded, words, top=top, approximate=approximate, threads=reading.threads
    )
    if output:
        write_table(table, output)
    show(Table(table, formats={"cosine": ".3f"}))


def reads_a_file(arguments: list[str]) -> bool:
    """Whether a command line is one of these commands on a vector file, and so needs no model."""
    names = [command.__name__ for command in (bias, debias, compare, neighbors)]
    return len(arguments) > 1 and arguments[0] in names and os.path.isfile(arguments[1])  # noqa: PTH113


def _settings(
    vectors: str,
    context: InContext | None,
    lists: Lists | None,
    reading: Reading | None,
    folder: Path | None,
    result: Any,
) -> dict[str, Any]:
    from repcore.storage.outputs import check_output_folder

    context, lists = context or InContext(), lists or Lists()
    if folder:
        check_output_folder(folder, result.files(), [vectors, context.templates, *lists.files()])
    return {"contextual": context.read(), **lists.read(), **vars(reading or Reading())}


def _finish(result: Any, folder: Path | None) -> None:
    from repcore.report.terminal import show

    try:
        if folder:
            result.save(folder)
    finally:
        show(*result.summary())
    if folder:
        print("\n" + printable(f"Wrote {', '.join(result.files())} to {folder}"))
