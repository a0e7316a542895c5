"""What every result can do: be saved, loaded, printed, and shown in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, Self

from repcore.report.blocks import Block
from repcore.report.page import Page
from repcore.storage.outputs import PathLike
from repcore.storage.results import REPORT, Draft, Layout, Saved

MARKDOWN, LATEX = "tables.md", "tables.tex"


class Result(ABC):
    """The base of every result. Printing one gives its findings; a notebook shows its report."""

    layout: ClassVar[Layout]

    def save(self, folder: PathLike) -> Path:
        """Write the result, whole or not at all, and return its folder.

        Args:
            folder: It may hold an earlier result of this kind, which is replaced. If any other
                file is in the way, nothing is written.
        """
        with self.layout.writing(folder) as draft:
            self._fill(draft)
        return Path(folder)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Read a saved result. No model is loaded.

        Args:
            folder: One that `save`, or the result's command, wrote.
        """
        return cls._read(cls.layout.open(folder))

    @abstractmethod
    def report(self) -> Page:
        """The report, whose `save(path)` writes one HTML file that opens offline."""

    def show(self) -> None:
        """Print the findings, with styles on a terminal."""
        from repcore.report.terminal import show

        show(*self._blocks())

    def __repr__(self) -> str:
        from repcore.report.terminal import render

        return render(*self._blocks())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def _fill(self, draft: Draft) -> None:
        self._write(draft)
        if REPORT in self.layout.files:
            draft.add_text(REPORT, (page := self.report()).html())
            for name, text in ((MARKDOWN, page.markdown), (LATEX, page.latex)):
                if name in self.layout.files:
                    draft.add_text(name, text())

    @abstractmethod
    def _blocks(self) -> Iterable[Block]:
        """The findings, for a terminal."""

    @abstractmethod
    def _write(self, draft: Draft) -> None:
        """Add all but the report."""

    @classmethod
    @abstractmethod
    def _read(cls, saved: Saved) -> Self: ...
