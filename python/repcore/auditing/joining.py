"""Putting the results of separate runs together, if they measured the same thing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from repcore.auditing.candidates import numbered
from repcore.errors import InputError
from repcore.progress import notice
from repcore.representation.model_audit import ModelAudit

Part = tuple[str, Sequence[ModelAudit], Mapping[str, Any]]

_MISSING_SHARD = "its results were not among those joined"


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """What keeps two audits' numbers from being compared, going by their records."""

    def sample(record: Mapping[str, Any]) -> Any:
        if "sentences_digest" in first and "sentences_digest" in second:
            return record["sentences_digest"]
        corpus, settings = record["corpus"], record["settings"]
        return corpus and [
            corpus["documents"],
            corpus["bytes"],
            settings["sentences"],
            settings["seed"],
        ]

    skipped = {(record["corpus"] or {}).get("training_documents") for record in (first, second)}
    why = "--corpus, --sentences or --seed"
    if len(skipped) > 1:
        why = "a repair's training documents are skipped, so audit these models in one run"
    aspects = {
        "another version of the method": lambda record: record["method_version"],
        "other entities, or other facts about them": lambda record: record["entities"]["digest"],
        "another setting of --tokenization-only": lambda r: r["settings"]["tokenization_only"],
        "other templates": lambda record: record["templates"],
        "other prompts": lambda record: record["prompts"],
        f"other corpus sentences ({why})": sample,
    }
    return next((cause for cause, of in aspects.items() if of(first) != of(second)), None)


def joined(parts: Sequence[Part]) -> tuple[list[ModelAudit], dict[str, Any]]:
    """Each part has a name for messages. The same model under the same label counts once."""
    if not parts:
        raise InputError("there is no audit to join")
    if len(parts) == 1:
        [(_, only, own)] = parts
        failures = own.get("failures", {}) | _missing_shards(own.get("shards", ()))
        return list(only), {**own, "failures": failures}
    origin, (model, *_), shared = parts[0]
    poles = _poles([record for _, _, record in parts])
    kept: dict[tuple[Any, ...], ModelAudit] = {}
    for name, profiles, record in parts:
        cause = difference(shared, record)
        if not cause and profiles[0].entities["frequency"] != model.entities["frequency"]:
            cause = "other frequencies"
        if not cause and record["questions"] != shared["questions"]:
            cause = "other questions"
        if not cause and record.get("poles") not in (None, poles):
            cause = "other poles"
        if not cause and profiles[0].study.seed != model.study.seed:
            cause = "another --seed"
        if cause:
            raise InputError(f"{name}: cannot be joined to {origin}: it was audited with {cause}")
        for profile in profiles:
            about, engine = profile.about, profile.about.get("runtime", {})
            same = (
                about.get("digest"),
                about["tokenizer_digest"],
                engine.get("precision"),
                engine.get("backend"),
            )
            key = (profile.model, *same)
            if kept.setdefault(key, profile) is not profile:
                notice(f"{name}: {profile.model} is there already, and counts once")
                if not len(kept[key].measured["axes"]) and len(profile.measured["axes"]):
                    kept[key] = profile
    labels = numbered(profile.model for profile in kept.values())
    profiles = [
        replace(profile, about={**profile.about, "model": label})
        for label, profile in zip(labels, kept.values(), strict=True)
    ]
    return profiles, _record([record for _, _, record in parts], labels)


def _record(records: Sequence[Mapping[str, Any]], labels: Sequence[str]) -> dict[str, Any]:
    failures = {
        label: cause
        for record in records
        for label, cause in record.get("failures", {}).items()
        if label not in labels and cause != _MISSING_SHARD
    }
    shards = sorted({tuple(shard) for record in records for shard in record.get("shards", ())})
    failures |= _missing_shards(shards)
    keys = ("command", "created", "versions", "settings")
    runs = [run for r in records for run in r.get("joined") or [{key: r[key] for key in keys}]]
    return {
        **records[0],
        "command": None,
        "poles": _poles(records),
        "failures": failures,
        "shards": [list(shard) for shard in shards],
        "joined": runs,
        # Verdicts on some of the models say nothing about all of them.
        "guarantees": None,
    }


def _poles(records: Sequence[Mapping[str, Any]]) -> Any:
    """An audit without stereotypes joins any other, and its models then have none."""
    return next(filter(None, (record.get("poles") for record in records)), None)


def _missing_shards(shards: Sequence[Sequence[int]]) -> dict[str, str]:
    """A job of an array that died leaves no folder, and its models must not pass unseen."""
    present = set(map(tuple, shards))
    return {
        f"shard {index}/{count}": _MISSING_SHARD
        for count in sorted({count for _, count in shards})
        for index in range(1, count + 1)
        if (index, count) not in present
    }
