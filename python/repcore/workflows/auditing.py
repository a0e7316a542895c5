"""`repcore.audit`: prepare the inputs once, then measure each model."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Unpack

from repcore import measures
from repcore.auditing.candidates import Models, as_paths, candidates, command, pinned, shard_of
from repcore.auditing.gate import Gate
from repcore.auditing.inputs import OVERSAMPLING, AuditInputs, AuditTexts, without_documents
from repcore.auditing.record import AuditRecord
from repcore.auditing.result import Audit
from repcore.auditing.scheduler import Scheduler
from repcore.auditing.tasks import AuditPlan
from repcore.corpus.counts import Counts
from repcore.corpus.reading import CountQuery
from repcore.corpus.sources import CorpusSource
from repcore.engine.checkpoint import Tokenizer
from repcore.errors import InputError
from repcore.execution.cluster import Cluster
from repcore.execution.local import InProcess, LocalWorkers
from repcore.execution.tasks import Executor, Slot
from repcore.lexicon.entities import EntitySource, load_entities
from repcore.lexicon.wordlists import Contrasts
from repcore.models.base import Capability
from repcore.options import RunAndCorpusKeywords, check_seed, split_options, thread_budget
from repcore.progress import notice
from repcore.representation.model_audit import ModelAudit
from repcore.representation.requirements import RequirementsSource, read_requirements
from repcore.storage.cache import Cache, versions
from repcore.storage.outputs import PathLike
from repcore.storage.tables import TableSource
from repcore.wording import listed
from repcore.workflows.counting import count_with
from repcore.workflows.counting_parts import CountRunner


def audit(
    models: Models,
    corpus: CorpusSource | None = None,
    entities: EntitySource = "countries",
    *,
    templates: TableSource | None = None,
    prompts: TableSource | None = None,
    questions: str | Sequence[str] = (),
    poles: Contrasts | None = None,
    stereotypes: bool = True,
    tokenization_only: bool = False,
    sentences: int = 100,
    seed: int = 0,
    tokenizer: "PathLike | Tokenizer | None" = None,
    require: RequirementsSource | None = None,
    baseline: str | None = None,
    cache: bool = True,
    cluster: str | None = None,
    shard: str | None = None,
    **options: Unpack[RunAndCorpusKeywords],
) -> Audit:
    """Measure how consistently, distinctly and recognizably models represent a set of entities.

    Args:
        models: A Hugging Face name, `name@revision`, `name@pattern*`, a folder, a Trainer's output
            folder, a text file that lists those, or a loaded model; a list of them; or a mapping
            from labels to them. One that fails is in the result's `failures`, unless all do.
        corpus: What `repcore.count` takes, or its result. It supplies frequencies and sentences.
            Without one, templates and prompts stand in for the sentences.
        entities: `countries`, `cities`, a list of names, or a table with a `name` column.
        templates: Sentences with one slot, `{}`, as a file or a list. Every name is put in each.
        prompts: Templates that may also name the entities' columns, as in `{capital}`.
        questions: Templates whose slot is an answer. All the names are ranked for each.
        poles: Words for high and low warmth and competence, in place of the built-in English ones:
            a table of `dimension`, `pole` and `word`.
        stereotypes: Place each name between those poles.
        tokenization_only: Measure only the names' pieces, which needs no weights.
        sentences: The most corpus sentences in which a name is hidden.
        seed: Of the sample of sentences and of the permutation tests.
        tokenizer: Used in place of every model's own: a name or folder, or a loaded one.
        require: Guarantees, as a TOML file or a dict like one. See the result's `passed`.
        baseline: The model that the others are compared to. By default the first.
        cache: Keep each model's results, and reuse those that are kept.
        cluster: The address of a Ray cluster to run on, or "auto".
        shard: "3/10" audits the third tenth of the models.
        **options: Those of `RunOptions` and `CorpusOptions`.
    """
    run, reading = split_options(options)
    check_seed(seed)
    if poles is not None and (tokenization_only or not stereotypes):
        raise InputError("an audit without stereotypes uses no poles")
    if not tokenization_only:
        texts = AuditTexts.load(entities, templates, prompts, questions, poles, stereotypes)
        texts.check(None if corpus is None else sentences)
    elif templates is not None or prompts is not None or questions:
        raise InputError("an audit of tokenization alone uses no templates, prompts or questions")
    else:
        texts = AuditTexts(load_entities(entities), tokenization_only=True)
    allowed = frozenset({Capability.TOKENIZE} if tokenization_only else Capability)
    chosen = [measure for measure in measures.MEASURES if measure.needs <= allowed]
    columns = measures.audit_schema().columns.values()
    requirements = None if require is None else read_requirements(require, columns)
    named = candidates(models, tokenizer, run)
    shards: list[tuple[int, int]] = []
    if shard is not None:
        named, *shards = shard_of(named, shard)
    if baseline is not None and baseline not in named:
        raise InputError(f"the baseline {baseline} is none of the models: {listed(list(named))}")
    gate = Gate(requirements, list(named), texts.own_facts(), baseline) if requirements else None

    settings = {"tokenization_only": tokenization_only, **asdict(run), "seed": seed}
    plan, store = AuditPlan(run, allowed), Cache(cache)
    counts: Counts | None = None
    with closing(_executor(cluster, plan, len(named))) as executor:
        scheduler = Scheduler(named, plan, executor, store)
        scheduler.identify()
        if corpus is not None:
            settings |= {"sentences": sentences, **asdict(reading)}
            trained_on = frozenset() if tokenization_only else scheduler.trained_on
            drawn = 0 if tokenization_only else sentences * (OVERSAMPLING if trained_on else 1)
            query = CountQuery(texts.entities, reading, drawn, seed=seed)
            counting = CountRunner(
                thread_budget(run.threads),
                store,
                executor if cluster else None,
                always_cached=True,
                # A model or a setting that cannot work should fail before hours of reading.
                before_reading=scheduler.try_out,
            )
            counts = count_with(counting, corpus, entities, query)
            counts = without_documents(counts, trained_on) if trained_on else counts
        inputs = AuditInputs.prepare(texts, counts, chosen, sentences, seed)
        record: AuditRecord = {
            "command": None,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": versions(),
            "settings": settings,
            **inputs.record,
            "shards": shards,
            "baseline": baseline,
        }
        if gate:
            gate.check_inputs(record, {measure.name: measure.version for measure in chosen})
        audits = scheduler.run(inputs)
    _notice_identical(audits)

    record["failures"] = scheduler.failures
    if all(model.location for model in named.values()):
        sources: dict[str, object] = {"corpus": corpus, "entities": entities}
        sources.update(templates=templates, prompts=prompts, poles=poles, tokenizer=tokenizer)
        given = {option: as_paths(source) for option, source in sources.items()}
        given["question"] = [questions] if isinstance(questions, str) else list(questions)
        pins = [pinned(each.about["name"], each.about["revision"]) for each in audits]
        flags = given | {"no_stereotypes": not stereotypes} | settings
        record["command"] = command("audit", pins, flags)
    if gate:
        record["guarantees"] = list(gate.verdicts(audits))
    return Audit(audits, record)


def _executor(cluster: str | None, plan: AuditPlan, models: int) -> Executor:
    run = plan.options
    if cluster is not None:
        return Cluster(cluster, run.device if plan.weights else "cpu", run.threads)
    slot = Slot(run.device, thread_budget(run.threads))
    return LocalWorkers(slot, run.backend) if models > 1 and plan.weights else InProcess(slot)


def _notice_identical(audits: Sequence[ModelAudit]) -> None:
    by_digest: dict[str, list[str]] = {}
    for each in audits:
        if digest := each.about.get("digest"):
            by_digest.setdefault(digest, []).append(each.model)
    for models in by_digest.values():
        if len(models) > 1:
            notice(f"{listed(models, len(models))} have identical weights")
