"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from repcore.errors import InputError
from repcore.options import CorpusOptions, RunOptions

Engine = Annotated[RunOptions, Parameter(name="*", group="Engine")]
Corpus = Annotated[CorpusOptions, Parameter(name="*", group="Corpus")]
DEFAULT_ENGINE, DEFAULT_CORPUS = RunOptions(), CorpusOptions()

Threads = Annotated[
    int | None, Parameter(help="Threads for all the work. By default, every CPU that is allowed.")
]
Seed = Annotated[int, Parameter(help="Seed of everything that is sampled.")]
_ENTITIES_HELP = "countries, cities, a list with a name a line, or a table with a name column."
Entities = Annotated[str, Parameter(help=_ENTITIES_HELP)]
OutputFolder = Annotated[Path, Parameter(name=["--output", "-o"], help="Folder for the results.")]
NoCache = Annotated[bool, Parameter(help="Neither reuse earlier results nor keep these.")]
Cluster = Annotated[
    str | None, Parameter(help="Run on the Ray cluster at this address: HOST:PORT, or auto.")
]
_CORPUS_HELP = "A file, a folder, - or a folder that count wrote. May be repeated."
Corpora = Annotated[list[Path], Parameter(help=_CORPUS_HELP, allow_leading_hyphen=True)]
Model = Annotated[str, Parameter(help="A Hugging Face name, name@revision, or a folder.")]
_LAYERS_HELP = "Layers to average, as in 6 or -2,-1 (0: embeddings). By default the last four."
Layers = Annotated[str | None, Parameter(help=_LAYERS_HELP, allow_leading_hyphen=True)]


def layer_numbers(layers: str | None) -> list[int] | None:
    try:
        return None if layers is None else [int(layer) for layer in layers.split(",")]
    except ValueError:
        raise InputError(f"--layers takes numbers separated by commas, not {layers}") from None
