"""The work on one model. It is the same in this process, in a worker and on a cluster."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from repcore.auditing.inputs import AuditInputs, PreparedMeasure, entities_table
from repcore.engine.gpus import release_memory
from repcore.errors import RepcoreError
from repcore.execution.tasks import Slot
from repcore.measures.base import Measurement
from repcore.models.base import Capability, Identity, Model
from repcore.options import RunOptions
from repcore.representation.model_audit import About, ModelAudit
from repcore.storage.arrays import assemble
from repcore.storage.cache import Entry


@dataclass(frozen=True)
class AuditPlan:
    """How models are run, and all that the measures ask of them."""

    options: RunOptions
    needs: frozenset[Capability]

    @property
    def weights(self) -> bool:
        return bool(self.needs - {Capability.TOKENIZE})


@dataclass(frozen=True)
class AuditJob:
    """A model under its label, with the cache entry of each measure that it has so far."""

    label: str
    model: Model
    identity: Identity = field(default_factory=Identity)
    entries: Mapping[str, Entry] = field(default_factory=dict)


def identify(plan: AuditPlan, job: AuditJob, _: Slot) -> Identity:
    return job.model.identify(plan.weights)


def try_out(plan: AuditPlan, job: AuditJob, slot: Slot) -> None:
    """Fails as the audit would, for a model or a setting that cannot work."""
    identity = job.model.identify(plan.weights, job.identity)
    _opened(job.model, identity, plan, slot).piece_counts(["A"])


def audit_model(
    shared: tuple[AuditInputs, AuditPlan], job: AuditJob, slot: Slot
) -> tuple[Identity, dict[str, Entry], Mapping[str, pa.Table]]:
    """What the model turned out to be, the entry of every measure, and the statistics."""
    inputs, plan = shared
    identity = job.model.identify(plan.weights, job.identity)
    entries = dict(job.entries) if identity.content == job.identity.content else {}
    missing = [each for each in inputs.prepared if each.measure.name not in entries]
    needs = frozenset().union(*(each.measure.needs for each in missing))
    model = _opened(job.model, identity, replace(plan, needs=needs), slot)
    with threadpool_limits(slot.threads, "blas"):
        entries |= measure_model(model, missing, inputs.study.entity_set)
    # A training run may still be writing, and the result would be cached under the old content.
    if job.model.identify(plan.weights, identity).stamps != identity.stamps:
        raise RepcoreError(f"{job.model.name}: its files changed while it was measured")
    done = replace(job, identity=identity, entries=entries)
    return identity, entries, model_audit(done, inputs).statistics


def measure_model(
    model: Model, prepared: list[PreparedMeasure], entity_set: str
) -> Iterator[tuple[str, Entry]]:
    earlier: list[Measurement] = []
    unknown = cache(lambda: model.unknown(prepared[0].stimuli.names))
    for measure, stimuli in ((each.measure, each.stimuli) for each in prepared):
        found, tables = Measurement(), {}
        lacking = [need for need in Capability if need in measure.needs - model.can]
        if not lacking:
            spells = measure.needs <= {Capability.TOKENIZE}
            found = measure.run(model, stimuli if spells else stimuli.without(unknown()), earlier)
            earlier.append(found)
            fields = pa.schema({column.name: column.type for column in measure.columns})
            table = assemble(fields, len(stimuli.names), found.columns)
            if measure.columns and not spells and unknown().any():
                table = table.take(pa.array(np.arange(len(table)), mask=unknown()))
            tables = {**found.tables, "entities": table}
        skipped = model.why_not(lacking[0]) if lacking else None
        about = {"model": model.record(), "notes": found.notes, "skipped": skipped}
        yield measure.name, Entry(f"{model.name} on {entity_set}: {measure.name}", about, tables)


def model_audit(job: AuditJob, inputs: AuditInputs) -> ModelAudit:
    """A job's entries, put together beside the facts of each entity."""
    about = About(model=job.label, name=job.model.name, measures={}, skipped={}, notes={})
    tables = {name: schema.empty_table() for name, schema in inputs.schema.tables.items()}
    columns: dict[str, pa.ChunkedArray] = {}
    for measure in (each.measure for each in inputs.prepared):
        entry = job.entries[measure.name]
        before = about.get("runtime")
        about |= entry.about["model"]
        if before and (runtime := about["runtime"]) is not before:
            about["runtime"] = runtime | {
                "rows": dict(Counter(before["rows"]) + Counter(runtime["rows"])),
                "reruns": before["reruns"] + runtime["reruns"],
                "checks": before["checks"] + runtime["checks"],
            }
        about["notes"] |= entry.about["notes"]
        if entry.about["skipped"]:
            about["skipped"][measure.name] = entry.about["skipped"]
            continue
        about["measures"][measure.name] = measure.version
        tables |= entry.tables
        columns |= zip(tables["entities"].column_names, tables["entities"].columns, strict=True)
    if job.model.location:
        # The same files may have been measured under another name.
        about["revision"] = job.identity.commit
    about["english"] = list(inputs.english)
    tables["entities"] = entities_table(inputs.schema, inputs.facts, columns)
    return ModelAudit(inputs.schema, inputs.study, about, tables)


def _opened(model: Model, identity: Identity, plan: AuditPlan, slot: Slot) -> Model:
    release_memory()
    options = replace(plan.options, device=slot.device, threads=slot.threads)
    opened = model.open(options, plan.needs, identity)
    opened.threads = slot.threads
    return opened
