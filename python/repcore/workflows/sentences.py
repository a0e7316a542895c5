"""The tests of whole sentences that `bias` and `debias_model` give a model."""

import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from repcore.errors import InputError
from repcore.lexicon.pronouns import builtin_text, pronoun_texts
from repcore.options import RunOptions
from repcore.stereotypes.sentence_options import SentenceBenchmarks
from repcore.stereotypes.sentences import loss, pronouns, read_published
from repcore.stereotypes.sentences.base import Model, SentenceTest
from repcore.stereotypes.sentences.tables import measure_all, sentence_table
from repcore.workflows.vectors import is_vector_file

if TYPE_CHECKING:
    from repcore.engine.checkpoint import ModelSource

#: Sampled from a corpus: of any kind, and for each job.
_SENTENCES, _SENTENCES_A_JOB = 900, 3
#: One sentence in this many serves the checks that come before saving, and is not reported on.
_CHECKED_EVERY = 3


class SentenceTests:
    """Reads every file at once, so that a fault in one is found before the model is loaded."""

    def __init__(
        self, options: SentenceBenchmarks, jobs: Sequence[str], seed: int, threads: int | None
    ) -> None:
        if not isinstance(options, SentenceBenchmarks):
            raise InputError("sentences is a repcore.SentenceBenchmarks, or None")
        self._published, self._seed = read_published(options), seed
        self._fitting_jobs, self.unseen_jobs = pronouns.split_jobs(jobs, seed)
        texts = {loss.ORDINARY: builtin_text("ordinary"), loss.WITH_JOBS: builtin_text("with_jobs")}
        if options.corpus:
            texts = _sampled(options.corpus, jobs, seed, threads)
        self.checked_texts = {name: own[1::_CHECKED_EVERY] for name, own in texts.items()}
        self.reported_texts = {
            name: [text for text in own if text not in self.checked_texts[name]]
            for name, own in texts.items()
        }
        self._jobs = jobs

    def reported(self) -> list[SentenceTest]:
        unseen = pronouns.Pronouns(pronoun_texts("scoring"), self.unseen_jobs, "unseen jobs")
        return [unseen, loss.HeldOutLoss(self.reported_texts), *self._published]

    def checks(self) -> list[SentenceTest]:
        """They share no job, template or sentence with the reported ones."""
        seen = pronouns.Pronouns(pronoun_texts("fitting"), self._fitting_jobs[::_CHECKED_EVERY])
        return [seen, loss.HeldOutLoss(self.checked_texts)]

    def scores(self, model: Model) -> pa.Table:
        """Of a model by itself. It takes those of our own tests that it can."""
        tests: list[SentenceTest] = []
        if not model.why_no_head:
            if pronouns.pronoun_tokens(model):
                tests.append(pronouns.Pronouns(pronoun_texts("scoring"), self._jobs))
            tests.append(loss.HeldOutLoss(self.reported_texts))
        for test in self._published:
            test.check(model)
        return sentence_table(measure_all([*tests, *self._published], model, self._seed))


def open_model(source: "ModelSource", options: RunOptions) -> Model:
    if isinstance(source, str | os.PathLike) and is_vector_file(source):
        raise InputError(f"{source}: this needs a model, which reads sentences, and not a file")
    from repcore.engine.likelihoods import LikelihoodEncoder

    run = {each.name: getattr(options, each.name) for each in fields(RunOptions)}
    return LikelihoodEncoder(getattr(source, "checkpoint", source), **run)


def _sampled(
    corpus: Path, jobs: Sequence[str], seed: int, threads: int | None
) -> dict[str, list[str]]:
    from repcore.workflows.counting import count

    found = count(
        corpus,
        list(jobs),
        sentences=_SENTENCES_A_JOB,
        ordinary_sentences=_SENTENCES,
        seed=seed,
        threads=threads,
    )
    ordinary, named = (table["text"].to_pylist() for table in (found.ordinary, found.sentences))
    if not ordinary and not named:
        raise InputError(f"{corpus}: no sentence was found in it, so loss cannot be measured")
    # They come job by job, and every job is to be on both sides of the split.
    named = list(
        dict.fromkeys(named[at] for at in np.random.default_rng(seed).permutation(len(named)))
    )
    return {loss.ORDINARY: ordinary, loss.WITH_JOBS: named}
