"""What `bias`, `debias` and `compare` return: tables that print, save and draw themselves."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Self, TypedDict

import pyarrow as pa

from repcore.errors import InputError
from repcore.report.blocks import Block, Findings, Note
from repcore.report.page import Page
from repcore.report.result import Result
from repcore.stereotypes.report import (
    comparison as comparison_report,
    scores as scores_report,
    sentences as sentences_report,
)
from repcore.stereotypes.report.scores import ScoringFacts
from repcore.stereotypes.sentences.tables import SENTENCES
from repcore.stereotypes.tables import CANDIDATES, TOTALS
from repcore.storage.outputs import PathLike, check_output_file
from repcore.storage.results import REPORT, Draft, Layout, Saved
from repcore.vectors.files import Format
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors, read_vectors

# Not the names that a user would give `-o` or `--save-transform` in the same folder.
_TRANSFORM, _VECTORS = "debias.transform.json", "debias.vectors.parquet"
#: A result that was saved before there were these tables reads them as empty.
_LATER_TABLES = {"totals": TOTALS, "candidates": CANDIDATES, "sentences": SENTENCES}


class _ScoresManifest(TypedDict):
    facts: ScoringFacts


def is_for_transform(path: PathLike, format: Format | None) -> bool:
    return format is None and Path(path).suffix.lower() == ".json"


def is_for_model(path: PathLike, format: Format | None) -> bool:
    """Whether it names a folder. The end of a name such as llama-3.2-1b is no file's ending."""
    return format is None and (Path(path).is_dir() or not Path(path).suffix[1:].isalpha())


@dataclass(frozen=True, repr=False)
class _Scored(Result):
    """Every field that is a table is saved under its name."""

    scores: pa.Table
    facts: ScoringFacts

    @classmethod
    def _tables(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.type is pa.Table]

    def _write(self, draft: Draft) -> None:
        draft.add_tables({name: getattr(self, name) for name in self._tables()})
        draft.record["facts"] = self.facts

    @classmethod
    def _read(cls, saved: Saved, **rest: object) -> Self:
        absent = {name for name in _LATER_TABLES if f"{name}.parquet" not in saved.files}
        tables = {
            name: _LATER_TABLES[name].empty_table() if name in absent else saved.table(name)
            for name in cls._tables()
        }
        return cls(**tables, **rest, facts=saved.record(_ScoresManifest)["facts"])


@dataclass(frozen=True, repr=False)
class Bias(_Scored):
    """The result of `bias` holds the scores of one set of vectors.

    Attributes:
        scores: A row for each score and subject, with its coverage.
        facts: The vectors' name and size, and the settings.
        sentences: A row for each figure of a model's whole sentences, if those were asked for.
    """

    sentences: pa.Table

    layout = Layout("bias", "bias.json", ("scores.parquet", "sentences.parquet", REPORT))

    def report(self) -> Page:
        """Return the report, with a table and charts for each kind of score."""
        title = f"Bias and utility of {'a model' if self.sentences else 'word vectors'}"
        page = scores_report.page(self.scores, title, self.facts)
        found = [*sentences_report.findings(self.sentences), *page.findings]
        sections = [*sentences_report.sections(self.sentences), *page.sections]
        return replace(page, findings=found, sections=sections)

    def _blocks(self) -> list[Block]:
        words = scores_report.summary(self.scores, self.facts)
        if not self.sentences:
            return words
        found = Findings(sentences_report.findings(self.sentences))
        return [*words, *sentences_report.tables(self.sentences), found]


