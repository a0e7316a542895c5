"""Names by their number of tokens, which every analysis has to hold equal."""

import numpy as np
import pyarrow as pa

from repcore.statistics import Flags, Floats
from repcore.storage.arrays import floats
from repcore.wording import counted

#: The column that has each name's number of pieces.
PIECES = "subwords"
ALL, ONE_PIECE, SEVERAL_PIECES = "all", "one piece", "several pieces"
SHARED = "one piece in every model"
_NOUNS = {ALL: "name", ONE_PIECE: "one-piece name", SEVERAL_PIECES: "several-piece name"}
# The paper's bins: 1, 2, 3, and this many or more.
_LAST_BIN = 4


def subsets(subwords: Floats) -> dict[str, Flags]:
    """The sets of names that are analysed apart."""
    every = np.ones(len(subwords), bool)
    return {ONE_PIECE: subwords == 1, SEVERAL_PIECES: subwords > 1, ALL: every}


def word_counts(entities: pa.Table) -> np.ndarray:
    return np.array([len(name.split()) for name in entities["entity"].to_pylist()], int)


def extra_pieces(entities: pa.Table) -> Floats:
    """Those beyond one for each word, which are what a larger vocabulary could save."""
    return (floats(entities, PIECES) - word_counts(entities)).clip(0)


def piece_bins(subwords: Floats) -> dict[str, np.ndarray]:
    """The row numbers of the names of 1, 2, 3 and 4+ pieces."""
    bins = {str(count): subwords == count for count in range(1, _LAST_BIN)}
    bins[f"{_LAST_BIN}+"] = subwords >= _LAST_BIN
    return {label: np.flatnonzero(members) for label, members in bins.items() if members.any()}


def names_in(subset: str, number: int | None = None) -> str:
    """A subset in words, as in "12 one-piece names"."""
    return f"{_NOUNS[subset]}s" if number is None else counted(number, _NOUNS[subset])
