"""The command that repairs a model."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from repcore.cli import options
from repcore.progress import printable
from repcore.training.options import RepairOptions

_DEFAULTS = RepairOptions()


def repair(
    model: options.Model,
    /,
    *,
    corpus: options.Corpora,
    output: Annotated[
        Path, Parameter(name=["--output", "-o"], help="Folder for the checkpoint and its report.")
    ],
    entities: options.Entities = "countries",
    only: Annotated[
        Path | None, Parameter(help="A list of the names to repair. The rest are only measured.")
    ] = None,
    no_cache: options.NoCache = False,
    training: Annotated[RepairOptions, Parameter(name="*", group="Training")] = _DEFAULTS,
    reading: options.Corpus = options.DEFAULT_CORPUS,
    engine: options.Engine = options.DEFAULT_ENGINE,
) -> None:
    """Improve how a model represents entities, and write it as an ordinary checkpoint."""
    from repcore.storage.results import REPORT
    from repcore.workflows import repairing

    shared = vars(training) | vars(reading) | vars(engine)
    shared["cache"] = not no_cache
    repairing.repair(model, corpus, entities, output=output, only=only, **shared).show()
    print(f"\nThe report is {printable(str(output / REPORT))}, beside the checkpoint.")
