"""The work on one checkpoint. It is the same in this process, in a worker and on a cluster."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from repcore.auditing.inputs import AuditInputs
from repcore.auditing.provenance import versions
from repcore.engine.checkpoint import Checkpoint
from repcore.engine.gpus import release_memory
from repcore.engine.stored import Content, StoredModel
from repcore.errors import InputError, RepcoreError
from repcore.execution.tasks import Slot
from repcore.representation.measurement import Measurement, measure, measure_tokenization
from repcore.representation.stimuli import Stimuli
from repcore.storage.arrays import flags, floats
from repcore.threads import thread_budget
from repcore.training.documents import read_documents
from repcore.wording import listed

if TYPE_CHECKING:
    from repcore.engine.encoder import Encoder


@dataclass(frozen=True)
class RunSettings:
    """How a checkpoint is run."""

    tokenization_only: bool = False
    device: str = "auto"
    backend: Literal["torch", "onnx"] = "torch"
    precision: Literal["auto", "fp32"] = "auto"
    threads: int | None = None

    def open(self, checkpoint: Checkpoint) -> "Encoder":
        from repcore.engine.encoder import Encoder

        return Encoder(
            checkpoint,
            device=self.device,
            backend=self.backend,
            precision=self.precision,
            threads=self.threads,
        )

    def within(self, slot: Slot) -> "RunSettings":
        return replace(self, device=slot.device, threads=slot.threads)


@dataclass(frozen=True)
class Identity:
    """A model's files, and the libraries that read them where the task ran."""

    content: Content
    libraries: dict[str, str]
    #: The documents that it was repaired on.
    trained_on: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Job:
    """`number` is the model's place in the audit. Only a stored model has an identity."""

    number: int
    model: StoredModel | Checkpoint
    identity: Identity | None = None


@dataclass(frozen=True)
class Audited:
    identity: Identity | None
    measurement: Measurement
    statistics: dict[str, pa.Table]


def identify(settings: RunSettings, job: Job, _: Slot) -> Identity:
    assert isinstance(job.model, StoredModel)
    content = job.model.content(not settings.tokenization_only)
    trained_on = read_documents(job.model.files(content).folder)
    return replace(_identity(content, settings), trained_on=trained_on)


def try_out(settings: RunSettings, job: Job, slot: Slot) -> None:
    """Fails as the audit would, for a model or a setting that cannot work."""
    release_memory()
    checkpoint, _ = _opened(job, settings)
    if settings.tokenization_only:
        checkpoint.pieces(["A"])
    else:
        settings.within(slot).open(checkpoint)


def audit_checkpoint(shared: tuple[AuditInputs, RunSettings], job: Job, slot: Slot) -> Audited:
    inputs, settings = shared
    release_memory()
    checkpoint, content = _opened(job, settings)
    measurement = measure_checkpoint(checkpoint, inputs.stimuli, settings.within(slot))
    # A training run may still be writing, and the result would be cached under the old content.
    if isinstance(job.model, StoredModel) and content:
        now = job.model.content(not settings.tokenization_only, known=content)
        if now.stamps != content.stamps:
            raise RepcoreError(f"{job.model.name}: its files changed while it was measured")
    identity = _identity(content, settings) if content else None
    return Audited(identity, measurement, inputs.profile("", measurement).statistics)


def measure_checkpoint(
    checkpoint: Checkpoint, stimuli: Stimuli, settings: RunSettings
) -> Measurement:
    """Its result depends on nothing but its arguments."""
    if settings.tokenization_only:
        return measure_tokenization(checkpoint, stimuli)
    encoder = settings.open(checkpoint)
    with threadpool_limits(thread_budget(settings.threads), "blas"):
        measurement = measure(encoder, stimuli, settings.threads)
    _check_finite(checkpoint.name, measurement.tables["entities"], stimuli)
    return measurement


def _check_finite(model: str, entities: pa.Table, stimuli: Stimuli) -> None:
    """A diverged model has cosines of 0 and no gaps in accuracy, which would pass guarantees."""
    broken = np.isnan(floats(entities, "template_norm"))
    if (sentences := stimuli.sentences_each()) is not None:
        broken |= np.isnan(floats(entities, "norm")) & (sentences > 0)
    if len(rows := np.flatnonzero(broken & ~flags(entities["unknown"]))):
        names = listed(stimuli.entities["name"].take(rows).to_pylist())
        raise InputError(f"{model}: its vectors are NaN or infinite for {names}")


def _opened(job: Job, settings: RunSettings) -> tuple[Checkpoint, Content | None]:
    if isinstance(job.model, Checkpoint):
        return job.model, None
    known = job.identity.content if job.identity else None
    content = job.model.content(not settings.tokenization_only, download=True, known=known)
    return job.model.open(content), content


def _identity(content: Content, settings: RunSettings) -> Identity:
    names = ["transformers", "tokenizers"]
    if not settings.tokenization_only:
        names += ["torch", "onnxruntime"] if settings.backend == "onnx" else ["torch"]
    known = versions()
    return Identity(content, {name: known.get(name, "") for name in names})
