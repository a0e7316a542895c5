"""`repcore.repair`: sample a corpus, train a model on part of it, and judge it on the rest."""

import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import numpy as np

from repcore.auditing.candidates import as_paths, command, pinned
from repcore.corpus.reading import CountQuery
from repcore.corpus.sources import CorpusSource
from repcore.engine.checkpoint import Checkpoint, ModelSource, Tokenizer
from repcore.errors import InputError
from repcore.lexicon.entities import EntitySet, EntitySource, load_entities
from repcore.measures import audit_schema
from repcore.models.training_documents import trained_on, write_documents
from repcore.options import RunAndCorpusKeywords, split_options, thread_budget
from repcore.progress import notice
from repcore.representation.stimuli import FEWEST_SENTENCES
from repcore.representation.study import describe_entities
from repcore.storage.arrays import floats
from repcore.storage.cache import Cache, versions
from repcore.storage.outputs import PathLike
from repcore.training.effects import AFTER, BEFORE, ENTITIES
from repcore.training.options import Method, RepairOptions
from repcore.training.record import OriginalModel, RepairRecord, SplitRecord
from repcore.training.sample import DataSplit, shares_of_words, split
from repcore.wording import counted, listed
from repcore.workflows.counting import count_with
from repcore.workflows.counting_parts import CountRunner
from repcore.workflows.repair_result import Repair, check_folder

_RIVALS_RECORDED = 20


def repair(
    model: ModelSource,
    corpus: CorpusSource,
    entities: EntitySource = "countries",
    *,
    output: PathLike | None = None,
    method: Method = "rows",
    only: EntitySource | None = None,
    sentences: int | None = None,
    test_sentences: int = 25,
    epochs: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    mix: float | None = None,
    flatten_prior: bool = False,
    seed: int = 0,
    tokenizer: "Tokenizer | None" = None,
    cache: bool = True,
    **options: Unpack[RunAndCorpusKeywords],
) -> Repair:
    """Improve how a model represents entities, and measure the change on held-out documents.

    A repair by `rows` that does harm or gains nothing raises `RepcoreError`, and writes no model.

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
        epochs: Of `pretrain`. By default 4.
        learning_rate: That of `pretrain` falls to zero from this, by default 2e-5.
        batch_size: Sentences in a step of `pretrain`, by default 16.
        mix: The share of `pretrain`'s sentences that are ordinary text, against forgetting.
        flatten_prior: With `rows`, make all the names equally likely. That raises the rare ones'
            accuracy at the cost of other words, so the check for harm is not made.
        seed: Of the sample, the split by document, and the training.
        tokenizer: For a loaded model that has no name to find its own by.
        cache: Keep the corpus's counts, and reuse those that are kept.
        **options: Those of `RunOptions` and `CorpusOptions`.
    """
    engine, reading = split_options(options)
    pretraining = (epochs, learning_rate, batch_size, mix)
    settings = RepairOptions(method, sentences, test_sentences, seed, *pretraining, flatten_prior)
    if engine.backend != "torch":
        raise InputError(f"a repair needs gradients, which only torch gives, not {engine.backend}")
    entity_set, threads = load_entities(entities), thread_budget(engine.threads)
    names, chosen = entity_set.names, _chosen(entity_set, only)
    settings.check_size(len(names), int(chosen.sum()))
    if settings.is_checked and len(names) < 2:
        advice = "list others of its kind too, and choose it with --only"
        raise InputError(f"{entity_set.label}: a repair must tell {names[0]} from others; {advice}")
    query = CountQuery(entity_set, reading, *settings.to_sample(int(chosen.sum())), seed)
    folder, check = None if output is None else Path(output), None
    if folder:
        check = partial(check_folder, folder, getattr(model, "name_or_path", model))
        check([entities, only, *(corpus if isinstance(corpus, list | tuple) else [corpus])])
    checkpoint = Checkpoint(model, tokenizer, allow_pickle=engine.allow_pickle)
    earlier = trained_on(checkpoint)
    in_effect = settings.in_effect() | asdict(reading) | asdict(engine)
    del in_effect["backend"]
    paths = {"corpus": as_paths(corpus), "entities": as_paths(entities), "only": as_paths(only)}
    pin = pinned(checkpoint.name, checkpoint.revision)
    line = command("repair", [pin], paths | in_effect | {"output": output})

    from repcore.training.evaluation import Evaluation
    from repcore.training.hidden_words import WordHider
    from repcore.training.methods import Repairer
    from repcore.training.validation import confirm_gain

    with _torch_budget(engine.threads), ExitStack() as temporary:
        articles = sorted(set(entity_set.articles.values()))
        repairer = Repairer(checkpoint, names, chosen, settings, engine, articles)
        runner = CountRunner(threads, Cache(cache), always_cached=True)
        counts = count_with(runner, corpus, entities, query, check)
        reserved = [*ENTITIES.names, *audit_schema().columns]
        study, facts = describe_entities(entity_set, counts, reserved, int(seed))
        data = split(counts, names, settings, earlier, checkpoint.kind == "causal")
        held_out, shares = data.held_out.first(test_sentences, 0), shares_of_words(counts)
        _check_enough(data.training, held_out, names, chosen)

        run = repairer.train(data, shares, folder)
        folder = folder or Path(temporary.enter_context(TemporaryDirectory("", "repcore-repair-")))
        with Repair.layout.writing(folder) as draft:
            encoders = repairer.save(run, draft.folder)
            write_documents(
                draft.folder, run.used.documents() | data.validation.documents() | earlier
            )
            hider = WordHider.of(encoders[BEFORE], run.vocabulary, names, repairer.rivals, seed)
            evaluation = Evaluation(
                encoders, hider, chosen, data.held_out, shares, articles, test_sentences
            )
            tables = evaluation.tables(study, facts, run.used)
            record = RepairRecord(
                model=_described(checkpoint),
                command=line if checkpoint.files else None,
                created=datetime.now(UTC).isoformat(timespec="seconds"),
                versions=versions(),
                settings=in_effect,
                study=asdict(study),
                corpus=counts.description,
                new_tokens=len(run.vocabulary.pieces),
                training=_sizes(run.used) | {"losses": run.losses},
                held_out=_sizes(held_out),
                runtime=encoders[AFTER].runtime,
            )
            if run.validation:
                confirm_gain(run.validation, tables["effects"])
                record["validation"] = run.validation
            record["rivals"] = checkpoint.spans.decode(
                repairer.rivals[:_RIVALS_RECORDED, None].tolist()
            )
            if method == "rows":
                # Only an answer of one piece has a probability.
                whole = chosen & (floats(tables["entities"], "subwords_after") == 1)
                is_split = np.isnan(floats(tables["sentences"], "log_prob_after"))[
                    whole[held_out.entity]
                ]
                record["held_out"]["still_split"] = float(is_split.sum() / max(len(is_split), 1))
            # Windows cannot move a file that a model still maps.
            del encoders, evaluation
            Repair(folder, record, **tables)._fill(draft)
        # A temporary folder lasts as long as the result does.
        weakref.finalize(result := Repair.load(folder), temporary.pop_all().close)
    if run.state_file:
        run.state_file.unlink(missing_ok=True)
    return result


