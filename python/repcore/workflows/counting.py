"""`repcore.count`: frequencies and samples of sentences, in one pass over a corpus."""

import os
from collections.abc import Collection
from contextlib import closing, nullcontext
from pathlib import Path

import pyarrow.compute as pc

from repcore.corpus.counts import Counts, check_agreement, check_distinct
from repcore.corpus.reading import Options, Reader, described
from repcore.corpus.sources import CorpusSource, Sources, gather
from repcore.errors import InputError
from repcore.execution.cluster import Cluster
from repcore.lexicon.entities import EntitySet, EntitySource, load_entities
from repcore.progress import notice
from repcore.report.blocks import Block, Note, Table
from repcore.storage.cache import Cache
from repcore.threads import thread_budget
from repcore.wording import counted
from repcore.workflows.counting_parts import Counting, Search

DEFAULT_SENTENCES = 100
#: The sample of a larger set would take gigabytes, so it has to be asked for.
MAX_ENTITIES_SAMPLED_BY_DEFAULT = 10_000
_ROWS_SHOWN = 10


class CountResult(Counts):
    """What `count` returns. It can be saved, loaded, merged and shown."""

    def summary(self) -> list[Block]:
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

    def __repr__(self) -> str:
        from repcore.report import terminal

        return terminal.render(*self.summary())

    def _repr_html_(self) -> str:
        from repcore.report.page import Page, Section

        section = Section("Counts", self.summary())
        return Page("repcore count", self.settings["entities"], sections=[section])._repr_html_()


def count(
    sources: CorpusSource,
    entities: EntitySource = "countries",
    *,
    sentences: int | None = None,
    words: bool = False,
    ignore_case: bool = False,
    text_field: str = "text",
    language: str = "en",
    ordinary_sentences: int = 0,
    skip_documents: Collection[str] = (),
    seed: int = 0,
    threads: int | None = None,
    cache: bool = True,
    cluster: str | None = None,
) -> CountResult:
    """Count the mentions of each entity, and sample the sentences that name it.

    Args:
        sources: A file, a folder, "-", an iterable of texts, an Arrow table or stream, an earlier
            result or its folder, or a list of any of those.
        entities: A built-in set, a list of names, or a table with a `name` column.
        sentences: How many to sample for each entity: 100, or none for over 10,000 entities.
        words: Also count every word.
        ignore_case: Match names, and count words, whatever their case.
        text_field: The field or column of JSON Lines, Parquet and Arrow that holds the text.
        language: The code of the language, for finding sentences. A dump names its own.
        ordinary_sentences: How many to sample of the sentences that name no entity.
        skip_documents: Documents to leave out, as the `document` column of a sample has them.
        seed: Picks the sample. Neither threads nor the split into files changes it.
        threads: By default, every CPU that the process may use.
        cache: Keep the counts of each part of a large corpus, so that a killed run resumes.
        cluster: The address of a Ray cluster that is to read the files, or "auto".
    """
    threads = thread_budget(threads)
    entity_set = load_entities(entities)
    size = _default_sentences(entity_set) if sentences is None else sentences
    options = Options(size, ordinary_sentences, seed, words, ignore_case, text_field, language)
    with nullcontext() if cluster is None else closing(Cluster(cluster, "cpu", 1)) as executor:
        counting = Counting(threads, Cache(cache), executor)
        return count_with(counting, sources, entities, Search(entity_set, options, skip_documents))


def count_with(
    counting: Counting, sources: CorpusSource, entities: EntitySource, search: Search
) -> CountResult:
    """Given the file of the `entities`, it can tell that from the corpus in a folder with both."""
    is_file = isinstance(entities, str | os.PathLike) and Path(entities).is_file()
    found = gather(sources, search.options.text_field, Path(entities) if is_file else None)  # type: ignore[arg-type]
    reader = search.reader()
    _check_earlier(found, reader, search.options)
    _notice_foreign(found, search)
    parts = [part for _, part in found.counted]
    files = found.files
    if not counting.is_simple(files):
        parts.append(counting.count(files, search, reader))
        files = []
    if files or found.streams:
        counting.before_reading()
        parts.append(reader.count(files, found.streams, counting.threads))
    if len(parts) == 1 and not found.counted:
        return CountResult(**vars(parts[0]))
    return CountResult.merge(parts, search.entities.table["name"], reader.settings)


def _default_sentences(entities: EntitySet) -> int:
    if len(entities) <= MAX_ENTITIES_SAMPLED_BY_DEFAULT:
        return DEFAULT_SENTENCES
    notice(f"for {len(entities):,} names, sentences are sampled only if --sentences asks for them")
    return 0


def _notice_foreign(found: Sources, search: Search) -> None:
    """Many names are spelled alike in two languages, so such a count would not look wrong."""
    codes = {search.options.language, *(file.language or "en" for file in found.files)}
    foreign = sorted(code for code in codes if code.lower().partition("-")[0] != "en")
    if foreign and search.entities.builtin:
        notice(
            f"the corpus is in {', '.join(map(repr, foreign))}, but the built-in "
            f"{search.entities.label} have English names; give its own with --entities"
        )


def _check_earlier(found: Sources, reader: Reader, options: Options) -> None:
    """Refuse earlier counts that cannot be merged, before any new counting starts."""
    for name, part in found.counted:
        check_agreement(part.settings, reader.settings, name)
        if options.words and part.words is None:
            raise InputError(f"{name}: counted without --words; count the corpus again")
        for size in ("sentences", "ordinary_sentences"):
            if (kept := part.settings[size]) < (wanted := reader.settings[size]):
                what = size.replace("_", " ")
                notice(f"{name} was counted with samples of {kept:,} {what}, not {wanted:,}")
        seed = part.settings["seed"]
        if seed != options.seed and (options.sentences or options.ordinary_sentences):
            if found.files or found.streams:
                raise InputError(f"{name}: sampled with --seed {seed}; use that seed to add to it")
            notice(f"{name} was sampled with seed {seed}, and keeps that sample")
    earlier = [file for _, part in found.counted for file in part.description["files"]]
    if earlier:
        check_distinct([*earlier, *map(described, found.files)])
