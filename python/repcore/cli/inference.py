"""The commands that run a model on rows of text."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from repcore.cli.options import DEFAULT_ENGINE, Engine, Entities, Layers, Model, layer_numbers
from repcore.progress import printable

_SENTENCES_HELP = "A table with the column text, and spans of characters in start and end."
Sentences = Annotated[Path, Parameter(help=_SENTENCES_HELP, allow_leading_hyphen=True)]
OutputTable = Annotated[
    Path, Parameter(name=["--output", "-o"], help="A .parquet, .csv, .tsv or .jsonl file.")
]


def embed(
    model: Model,
    file: Sentences,
    /,
    *,
    output: OutputTable,
    layers: Layers = None,
    pooling: Annotated[
        Literal["mean", "first", "last"], Parameter(help="How a span's pieces become one vector.")
    ] = "mean",
    transform: Annotated[
        Path | None, Parameter(help="Apply this transform, which debias --contextual wrote.")
    ] = None,
    engine: Engine = DEFAULT_ENGINE,
) -> None:
    """Write a vector for each row: of its span, or else of its whole text."""
    from repcore.workflows.inference import embed_file

    done = embed_file(model, file, output, engine, transform, layer_numbers(layers), pooling)
    print(printable(done))


def predict(
    model: Model, file: Sentences, /, *, output: OutputTable, engine: Engine = DEFAULT_ENGINE
) -> None:
    """Hide each row's span, and write what the model predicts there."""
    from repcore.workflows.inference import predict_file

    print(printable(predict_file(model, file, output, engine)))


def rank(
    model: Model,
    prompt: Annotated[
        list[str], Parameter(help='A question with one slot: "The poorest country is {}."')
    ],
    /,
    *,
    entities: Entities = "countries",
    top: Annotated[int, Parameter(help="How many to show for each prompt.")] = 10,
    output: Annotated[
        Path | None, Parameter(name=["--output", "-o"], help="A table for all the ranks.")
    ] = None,
    engine: Engine = DEFAULT_ENGINE,
) -> None:
    """Rank entities by how likely the model finds each in a prompt's slot."""
    from repcore.report.terminal import show
    from repcore.workflows.inference import rank_entities

    show(*rank_entities(model, prompt, entities, top, output, engine))
