"""A corpus's sentences, split by document into those to learn from and those to be judged on."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.corpus.counts import Counts
from repcore.training.options import HELD_OUT_SHARE

_BYTES_A_WORD = 6


@dataclass(frozen=True)
class DataSplit:
    """The training sentences, or the held-out ones."""

    #: `entity` (its place in the set), `text`, `start`, `end` and `document`.
    named: pa.Table
    #: `text` and `document`, of sentences that name no entity.
    ordinary: pa.Table

    @property
    def entity(self) -> np.ndarray:
        return self.named["entity"].to_numpy()

    def first(self, each: int | np.ndarray, ordinary: int) -> Self:
        """The first rows of each entity, which are a uniform sample too."""
        entity = self.entity
        rank = np.arange(len(entity)) - np.searchsorted(entity, entity)
        most = each[entity] if isinstance(each, np.ndarray) else each
        return type(self)(self.named.filter(rank < most), self.ordinary.slice(0, ordinary))

    def documents(self) -> set[str]:
        return {*self.named["document"].to_pylist(), *self.ordinary["document"].to_pylist()}


@dataclass(frozen=True)
class NameFrequencies:
    """How common each name is: by the set's frequencies, and among the corpus's words."""

    frequency: np.ndarray
    share_of_words: np.ndarray

    @classmethod
    def of(cls, frequency: np.ndarray, counts: Counts) -> Self:
        words = max(counts.description["bytes"] / _BYTES_A_WORD, 1)
        return cls(frequency, counts.counts["name_count"].to_numpy() / words)


def split(
    counts: Counts, names: Sequence[str], seed: int, trained_on: Collection[str], causal: bool
) -> tuple[DataSplit, DataSplit]:
    """The training split and the held-out one, which has none of the documents `trained_on`."""
    named = counts.sentences.select(["entity", "text", "start", "end", "document"])
    entity = pc.index_in(named["entity"], pa.array(names, named["entity"].type))
    named = named.set_column(0, "entity", entity).sort_by("entity")
    if causal:
        named = named.filter(pc.greater(named["start"], 0))
    tables = (named, counts.ordinary.select(["text", "document"]))
    held = [_is_held_out(table["document"], seed, trained_on) for table in tables]
    training = DataSplit(*(table.filter(~flags) for table, flags in zip(tables, held, strict=True)))
    return training, DataSplit(*map(pa.Table.filter, tables, held))


def _is_held_out(documents: pa.ChunkedArray, seed: int, trained_on: Collection[str]) -> np.ndarray:
    """Decided by a hash of each document's identity, so that all its sentences fall one way."""
    key = int(seed).to_bytes(8)

    def held(document: str) -> bool:
        digest = hashlib.blake2b(document.encode(), digest_size=8, key=key).digest()
        return int.from_bytes(digest) < HELD_OUT_SHARE * 2**64 and document not in trained_on

    distinct = pc.unique(documents)
    flags = np.fromiter(map(held, distinct.to_pylist()), bool, len(distinct))
    return flags[pc.index_in(documents, distinct).to_numpy()]
