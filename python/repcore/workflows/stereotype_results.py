"""What `bias`, `debias` and `compare` return: tables that print, save and draw themselves."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pyarrow as pa

from repcore.report import terminal
from repcore.report.blocks import Block
from repcore.report.page import Page
from repcore.stereotypes.report import comparison as comparison_report
from repcore.stereotypes.report import scores as scores_report
from repcore.storage.outputs import PathLike, whole_files
from repcore.storage.writer import write_table
from repcore.vectors.files import Format
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors


def is_for_transform(path: PathLike, format: Format | None) -> bool:
    return format is None and Path(path).suffix.lower() == ".json"


@dataclass(frozen=True, repr=False)
class _Scored(ABC):
    scores: pa.Table
    #: The vectors' name and size, and the settings.
    facts: Mapping[str, object]

    TABLES: ClassVar[tuple[str, ...]] = ("scores",)

    @classmethod
    def files(cls) -> list[str]:
        return [*(f"{name}.parquet" for name in cls.TABLES), "report.html"]

    @abstractmethod
    def summary(self) -> list[Block]: ...

    @abstractmethod
    def report(self) -> Page: ...

    def _save_report(self, folder: PathLike) -> None:
        with whole_files(folder) as staging:
            for name in self.TABLES:
                write_table(getattr(self, name), staging / f"{name}.parquet")
            self.report().save(staging / "report.html")

    def __repr__(self) -> str:
        return terminal.render(*self.summary())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


class Bias(_Scored):
    """`scores` has a row for each score and subject, with its coverage."""

    def summary(self) -> list[Block]:
        return scores_report.summary(self.scores, self.facts)

    def report(self) -> Page:
        return scores_report.page(self.scores, "Bias and utility of word vectors", self.facts)

    def save(self, folder: PathLike) -> None:
        """Write `scores.parquet` and `report.html`."""
        self._save_report(folder)


@dataclass(frozen=True, repr=False)
class Debiased(_Scored):
    """The new `vectors`, the `transform` that made them, and `scores` before and after."""

    vectors: WordVectors
    transform: Transform

    def summary(self) -> list[Block]:
        return [f"Applied {self.transform}.", *scores_report.summary(self.scores, self.facts)]

    def report(self) -> Page:
        return scores_report.page(
            self.scores, "Word vectors before and after debiasing", self.facts
        )

    def save(
        self, path: PathLike, format: Format | None = None, *, threads: int | None = None
    ) -> None:
        """Write the vectors, in `format` or else the one that the ending names.

        A path that ends in .json gets the transform.
        """
        if is_for_transform(path, format):
            self.transform.save(path)
        else:
            self.vectors.save(path, format, threads=threads)

    def save_report(self, folder: PathLike) -> None:
        """Write `scores.parquet` and `report.html`."""
        self._save_report(folder)


@dataclass(frozen=True, repr=False)
class Comparison(_Scored):
    """`scores` has means with 95 % intervals, `runs` the values behind them, and `verdicts` each
    method against its best control. `lacking` lists the scores that the vocabulary did not allow.
    """

    runs: pa.Table
    verdicts: pa.Table
    lacking: pa.Table

    TABLES = ("scores", "runs", "verdicts")

    def summary(self) -> list[Block]:
        notes = scores_report.notes(self.lacking.to_pylist(), self.facts)
        return comparison_report.summary(self.scores, self.verdicts, notes)

    def report(self) -> Page:
        notes = scores_report.notes(self.lacking.to_pylist(), self.facts)
        return comparison_report.page(self.scores, self.verdicts, notes, self.facts)

    def save(self, folder: PathLike) -> None:
        """Write the three tables as Parquet, and `report.html`."""
        self._save_report(folder)
