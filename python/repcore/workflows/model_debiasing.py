"""`repcore.debias_model`: a checkpoint that assumes less of a job's gender, and knows as much."""

import os
from itertools import chain
from typing import TYPE_CHECKING, Unpack

import pyarrow as pa

import repcore
from repcore.lexicon.wordlists import WordLists, word_lists
from repcore.options import RunKeywords, RunOptions, check_seed
from repcore.stereotypes.sentence_options import SentenceBenchmarks
from repcore.stereotypes.sentences import loss
from repcore.stereotypes.sentences.tables import change_table, measure_all
from repcore.storage.outputs import PathLike
from repcore.training.debiasing.record import DebiasingRecord
from repcore.workflows.debiased_model import DebiasedModel
from repcore.workflows.sentences import SentenceTests, open_model

if TYPE_CHECKING:
    from repcore.engine.checkpoint import ModelSource


def debias_model(
    model: "ModelSource",
    output: PathLike,
    *,
    sentences: SentenceBenchmarks | None = None,
    lists: WordLists | None = None,
    seed: int = 0,
    **options: Unpack[RunKeywords],
) -> DebiasedModel:
    """Write a checkpoint in which words for jobs no longer suggest a gender, with a model card.

    Args:
        model: A Hugging Face name, `name@revision`, a folder, or a loaded model, which is copied.
        output: The folder for the checkpoint and its report. It is checked first.
        sentences: Published benchmarks to score before and after, and a corpus for the loss.
        lists: What `word_lists` returned. Its `professions`, `definitional` and `gendered` count.
        seed: Picks the jobs and sentences that are held out, and the control's directions.
        **options: Those of `RunOptions`.
    """
    check_seed(seed)
    run, lists, seed = RunOptions(**options), lists or word_lists(), int(seed)
    sentences = SentenceBenchmarks() if sentences is None else sentences
    source = model if isinstance(model, str | os.PathLike) else getattr(model, "name_or_path", "")
    DebiasedModel._check_folder(output, source, [*getattr(sentences, "_files", ()), *lists._files])
    tests = SentenceTests(sentences, list(lists.professions), seed, run.threads)
    original = open_model(model, run)
    for test in (reported := tests.reported()):
        test.check(original)

    from repcore.training.debiasing import fitting, harm, rows

    editable, checkpoint = rows.EditableModel(original.checkpoint, run), original.checkpoint
    fitted = fitting.fit_edit(editable, original, lists, tests.unseen_jobs, seed)
    strength = harm.safe_strength(editable, original, fitted.edit, tests.checks(), seed)
    edit, texts = fitted.edit.scaled(strength), tests.checked_texts
    disturbed = texts[loss.WITH_JOBS] or [*chain(*tests.reported_texts.values())]
    control = harm.random_control(editable, original, edit, disturbed, seed)
    before = measure_all(reported, original, seed)
    del original
    damaged = measure_all(reported, editable.encoder(control.edit), seed)
    record = DebiasingRecord(
        model=checkpoint.name,
        revision=checkpoint.revision,
        strength=strength,
        control_damage=control.damage,
        corpus=str(sentences.corpus) if sentences.corpus else None,
        seed=seed,
        repcore=str(repcore.__version__),
    )
    words = pa.table(
        {"word": fitted.words, "amount": strength * fitted.amounts, "measured": fitted.is_measured}
    )
    with DebiasedModel.layout.writing(output) as draft:
        editable.save(edit, draft.folder)
        del editable
        # What is reported is of the files, in whatever precision they hold the rows.
        after = measure_all(reported, open_model(draft.folder, run), seed)
        DebiasedModel(draft.folder, record, change_table(before, after, damaged), words)._fill(
            draft
        )
    return DebiasedModel.load(output)
