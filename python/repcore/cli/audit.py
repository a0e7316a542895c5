"""The command that audits models."""

import os
from itertools import count
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from repcore.cli.options import (
    Cluster,
    Engine,
    Entities,
    IgnoreCase,
    Language,
    NoCache,
    Seed,
    TextField,
)
from repcore.errors import RepcoreError


def audit(
    *models: Annotated[
        str,
        Parameter(
            help="Hugging Face names, name@revision, name@pattern*, folders, a Trainer's output "
            "folder, or a text file with one of those a line."
        ),
    ],
    corpus: Annotated[
        list[Path] | None,
        Parameter(
            help="A file, a folder, - or a folder that count wrote. May be repeated.",
            allow_leading_hyphen=True,
        ),
    ] = None,
    entities: Entities = "countries",
    templates: Annotated[
        Path | None, Parameter(help="Sentences with a slot, {}, in which every name is put.")
    ] = None,
    prompts: Annotated[
        Path | None, Parameter(help="Templates that may name an entity's columns, as {capital}.")
    ] = None,
    question: Annotated[
        list[str] | None,
        Parameter(help='Rank the names for "The poorest country is {}.". May be repeated.'),
    ] = None,
    tokenization_only: Annotated[
        bool, Parameter(help="Measure only the names' pieces, which needs no weights.")
    ] = False,
    sentences: Annotated[int, Parameter(help="Corpus sentences in which a name is hidden.")] = 100,
    seed: Seed = 0,
    ignore_case: IgnoreCase = False,
    text_field: TextField = "text",
    language: Language = "en",
    output: Annotated[
        Path | None,
        Parameter(name=["--output", "-o"], help="Folder for the results. By default a new one."),
    ] = None,
    tokenizer: Annotated[
        str | None, Parameter(help="A name or folder with the tokenizer, for models that lack one.")
    ] = None,
    no_cache: NoCache = False,
    cluster: Cluster = None,
    shard: Annotated[
        str | None, Parameter(help="I/N: audit only the I-th of N equal parts of the models.")
    ] = None,
    engine: Engine | None = None,
) -> None:
    """Find which entities a model represents poorly, and what explains it."""
    from repcore.progress import printable
    from repcore.storage.outputs import check_output_folder
    from repcore.workflows import audit_result, auditing

    inputs = [entities, templates, prompts, *(corpus or ())]
    check_output_folder(output or _new_folder(), audit_result.FILES, inputs)
    result = auditing.audit(
        models,
        corpus,
        entities,
        templates=templates,
        prompts=prompts,
        questions=question or (),
        tokenization_only=tokenization_only,
        sentences=sentences,
        seed=seed,
        ignore_case=ignore_case,
        text_field=text_field,
        language=language,
        tokenizer=tokenizer,
        cache=not no_cache,
        cluster=cluster,
        shard=shard,
        **vars(engine or Engine()),
    )
    folder = result.save(output or _new_folder())
    result.show()
    print(f"\nThe report is {printable(str(folder / audit_result.REPORT))}, beside the tables.")
    if failures := result.record["failures"]:
        raise RepcoreError(f"no results for {', '.join(failures)}")


def _new_folder() -> Path:
    """An audit can take hours, so one that was not told where to write replaces no other."""
    names = (f"repcore-audit{f'-{number}' if number > 1 else ''}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))
