"""`repcore.audit`: prepare the inputs once, then measure each model."""

import os
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from repcore.engine.checkpoint import Checkpoint
from repcore.engine.encoder import Encoder
from repcore.errors import InputError
from repcore.lexicon.entities import load_entities
from repcore.progress import notice
from repcore.representation.measurement import (
    METHOD_VERSION,
    Measurement,
    measure,
    measure_tokenization,
)
from repcore.representation.probes import Probes
from repcore.representation.profile import Profile
from repcore.representation.wording import listed
from repcore.threads import thread_budget
from repcore.workflows.audit_inputs import AuditInputs, Texts
from repcore.workflows.audit_record import command, pinned, versions
from repcore.workflows.audit_result import Audit
from repcore.workflows.counting import count


@dataclass(frozen=True)
class RunSettings:
    """How a checkpoint is run."""

    tokenization_only: bool = False
    device: str = "auto"
    backend: Literal["torch", "onnx"] = "torch"
    precision: Literal["auto", "fp32"] = "auto"
    threads: int | None = None

    def open(self, checkpoint: Checkpoint) -> Encoder:
        return Encoder(
            checkpoint,
            device=self.device,
            backend=self.backend,
            precision=self.precision,
            threads=self.threads,
        )


def audit(
    models: Any,
    corpus: Any = None,
    entities: Any = "countries",
    *,
    templates: Any = None,
    prompts: Any = None,
    questions: str | Sequence[str] = (),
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
) -> Audit:
    """Measure how consistently, distinctly and recognizably models represent a set of entities.

    Args:
        models: A Hugging Face name, `name@revision`, a folder or a loaded model; a list of them;
            or a mapping from labels to them.
        corpus: What `repcore.count` takes, or its result. It supplies frequencies and sentences.
            Without one, templates and prompts stand in for the sentences.
        entities: `countries`, `cities`, a list of names, or a table with a `name` column.
        templates: Sentences with one slot, `{}`, as a file or a list. Every name is put in each.
        prompts: Templates that may also name the entities' columns, as in `{capital}`.
        questions: Templates whose slot is an answer. All the names are ranked for each.
        tokenization_only: Measure only the names' pieces, which needs no weights.
        sentences: The most corpus sentences in which a name is hidden.
        seed: Of the sample of sentences and of the permutation tests.
        tokenizer: For loaded models, if it cannot be found by their name.
        ignore_case, text_field, language: As in `repcore.count`.
        device, backend, precision, threads, allow_pickle: As in `repcore.Encoder`.
    """
    thread_budget(threads)
    if not 0 <= seed < 2**64:
        raise InputError(f"the seed must be between 0 and 2⁶⁴ − 1, not {seed}")
    settings = RunSettings(tokenization_only, device, backend, precision, threads)
    if not tokenization_only:
        texts = Texts.load(entities, templates, prompts, questions)
        texts.check(None if corpus is None else sentences)
    elif templates is not None or prompts is not None or questions:
        raise InputError("an audit of tokenization alone uses no templates, prompts or questions")
    else:
        texts = Texts(load_entities(entities))
    waiting = _checkpoints(models, tokenizer, allow_pickle)
    named = tokenizer is None and all(checkpoint.loaded is None for _, checkpoint in waiting)

    counts = None
    reading: dict[str, Any] = {
        "ignore_case": ignore_case,
        "text_field": text_field,
        "language": language,
    }
    if corpus is not None:
        _check_before_counting([checkpoint for _, checkpoint in waiting], settings)
        counts = count(
            corpus,
            # Given the file, counting can tell it from the corpus in a folder that holds both.
            entities if _is_file(entities) else texts.entities,
            sentences=0 if tokenization_only else sentences,
            seed=seed,
            threads=threads,
            **reading,
        )
    inputs = AuditInputs.prepare(texts, counts, sentences, seed, tokenization_only)

    profiles = []
    while waiting:
        # Taken off the queue, so that its tokenizer is freed with its weights.
        label, checkpoint = waiting.popleft()
        profiles.append(
            inputs.profile(label, measure_checkpoint(checkpoint, inputs.probes, settings))
        )
    _notice_identical(profiles)

    chosen = asdict(settings) | {"seed": seed, "allow_pickle": allow_pickle}
    if corpus is not None:
        chosen |= {"sentences": sentences} | reading
    sources = {
        "corpus": _paths(corpus),
        "entities": _paths(entities),
        "templates": _paths(templates),
        "prompts": _paths(prompts),
        "question": [questions] if isinstance(questions, str) else list(questions),
    }
    record = {
        "command": command(list(map(pinned, profiles)), sources | chosen) if named else None,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "method_version": METHOD_VERSION,
        "versions": versions(),
        "settings": chosen,
        **inputs.record,
    }
    return Audit(profiles, record)


def measure_checkpoint(
    checkpoint: Checkpoint, probes: Probes, settings: RunSettings
) -> Measurement:
    """The task for one model. Its result depends on nothing but its arguments."""
    if settings.tokenization_only:
        return measure_tokenization(checkpoint, probes)
    return measure(settings.open(checkpoint), probes, settings.threads)


def _checkpoints(models: Any, tokenizer: Any, allow_pickle: bool) -> deque[tuple[str, Checkpoint]]:
    """Each model under a label of its own: the one given, or its name, numbered if need be."""
    if isinstance(models, Mapping):
        labelled = [(str(label), model) for label, model in models.items()]
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str | os.PathLike)
        labelled = [("", model) for model in (models if several else [models])]
    if not labelled:
        raise InputError("there is no model to audit")
    found: dict[str, Checkpoint] = {}
    for label, model in labelled:
        if not isinstance(model, Checkpoint):
            model = Checkpoint(model, tokenizer, allow_pickle=allow_pickle)
        label = name = label or model.name
        number = 1
        while label in found:
            number += 1
            label = f"{name} ({number})"
        found[label] = model
    return deque(found.items())


def _check_before_counting(checkpoints: Sequence[Checkpoint], settings: RunSettings) -> None:
    """A corpus can take long to read. A model or setting that cannot work should fail first."""
    if settings.tokenization_only:
        checkpoints[0].pieces(["A"])
    else:
        settings.open(checkpoints[0])


def _notice_identical(profiles: Sequence[Profile]) -> None:
    by_digest: dict[str, list[str]] = {}
    for profile in profiles:
        if digest := profile.about.get("digest"):
            by_digest.setdefault(digest, []).append(profile.model)
    for models in by_digest.values():
        if len(models) > 1:
            notice(f"{listed(models, len(models))} have identical weights")


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).is_file()


def _paths(source: Any) -> Any:
    """Strings in a list are texts, not paths, and no command line can give those."""
    holds_texts = isinstance(source, list) and any(isinstance(item, str) for item in source)
    return tuple(source) if holds_texts else source
