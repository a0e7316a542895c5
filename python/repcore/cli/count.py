"""The command that counts names and words in a corpus."""

import gc
import os
import sys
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


def start_lightly() -> None:
    """For a process that runs no model. Loading its libraries can take longer than its work."""
    sys.meta_path.insert(0, _WithoutPandas)
    # NumPy's idle threads would spin, and the collector would keep searching the lists of names.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(1_000_000)


class _WithoutPandas:
    """pyarrow imports pandas wherever it is installed."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ImportError("this command does not load pandas")
