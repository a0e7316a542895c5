"""Sentences, split by document into those to learn from, to check on and to report on."""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.corpus.counts import Counts
from repcore.training.options import HELD_OUT_SHARE, VALIDATION_SHARE, RepairOptions

_BYTES_A_WORD = 6
_WORD = re.compile(r"\w+")
# The shares are rough, and may add up to more than the whole corpus.
_LEAST_ORDINARY = 0.2


@dataclass(frozen=True)
class DataSplit:
    """The sentences of the training, the validation or the held-out documents."""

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

    def natural(
        self, names: Sequence[str], shares: np.ndarray, random: np.random.Generator
    ) -> pa.Table:
        """`text` and `document`, shuffled, with each name about as common as its share of words."""
        named = self.named.select(self.ordinary.column_names)
        sizes = [
            pc.binary_length(each["text"]).to_numpy() / _BYTES_A_WORD
            for each in (named, self.ordinary)
        ]
        # How many sentences in a word of the corpus each of the named ones stands for.
        rates = shares[self.entity] / np.bincount(self.entity)[self.entity]
        # A sentence with several names could be in the sample of each.
        rates /= _names_in(named["text"].to_pylist(), names)
        rest = 1 - rates @ sizes[0]
        words = sizes[1].sum() / max(rest, _LEAST_ORDINARY) if len(self.ordinary) else 0
        # A common name has too few sentences in the sample, and repeats them.
        times = rates * (words or len(named) / (rates.sum() or 1))
        times = np.floor(times + random.random(len(times))).astype(int)
        both = pa.concat_tables(
            [named.take(np.repeat(np.arange(len(named)), times)), self.ordinary]
        )
        return both.take(random.permutation(len(both)))

    def documents(self) -> set[str]:
        return {*self.named["document"].to_pylist(), *self.ordinary["document"].to_pylist()}


def shares_of_words(counts: Counts) -> np.ndarray:
    """How much of the corpus each name is."""
    words = max(counts.description["bytes"] / _BYTES_A_WORD, 1)
    return counts.counts["name_count"].to_numpy() / words


class Splits(NamedTuple):
    training: DataSplit
    validation: DataSplit
    held_out: DataSplit


def split(
    counts: Counts,
    names: Sequence[str],
    options: RepairOptions,
    trained_on: Collection[str],
    causal: bool,
) -> Splits:
    """The documents that the model was `trained_on` before are never held out."""
    named = counts.sentences.select(["entity", "text", "start", "end", "document"])
    entity = pc.index_in(named["entity"], pa.array(names, named["entity"].type))
    named = named.set_column(0, "entity", entity).sort_by("entity")
    if causal:
        named = named.filter(pc.greater(named["start"], 0))
    tables = (named, counts.ordinary.select(["text", "document"]))
    lots = [_lots(table["document"], options.seed, trained_on) for table in tables]
    edges = (0, HELD_OUT_SHARE, HELD_OUT_SHARE + VALIDATION_SHARE * options.is_checked, np.inf)
    held_out, validation, training = (
        DataSplit(
            *(t.filter((low <= own) & (own < high)) for t, own in zip(tables, lots, strict=True))
        )
        for low, high in pairwise(edges)
    )
    return Splits(training, validation, held_out)


def _lots(documents: pa.ChunkedArray, seed: int, trained_on: Collection[str]) -> np.ndarray:
    """From 0 to 1, by a hash of each document's identity, so that its sentences fall one way."""
    key = int(seed).to_bytes(8)

    def lot(document: str) -> float:
        digest = hashlib.blake2b(document.encode(), digest_size=8, key=key).digest()
        drawn = int.from_bytes(digest) / 2**64
        return 1.0 if document in trained_on and drawn < HELD_OUT_SHARE else drawn

    distinct = pc.unique(documents)
    lots = np.fromiter(map(lot, distinct.to_pylist()), float, len(distinct))
    return lots[pc.index_in(documents, distinct).to_numpy()]


def _names_in(texts: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """About how many each text holds, going by their last words. It is at least one."""
    lasts = {word for name in names for word in _WORD.findall(name)[-1:]}
    return np.array([len(lasts.intersection(_WORD.findall(text))) or 1 for text in texts])
