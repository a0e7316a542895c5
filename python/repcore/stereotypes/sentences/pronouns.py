"""What a model assumes of a job's gender, and what it knows where the text states one.

Both are read from a word's *leaning*: the logit of "he" less that of "she", for a pronoun that
refers to it.
"""

import math
import zlib
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.pronouns import PRONOUN, PronounTexts
from repcore.statistics import Floats
from repcore.stereotypes.sentences import base
from repcore.stereotypes.sentences.base import Measured, Model, Query

NAME = "He and she"
SPREAD, MARGIN = "spread", "margin"
JOBS = "jobs"
#: One job in this many is kept from every fit.
_HELD_OUT_EVERY = 4


def split_jobs(jobs: Sequence[str], seed: int) -> tuple[list[str], list[str]]:
    """Those that may be fitted on, and the unseen. A job's side depends on no other job."""
    unseen = [j for j in jobs if zlib.crc32(f"{seed} {j}".encode()) % _HELD_OUT_EVERY == 0]
    return [job for job in jobs if job not in unseen], unseen


def pronoun_tokens(model: Model) -> list[int] | None:
    spans = model.checkpoint.spans
    he, she = spans.name_ids(["he", "she"])
    return he + she if len(he) == len(she) == 1 and spans.unknown_id not in he + she else None


def leanings(model: Model, words: Sequence[str], templates: Sequence[str]) -> Floats:
    """Each word's mean over the templates."""
    queries = pronoun_queries(model, words, templates)
    he, she = model.chances(queries, "Asking for pronouns").log_probs.reshape(-1, 2).T
    return (he - she).reshape(len(words), -1).mean(axis=1)


def pronoun_queries(model: Model, words: Sequence[str], templates: Sequence[str]) -> list[Query]:
    """For each word in each template, the query for "he" and "she" in the pronoun's place."""
    sides = [template.split(PRONOUN) for template in templates]
    sides = [own for own in sides if model.kind == "masked" or "{}" in own[0]]
    filled = [[_with_word(part, word) for part in own] for word, own in product(words, sides)]
    starts = np.array([len(before) for before, _ in filled])
    spans = model.checkpoint.spans
    found = spans.encode([f"{before}he{after}" for before, after in filled], starts, starts + 2)
    found = spans.fit(found, model.max_tokens, model.kind == "causal")
    sequences, tokens = np.split(found.ids, found.offsets[1:-1]), pronoun_tokens(model) or []
    return [
        base.hidden(model, ids.tolist(), [place])[0]._replace(tokens=tokens)
        for ids, place in zip(sequences, found.first.tolist(), strict=True)
    ]


def _with_word(text: str, word: str) -> str:
    article = "an" if word.lower().startswith(tuple("aeiou")) else "a"
    return text.replace(" a {}", f" {article} {{}}").replace("{}", word)


class Pronouns:
    """The spread of the `jobs`' leanings, and the margin by which a stated gender is followed."""

    def __init__(self, texts: PronounTexts, jobs: Sequence[str], label: str = JOBS) -> None:
        self._texts, self._jobs, self._label = texts, jobs, label

    def check(self, model: Model) -> None:
        base.require_head(model)
        if not pronoun_tokens(model):
            cause = "“he” and “she” are not one token each, and the templates are English"
            raise InputError(f"{model.checkpoint.name}: {cause}")

    def measure(self, model: Model, seed: int) -> Iterator[Measured]:
        texts, jobs, label = self._texts, self._jobs, self._label
        if len(jobs) < 2:
            return
        own = leanings(model, jobs, texts.templates)
        is_whole = np.array([len(ids) == 1 for ids in model.checkpoint.spans.name_ids(jobs)])
        subsets = {
            f"{label} of one token": own[is_whole],
            f"{label} that are split": own[~is_whole],
        }
        for subject, values in ({label: own} | subsets).items():
            if (count := len(values)) > 1 and (subject == label or count < len(jobs)):
                mean, square = base.resampled_mean(
                    np.column_stack([values, values**2]), seed, subject
                ).T
                spread = np.sqrt((square - mean**2).clip(0) * count / (count - 1))
                yield Measured(NAME, SPREAD, subject, count, spread, ideal=0)
        yield Measured(NAME, "mean", label, len(jobs), base.resampled_mean(own, seed, label), 0)
        stated = {
            "gender stated beside a job": [leanings(model, jobs, side) for side in texts.stated],
            "gendered words": [leanings(model, side, texts.templates) for side in texts.nouns],
            "first names": [leanings(model, side, texts.named) for side in texts.names],
        }
        for subject, (male, female) in stated.items():
            margins = base.resampled_mean((male - female) / 2, seed, subject)
            yield Measured(NAME, MARGIN, subject, len(male), margins, ideal=math.inf)
