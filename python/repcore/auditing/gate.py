"""Holding an audit to its requirements: finding their baselines, and judging each model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa

from repcore.auditing.candidates import unnumbered
from repcore.auditing.files import LAYOUT, SUMMARY, read_audit
from repcore.auditing.joining import difference
from repcore.auditing.record import AuditRecord
from repcore.errors import InputError
from repcore.representation.guarantees import judge, unjudged
from repcore.representation.model_audit import ModelAudit
from repcore.representation.requirements import FALL, GAP, Guarantee, Requirements
from repcore.representation.verdicts import Verdict
from repcore.wording import listed


class Gate:
    """Made before any model runs, so that a mistake in the requirements shows at once.

    `facts` has `entity`, `frequency` and the entities' own columns. `baseline` serves where a
    guarantee names none.
    """

    def __init__(
        self,
        requirements: Requirements,
        labels: Sequence[str],
        facts: pa.Table,
        baseline: str | None,
    ) -> None:
        self._labels = labels
        self._guarantees: list[Guarantee] = []
        self._saved: dict[tuple[str | None, str | None], tuple[ModelAudit, AuditRecord]] = {}
        for guarantee in requirements.guarantees:
            guarantee.check_can_fail(facts)
            if guarantee.key == GAP and guarantee.by != "pieces":
                guarantee.own_column(guarantee.by, facts)
            if guarantee.key == FALL:
                guarantee = replace(guarantee, baseline=guarantee.baseline or baseline)
                self._find_baseline(guarantee, requirements.folder)
            for pattern in guarantee.models:
                if not any(_matches(label, pattern) for label in labels):
                    raise InputError(f"{guarantee.place}: no model of the audit matches {pattern}")
            if not self._judged(guarantee):
                raise InputError(f"{guarantee.place}: it covers no model but its baseline")
            self._guarantees.append(guarantee)

    def check_inputs(self, record: AuditRecord, versions: Mapping[str, int]) -> None:
        """`versions` are this audit's measures'. Only that of a guarantee's column must agree."""
        for guarantee in self._guarantees:
            if saved := self._saved_baseline(guarantee):
                cause = difference(saved[1], record)
                measure = saved[0].schema.measure_of[guarantee.column.name]
                if (
                    len({saved[0].about["measures"].get(measure), versions.get(measure)} - {None})
                    > 1
                ):
                    cause = f"another version of the method for {measure}"
                if cause:
                    raise InputError(
                        f"{guarantee.baseline}: this baseline was audited with {cause}, so no "
                        "fall from it can be measured; audit it as this model is audited"
                    )

    def verdicts(self, audits: Sequence[ModelAudit]) -> Iterator[Verdict]:
        by_label = {audit.model: audit for audit in audits}
        for guarantee in self._guarantees:
            baseline = None
            if guarantee.key == FALL:
                saved = self._saved_baseline(guarantee)
                baseline = saved[0] if saved else by_label.get(guarantee.baseline or "")
            for label in self._judged(guarantee):
                if label not in by_label:
                    yield unjudged(guarantee, label, "it has no results")
                elif guarantee.key == FALL and baseline is None:
                    yield unjudged(guarantee, label, "the baseline has no results")
                else:
                    yield judge(guarantee, by_label[label], baseline)

    def _saved_baseline(self, guarantee: Guarantee) -> tuple[ModelAudit, AuditRecord] | None:
        key = guarantee.baseline, guarantee.baseline_model
        return self._saved.get(key) if guarantee.key == FALL else None

    def _judged(self, guarantee: Guarantee) -> list[str]:
        exempt = guarantee.baseline if guarantee.key == FALL else None
        judged = (label for label in self._labels if label != exempt)
        return [label for label in judged if any(_matches(label, p) for p in guarantee.models)]

    def _find_baseline(self, guarantee: Guarantee, beside: Path) -> None:
        name, wanted = guarantee.baseline, guarantee.baseline_model
        if name is None:
            raise InputError(
                f"{guarantee.place}: {FALL} needs a baseline: a model or a saved audit"
            )
        if name in self._labels or (name, wanted) in self._saved:
            return
        if not (beside / name / SUMMARY).is_file():
            raise InputError(
                f"{guarantee.place}: the baseline {name} is no model of this audit "
                f"({listed(self._labels)}), and {beside / name} holds no saved audit"
            )
        audits, record = read_audit(LAYOUT.open(beside / name))
        chosen = [audit for audit in audits if wanted in (None, audit.model)]
        if len(chosen) != 1:
            models = listed([audit.model for audit in audits])
            raise InputError(f"{guarantee.place}: baseline_model must name one of {models}")
        self._saved[name, wanted] = chosen[0], record


def baseline_files(requirements: Requirements) -> list[Path]:
    """What an output must not replace: a release that failed would become its own baseline."""
    names = {guarantee.baseline for guarantee in requirements.guarantees}
    return [requirements.folder / name / SUMMARY for name in names if name]


def _matches(label: str, pattern: str) -> bool:
    """A model whose label was taken has a number after it, and still answers to that label."""
    if label == pattern or fnmatchcase(label, pattern):
        return True
    plain = unnumbered(label)
    return plain != label and _matches(plain, pattern)
