"""The command that counts names and words in a corpus."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from repcore.cli import options
from repcore.progress import printable


def count(
    path: Annotated[list[Path], Parameter(allow_leading_hyphen=False)],
    /,
    *,
    entities: options.Entities = "countries",
    sentences: int | None = None,
    words: bool = False,
    output: options.OutputFolder = Path("counts"),
    seed: options.Seed = 0,
    threads: options.Threads = None,
    no_cache: options.NoCache = False,
    cluster: options.Cluster = None,
    reading: options.Corpus = options.DEFAULT_CORPUS,
) -> None:
    """Count names in a corpus and sample their sentences, in one pass.

    Args:
        path: Dumps, JSON Lines, Parquet, Arrow or text; folders of them; folders that count wrote,
            to merge; or - for standard input.
        sentences: Sentences to sample per name. By default 100, or 0 for over 10,000 names.
        words: Also count every word.
    """
    from repcore.workflows import counting

    shared: dict = {"seed": seed, "threads": threads, "cache": not no_cache, "cluster": cluster}
    shared |= vars(reading)
    counting.count(path, entities, output=output, sentences=sentences, words=words, **shared).show()
    print(f"\nThe tables are in {printable(str(output))}.")
