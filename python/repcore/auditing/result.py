"""The result of an audit: its tables, its verdicts, and its page."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import msgspec
import pyarrow as pa

from repcore.auditing.files import CARD, LAYOUT, read_audit
from repcore.auditing.gate import Gate
from repcore.auditing.joining import Part, joined, measure_versions
from repcore.auditing.record import AuditRecord
from repcore.auditing.report import summary as words
from repcore.auditing.report.page import audit_page
from repcore.errors import InputError
from repcore.report.blocks import Block
from repcore.report.page import Page
from repcore.report.result import Result
from repcore.representation import analysis, comparison
from repcore.representation.findings import input_caveats
from repcore.representation.model_audit import ModelAudit
from repcore.representation.requirements import RequirementsSource, read_requirements
from repcore.representation.verdicts import Verdict
from repcore.storage.arrays import from_rows, where
from repcore.storage.outputs import PathLike
from repcore.storage.results import Draft, Saved
from repcore.wording import listed

_NAMES_IN_SUMMARY = 100


@dataclass(frozen=True, repr=False)
class Audit(Result):
    """An audit holds what `repcore.audit` found. Its tables stack all the models' rows.

    Each measure's further tables are attributes too, under the names of their files: `cohesion`,
    `contrasts`, `axes`, `answers`, `mistakes` and so on. Loading computes the statistics anew.

    Attributes:
        by_model: Each model's own tables.
        record: What a rerun needs: versions, settings, texts and corpus.
    """

    by_model: Sequence[ModelAudit]
    record: AuditRecord

    layout = LAYOUT

    @property
    def models(self) -> list[str]:
        """The labels of the models that have results."""
        return [audit.model for audit in self.by_model]

    @cached_property
    def entities(self) -> pa.Table:
        """A row for each model and entity. What could not be measured is null."""
        return self._stacked(audit.entities for audit in self.by_model)

    def __getattr__(self, name: str) -> pa.Table:
        if not any(name in audit.measured for audit in vars(self).get("by_model", ())):
            raise AttributeError(f"'Audit' object has no attribute {name!r}")
        return self._stacked(audit.measured[name] for audit in self.by_model)

    @cached_property
    def statistics(self) -> dict[str, pa.Table]:
        """The tables of `statistics/`, such as `links`, `regressions` and `strata`, by name."""
        names = self.by_model[0].schema.statistics
        return {name: self._stacked(p.statistics[name] for p in self.by_model) for name in names}

    @property
    def comparison(self) -> dict[str, pa.Table]:
        """`means`; `differences`, `worse` and `better` than the baseline; `paths`, `setbacks`."""
        return self._outcome.comparison.tables

    def difference(self, model: str, baseline: str) -> pa.Table:
        """Give the paired differences between any two of the models.

        Args:
            model: The label of one.
            baseline: The label of the one that is subtracted.
        """
        rows = self._outcome.comparison.differences(self._of(model), self._of(baseline))
        return from_rows(comparison.SCHEMAS["differences"], rows)

    def against(self, baseline: str) -> "Audit":
        """Give this audit with another model as the one that the others are compared to.

        Args:
            baseline: Its label.
        """
        return replace(self, record={**self.record, "baseline": self._of(baseline).model})

    @property
    def failures(self) -> dict[str, str]:
        """The models that have no results, and why."""
        return dict(self.record.get("failures", {}))

    def require(self, guarantees: RequirementsSource) -> "Audit":
        """Give this audit with verdicts on guarantees. See `passed`.

        Args:
            guarantees: A TOML file, or a dict like one.
        """
        first, labels = self.by_model[0], [*self.models, *self.failures]
        requirements = read_requirements(guarantees, first.schema.columns.values())
        gate = Gate(requirements, labels, first.own_facts, self.record.get("baseline"))
        gate.check_inputs(self.record, measure_versions(self.by_model))
        return replace(self, record={**self.record, "guarantees": [*gate.verdicts(self.by_model)]})

    @property
    def verdicts(self) -> list[Verdict]:
        """One for each guarantee and model."""
        return list(self.record.get("guarantees") or ())

    @property
    def passed(self) -> bool | None:
        """Whether every model has results and keeps every guarantee. None if none was required."""
        if not self.verdicts:
            return None
        return not self.failures and all(verdict.passed for verdict in self.verdicts)

    @property
    def findings(self) -> dict[str, list[str]]:
        """Each model's results in words."""
        return {audit.model: words.all_findings(audit) for audit in self.by_model}

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`, less the digests of the files beside it."""
        return {
            **self.layout.header,
            "method_version": max(measure_versions(self.by_model).values(), default=0),
            "models": [_describe(audit) for audit in self.by_model],
            "caveats": input_caveats(self.by_model[0], _NAMES_IN_SUMMARY),
            "study": asdict(self.by_model[0].study),
            **msgspec.to_builtins(self.record),
            "passed": self.passed,
        }

    def report(self) -> Page:
        return audit_page(self._outcome, self.record)

    def model_card(self, model: str | None = None) -> str:
        """Give a Markdown section on each model.

        Args:
            model: The label of the only one that is wanted.
        """
        chosen = self.by_model if model is None else [self._of(model)]
        return "\n".join(words.model_card(audit, self._outcome, self.record) for audit in chosen)

    @classmethod
    def join(cls, audits: "Iterable[Audit | PathLike]") -> "Audit":
        """Make one audit of the models of several that had the same inputs.

        Args:
            audits: Results, or the folders that they were saved in.
        """
        parts: list[Part] = []
        given = [audits] if isinstance(audits, str | os.PathLike) else audits
        for number, each in enumerate(given, 1):
            part = each if isinstance(each, Audit) else cls.load(each)
            name = f"audit {number}" if isinstance(each, Audit) else os.fspath(each)
            parts.append((name, part.by_model, part.record))
        return cls(*joined(parts))

    def _blocks(self) -> Iterable[Block]:
        return words.terminal_summary(self._outcome, self.record)

    def _write(self, draft: Draft) -> None:
        draft.add_tables({name: getattr(self, name) for name in self.by_model[0].measured})
        draft.add_tables({f"statistics/{name}": each for name, each in self.statistics.items()})
        if len(self.by_model) > 1:
            draft.add_tables({f"comparison/{name}": each for name, each in self.comparison.items()})
        draft.add_text(CARD, self.model_card())
        draft.record.update(self.summary)

    @classmethod
    def _read(cls, saved: Saved) -> Self:
        return cls(*read_audit(saved))

    @cached_property
    def _outcome(self) -> words.Outcome:
        named = [p for p in self.by_model if p.model == self.record.get("baseline")]
        compared = comparison.ModelComparison(self.by_model, (named or self.by_model)[0])
        return words.Outcome(compared, self.failures, self.verdicts)

    def _of(self, model: str) -> ModelAudit:
        if model not in self.models:
            raise InputError(f"{model} is no model of this audit, which has {listed(self.models)}")
        return self.by_model[self.models.index(model)]

    def _stacked(self, tables: Iterable[pa.Table]) -> pa.Table:
        return pa.concat_tables(
            table.add_column(0, "model", pa.repeat(model, len(table)))
            for model, table in zip(self.models, tables, strict=True)
        )


def _describe(audit: ModelAudit) -> dict[str, object]:
    columns = ["measure", "subset", "n", "r2", "coefficient", "low", "high", "p"]
    term = analysis.log_term("frequency")
    slopes = where(audit.statistics["regressions"], predictors=analysis.ALONE, term=term)
    # Format 1 has these keys for every model whose weights were read.
    why_no_head = audit.about["skipped"].get("recognizability")
    always = {"why_no_head": why_no_head, "prompts_used": 0, "questions_skipped": 0}
    return {
        **{key: value for key, value in audit.about.items() if key != "notes"},
        **({} if audit.study.tokenization_only else always),
        **audit.about["notes"],
        "findings": words.all_findings(audit),
        "caveats": words.model_caveats(audit, _NAMES_IN_SUMMARY),
        "slopes": slopes.select(columns).to_pylist(),
    }
