"""The record, beside a repaired checkpoint, of the documents that it was trained on."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import TypedDict

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.hub import TRAINING_DOCUMENTS
from repcore.storage.results import Document


class _TrainingDocuments(TypedDict):
    format_version: int
    documents: list[str]


def write_documents(folder: Path, documents: Collection[str]) -> None:
    record = _TrainingDocuments(format_version=1, documents=sorted(documents))
    (folder / TRAINING_DOCUMENTS).write_text(json.dumps(record) + "\n", "utf-8")


def read_documents(folder: Path) -> frozenset[str]:
    """The documents that the model in a folder was repaired on. Empty if it never was."""
    if not (path := folder / TRAINING_DOCUMENTS).is_file():
        return frozenset()
    return frozenset(Document.read(path, "repair").record(_TrainingDocuments)["documents"])


def trained_on(checkpoint: Checkpoint) -> frozenset[str]:
    """A loaded model's record is looked for where it came from."""
    return read_documents(checkpoint.home.folder if checkpoint.home else Path(checkpoint.name))
