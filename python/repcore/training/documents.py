"""Which documents a repair may learn from."""

import hashlib
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

HELD_OUT_SHARE = 0.3


def is_held_out(documents: pa.ChunkedArray, seed: int, trained_on: Collection[str]) -> np.ndarray:
    """Decided by a hash of each document's identity, so that all its sentences fall one way."""
    key = seed.to_bytes(8)

    def held(document: str) -> bool:
        digest = hashlib.blake2b(document.encode(), digest_size=8, key=key).digest()
        return int.from_bytes(digest) < HELD_OUT_SHARE * 2**64 and document not in trained_on

    distinct = pc.unique(documents)
    flags = np.fromiter(map(held, distinct.to_pylist()), bool, len(distinct))
    return flags[pc.index_in(documents, distinct).to_numpy()]
