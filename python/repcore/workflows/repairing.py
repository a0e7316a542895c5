"""`repcore.repair`: sample a corpus, mend a model on part of it, and judge it on the rest."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from repcore.auditing.provenance import as_paths, command, pinned
from repcore.corpus.reading import CountQuery
from repcore.engine.checkpoint import Checkpoint
from repcore.errors import InputError
from repcore.lexicon.entities import EntitySet, load_entities
from repcore.measures import audit_schema
from repcore.models.base import piece_counts
from repcore.models.training_documents import trained_on, write_documents
from repcore.options import CorpusOptions
from repcore.progress import notice
from repcore.representation.stimuli import FEWEST_SENTENCES
from repcore.representation.study import Study, describe_entities
from repcore.storage.arrays import assemble, floats
from repcore.storage.cache import Cache, versions
from repcore.threads import thread_budget
from repcore.training import effects
from repcore.training.sample import Side, Usage, split
from repcore.training.settings import Method, Settings
from repcore.wording import counted, listed
from repcore.workflows.counting import count_with
from repcore.workflows.counting_parts import CountRunner
from repcore.workflows.repair_result import Destination, Repair

if TYPE_CHECKING:
    from repcore.training.evaluation import Evaluation
    from repcore.training.methods import Mended


def repair(
    model: Any,
    corpus: Any,
    entities: Any = "countries",
    *,
    output: str | os.PathLike[str] | None = None,
    method: Method = "rows",
    only: Any = None,
    sentences: int | None = None,
    test_sentences: int = 25,
    epochs: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    mix: float | None = None,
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
    cache: bool = True,
) -> Repair:
    """Mend how a model represents a set of entities, and measure the change on held-out documents.

    Args:
        model: A Hugging Face name, `name@revision`, a folder or a loaded model. It is not changed.
        corpus: What `repcore.count` takes, or its result.
        entities: `countries`, `cities`, a list of names, or a table with a `name` column.
        output: The folder for the checkpoint and the report. Without one they are kept in a
            temporary folder until the result's `save`, and `pretrain` cannot resume.
        method: `rows` gives each name a token and fits only the names' rows. `pretrain` goes on
            training all the weights.
        only: The names to repair, as a list or a file. The rest of the set is only measured.
        sentences: The most training sentences for a name: 120 for `rows`, 1,000 for `pretrain`.
        test_sentences: The most held-out sentences for a name.
        epochs, learning_rate, batch_size: Of `pretrain`: 4, 2e-5 and 16.
        mix: The share of `pretrain`'s sentences that are ordinary text, against forgetting.
        seed: Of the sample, the split into training and held-out documents, and the training.
        tokenizer: For a loaded model that has no name to find its own by.
        ignore_case, text_field, language, cache: As in `repcore.count`.
        device, backend, precision, threads, allow_pickle: As in `repcore.Encoder`.
    """
    training_options = {"epochs": epochs, "learning_rate": learning_rate, "batch_size": batch_size}
    settings = Settings.of(method, sentences, test_sentences, seed, mix=mix, **training_options)
    if backend != "torch":
        raise InputError(f"a repair needs gradients, which only torch gives, not {backend}")
    entity_set, budget = load_entities(entities), thread_budget(threads)
    names, chosen = entity_set.names, _chosen(entity_set, only)
    settings.check_size(len(names), int(chosen.sum()))
    sources = [entities, only, *(corpus if isinstance(corpus, list | tuple) else [corpus])]
    destination = Destination(output, getattr(model, "name_or_path", model), sources)
    checkpoint = Checkpoint(model, tokenizer, allow_pickle=allow_pickle)
    earlier = trained_on(checkpoint)

    from repcore.training.evaluation import Evaluation
    from repcore.training.methods import Repairer

    engine = {"device": device, "precision": precision, "threads": threads}
    reading: dict[str, Any] = {"ignore_case": ignore_case, "text_field": text_field}
    reading["language"] = language
    with _torch_budget(budget):
        repairer = Repairer(checkpoint, names, chosen, settings, engine)
        sizes = settings.to_sample(int(chosen.sum()))
        query = CountQuery(entity_set, CorpusOptions(**reading), *sizes, seed)
        counting = CountRunner(budget, Cache(cache), always_cached=True)
        counts = count_with(counting, corpus, entities, query)
        reserved = [*effects.ENTITIES.names, *audit_schema().columns]
        study, facts = describe_entities(entity_set, counts, reserved, seed)
        training, held_out = split(counts, names, seed, earlier, repairer.mask_id is None)
        held_out = held_out.first(test_sentences, len(held_out.ordinary))
        _check_enough(training, held_out, names, chosen)

        usage = Usage.of(floats(facts, "frequency"), counts)
        mended = repairer.mend(training, usage, destination.given)
        with destination.staging() as staging:
            encoders = repairer.save(mended, staging)
            documents = mended.used.documents()
            write_documents(staging, documents | earlier)
            evaluation = Evaluation(encoders, mended.vocabulary, names, chosen, held_out, seed)
            tables = _tables(evaluation, study, facts, mended)
            chosen_settings = settings.options() | reading | engine | {"allow_pickle": allow_pickle}
            paths = {"corpus": corpus, "entities": entities, "only": only}
            record: dict[str, Any] = {
                "model": _described(checkpoint, encoders[effects.AFTER].kind),
                "command": _command(checkpoint, paths, chosen_settings | {"output": output}),
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                "versions": versions(),
                "settings": chosen_settings,
                "study": asdict(study),
                "corpus": counts.description,
                "new_tokens": len(mended.vocabulary.pieces),
                "training": _size(mended.used) | {"losses": mended.losses},
                "held_out": _size(held_out.first(test_sentences, 0)),
                "runtime": encoders[effects.AFTER].runtime,
            }
            if method == "rows":
                # Only an answer of one piece has a probability.
                scores = floats(tables["sentences"], "log_prob_after")[chosen[held_out.entity]]
                record["held_out"]["still_split"] = float(np.isnan(scores).mean())
            # Windows cannot move a file that a model still maps.
            del encoders, evaluation
            result = Repair(destination.folder, record, **tables, _destination=destination)
            result.write_beside_checkpoint(staging)
    if mended.state_file:
        mended.state_file.unlink(missing_ok=True)
    return result


@contextmanager
def _torch_budget(threads: int) -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    from repcore.engine.devices import out_of_memory_as_error, torch_threads

    with torch_threads(threads), threadpool_limits(threads, "blas"), out_of_memory_as_error():
        yield


def _chosen(entities: EntitySet, only: Any) -> np.ndarray:
    if only is None:
        return np.ones(len(entities), bool)
    wanted = load_entities(only)
    if unknown := sorted({*wanted.names} - {*entities.names}):
        raise InputError(f"{wanted.label}: {listed(unknown)}: not in the set {entities.label}")
    return np.isin(entities.names, wanted.names)


def _check_enough(training: Side, held_out: Side, names: Sequence[str], chosen: np.ndarray) -> None:
    each, tested = (np.bincount(s.entity, minlength=len(names)) for s in (training, held_out))
    learnt, judged = int(each[chosen].sum()), int(tested[chosen].sum())
    if learnt < FEWEST_SENTENCES or not judged:
        raise InputError(
            f"the corpus gives the names {counted(learnt, 'sentence')} to train on and {judged:,} "
            f"in held-out documents; a repair needs at least {FEWEST_SENTENCES} and 1, from "
            "several documents"
        )
    if len(few := np.flatnonzero(chosen & (each < FEWEST_SENTENCES))):
        some = listed([names[index] for index in few.tolist()])
        notice(f"the corpus has under {FEWEST_SENTENCES} training sentences for {some}")


def _tables(
    evaluation: "Evaluation", study: Study, facts: pa.Table, mended: "Mended"
) -> dict[str, pa.Table]:
    names = evaluation.names
    sentences, words = evaluation.sentences(), evaluation.words()
    columns: dict[str, Any] = {
        "entity": names,
        "chosen": evaluation.chosen,
        "frequency": floats(facts, "frequency"),
        "training_sentences": np.bincount(mended.used.entity, minlength=len(names)),
        **effects.entity_results(sentences, names),
    }
    for model in (effects.BEFORE, effects.AFTER):
        pieces = evaluation.encoders[model].checkpoint.pieces(names)
        columns[f"subwords_{model}"] = piece_counts(pieces)
        columns[f"norm_{model}"] = evaluation.norms(model)
    entities = assemble(effects.ENTITIES, len(names), columns)
    for name in study.labels:
        entities = entities.append_column(name, facts[name])
    explaining = [*study.covariates, "frequency"]
    changes = effects.effects(entities, sentences, words, explaining)
    tables = {"effects": changes, "entities": entities, "sentences": sentences, "words": words}
    if mended.control is None:
        for name, table in tables.items():
            own = study.labels if table is entities else ()
            tables[name] = effects.without_control(table, own)
    return tables


def _described(checkpoint: Checkpoint, kind: str) -> dict[str, Any]:
    return {
        "name": checkpoint.name,
        "revision": checkpoint.revision,
        "digest": checkpoint.digest,
        "kind": kind,
    }


def _size(side: Side) -> dict[str, Any]:
    return {
        "sentences": len(side.named),
        "ordinary_sentences": len(side.ordinary),
        "documents": len(side.documents()),
    }


def _command(checkpoint: Checkpoint, paths: dict[str, Any], options: dict[str, Any]) -> str | None:
    if checkpoint.files is None:
        return None
    model = pinned(checkpoint.name, checkpoint.revision)
    return command("repair", [model], {k: as_paths(v) for k, v in paths.items()} | options)
