"""Putting the results of separate runs together, if they measured the same thing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import msgspec

from repcore.auditing.candidates import numbered
from repcore.auditing.record import AuditRecord, Poles
from repcore.errors import InputError
from repcore.progress import notice
from repcore.representation.model_audit import ModelAudit
from repcore.storage.results import Provenance

Part = tuple[str, Sequence[ModelAudit], AuditRecord]

_MISSING_SHARD = "its results were not among those joined"


def difference(first: AuditRecord, second: AuditRecord) -> str | None:
    """What keeps two audits' numbers from being compared, going by their records."""

    def sample(record: AuditRecord) -> object:
        if "sentences_digest" in first and "sentences_digest" in second:
            return record["sentences_digest"]
        corpus, settings = record["corpus"], record["settings"]
        if not corpus:
            return None
        return corpus["documents"], corpus["bytes"], settings["sentences"], settings["seed"]

    def entities(record: AuditRecord) -> object:
        """A release may give the built-in countries more facts. Their names stay."""
        described = record["entities"]
        return described["count"] if described["label"] == "countries" else described["digest"]

    has_prompts = bool(first["prompts"] and second["prompts"])
    corpora = (first["corpus"], second["corpus"])
    skipped = {corpus.get("training_documents") if corpus else None for corpus in corpora}
    why = "--corpus, --sentences or --seed"
    if len(skipped) > 1:
        why = "a repair's training documents are skipped, so audit these models in one run"
    aspects = {
        "other entities, or other facts about them": entities,
        "another setting of --tokenization-only": lambda r: r["settings"]["tokenization_only"],
        "other templates": lambda record: record["templates"],
        "other prompts": lambda record: has_prompts and record["prompts"],
        f"other corpus sentences ({why})": sample,
    }
    return next((cause for cause, of in aspects.items() if of(first) != of(second)), None)


def measure_versions(audits: Sequence[ModelAudit]) -> dict[str, int]:
    return {name: version for p in audits for name, version in p.about["measures"].items()}


def joined(parts: Sequence[Part]) -> tuple[list[ModelAudit], AuditRecord]:
    """Each part has a name for messages. The same model under the same label counts once."""
    if not parts:
        raise InputError("there is no audit to join")
    if len(parts) == 1:
        [(_, only, own)] = parts
        failures = own.get("failures", {}) | _missing_shards(own.get("shards", ()))
        return list(only), {**own, "failures": failures}
    origin, (model, *_), shared = parts[0]
    poles = _poles([record for _, _, record in parts])
    kept: dict[tuple[str | None, ...], ModelAudit] = {}
    versions: dict[str, int] = {}
    for name, audits, record in parts:
        cause = difference(shared, record)
        if not cause and audits[0].entities["frequency"] != model.entities["frequency"]:
            cause = "other frequencies"
        if not cause and record["questions"] != shared["questions"]:
            cause = "other questions"
        if not cause and record.get("poles") not in (None, poles):
            cause = "other poles"
        if not cause and audits[0].study.seed != model.study.seed:
            cause = "another --seed"
        for measure, version in measure_versions(audits).items():
            if versions.setdefault(measure, version) != version:
                cause = f"another version of the method for {measure}"
        if cause:
            raise InputError(f"{name}: cannot be joined to {origin}: it was audited with {cause}")
        for audit in audits:
            about, engine = audit.about, audit.about.get("runtime", {})
            digests = about.get("digest"), about.get("tokenizer_digest")
            key = (audit.model, *digests, engine.get("precision"), engine.get("backend"))
            if kept.setdefault(key, audit) is not audit:
                notice(f"{name}: {audit.model} is there already, and counts once")
                if kept[key].about["measures"].keys() < about["measures"].keys():
                    kept[key] = audit
    labels = numbered(audit.model for audit in kept.values())
    audits = [
        replace(audit, about={**audit.about, "model": label})
        for label, audit in zip(labels, kept.values(), strict=True)
    ]
    return audits, _record([record for _, _, record in parts], labels)


def _record(records: Sequence[AuditRecord], labels: Sequence[str]) -> AuditRecord:
    failures = {
        label: cause
        for record in records
        for label, cause in record.get("failures", {}).items()
        if label not in labels and cause != _MISSING_SHARD
    }
    shards = sorted({shard for record in records for shard in record.get("shards", ())})
    failures |= _missing_shards(shards)
    runs = [run for r in records for run in r.get("joined") or [msgspec.convert(r, Provenance)]]
    own = {"poles": _poles(records), "failures": failures, "shards": shards, "joined": runs}
    # Verdicts on some of the models say nothing about all of them.
    return cast(AuditRecord, {**records[0], **own, "command": None, "guarantees": None})


def _poles(records: Sequence[AuditRecord]) -> Poles | None:
    """An audit without stereotypes joins any other, and its models then have none."""
    return next(filter(None, (record.get("poles") for record in records)), None)


def _missing_shards(shards: Sequence[tuple[int, int]]) -> dict[str, str]:
    """A job of an array that died leaves no folder, and its models must not pass unseen."""
    present = set(shards)
    return {
        f"shard {index}/{count}": _MISSING_SHARD
        for count in sorted({count for _, count in shards})
        for index in range(1, count + 1)
        if (index, count) not in present
    }
