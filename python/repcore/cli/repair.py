"""The command that mends a model."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from repcore.cli.options import (
    DEFAULT_ENGINE,
    Engine,
    Entities,
    IgnoreCase,
    Language,
    Model,
    NoCache,
    Seed,
    TextField,
)

_PRETRAIN = "Continued pre-training"


def repair(
    model: Model,
    /,
    *,
    corpus: Annotated[
        list[Path],
        Parameter(
            help="A file, a folder, - or a folder that count wrote. May be repeated.",
            allow_leading_hyphen=True,
        ),
    ],
    output: Annotated[
        Path, Parameter(name=["--output", "-o"], help="Folder for the checkpoint and its report.")
    ],
    entities: Entities = "countries",
    method: Annotated[
        Literal["rows", "pretrain"],
        Parameter(
            help="rows gives each name a token and fits only the names' rows. "
            "pretrain goes on training all the weights."
        ),
    ] = "rows",
    only: Annotated[
        Path | None, Parameter(help="A list of the names to repair. The rest are only measured.")
    ] = None,
    sentences: Annotated[
        int | None,
        Parameter(help="The most training sentences a name: 120 for rows, 1,000 for pretrain."),
    ] = None,
    test_sentences: Annotated[int, Parameter(help="The most held-out sentences a name.")] = 25,
    seed: Seed = 0,
    ignore_case: IgnoreCase = False,
    text_field: TextField = "text",
    language: Language = "en",
    no_cache: NoCache = False,
    epochs: Annotated[int | None, Parameter(help="By default 4.", group=_PRETRAIN)] = None,
    learning_rate: Annotated[
        float | None,
        Parameter(help="It falls to zero from this, by default 2e-5.", group=_PRETRAIN),
    ] = None,
    batch_size: Annotated[
        int | None, Parameter(help="Sentences a step, by default 16.", group=_PRETRAIN)
    ] = None,
    mix: Annotated[
        float | None,
        Parameter(help="The share of ordinary sentences, against forgetting.", group=_PRETRAIN),
    ] = None,
    engine: Engine = DEFAULT_ENGINE,
) -> None:
    """Mend how a model represents entities, and write it as an ordinary checkpoint."""
    from repcore.progress import printable
    from repcore.report import terminal
    from repcore.workflows import repairing
    from repcore.workflows.repair_result import REPORT

    result = repairing.repair(
        model,
        corpus,
        entities,
        output=output,
        method=method,
        only=only,
        sentences=sentences,
        test_sentences=test_sentences,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_size=batch_size,
        mix=mix,
        seed=seed,
        ignore_case=ignore_case,
        text_field=text_field,
        language=language,
        cache=not no_cache,
        **vars(engine),
    )
    terminal.show(*result.summary())
    print(f"\nThe report is {printable(str(output / REPORT))}, beside the checkpoint.")
