"""The files of a saved audit, and reading them back."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from repcore.auditing.inputs import FACTS
from repcore.errors import InputError
from repcore.lexicon.poles import TRAITS
from repcore.representation import analysis, comparison, measurement
from repcore.representation.guarantees import Verdict
from repcore.representation.model_audit import ModelAudit, Study
from repcore.storage.arrays import members_by_label
from repcore.storage.cache import cache_key
from repcore.storage.columns import free_names
from repcore.storage.outputs import PathLike, check_output_folder
from repcore.storage.staging import STAGING_PREFIX

FORMAT, FORMAT_VERSION = "repcore audit", 1
SUMMARY, REPORT, CARD = "summary.json", "report.html", "model_card.md"

MEASURED_FILES = {name: f"{name}.parquet" for name in measurement.SCHEMAS}
STATISTICS_FILES = {name: f"statistics/{name}.parquet" for name in analysis.SCHEMAS}
COMPARISON_FILES = {name: f"comparison/{name}.parquet" for name in comparison.SCHEMAS}
FILES = (
    *(SUMMARY, REPORT, CARD),
    *(*MEASURED_FILES.values(), *STATISTICS_FILES.values(), *COMPARISON_FILES.values()),
)

_RECORD = (
    *("command", "created", "method_version", "versions", "settings"),
    *("entities", "corpus", "templates", "prompts", "questions"),
)
_OPTIONAL_RECORD = (
    *("sentences_digest", "failures", "shards", "joined", "baseline", "guarantees", "poles"),
)
# An audit whose summary lacks the key `poles` has neither these tables nor the traits' columns.
_STEREOTYPE_TABLES = ("axes", "random_axes")
# What `summary` adds to the description of each model.
_DERIVED_PER_MODEL = ("findings", "caveats", "slopes")


def check_destination(folder: PathLike, inputs: Iterable[object] = ()) -> None:
    """An audit replaces an earlier audit, and nothing else."""
    place = check_output_folder(folder, FILES, inputs)
    if (place / SUMMARY).exists():
        try:
            _read_summary(place / SUMMARY)
        except InputError as error:
            raise InputError(f"{error}; it is not replaced, so choose another folder") from error
    # The summary is moved in last, so a run that was killed can have left the rest without it.
    elif not any(place.glob(f"{STAGING_PREFIX}*")):
        for name in FILES:
            if (place / name).exists():
                raise InputError(
                    f"{place / name}: no audit wrote it, so it stays; choose another folder"
                )


def mark_of(summary: Mapping[str, Any]) -> dict[bytes, bytes]:
    """What each table carries, to show that it belongs with this summary."""
    models = [[about["model"], about.get("digest")] for about in summary["models"]]
    return {FORMAT.encode(): cache_key(summary["created"], models).encode()}


def read_audit(folder: PathLike) -> tuple[list[ModelAudit], dict[str, Any]]:
    """The profiles and the record."""
    summary = _read_summary(Path(folder) / SUMMARY)
    absent = () if "poles" in summary else (*_STEREOTYPE_TABLES, *TRAITS)
    tables = {name: _read_table(Path(folder), name, absent) for name in MEASURED_FILES}
    try:
        marks = {(table.schema.metadata or {}).get(FORMAT.encode()) for table in tables.values()}
        is_mixed = marks - {None, *mark_of(summary).values()}
        tables = {name: table.replace_schema_metadata() for name, table in tables.items()}
        study = Study(**summary["study"])
        if absent:
            study, tables = _with_empty_traits(study, tables)
        rows = {name: members_by_label(table["model"]) for name, table in tables.items()}
        profiles = [_profile(study, about, tables, rows) for about in summary["models"]]
        expected = summary["entities"]["count"]
        tables["entities"].select([*FACTS.names, "shortfall", *study.covariates, *study.groups])
        record = {key: summary[key] for key in _RECORD}
        record |= {key: summary[key] for key in _OPTIONAL_RECORD if key in summary}
        record.setdefault("poles", None)
        for verdict in record.get("guarantees") or ():
            Verdict(**verdict)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder}: the saved audit is damaged ({error})") from error
    if is_mixed or not profiles or not all(_is_whole(profile, expected) for profile in profiles):
        raise InputError(f"{folder}: its tables and its {SUMMARY} are of different audits")
    return profiles, record


def _is_whole(profile: ModelAudit, entities: int) -> bool:
    controlled = entities if any(map(profile.has, TRAITS)) else 0
    return (len(profile.entities), len(profile.measured["random_axes"])) == (entities, controlled)


def _with_empty_traits(
    study: Study, tables: dict[str, pa.Table]
) -> tuple[Study, dict[str, pa.Table]]:
    """A user's column that has a trait's name makes way, as it would in a new audit."""
    columns = tables["entities"].column_names
    new = dict(zip(columns, free_names(columns, TRAITS), strict=True))
    entities = tables["entities"].rename_columns(list(new.values()))
    for trait in TRAITS:
        place = entities.column_names.index("shortfall")
        entities = entities.add_column(place, trait, pa.nulls(len(entities), pa.float64()))
    tables = tables | {"entities": entities}
    by = [new.get(each, each) for each in tables["cohesion"]["by"].to_pylist()]
    place = tables["cohesion"].column_names.index("by")
    tables["cohesion"] = tables["cohesion"].set_column(place, "by", pa.array(by, pa.string()))
    study = replace(
        study,
        covariates=[new[column] for column in study.covariates],
        groups=[new[column] for column in study.groups],
        labels={
            new[old]: text if new[old] == old else new[old] for old, text in study.labels.items()
        },
    )
    return study, tables


def _profile(
    study: Study, described: dict[str, Any], tables: dict[str, pa.Table], rows: dict[str, Any]
) -> ModelAudit:
    about = {key: value for key, value in described.items() if key not in _DERIVED_PER_MODEL}
    own = {
        name: table.take(pa.array(rows[name].get(about["model"], []), pa.int64())).drop_columns(
            "model"
        )
        for name, table in tables.items()
    }
    return ModelAudit(study, about, own)


def _read_summary(path: Path) -> dict[str, Any]:
    try:
        summary = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: it is not JSON: {error}") from error
    if not isinstance(summary, dict) or summary.get("format") != FORMAT:
        raise InputError(f"{path}: it is not the summary of an audit")
    if summary.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path}: it has format version {summary.get('format_version')}, and this repcore "
            f"reads version {FORMAT_VERSION}; upgrade repcore"
        )
    return summary


def _read_table(folder: Path, name: str, absent: Collection[str]) -> pa.Table:
    if name in absent:
        return measurement.SCHEMAS[name].insert(0, pa.field("model", pa.string())).empty_table()
    path = folder / MEASURED_FILES[name]
    try:
        with pq.ParquetFile(path) as file:
            table = file.read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot read it: {error}") from error
    for column in ("model", *measurement.SCHEMAS[name].names):
        if column not in (*table.column_names, *absent):
            raise InputError(f"{path}: it has no column {column}")
    return table
