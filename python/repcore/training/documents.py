"""Which documents a repair may learn from, and the record of those that it did."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.corpus.counts import Counts
from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import TRAINING_DOCUMENTS
from repcore.errors import InputError
from repcore.progress import notice

Counted = TypeVar("Counted", bound=Counts)

FORMAT_VERSION = 1
HELD_OUT_SHARE = 0.3
#: An audit of a repaired model draws this many times its sentences, since most were trained on.
OVERSAMPLING = 5


def is_held_out(documents: pa.ChunkedArray, seed: int, trained_on: Collection[str]) -> np.ndarray:
    """Decided by a hash of each document's identity, so that all its sentences fall one way."""
    key = seed.to_bytes(8)

    def held(document: str) -> bool:
        digest = hashlib.blake2b(document.encode(), digest_size=8, key=key).digest()
        return int.from_bytes(digest) < HELD_OUT_SHARE * 2**64 and document not in trained_on

    distinct = pc.unique(documents)
    flags = np.fromiter(map(held, distinct.to_pylist()), bool, len(distinct))
    return flags[pc.index_in(documents, distinct).to_numpy()]


def without_documents(counts: Counted, documents: Collection[str]) -> Counted:
    """What is left of a uniform sample is uniform too. The frequencies stay whole."""
    column = counts.sentences["document"]
    trained = pc.is_in(column, pa.array(documents, column.type))
    skipped = pc.count_distinct(column.filter(trained)).as_py()
    notice(f"no sentence is taken from the documents that a repair trained on ({skipped:,} met)")
    if not skipped:
        notice("they are known by their ids, so their text under other ids is not skipped")
    description = counts.description | {"training_documents": len(documents)}
    return replace(
        counts, sentences=counts.sentences.filter(pc.invert(trained)), description=description
    )


def write_documents(folder: Path, documents: Collection[str]) -> None:
    record = {"format_version": FORMAT_VERSION, "documents": sorted(documents)}
    (folder / TRAINING_DOCUMENTS).write_text(json.dumps(record) + "\n", "utf-8")


def trained_on(checkpoint: Checkpoint) -> frozenset[str]:
    """A loaded model's record is looked for where it came from."""
    return read_documents(checkpoint.home.folder if checkpoint.home else Path(checkpoint.name))


def read_documents(folder: Path) -> frozenset[str]:
    """The documents that the model in a folder was repaired on. Empty if it never was."""
    path = folder / TRAINING_DOCUMENTS
    if not path.is_file():
        return frozenset()
    try:
        record = json.loads(path.read_bytes())
        if (version := record["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path}: format {version} needs a newer repcore")
        return frozenset(pa.array(record["documents"], pa.string()).to_pylist())
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path}: not as `repcore repair` wrote it ({error})") from error
