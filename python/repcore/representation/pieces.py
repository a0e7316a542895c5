"""Consistency: does every name get a token of its own?"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from repcore.statistics import Flags, Floats
from repcore.wording import counted

FIELDS = [
    ("subwords", pa.int32()),
    ("pieces", pa.list_(pa.string())),
    ("unknown", pa.bool_()),
]

ALL, ONE_PIECE, SEVERAL_PIECES = "all", "one piece", "several pieces"
_NOUNS = {ALL: "name", ONE_PIECE: "one-piece name", SEVERAL_PIECES: "several-piece name"}
# The paper's bins: 1, 2, 3, and this many or more.
_LAST_BIN = 4


def consistency(pieces: Sequence[list[str] | None]) -> dict[str, Any]:
    """The columns of FIELDS. A name with the unknown token has no number of pieces."""
    return {
        "subwords": np.array([len(name) if name else np.nan for name in pieces]),
        "pieces": [name or None for name in pieces],
        "unknown": np.array([not name for name in pieces], bool),
    }


def subsets(subwords: Floats) -> dict[str, Flags]:
    """The sets of names that are analysed apart."""
    return {
        ONE_PIECE: subwords == 1,
        SEVERAL_PIECES: subwords > 1,
        ALL: np.ones(len(subwords), bool),
    }


def piece_bins(subwords: Floats) -> dict[str, np.ndarray]:
    """The row numbers of the names of 1, 2, 3 and 4+ pieces."""
    bins = {str(count): subwords == count for count in range(1, _LAST_BIN)}
    bins[f"{_LAST_BIN}+"] = subwords >= _LAST_BIN
    return {label: np.flatnonzero(members) for label, members in bins.items() if members.any()}


def names_in(subset: str, number: int | None = None) -> str:
    """A subset in words, as in "12 one-piece names"."""
    return f"{_NOUNS[subset]}s" if number is None else counted(number, _NOUNS[subset])
