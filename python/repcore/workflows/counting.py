"""`repcore.count`: frequencies and samples of sentences, in one pass over a corpus."""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Self, Unpack

import pyarrow.compute as pc

from repcore.corpus.counts import LAYOUT, SAMPLE_SIZES, Counts, check_agreement, check_distinct
from repcore.corpus.merging import merge_counts
from repcore.corpus.reading import CorpusCounter, CountQuery, described
from repcore.corpus.sources import CorpusSource, Sources, gather
from repcore.errors import InputError
from repcore.execution.cluster import Cluster
from repcore.lexicon.entities import EntitySet, EntitySource, load_entities
from repcore.options import CorpusKeywords, CorpusOptions, thread_budget
from repcore.progress import notice
from repcore.report.blocks import Block, Note, Table
from repcore.report.page import Page, Section
from repcore.report.result import Result
from repcore.storage.cache import Cache
from repcore.storage.outputs import PathLike
from repcore.wording import counted
from repcore.workflows.counting_parts import CountRunner

DEFAULT_SENTENCES = 100
#: The sample of a larger set would take gigabytes, so it has to be asked for.
MAX_ENTITIES_SAMPLED_BY_DEFAULT = 10_000
_ROWS_SHOWN = 10


class CountResult(Counts, Result):
    """A count holds the mentions of each entity in a corpus, and samples of its sentences.

    Attributes:
        counts: A row for each entity: `entity`, `count`, `documents`, `spellings`, `name_count`.
        sentences: Each entity's sample in hash order, so that any prefix is a uniform sample too.
        ordinary: A sample of the sentences that name no entity, likewise.
        words: `word` and `count`, commonest first. None unless words were asked for.
        description: The `files`, `documents`, `bytes` (of prose) and `settings`, ready for JSON.
    """

    layout = LAYOUT

    @classmethod
    def merge(cls, parts: Iterable["CountResult"]) -> Self:
        """Add up counts, to give exactly what one pass over all their sources gives.

        Args:
            parts: Counts of the same entities, with no file in common. A sample is as large as
                the smallest part's, and words are kept if every part has them.
        """
        return cls(**vars(merge_counts(list(parts))))

    def save(self, folder: PathLike) -> Path:
        """Write a folder that `load`, `count`, `audit` and `repair` take in place of the corpus.

        Args:
            folder: An earlier count in it is replaced, unless this was counted from its files.
        """
        paths = (file["path"] for file in self.description["files"])
        LAYOUT.check(folder, [path for path in paths if path.endswith(tuple(LAYOUT.files))])
        return super().save(folder)

    def report(self) -> Page:
        """Give the summary as a page."""
        sections = [Section("Counts", self._blocks())]
        return Page("repcore count", self.settings["entities"], sections=sections)

    def _blocks(self) -> list[Block]:
        counts, facts = self.counts, self.description
        named = pc.sum(pc.sign(counts["count"]), min_count=0).as_py()
        lines = [
            f"{counted(pc.sum(counts['count']).as_py(), 'mention')} of {named:,} of "
            f"{counted(len(counts), 'name')}, in {counted(facts['documents'], 'document')} "
            f"({facts['bytes'] / 1e6:,.1f} MB of prose)."
        ]
        if size := self.settings["sentences"]:
            sizes = pc.value_counts(self.sentences["entity"]).field("counts").to_pylist()
            lines.append(
                f"{counted(len(self.sentences), 'sentence')} sampled; "
                f"{counted(sizes.count(size), 'name')} got the full {size:,}."
            )
        if self.words is not None:
            total = pc.sum(self.words["count"], min_count=0).as_py()
            lines.append(f"{counted(total, 'word')}, {len(self.words):,} of them distinct.")
        blocks: list[Block] = [" ".join(lines)]
        if not named:
            return [*blocks, Note("No name occurs. Check the corpus's language and its case.")]
        order = pc.array_sort_indices(counts["count"].combine_chunks(), "descending")
        shown = counts.select(["entity", "count", "documents"])
        top = shown.take(order[: min(named, _ROWS_SHOWN)])
        return [*blocks, Table(top, caption="The commonest names")]


