"""What `repair` returns, and the folder that holds it beside the checkpoint."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa

from repcore.engine.hub import CHECKPOINT_FILES, TRAINING_DOCUMENTS
from repcore.report.blocks import Block
from repcore.report.page import Page
from repcore.report.result import Result
from repcore.storage.outputs import PathLike
from repcore.storage.results import REPORT, Draft, Layout, Saved
from repcore.storage.staging import written_files
from repcore.training import effects
from repcore.training.record import RepairRecord
from repcore.training.report import page
from repcore.training.report.view import RepairView
from repcore.workflows.checkpoint_result import check_checkpoint_folder, copy_checkpoint

_COLUMNS = {
    "effects": effects.EFFECTS.names,
    "entities": [name for name in effects.ENTITIES.names if effects.RECOGNITION not in name],
    "sentences": ["entity", "text", "start", "end", "document"],
    "words": effects.WORDS.names,
}
_RESULTS = (REPORT, *(f"{table}.parquet" for table in _COLUMNS))


@dataclass(frozen=True, repr=False, eq=False)
class Repair(Result):
    """A repair is a checkpoint in `folder`, and what it changed on held-out documents.

    Attributes:
        folder: It holds the checkpoint, which transformers loads, and the report.
        record: The original, the settings, the corpus and the sizes, ready for JSON.
        effects: A row for each measure and group of names or words, with intervals.
        entities: A row for each name.
        sentences: Each held-out sentence, with every model's answer.
        words: Each other hidden token, rival name and word, with every model's answer.
    """

    folder: Path
    record: RepairRecord
    effects: pa.Table
    entities: pa.Table
    sentences: pa.Table
    words: pa.Table
    # None while the checkpoint is in the draft that this is written to.
    _saved: Saved | None = None

    layout = Layout(
        "repair",
        "repair.json",
        (*CHECKPOINT_FILES, TRAINING_DOCUMENTS, *_RESULTS),
        unlisted=lambda manifest: manifest["files"],
        read=lambda saved: Repair._read(saved),
    )

    def save(self, folder: PathLike) -> Path:
        """Copy the checkpoint, the tables and the report into another folder.

        Args:
            folder: An earlier repair in it is replaced, unless this one was made from it.
        """
        if Path(folder).resolve() != self.folder.resolve():
            super().save(check_folder(folder, self.record["model"]["name"]))
        return Path(folder)

    def report(self) -> Page:
        """Give the report, whose `save(path)` writes one HTML file that opens offline."""
        return page.page(RepairView(self.record, self.effects, self.entities))

    def _blocks(self) -> list[Block]:
        return page.summary(RepairView(self.record, self.effects, self.entities))

    def _write(self, draft: Draft) -> None:
        copy_checkpoint(self._saved, draft, _RESULTS)
        draft.add_tables({name: getattr(self, name) for name in _COLUMNS})
        files = sorted([*written_files(draft.folder), REPORT, self.layout.manifest])
        draft.record.update(files=files, **self.record)

    @classmethod
    def _read(cls, saved: Saved) -> Self:
        record = saved.record(RepairRecord)
        tables = {name: saved.table(name, columns) for name, columns in _COLUMNS.items()}
        return cls(saved.path.parent, record, **tables, _saved=saved)


def check_folder(folder: PathLike, original: object, inputs: Iterable[object] = ()) -> Path:
    return check_checkpoint_folder(Repair.layout, folder, original, inputs)
