"""`repcore.audit`: prepare the inputs once, then measure each model."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, Literal

from repcore.auditing.candidates import candidates, parse_shard, shard_of
from repcore.auditing.gate import Gate
from repcore.auditing.inputs import AuditInputs, Texts
from repcore.auditing.provenance import as_paths, command, pinned, versions
from repcore.auditing.result import Audit
from repcore.auditing.scheduler import Runner
from repcore.auditing.tasks import RunSettings
from repcore.corpus.reading import CountQuery
from repcore.engine.stored import StoredModel
from repcore.errors import InputError
from repcore.execution.cluster import Cluster
from repcore.execution.local import InProcess, LocalWorkers
from repcore.execution.tasks import Executor, Slot
from repcore.lexicon.entities import load_entities
from repcore.options import CorpusOptions
from repcore.progress import notice
from repcore.representation.model_audit import ModelAudit
from repcore.representation.requirements import read_requirements
from repcore.storage.cache import Cache
from repcore.threads import thread_budget
from repcore.training.documents import OVERSAMPLING, without_documents
from repcore.wording import listed
from repcore.workflows.counting import count_with
from repcore.workflows.counting_parts import CountRunner


def audit(
    models: Any,
    corpus: Any = None,
    entities: Any = "countries",
    *,
    templates: Any = None,
    prompts: Any = None,
    questions: str | Sequence[str] = (),
    poles: Any = None,
    stereotypes: bool = True,
    tokenization_only: bool = False,
    sentences: int = 100,
    seed: int = 0,
    tokenizer: Any = None,
    device: str = "auto",
    backend: Literal["torch", "onnx"] = "torch",
    precision: Literal["auto", "fp32"] = "auto",
    threads: int | None = None,
    allow_pickle: bool = False,
    ignore_case: bool = False,
    text_field: str = "text",
    language: str = "en",
    require: Any = None,
    baseline: str | None = None,
    cache: bool = True,
    cluster: str | None = None,
    shard: str | None = None,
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
        ignore_case, text_field, language: As in `repcore.count`.
        device, backend, precision, threads, allow_pickle: As in `repcore.Encoder`.
    """
    thread_budget(threads)
    if not 0 <= seed < 2**64:
        raise InputError(f"the seed must be between 0 and 2⁶⁴ − 1, not {seed}")
    settings = RunSettings(tokenization_only, device, backend, precision, threads)
    if poles is not None and (tokenization_only or not stereotypes):
        raise InputError("an audit without stereotypes uses no poles")
    if not tokenization_only:
        texts = Texts.load(entities, templates, prompts, questions, poles, stereotypes)
        texts.check(None if corpus is None else sentences)
    elif templates is not None or prompts is not None or questions:
        raise InputError("an audit of tokenization alone uses no templates, prompts or questions")
    else:
        texts = Texts(load_entities(entities))
    requirements = None if require is None else read_requirements(require)
    chosen_models, shards = candidates(models, tokenizer, allow_pickle), []
    if shard is not None:
        shards = [parse_shard(shard)]
        chosen_models = shard_of(chosen_models, *shards[0])
    labels = [candidate.label for candidate in chosen_models]
    if baseline is not None and baseline not in labels:
        raise InputError(f"the baseline {baseline} is none of the models: {listed(labels)}")
    standard = Gate(requirements, labels, texts.own_facts(), baseline) if requirements else None

    chosen = asdict(settings) | {"seed": seed, "allow_pickle": allow_pickle}
    reading: dict[str, Any] = {
        "ignore_case": ignore_case,
        "text_field": text_field,
        "language": language,
    }
    store = Cache(cache)
    with closing(_executor(cluster, settings, len(labels))) as executor:
        runner, counts = Runner(chosen_models, settings, executor, store), None
        runner.identify()
        if corpus is not None:
            chosen |= {"sentences": sentences} | reading
            trained_on = frozenset() if tokenization_only else runner.trained_on()
            drawn = sentences * (OVERSAMPLING if trained_on else 1)
            size = 0 if tokenization_only else drawn
            query = CountQuery(texts.entities, CorpusOptions(**reading), size, seed=seed)
            counting = CountRunner(
                thread_budget(threads),
                store,
                executor if cluster else None,
                always_cached=True,
                # A model or a setting that cannot work should fail before hours of reading.
                before_reading=runner.try_out,
            )
            counts = count_with(counting, corpus, entities, query)
            if trained_on:
                counts = without_documents(counts, trained_on)
        inputs = AuditInputs.prepare(texts, counts, sentences, seed, tokenization_only)
        if standard:
            standard.check_inputs({**inputs.record, "settings": chosen})
        profiles = runner.run(inputs)
    _notice_identical(profiles)

    sources = {
        "tokenizer": tokenizer,
        "corpus": as_paths(corpus),
        "entities": as_paths(entities),
        "templates": as_paths(templates),
        "prompts": as_paths(prompts),
        "question": [questions] if isinstance(questions, str) else list(questions),
        "poles": as_paths(poles),
        "no_stereotypes": not stereotypes,
    }
    named = all(isinstance(candidate.model, StoredModel) for candidate in chosen_models)
    pins = [pinned(each.about["name"], each.about["revision"]) for each in profiles]
    record = {
        "command": command("audit", pins, sources | chosen) if named else None,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(),
        "settings": chosen,
        **inputs.record,
        "failures": runner.failures,
        "shards": shards,
        "baseline": baseline,
    }
    result = Audit(profiles, record)
    return result.held_to(standard) if standard else result


def _executor(cluster: str | None, settings: RunSettings, models: int) -> Executor:
    if cluster is not None:
        device = "cpu" if settings.tokenization_only else settings.device
        return Cluster(cluster, device, settings.threads)
    slot = Slot(settings.device, thread_budget(settings.threads))
    if models == 1 or settings.tokenization_only:
        return InProcess(slot)
    return LocalWorkers(slot, settings.backend)


def _notice_identical(profiles: Sequence[ModelAudit]) -> None:
    by_digest: dict[str, list[str]] = {}
    for profile in profiles:
        if digest := profile.about.get("digest"):
            by_digest.setdefault(digest, []).append(profile.model)
    for models in by_digest.values():
        if len(models) > 1:
            notice(f"{listed(models, len(models))} have identical weights")
