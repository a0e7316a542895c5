"""The command that counts names and words in a corpus."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from repcore.cli.options import (
    Cluster,
    Entities,
    IgnoreCase,
    Language,
    NoCache,
    OutputFolder,
    Seed,
    TextField,
    Threads,
)


def count(
    path: Annotated[
        list[Path],
        Parameter(
            help="Dumps, JSON Lines, Parquet, Arrow or text; folders of them; folders that count "
            "wrote, to merge; or - for standard input.",
            allow_leading_hyphen=False,
        ),
    ],
    /,
    *,
    entities: Entities = "countries",
    sentences: Annotated[
        int | None,
        Parameter(help="Sentences to sample per name. By default 100, or 0 for over 10,000 names."),
    ] = None,
    words: Annotated[bool, Parameter(help="Also count every word.")] = False,
    ignore_case: IgnoreCase = False,
    text_field: TextField = "text",
    language: Language = "en",
    output: OutputFolder = Path("counts"),
    seed: Seed = 0,
    threads: Threads = None,
    no_cache: NoCache = False,
    cluster: Cluster = None,
) -> None:
    """Count names in a corpus and sample their sentences, in one pass."""
    from repcore.corpus.counts import FILE_NAMES
    from repcore.report import terminal
    from repcore.storage.outputs import check_output_folder
    from repcore.workflows import counting

    check_output_folder(output, FILE_NAMES, [*path, entities])
    result = counting.count(
        path,
        entities,
        sentences=sentences,
        words=words,
        ignore_case=ignore_case,
        text_field=text_field,
        language=language,
        seed=seed,
        threads=threads,
        cache=not no_cache,
        cluster=cluster,
    )
    result.save(output)
    terminal.show(*result.summary(), f"The tables are in {output}.")