def count(
    sources: CorpusSource,
    entities: EntitySource = "countries",
    *,
    output: PathLike | None = None,
    sentences: int | None = None,
    words: bool = False,
    ordinary_sentences: int = 0,
    skip_documents: Collection[str] = (),
    seed: int = 0,
    threads: int | None = None,
    cache: bool = True,
    cluster: str | None = None,
    **options: Unpack[CorpusKeywords],
) -> CountResult:
    """Count the mentions of each entity, and sample the sentences that name it.

    Args:
        sources: A file, a folder, "-", an iterable of texts, an Arrow table or stream, an earlier
            result or its folder, or a list of any of those.
        entities: A built-in set, a list of names, or a table with a `name` column.
        output: A folder to save the result in. It is checked before the corpus is read.
        sentences: How many to sample for each entity: 100, or none for over 10,000 entities.
        words: Also count every word.
        ordinary_sentences: How many to sample of the sentences that name no entity.
        skip_documents: Documents to leave out, as the `document` column of a sample has them.
        seed: Picks the sample. Neither threads nor the split into files changes it.
        threads: By default, every CPU that the process may use.
        cache: Keep the counts of each part of a large corpus, so that a killed run resumes.
        cluster: The address of a Ray cluster that is to read the files, or "auto".
        **options: Those of `CorpusOptions`.
    """
    threads, reading = thread_budget(threads), CorpusOptions(**options)
    entity_set = load_entities(entities)
    size = _default_sentences(entity_set) if sentences is None else sentences
    query = CountQuery(entity_set, reading, size, ordinary_sentences, seed, words, skip_documents)
    check = None if output is None else partial(LAYOUT.check, output)
    with nullcontext() if cluster is None else closing(Cluster(cluster, "cpu", 1)) as executor:
        runner = CountRunner(threads, Cache(cache), executor)
        result = count_with(runner, sources, entities, query, check)
    if output is not None:
        result.save(output)
    return result


def count_with(
    runner: CountRunner,
    sources: CorpusSource,
    entities: EntitySource,
    query: CountQuery,
    check_output: Callable[[list[object]], object] | None = None,
) -> CountResult:
    """Given the file of the `entities`, it can tell that from the corpus in a folder with both.

    `check_output` is given the inputs, once they have been found and before they are read.
    """
    is_file = isinstance(entities, str | os.PathLike) and Path(entities).is_file()
    found = gather(sources, query.options, Path(entities) if is_file else None)  # type: ignore[arg-type]
    if check_output:
        check_output([entities, *found.paths])
    _check_earlier(found, counter := CorpusCounter(query))
    _notice_foreign(found, query)
    earlier = [part for _, part in found.counted]
    parts = [*earlier, *runner.count(found.files, found.streams, counter)]
    whole = merge_counts(parts, query) if earlier or len(parts) > 1 else parts[0]
    return CountResult(**vars(whole))


def _default_sentences(entities: EntitySet) -> int:
    if len(entities) <= MAX_ENTITIES_SAMPLED_BY_DEFAULT:
        return DEFAULT_SENTENCES
    notice(f"for {len(entities):,} names, sentences are sampled only if --sentences asks for them")
    return 0


def _notice_foreign(found: Sources, query: CountQuery) -> None:
    """Many names are spelled alike in two languages, so such a count would not look wrong."""
    codes = {query.options.language, *(file.language or "en" for file in found.files)}
    foreign = sorted(code for code in codes if code.lower().partition("-")[0] != "en")
    if foreign and query.entities.builtin:
        notice(
            f"the corpus is in {', '.join(map(repr, foreign))}, but the built-in "
            f"{query.entities.label} have English names; give its own with --entities"
        )


def _check_earlier(found: Sources, counter: CorpusCounter) -> None:
    """Refuse earlier counts that cannot be merged, before any new counting starts."""
    query = counter.query
    for name, part in found.counted:
        check_agreement(part.settings, counter.settings, name)
        if query.words and part.words is None:
            raise InputError(f"{name}: counted without --words; count the corpus again")
        for size in SAMPLE_SIZES:
            if (kept := part.settings[size]) < (wanted := counter.settings[size]):
                what = size.replace("_", " ")
                notice(f"{name} was counted with samples of {kept:,} {what}, not {wanted:,}")
        seed = part.settings["seed"]
        if seed != query.seed and (query.sentences or query.ordinary_sentences):
            if found.files or found.streams:
                raise InputError(f"{name}: sampled with --seed {seed}; use that seed to add to it")
            notice(f"{name} was sampled with seed {seed}, and keeps that sample")
    earlier = [file for _, part in found.counted for file in part.description["files"]]
    if earlier:
        check_distinct([*earlier, *map(described, found.files)])