@contextmanager
def _torch_budget(asked: int | None) -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    from repcore.engine.devices import out_of_memory_as_error, torch_threads

    if asked is not None:
        # The tokenizers library sizes its pool from this, when it is first used.
        os.environ.setdefault("RAYON_NUM_THREADS", str(asked))
    threads = thread_budget(asked)
    with torch_threads(threads), threadpool_limits(threads, "blas"), out_of_memory_as_error():
        yield


def _chosen(entities: EntitySet, only: EntitySource | None) -> np.ndarray:
    if only is None:
        return np.ones(len(entities), bool)
    wanted = load_entities(only)
    if unknown := sorted({*wanted.names} - {*entities.names}):
        raise InputError(f"{wanted.label}: {listed(unknown)}: not in the set {entities.label}")
    return np.isin(entities.names, wanted.names)


def _check_enough(train: DataSplit, test: DataSplit, names: list[str], chosen: np.ndarray) -> None:
    each, tested = (np.bincount(s.entity, minlength=len(names)) for s in (train, test))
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


def _described(own: Checkpoint) -> OriginalModel:
    return OriginalModel(name=own.name, revision=own.revision, digest=own.digest, kind=own.kind)


def _sizes(data: DataSplit) -> SplitRecord:
    named, ordinary, documents = map(len, (data.named, data.ordinary, data.documents()))
    return SplitRecord(sentences=named, ordinary_sentences=ordinary, documents=documents)
