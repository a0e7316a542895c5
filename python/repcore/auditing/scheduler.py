"""Gets every model's results: from the cache, or else from a task whose result is then cached."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from repcore.auditing.candidates import Candidate
from repcore.auditing.inputs import AuditInputs
from repcore.auditing.provenance import versions
from repcore.auditing.tasks import (
    Audited,
    Identity,
    Job,
    RunSettings,
    audit_checkpoint,
    identify,
    try_out,
)
from repcore.engine.checkpoint import Checkpoint
from repcore.engine.stored import StoredModel
from repcore.execution.local import InProcess
from repcore.execution.tasks import Executor, Failure, Slot
from repcore.progress import notice, progress
from repcore.representation import analysis, measurement
from repcore.representation.measurement import METHOD_VERSION, Measurement
from repcore.representation.model_audit import ModelAudit
from repcore.storage.cache import Cache, Entry, cache_key
from repcore.threads import thread_budget
from repcore.training.documents import trained_on


class Runner:
    """A model that fails is noted in `failures`. Only when none is left is that an error."""

    def __init__(
        self, models: Sequence[Candidate], settings: RunSettings, executor: Executor, cache: Cache
    ) -> None:
        self._labels = [candidate.label for candidate in models]
        self._places = [getattr(each.model, "location", each.model.name) for each in models]
        self._names = [candidate.model.name for candidate in models]
        self._settings, self._executor, self._cache = settings, executor, cache
        self._here = InProcess(Slot(settings.device, thread_budget(settings.threads)))
        self._jobs = {number: Job(number, each.model) for number, each in enumerate(models)}
        self._failed: dict[int, Failure] = {}
        self._profiles: dict[int, ModelAudit] = {}

    @property
    def failures(self) -> dict[str, str]:
        """Why, by label, in the models' order."""
        return {self._labels[number]: self._cause(number) for number in sorted(self._failed)}

    def identify(self) -> None:
        """Finds and hashes every stored model, so that a missing one shows at once."""
        stored = [job for job in self._jobs.values() if isinstance(job.model, StoredModel)]
        with progress("Hashing", len(stored), "models") as advance:
            for job, outcome in self._executor.map(identify, self._settings, stored, light=True):
                if isinstance(outcome, Failure):
                    self._fail(job, outcome)
                else:
                    self._jobs[job.number] = replace(job, identity=outcome)
                advance(1)

    def trained_on(self) -> frozenset[str]:
        """The documents that any model was repaired on. All are shown the same sentences."""
        documents: frozenset[str] = frozenset()
        for job in self._jobs.values():
            if isinstance(job.model, Checkpoint):
                documents |= trained_on(job.model)
            elif job.identity:
                documents |= job.identity.trained_on
        return documents

    def try_out(self) -> None:
        """Opens models until one works, before a corpus is read for them."""
        for job in list(self._jobs.values()):
            executor = self._executor if job.identity else self._here
            [(_, outcome)] = executor.map(try_out, self._settings, [job])
            if not isinstance(outcome, Failure):
                return
            self._fail(job, outcome)

    def run(self, inputs: AuditInputs) -> list[ModelAudit]:
        total = len(self._jobs)
        missing = [job for job in list(self._jobs.values()) if not self._from_cache(job, inputs)]
        if cached := total - len(missing):
            whose = "the results" if total == 1 else f"{cached:,} of {total:,} models' results"
            notice(f"{whose} came from the cache")
        loaded = [job for job in missing if not job.identity]
        originals, copies = self._ordered(job for job in missing if job.identity)
        rounds = [(self._here, loaded), (self._executor, originals), (self._executor, copies)]
        with progress("Auditing", len(missing), "models") as advance:

            def still_missing(jobs: list[Job]) -> Iterator[Job]:
                # Another run that shares the cache may have got there in the meantime.
                for job in jobs:
                    if self._from_cache(job, inputs):
                        advance(1)
                    else:
                        yield job

            shared = inputs, self._settings
            for executor, jobs in filter(lambda pair: pair[1], rounds):
                for job, outcome in executor.map(audit_checkpoint, shared, still_missing(jobs)):
                    if isinstance(outcome, Failure):
                        self._fail(job, outcome)
                    else:
                        self._keep(job, outcome, inputs)
                    advance(1)
        return [self._profiles[number] for number in sorted(self._profiles)]

    @staticmethod
    def _ordered(jobs: Iterable[Job]) -> tuple[list[Job], list[Job]]:
        """Equal tokenizers follow each other, and a copy waits for its original's result."""
        by_setup: dict[str, dict[object, Job]] = {}
        copies = []
        for job in jobs:
            assert job.identity is not None
            content = job.identity.content
            alike = by_setup.setdefault(content.setup, {})
            if alike.setdefault(content.weights or job.number, job) is not job:
                copies.append(job)
        return [job for alike in by_setup.values() for job in alike.values()], copies

    def _from_cache(self, job: Job, inputs: AuditInputs) -> bool:
        if not job.identity:
            return False
        identity = job.identity
        if not identity.content.weights and not self._settings.tokenization_only:
            if not (known := self._cache.get("revisions", _revision_key(job, identity))):
                return False
            identity = replace(identity, content=replace(identity.content, **known.about))
        if not (entry := self._cache.get("audits", self._key(identity, inputs))):
            return False
        # The same files may have been measured under another name.
        about = entry.about["model"] | {"name": job.model.name, "revision": identity.content.commit}
        measured = Measurement(about, {name: entry.tables[name] for name in measurement.SCHEMAS})
        if entry.about["design"] == _design_key(inputs):
            statistics = {name: entry.tables[name] for name in analysis.SCHEMAS}
            self._note(job, Audited(identity, measured, statistics), inputs)
        else:
            statistics = inputs.profile("", measured).statistics
            self._keep(job, Audited(identity, measured, statistics), inputs)
        return True

    def _keep(self, job: Job, audited: Audited, inputs: AuditInputs) -> None:
        self._note(job, audited, inputs)
        if not (identity := audited.identity):
            return
        about = {"model": audited.measurement.about, "design": _design_key(inputs)}
        label = f"{job.model.name} on {inputs.study.entity_set}"
        entry = Entry(label, about, {**audited.measurement.tables, **audited.statistics})
        self._cache.put("audits", self._key(identity, inputs), entry)
        if identity.content.commit and identity.content.weights:
            # A commit never changes, so its weights need not be downloaded again to be known.
            known = Entry(job.model.name, {"weights": identity.content.weights})
            self._cache.put("revisions", _revision_key(job, identity), known)

    def _note(self, job: Job, audited: Audited, inputs: AuditInputs) -> None:
        profile = inputs.profile(self._labels[job.number], audited.measurement)
        self._profiles[job.number] = replace(profile, analysed=audited.statistics)

    def _key(self, identity: Identity, inputs: AuditInputs) -> str:
        settings, content = self._settings, identity.content
        # The number of threads, and which of several GPUs, change no more than the rounding.
        engine = [settings.backend, settings.precision, settings.device.partition(":")[0]]
        run = None if settings.tokenization_only else [content.weights, *engine]
        return cache_key(
            METHOD_VERSION, identity.libraries, content.setup, run, inputs.probes_digest
        )

    def _fail(self, job: Job, failure: Failure) -> None:
        self._failed[job.number] = failure
        del self._jobs[job.number]
        label = self._labels[job.number]
        if self._jobs:
            notice(f"{label} failed, and the others go on: {self._cause(job.number)}")
            return
        message = f"{label}: {self._cause(job.number)}"
        if len(self._labels) > 1:
            message = f"all {len(self._labels):,} models failed; {message}"
        raise replace(failure, message=message).error()

    def _cause(self, number: int) -> str:
        message = self._failed[number].message
        for name in (self._names[number], self._places[number]):
            message = message.removeprefix(f"{name}: ")
        return message


def _revision_key(job: Job, identity: Identity) -> str:
    assert isinstance(job.model, StoredModel)
    repository = job.model.location.partition("@")[0]
    return cache_key(repository, identity.content.commit, job.model.allow_pickle)


def _design_key(inputs: AuditInputs) -> str:
    """Statistics also depend on the covariates, and cost too little to outlast an upgrade."""
    return cache_key(inputs.design_digest, versions())
