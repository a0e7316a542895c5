"""The folder of a saved audit, and reading it back under today's measures."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypedDict

import pyarrow as pa

from repcore import measures
from repcore.auditing.inputs import entities_table
from repcore.auditing.record import AuditRecord
from repcore.errors import InputError
from repcore.report.result import LATEX, MARKDOWN
from repcore.representation import comparison
from repcore.representation.model_audit import About, ModelAudit
from repcore.representation.study import FACTS, Study
from repcore.storage.arrays import assemble, members_by_label
from repcore.storage.columns import free_names
from repcore.storage.results import REPORT, Layout, Saved

SUMMARY, CARD = "summary.json", "model_card.md"


class _Models(TypedDict):
    study: Study
    models: list[About]


def _unlisted(summary: Mapping[str, Any]) -> Iterator[str]:
    """The files of an audit that was saved without digests."""
    tables = "entities cohesion contrasts answers" + " axes random_axes" * ("poles" in summary)
    statistics = "regressions correlations strata gaps vocabulary guesses"
    statistics += " controls" * ("poles" in summary)
    compared = "means differences worse paths setbacks" * (len(summary["models"]) > 1)
    for folder, names in (("", tables), ("statistics/", statistics), ("comparison/", compared)):
        yield from (f"{folder}{name}.parquet" for name in names.split())
    yield from (REPORT, CARD) if summary["format"] else ()


_TABLES = (
    "entities",
    *measures.audit_schema().tables,
    *(f"statistics/{name}" for name in measures.audit_schema().statistics),
    *(f"comparison/{name}" for name in comparison.SCHEMAS),
)
_FILES = [REPORT, CARD, MARKDOWN, LATEX, *(f"{table}.parquet" for table in _TABLES)]
LAYOUT = Layout("audit", SUMMARY, _FILES, unlisted=_unlisted, read=lambda saved: read_audit(saved))


def read_audit(saved: Saved) -> tuple[list[ModelAudit], AuditRecord]:
    """A measure that the audit lacks has null columns and empty tables."""
    record, schema = saved.record(AuditRecord), measures.audit_schema()
    with saved.reading():
        for about in saved.content["models"]:
            about["notes"] = {key: value for key, value in about.items() if type(value) is int}
            if "measures" not in about:
                _name_measures(about, saved.content)
    stored = saved.record(_Models)
    known = {measure.name for measure in measures.MEASURES}
    for name in {name for about in stored["models"] for name in about["measures"]} - known:
        raise InputError(f"{saved.path}: its measure {name} needs a newer repcore; upgrade")

    # A user's column that has a newer measure's name makes way, as it would in a new audit.
    own = list((study := stored["study"]).labels)
    renamed = dict(zip(own, free_names(own, schema.columns), strict=True))
    needed = ["model", *FACTS.names, "shortfall", *own, *study.covariates, *study.groups]
    entities = saved.table("entities", needed).rename_columns(renamed)
    study = replace(
        study,
        covariates=[renamed[column] for column in study.covariates],
        groups=[renamed[column] for column in study.groups],
        labels={new: study.labels[old] if new == old else new for old, new in renamed.items()},
    )
    facts = entities.select([*FACTS.names, *study.labels])
    columns = dict(zip(entities.column_names, entities.columns, strict=True))
    tables = {"entities": (entities["model"], entities_table(schema, facts, columns))}
    for name, fields in schema.tables.items():
        table = fields.insert(0, pa.field("model", pa.string())).empty_table()
        if f"{name}.parquet" in saved.files:
            table = saved.table(name, ["model"])
        columns = dict(zip(table.column_names, table.columns, strict=True))
        if "by" in columns:
            columns["by"] = [renamed.get(each, each) for each in table["by"].to_pylist()]
        tables[name] = table["model"], assemble(fields, len(table), columns)

    labels, none = [about["model"] for about in stored["models"]], pa.array([], pa.int64())
    parts: dict[str, dict[str, pa.Table]] = {label: {} for label in labels}
    for name, (models, table) in tables.items():
        rows = members_by_label(models)
        for label in labels:
            parts[label][name] = table.take(rows.get(label, none))
    if {len(own["entities"]) for own in parts.values()} != {record["entities"]["count"]}:
        raise InputError(f"{saved.path}: it and the tables beside it are of different audits")
    audits = [ModelAudit(schema, study, each, parts[each["model"]]) for each in stored["models"]]
    return audits, record


def _name_measures(about: dict[str, Any], summary: Mapping[str, Any]) -> None:
    """A model that lists no measures has those that its settings implied, all of one version."""
    embedding = ["distinctiveness", *["stereotypes"] * bool(summary.get("poles"))]
    predicting = ["recognizability", *["questions"] * bool(summary["questions"])]
    skipped = dict.fromkeys(predicting, why) if (why := about.get("why_no_head")) else {}
    ran = ["consistency"] + (embedding + predicting) * (not summary["study"]["tokenization_only"])
    about["measures"] = {name: summary["method_version"] for name in ran if name not in skipped}
    about["skipped"] = skipped
