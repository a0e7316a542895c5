"""The commands that audit models, and that report on saved audits."""

import os
import sys
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from repcore.cli import options
from repcore.errors import RepcoreError
from repcore.progress import printable
from repcore.wording import listed

if TYPE_CHECKING:
    from repcore.auditing.result import Audit
    from repcore.representation.requirements import Requirements

GUARANTEE_FAILED = 1

Require = Annotated[
    Path | None,
    Parameter(help="A TOML file of guarantees. Unless all are kept, the exit status is 1."),
]
Baseline = Annotated[
    str | None, Parameter(help="The model that the others are compared to. By default the first.")
]
_OUTPUT_HELP = "Folder for the results. By default a new one."
Output = Annotated[Path | None, Parameter(name=["--output", "-o"], help=_OUTPUT_HELP)]


def audit(
    *models: str,
    corpus: options.Corpora | None = None,
    entities: options.Entities = "countries",
    templates: Path | None = None,
    prompts: Path | None = None,
    question: list[str] | None = None,
    poles: Path | None = None,
    no_stereotypes: bool = False,
    tokenization_only: bool = False,
    sentences: int = 100,
    seed: options.Seed = 0,
    require: Require = None,
    baseline: Baseline = None,
    output: Output = None,
    tokenizer: str | None = None,
    no_cache: options.NoCache = False,
    cluster: options.Cluster = None,
    shard: str | None = None,
    reading: options.Corpus = options.DEFAULT_CORPUS,
    engine: options.Engine = options.DEFAULT_ENGINE,
) -> int:
    """Find which entities a model represents poorly, and what explains it.

    Args:
        models: Hugging Face names, name@revision, name@pattern*, folders, a Trainer's output
            folder, or a text file with one of those a line.
        templates: Sentences with a slot, {}, in which every name is put.
        prompts: Templates that may name an entity's columns, as {capital}.
        question: Rank the names for "The poorest country is {}.". May be repeated.
        poles: Words for high and low warmth and competence, as a table of dimension, pole and word.
        no_stereotypes: Do not measure the names' warmth and competence.
        tokenization_only: Measure only the names' pieces, which needs no weights.
        sentences: Corpus sentences in which a name is hidden.
        tokenizer: A name or folder whose tokenizer replaces every model's own.
        shard: I/N: audit only the I-th of N equal parts of the models.
    """
    from repcore.workflows import auditing

    inputs: list[object] = [*models, entities, templates, prompts, poles, *(corpus or ())]
    requirements = _checked(output, require, inputs)
    result = auditing.audit(
        models,
        corpus,
        entities,
        templates=templates,
        prompts=prompts,
        questions=question or (),
        poles=poles,
        stereotypes=not no_stereotypes,
        tokenization_only=tokenization_only,
        sentences=sentences,
        seed=seed,
        tokenizer=tokenizer,
        require=requirements,
        baseline=baseline,
        cache=not no_cache,
        cluster=cluster,
        shard=shard,
        **vars(reading),
        **vars(engine),
    )
    return _concluded(result, output)


def report(
    *audits: Annotated[Path, Parameter(help="Folders that audit wrote.")],
    require: Require = None,
    baseline: Baseline = None,
    output: Output = None,
) -> int:
    """Join saved audits into one report, or hold them to guarantees. No model is loaded."""
    from repcore.auditing.files import SUMMARY
    from repcore.auditing.result import Audit

    requirements = _checked(output, require, [folder / SUMMARY for folder in audits])
    result = Audit.join(audits)
    if baseline is not None:
        result = result.against(baseline)
    return _concluded(result.require(requirements) if requirements else result, output)


def _checked(
    output: Path | None, require: Path | None, inputs: list[object]
) -> "Requirements | None":
    """Reads the requirements, and refuses an output that cannot or must not be written."""
    from repcore.auditing.files import LAYOUT
    from repcore.auditing.gate import baseline_files
    from repcore.measures import audit_schema
    from repcore.representation.requirements import read_requirements

    requirements = read_requirements(require, audit_schema().columns.values()) if require else None
    baselines = baseline_files(requirements) if requirements else []
    LAYOUT.check(output or _new_folder(), [*inputs, *baselines])
    return requirements


def _concluded(result: "Audit", output: Path | None) -> int:
    from repcore.storage.results import REPORT

    folder = result.save(output or _new_folder())
    try:
        result.show()
        print(f"\nThe report is {printable(str(folder / REPORT))}, beside the tables.", flush=True)
    except BrokenPipeError:
        # A reader that stops early, as `head` does, must not turn a failure into a success.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if result.failures:
        raise RepcoreError(f"no results for {listed(list(result.failures))}")
    return GUARANTEE_FAILED if result.passed is False else 0


def _new_folder() -> Path:
    """An audit can take hours, so one that was not told where to write replaces no other."""
    names = (f"repcore-audit{f'-{number}' if number > 1 else ''}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))
