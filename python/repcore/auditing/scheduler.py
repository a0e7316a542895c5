"""Gets every model's results: from the cache, or else from a task whose result is then cached."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from repcore.auditing.inputs import AuditInputs
from repcore.auditing.tasks import AuditJob, AuditPlan, audit_model, identify, model_audit, try_out
from repcore.execution.local import InProcess
from repcore.execution.tasks import Executor, Failure, Slot
from repcore.models.base import Model
from repcore.options import thread_budget
from repcore.progress import notice, progress
from repcore.representation.model_audit import ModelAudit
from repcore.storage.cache import Cache, Entry, cache_key, versions


class Scheduler:
    """A model that fails is noted in `failures`. Only when none is left is that an error."""

    def __init__(
        self, models: Mapping[str, Model], plan: AuditPlan, executor: Executor, cache: Cache
    ) -> None:
        self._labels, self._plan, self._executor, self._cache = list(models), plan, executor, cache
        self._here = InProcess(Slot(plan.options.device, thread_budget(plan.options.threads)))
        self._jobs = {label: AuditJob(label, model) for label, model in models.items()}
        self._failed: dict[str, str] = {}
        self._done: dict[str, ModelAudit] = {}

    @property
    def failures(self) -> dict[str, str]:
        """Why, by label, in the models' order."""
        return {label: self._failed[label] for label in self._labels if label in self._failed}

    @property
    def trained_on(self) -> frozenset[str]:
        """The documents that any model was repaired on. All are shown the same sentences."""
        return frozenset().union(*(job.identity.trained_on for job in self._jobs.values()))

    def identify(self) -> None:
        """Finds and hashes every model, so that a missing one shows at once."""
        with progress("Hashing", len(self._jobs), "models") as advance:
            for executor, jobs in self._rounds(list(self._jobs.values())):
                for job, outcome in executor.map(identify, self._plan, jobs, light=True):
                    if isinstance(outcome, Failure):
                        self._fail(job, outcome)
                    else:
                        self._jobs[job.label] = replace(job, identity=outcome)
                    advance(1)

    def try_out(self) -> None:
        """Opens models until one works, before a corpus is read for them."""
        for job in list(self._jobs.values()):
            executor = self._executor if job.model.location else self._here
            [(_, outcome)] = executor.map(try_out, self._plan, [job])
            if not isinstance(outcome, Failure):
                return
            self._fail(job, outcome)

    def run(self, inputs: AuditInputs) -> list[ModelAudit]:
        total, missing = len(self._jobs), list(self._missing(self._jobs.values(), inputs))
        if cached := total - len(missing):
            whose = "the results" if total == 1 else f"{cached:,} of {total:,} models' results"
            notice(f"{whose} came from the cache")
        with progress("Auditing", len(missing), "models") as advance:
            for executor, jobs in self._rounds(missing):
                # Another run that shares the cache may have got there in the meantime.
                still_missing = self._missing(jobs, inputs, advance)
                for job, outcome in executor.map(audit_model, (inputs, self._plan), still_missing):
                    if isinstance(outcome, Failure):
                        self._fail(job, outcome)
                    else:
                        identity, entries, statistics = outcome
                        done = replace(job, identity=identity, entries=entries)
                        self._keep(done, inputs, statistics)
                    advance(1)
        return [self._done[label] for label in self._labels if label in self._done]

    def _rounds(self, jobs: list[AuditJob]) -> list[tuple[Executor, list[AuditJob]]]:
        """Equal tokenizers follow each other, and a copy waits for its original's result."""
        by_setup: dict[str, dict[str, AuditJob]] = {}
        copies = []
        for job in (job for job in jobs if job.model.location):
            alike = by_setup.setdefault(job.identity.setup, {})
            if alike.setdefault(job.identity.weights or job.label, job) is not job:
                copies.append(job)
        originals = [job for alike in by_setup.values() for job in alike.values()]
        loaded = [job for job in jobs if not job.model.location]
        rounds = [(self._here, loaded), (self._executor, originals), (self._executor, copies)]
        return [(executor, some) for executor, some in rounds if some]

    def _missing(
        self, jobs: Iterable[AuditJob], inputs: AuditInputs, advance: Callable[[int], object] = int
    ) -> Iterator[AuditJob]:
        """Finishes the jobs that the cache can, and yields the others with what it has of them."""
        for job in jobs:
            if job.identity.commit and self._plan.weights and not job.identity.weights:
                known = self._cache.get("revisions", self._revision_key(job))
                job = replace(job, identity=replace(job.identity, **known.about)) if known else job
            keys = self._keys(job, inputs)
            found = {name: e for name, key in keys.items() if (e := self._cache.get("audits", key))}
            job = replace(job, entries=found)
            if len(found) < len(inputs.prepared):
                yield job
                continue
            statistics = self._cache.get("audits", _statistics_key(keys, inputs))
            analysed = statistics.tables if statistics else None
            audit = replace(model_audit(job, inputs), analysed=analysed)
            self._done[job.label] = audit
            if not statistics:
                self._keep(job, inputs, audit.statistics)
            advance(1)

    def _keep(self, job: AuditJob, inputs: AuditInputs, statistics: Mapping[str, pa.Table]) -> None:
        self._done[job.label] = replace(model_audit(job, inputs), analysed=statistics)
        if not (keys := self._keys(job, inputs)):
            return
        for name, key in keys.items():
            self._cache.put("audits", key, job.entries[name])
        label = f"{job.model.name} on {inputs.study.entity_set}: statistics"
        self._cache.put("audits", _statistics_key(keys, inputs), Entry(label, {}, statistics))
        if job.identity.commit and job.identity.weights:
            # A commit never changes, so its weights need not be downloaded again to be known.
            known = Entry(job.model.name, {"weights": job.identity.weights})
            self._cache.put("revisions", self._revision_key(job), known)

    def _keys(self, job: AuditJob, inputs: AuditInputs) -> dict[str, str]:
        """Of each measure. A model whose content is not known has none."""
        if not job.identity.setup or (self._plan.weights and not job.identity.weights):
            return {}
        model = job.identity.content, self._plan.weights and self._plan.options._key()
        return {each.measure.name: cache_key(model, each.digest) for each in inputs.prepared}

    def _revision_key(self, job: AuditJob) -> str:
        repository = str(job.model.location).partition("@")[0]
        return cache_key(repository, job.identity.commit, self._plan.options.allow_pickle)

    def _fail(self, job: AuditJob, failure: Failure) -> None:
        cause = failure.message.removeprefix(f"{job.model.name}: ")
        self._failed[job.label] = cause = cause.removeprefix(f"{job.model.location}: ")
        del self._jobs[job.label]
        if self._jobs:
            notice(f"{job.label} failed, and the others go on: {cause}")
            return
        every = f"all {len(self._labels):,} models failed; " * (len(self._labels) > 1)
        raise replace(failure, message=f"{every}{job.label}: {cause}").error()


def _statistics_key(keys: Mapping[str, str], inputs: AuditInputs) -> str:
    """Statistics also depend on the covariates, and cost too little to outlast an upgrade."""
    return cache_key(keys, list(inputs.schema.statistics), inputs.design_digest, versions())
