"""The result of an audit: its tables, its verdicts, and its page."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from repcore.auditing import files
from repcore.auditing.gate import Gate
from repcore.auditing.joining import Part, joined
from repcore.auditing.report.card import model_card
from repcore.auditing.report.outcome import Outcome
from repcore.auditing.report.page import audit_page
from repcore.auditing.report.summary import terminal_summary
from repcore.errors import InputError
from repcore.report.page import Page
from repcore.report.terminal import render, show
from repcore.representation import analysis, comparison
from repcore.representation.caveats import input_caveats, model_caveats
from repcore.representation.findings import findings
from repcore.representation.guarantees import Verdict
from repcore.representation.model_audit import ModelAudit
from repcore.representation.requirements import Requirements, read_requirements
from repcore.storage.arrays import from_rows, where
from repcore.storage.outputs import PathLike, whole_files
from repcore.wording import listed

_NAMES_IN_SUMMARY = 100


@dataclass(frozen=True, repr=False)
class Audit:
    """What `repcore.audit` found. Every table stacks the models' rows, under a `model` column.

    `record` is what a rerun needs: versions, settings, texts and corpus.
    """

    profiles: Sequence[ModelAudit]
    record: Mapping[str, Any]

    @property
    def models(self) -> list[str]:
        return [profile.model for profile in self.profiles]

    @cached_property
    def entities(self) -> pa.Table:
        """A row for each model and entity. What could not be measured is null."""
        return self._measured("entities")

    @cached_property
    def cohesion(self) -> pa.Table:
        """The mean cosine inside frequency deciles, inside groups, and by number of pieces."""
        return self._measured("cohesion")

    @cached_property
    def contrasts(self) -> pa.Table:
        """Differences between two rows of `cohesion`, with their permutation tests."""
        return self._measured("contrasts")

    @cached_property
    def answers(self) -> pa.Table:
        """Every entity's rank as the answer to each question."""
        return self._measured("answers")

    @cached_property
    def axes(self) -> pa.Table:
        """How well the axes of warmth and competence order pole words that they never saw."""
        return self._measured("axes")

    @cached_property
    def random_axes(self) -> pa.Table:
        """Each entity's places along the axes of shuffled poles, which are the control."""
        return self._measured("random_axes")

    @cached_property
    def statistics(self) -> dict[str, pa.Table]:
        """`regressions`, `correlations`, `strata`, `gaps`, `vocabulary`, `guesses`, `controls`."""
        return {
            name: self._stacked([profile.statistics[name] for profile in self.profiles])
            for name in analysis.SCHEMAS
        }

    @property
    def comparison(self) -> dict[str, pa.Table]:
        """`means`; `differences` and `worse` from the baseline; `paths` and `setbacks` of runs."""
        return self._outcome.comparison.tables

    def difference(self, model: str, baseline: str) -> pa.Table:
        """The paired differences between any two of the models."""
        rows = self._outcome.comparison.differences(self._profile(model), self._profile(baseline))
        return from_rows(comparison.SCHEMAS["differences"], rows)

    def against(self, baseline: str) -> "Audit":
        """With this model as the one that the others are compared to, in place of the first."""
        return replace(self, record={**self.record, "baseline": self._profile(baseline).model})

    @property
    def failures(self) -> dict[str, str]:
        """The models that have no results, and why."""
        return dict(self.record.get("failures", {}))

    def require(self, guarantees: PathLike | Mapping[str, Any] | Requirements) -> "Audit":
        """With verdicts on the guarantees of a TOML file, or of a dict like one."""
        labels, own = [*self.models, *self.failures], self.profiles[0].own_facts
        standard = Gate(read_requirements(guarantees), labels, own, self.record.get("baseline"))
        standard.check_inputs(self.record)
        return self.held_to(standard)

    def held_to(self, standard: Gate) -> "Audit":
        verdicts = [asdict(verdict) for verdict in standard.verdicts(self.profiles)]
        return replace(self, record={**self.record, "guarantees": verdicts})

    @property
    def verdicts(self) -> list[Verdict]:
        """One for each guarantee and model."""
        return [Verdict(**verdict) for verdict in self.record.get("guarantees") or ()]

    @property
    def passed(self) -> bool | None:
        """Whether every model has results and keeps every guarantee. None if none was required."""
        if not self.verdicts:
            return None
        return not self.failures and all(verdict.passed for verdict in self.verdicts)

    @property
    def findings(self) -> dict[str, list[str]]:
        """Each model's results in words."""
        return {profile.model: findings(profile) for profile in self.profiles}

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return {
            "format": files.FORMAT,
            "format_version": files.FORMAT_VERSION,
            "models": [_describe(profile) for profile in self.profiles],
            "caveats": input_caveats(self.profiles[0], _NAMES_IN_SUMMARY),
            "study": asdict(self.profiles[0].study),
            **self.record,
            "passed": self.passed,
        }

    def report(self) -> Page:
        return audit_page(self._outcome, self.record)

    def model_card(self, model: str | None = None) -> str:
        """A Markdown section on one model, or one on each."""
        chosen = self.profiles if model is None else [self._profile(model)]
        return "\n".join(model_card(profile, self._outcome, self.record) for profile in chosen)

    def save(self, folder: PathLike) -> Path:
        """Write the tables, the summary, the report and the card's section: all or none."""
        files.check_destination(folder)
        tables = {file: getattr(self, name) for name, file in files.MEASURED_FILES.items()}
        tables |= {file: self.statistics[name] for name, file in files.STATISTICS_FILES.items()}
        if len(self.profiles) > 1:
            tables |= {file: self.comparison[name] for name, file in files.COMPARISON_FILES.items()}
        described = self.summary
        summary = json.dumps(described, indent=2, ensure_ascii=False, allow_nan=False)
        texts = {
            files.SUMMARY: f"{summary}\n",
            files.REPORT: self.report().html(),
            files.CARD: self.model_card(),
        }
        mark = files.mark_of(described)
        with whole_files(folder, replaces=files.FILES) as staging:
            for file, table in tables.items():
                (staging / file).parent.mkdir(exist_ok=True)
                pq.write_table(table.replace_schema_metadata(mark), staging / file)
            for file, text in texts.items():
                (staging / file).write_text(text, "utf-8", "backslashreplace")
        return Path(folder)

    @classmethod
    def load(cls, folder: PathLike) -> "Audit":
        """Read what `save` wrote. It needs no model, and computes the statistics anew."""
        return cls(*files.read_audit(folder))

    @classmethod
    def join(cls, audits: "Iterable[Audit | PathLike]") -> "Audit":
        """One audit of the models of several, or of their folders, which had the same inputs."""
        parts: list[Part] = [
            (f"audit {number}", each.profiles, each.record)
            if isinstance(each, Audit)
            else (os.fspath(each), *files.read_audit(each))
            for number, each in enumerate(
                [audits] if isinstance(audits, str | os.PathLike) else audits, 1
            )
        ]
        return cls(*joined(parts))

    def show(self) -> None:
        """Print the findings."""
        show(*terminal_summary(self._outcome))

    def __str__(self) -> str:
        return render(*terminal_summary(self._outcome))

    def __repr__(self) -> str:
        return f"Audit(models={self.models!r}, entities={len(self.profiles[0].entities)})"

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    @cached_property
    def _outcome(self) -> Outcome:
        named = [p for p in self.profiles if p.model == self.record.get("baseline")]
        compared = comparison.Comparison(self.profiles, (named or self.profiles)[0])
        return Outcome(compared, self.failures, self.verdicts)

    def _profile(self, model: str) -> ModelAudit:
        if model not in self.models:
            raise InputError(f"{model} is no model of this audit, which has {listed(self.models)}")
        return self.profiles[self.models.index(model)]

    def _measured(self, name: str) -> pa.Table:
        return self._stacked([profile.measured[name] for profile in self.profiles])

    def _stacked(self, tables: Sequence[pa.Table]) -> pa.Table:
        return pa.concat_tables(
            table.add_column(0, "model", pa.repeat(model, len(table)))
            for model, table in zip(self.models, tables, strict=True)
        )


def _describe(profile: ModelAudit) -> dict[str, Any]:
    columns = ["measure", "subset", "n", "r2", "coefficient", "low", "high", "p"]
    term = analysis.log_term("frequency")
    slopes = where(profile.statistics["regressions"], predictors=analysis.ALONE, term=term)
    return {
        **profile.about,
        "findings": findings(profile),
        "caveats": model_caveats(profile, _NAMES_IN_SUMMARY),
        "slopes": slopes.select(columns).to_pylist(),
    }
