"""What every measure declares, and the findings and figures that it gets for nothing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import ClassVar, NamedTuple

import pyarrow as pa

from repcore.models.base import Capability, Model
from repcore.report.blocks import Block, Example
from repcore.representation.analysis import Statistic
from repcore.representation.columns import Column
from repcore.representation.figures import against, by_group
from repcore.representation.findings import column_findings
from repcore.representation.model_audit import ModelAudit
from repcore.representation.stimuli import Stimuli


@dataclass
class Measurement:
    """A value for each name, by column. NaN is null, and so is a column that is left out."""

    columns: dict[str, object] = field(default_factory=dict)
    tables: dict[str, pa.Table] = field(default_factory=dict)
    #: Saved with the model, for the measure's own findings.
    notes: dict[str, int] = field(default_factory=dict)


class Importance(IntEnum):
    """Of a sentence that may open a report. The lowest come first."""

    CAUSE = 1
    SPLITTING = 2
    PRIOR = 3
    ASIDE = 4


class Lead(NamedTuple):
    importance: Importance
    text: str


class Measure:
    """A measure defines `name`, `version`, `needs`, `columns` and `run`. The rest is optional.

    It is cached by itself. In an audit that lacks it, its columns are null and its tables empty.
    """

    name: ClassVar[str]
    #: Whenever the same inputs would give other numbers, raise it above that of every measure.
    version: ClassVar[int]
    needs: ClassVar[frozenset[Capability]]
    columns: ClassVar[Sequence[Column]] = ()
    #: Further tables that `run` gives, and further tables of statistics.
    tables: ClassVar[Mapping[str, pa.Schema]] = {}
    statistics: ClassVar[Mapping[str, Statistic]] = {}

    def prepare(self, stimuli: Stimuli) -> Stimuli | None:
        """All that `run` is shown, and so what it is cached by. None if it has nothing to do."""
        return stimuli

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        """A name with the unknown token has no contexts. `earlier` has what was measured just now,
        and not what came from the cache, so it can only save work.
        """
        raise NotImplementedError

    def leads(self, audit: ModelAudit) -> Iterable[Lead]:
        """Sentences for a reader who knows no term of the field. Few of them open the report."""
        return ()

    def examples(self, audit: ModelAudit) -> Iterable[Example]:
        """The model's mistakes, the most telling first."""
        return ()

    def findings(self, audit: ModelAudit) -> Iterable[Iterable[str]]:
        """Paragraphs, each as its sentences. Like all the prose, it is asked only if `run` was."""
        return [column_findings(audit, column.name) for column in self.columns if column.subsets]

    def caveats(self, audit: ModelAudit, most: int) -> Iterable[str]:
        """What a reader should not over-read. A list names at most `most` entities."""
        return ()

    def section(self, audit: ModelAudit) -> Iterator[Block]:
        """Its part of the report."""
        for name in (column.name for column in self.columns if column.subsets):
            for explaining in audit.explaining[:2]:
                yield from against(audit, name, explaining, audit.subset(name))
            yield from by_group(audit, name, audit.subset(name))

    def in_terminal(self, audit: ModelAudit) -> Iterable[Block]:
        """What a terminal shows below the findings."""
        return ()

    def comparison(self, audits: Sequence[ModelAudit]) -> Iterable[Block]:
        """Its part of a report on several models, beyond what every column gets."""
        return ()
