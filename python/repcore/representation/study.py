"""What is known of a set of entities without any model, and which of that is analysed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from repcore.corpus.counts import Counts
from repcore.lexicon.entities import EntitySet
from repcore.progress import notice
from repcore.representation.pieces import ALL
from repcore.storage.arrays import assemble
from repcore.storage.columns import free_names
from repcore.wording import listed

MAX_COVARIATES = 12
MAX_GROUPINGS = 6
MAX_GROUPS = 300
# An alias is pointed out when it has this many times the name's mentions, and is no rarity itself.
_MUCH_COMMONER = 2
_FEWEST_ALIAS_MENTIONS = 10

_COUNTS = {"frequency": "float64", "sentences": "int32", "mentions": "int64"}
_ALIAS = {"commoner_alias": "string", "alias_mentions": "int64"}
FACTS = pa.schema({"entity": "string", **_COUNTS, **_ALIAS, "ambiguous": "string"})
# The results' own columns, and the labels that share a column of the statistics with a user's.
_RESERVED = {"model", "shortfall", ALL, "constant", *FACTS.names}


@dataclass(frozen=True)
class Study:
    """What is the same for every model of an audit. It holds nothing but JSON's types.

    `labels` says how to write the entities' own columns in a sentence.
    """

    entity_set: str
    covariates: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    frequency_source: str | None = None
    has_corpus: bool = False
    tokenization_only: bool = False
    seed: int = 0

    def label(self, column: str) -> str:
        return self.labels.get(column, column)


def own_columns(entities: EntitySet, reserved: Collection[str]) -> dict[str, str]:
    """The name in results of each of the entities' own columns, which yield to `reserved`."""
    columns = entities.table.drop_columns("name").column_names
    return dict(zip(columns, free_names(columns, {*_RESERVED, *reserved}), strict=True))


def describe_entities(
    entities: EntitySet, counts: Counts | None, reserved: Collection[str], seed: int
) -> tuple[Study, pa.Table]:
    """The study, and a table of FACTS, less `sentences`, and of the entities' own columns."""
    frequency, source = _frequency(entities, counts)
    renamed = own_columns(entities, reserved)
    study = Study(
        entity_set=entities.label,
        groups=[renamed[column] for column in _groups(entities)],
        covariates=[renamed[column] for column in _first(entities.covariates, MAX_COVARIATES)],
        labels={new: entities.display(old) if new == old else new for old, new in renamed.items()},
        frequency_source=source,
        has_corpus=counts is not None,
        seed=seed,
    )
    columns = {"entity": entities.names, "frequency": frequency}
    columns["ambiguous"] = [entities.ambiguous.get(name) for name in entities.names]
    if counts is not None:
        columns["mentions"] = mentions = counts.counts["name_count"].to_pylist()
        commoner = list(map(_commoner_alias, mentions, counts.counts["spellings"].to_pylist()))
        columns["commoner_alias"], columns["alias_mentions"] = zip(*commoner, strict=True)
    facts = assemble(FACTS, len(entities), columns)
    for column, name in renamed.items():
        facts = facts.append_column(name, entities.table[column])
    return study, facts


def _frequency(entities: EntitySet, counts: Counts | None) -> tuple[pa.Array, str | None]:
    """The user's own column wins over a corpus, and a corpus over the built-in reference."""
    if entities.frequency is not None and (counts is None or not entities.frequency_is_reference):
        return entities.frequency, entities.frequency_source
    if counts is None:
        return pa.nulls(len(entities), pa.float64()), None
    documents, size = counts.description["documents"], counts.description["bytes"]
    source = f"counted in the corpus ({documents:,} documents, {size / 1e6:,.1f} MB)"
    return counts.counts["name_count"].combine_chunks().cast(pa.float64()), source


def _groups(entities: EntitySet) -> list[str]:
    """The text columns that divide the set. One with a value for nearly every name does not."""

    def divides(column: str) -> bool:
        labels = entities.table[column]
        distinct = pc.count_distinct(labels).as_py()
        if MAX_GROUPS < distinct <= len(labels) // 10:
            notice(f"{column} has more than {MAX_GROUPS} values, so it is not used as a grouping")
        return 2 <= distinct <= min((len(labels) - labels.null_count + 1) // 2, MAX_GROUPS)

    return _first([column for column in entities.groups if divides(column)], MAX_GROUPINGS)


def _first(columns: Sequence[str], most: int) -> list[str]:
    if len(columns) > most:
        notice(f"only {most} columns of a kind are analysed; left out: {listed(columns[most:])}")
    return list(columns[:most])


def _commoner_alias(
    mentions: int, spellings: list[tuple[str, int]]
) -> tuple[str, int] | tuple[None, None]:
    spelling, count = max(spellings, key=lambda pair: pair[1], default=("", 0))
    if count >= max(_MUCH_COMMONER * mentions, _FEWEST_ALIAS_MENTIONS):
        return spelling, count
    return None, None
