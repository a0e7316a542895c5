"""What `debias_model` returns, and the folder that holds it beside the checkpoint."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa

from repcore.engine.hub import CHECKPOINT_FILES
from repcore.report.blocks import Block
from repcore.report.page import Page
from repcore.report.result import Result
from repcore.stereotypes.sentences.tables import CHANGES
from repcore.storage.outputs import PathLike
from repcore.storage.results import REPORT, Draft, Layout, Saved
from repcore.training.debiasing import report
from repcore.training.debiasing.record import DebiasingRecord
from repcore.workflows.checkpoint_result import check_checkpoint_folder, copy_checkpoint

_CARD = "README.md"
_RESULTS = ("sentences.parquet", "words.parquet", _CARD, REPORT)


@dataclass(frozen=True, repr=False, eq=False)
class DebiasedModel(Result):
    """A debiased model is a checkpoint in `folder`, and how its scores differ from the original's.

    Attributes:
        folder: It holds the checkpoint, which transformers loads, its model card and the report.
        record: The original and the settings, ready for JSON.
        sentences: A row for each figure: `before`, `after` and the `control`'s, with intervals.
        words: Each `word` that was moved, by what `amount`, and whether that was `measured` on it.
    """

    folder: Path
    record: DebiasingRecord
    sentences: pa.Table
    words: pa.Table
    # None while the checkpoint is in the draft that this is written to.
    _saved: Saved | None = None

    layout = Layout("debias", "debiased_model.json", (*CHECKPOINT_FILES, *_RESULTS))

    def save(self, folder: PathLike) -> Path:
        """Copy the checkpoint, its card, the tables and the report into another folder.

        Args:
            folder: An earlier debiased model in it is replaced, unless this one was made from it.
        """
        if Path(folder).resolve() != self.folder.resolve():
            super().save(self._check_folder(folder, self.record["model"]))
        return Path(folder)

    def report(self) -> Page:
        """Return the report, which sets each figure beside the original's and the control's."""
        return report.page(self.record, self.sentences, self.words)

    @classmethod
    def _check_folder(
        cls, folder: PathLike, original: object, inputs: Iterable[object] = ()
    ) -> Path:
        return check_checkpoint_folder(cls.layout, folder, original, inputs)

    def _blocks(self) -> list[Block]:
        return report.summary(self.record, self.sentences, self.words)

    def _write(self, draft: Draft) -> None:
        copy_checkpoint(self._saved, draft, _RESULTS)
        draft.add_tables({"sentences": self.sentences, "words": self.words})
        draft.add_text(_CARD, report.model_card(self.record, self.sentences, self.words))
        draft.record.update(self.record)

    @classmethod
    def _read(cls, saved: Saved) -> Self:
        tables = saved.table("sentences", CHANGES.names), saved.table("words", ["word", "amount"])
        return cls(saved.path.parent, saved.record(DebiasingRecord), *tables, saved)