@dataclass(frozen=True, repr=False)
class Debiased(_Scored):
    """The result of `debias` holds the new vectors, and how they differ from the old.

    Attributes:
        scores: A row for each score and subject, with its values `before` and `after`.
        facts: The vectors' name and size, and the settings.
        totals: The summed gap `before` and `after`, its `rise`, and how far it is `above shuffled`.
        candidates: The recipes that the default tried, with their held-out gap and any `harm`.
        transform: What made the new vectors.
    """

    totals: pa.Table
    candidates: pa.Table
    transform: Transform
    _vectors: WordVectors | None
    _sources: Sequence[Path] = field(default=(), compare=False)

    _TABLES = ("scores.parquet", "totals.parquet", "candidates.parquet")
    layout = Layout("debias", "debias.json", (*_TABLES, _TRANSFORM, _VECTORS, REPORT))

    @property
    def vectors(self) -> WordVectors:
        """These are the debiased vectors, which a result loaded from a report's folder lacks."""
        if self._vectors is None:
            raise InputError("a report holds no vectors; apply its transform to the original ones")
        return self._vectors

    def report(self) -> Page:
        """Return the report, which sets each score before beside its value after."""
        title = "Word vectors before and after debiasing"
        return scores_report.page(self.scores, title, self.facts, self.totals, self.candidates)

    def save(
        self, path: PathLike, format: Format | None = None, *, threads: int | None = None
    ) -> Path:
        """Write the vectors, the transform or the whole result, and return the path.

        Args:
            path: A folder, or a name without an ending, gets the whole result, for `load`. A .json
                file gets the transform, and any other file the vectors. An input is refused.
            format: That of a vector file, if its ending does not name it.
            threads: As in `RunOptions`.
        """
        if format is None and (Path(path).is_dir() or not Path(path).suffix):
            return super().save(self.layout.check(path, self._sources))
        check_output_file(path, self._sources)
        if is_for_transform(path, format):
            self.transform.save(path)
        else:
            self.vectors.save(path, format, threads=threads)
        return Path(path)

    def save_report(self, folder: PathLike) -> Path:
        """Write all but the vectors, as `debias --report` does, and return the folder.

        Args:
            folder: It may hold an earlier result of `debias`, which is replaced.
        """
        return Result.save(replace(self, _vectors=None), self.layout.check(folder, self._sources))

    def _blocks(self) -> list[Block]:
        summary = scores_report.summary(self.scores, self.facts, self.totals, self.candidates)
        return [f"Applied {self.transform}.", *summary]

    def _write(self, draft: Draft) -> None:
        super()._write(draft)
        self.transform.save(draft.folder / _TRANSFORM)
        if self._vectors is not None:
            self._vectors.save(draft.folder / _VECTORS)

    @classmethod
    def _read(cls, saved: Saved, **rest: object) -> Self:
        transform = Transform.load(saved.file(_TRANSFORM))
        vectors = read_vectors(saved.file(_VECTORS)) if _VECTORS in saved.files else None
        read = super()._read(saved, transform=transform, _vectors=vectors)
        if vectors is not None:
            vectors.space, vectors.templates = transform.space, read.facts.get("templates", ())
        return read


@dataclass(frozen=True, repr=False)
class Comparison(_Scored):
    """The result of `compare` sets every debiasing method beside its controls.

    Attributes:
        scores: Each treatment's mean scores, with 95 % intervals.
        runs: The values behind those means.
        verdicts: Each method against its best control.
        lacking: The scores that the vocabulary did not allow.
        facts: The vectors' name and size, and the settings.
    """

    runs: pa.Table
    verdicts: pa.Table
    lacking: pa.Table

    _FILES = ("scores.parquet", "runs.parquet", "verdicts.parquet", "lacking.parquet", REPORT)
    layout = Layout("compare", "compare.json", _FILES)

    def report(self) -> Page:
        """Return the report, with the verdicts and a plot of bias against utility."""
        return comparison_report.page(self.scores, self.verdicts, self._notes(), self.facts)

    def _notes(self) -> list[Note]:
        return scores_report.notes(scores_report.rows_of(self.lacking), self.facts)

    def _blocks(self) -> list[Block]:
        return comparison_report.summary(self.scores, self.verdicts, self._notes())
