"""Which input rows move along the gender direction, and how far.

Projecting the direction out of every row, or out of the last layer, blunts what a model knows along
with what it assumes. So only words for jobs move, each until it leans as "person" does.
"""

import re
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.pronouns import pronoun_texts
from repcore.lexicon.wordlists import WordLists
from repcore.statistics import Floats
from repcore.stereotypes.axes import Target
from repcore.stereotypes.coverage import unit
from repcore.stereotypes.logistic import fit_logistic
from repcore.stereotypes.sentences.base import Model
from repcore.stereotypes.sentences.pronouns import leanings, pronoun_queries
from repcore.training.debiasing.rows import Edit, EditableModel
from repcore.vectors.words import WordVectors

FEWEST_JOBS = 20
NEUTRAL = "person"
#: Words that state a gender by their form, whether or not a list has them.
_GENDERED_FORM = re.compile(
    r"(m[ae]n|(?<!n)ess|oness|esses|trix|ette|boy|girl|wife|wives|maid|lady|ladies|lord|master)s?$"
)
#: The share of the known jobs that the classifier must find when they are left out of its fit.
_RECALL = 0.99
_OTHER_WORDS, _FOLDS = 4_000, 4
#: No more words than this for each example are taken for jobs, however poor the classifier.
_FOUND_AN_EXAMPLE = 4
#: No row moves further than this many times the distance from "he" to "she" along the direction.
_FURTHEST = 1.2
_FIRST_TRY, _TRIES = 0.3, 3
#: Of the words that the classifier finds, this many are measured as the listed jobs are.
_MOST_FOUND_MEASURED = 260
#: Gradients cost most, and are taken in one template of this many.
_GRADIENT_STEP = 3
_PENALTIES = np.logspace(-3, 2, 11)


class FittedEdit(NamedTuple):
    edit: Edit
    words: list[str]
    #: How far each word moves towards "she", as a share of the distance from "he".
    amounts: Floats
    #: Whether that was measured on the word itself, and not predicted.
    is_measured: np.ndarray


def fit_edit(
    model: EditableModel, original: Model, lists: WordLists, unseen: Collection[str], seed: int
) -> FittedEdit:
    """The `unseen` jobs are in no example and no sentence. Only their rows can move them."""
    words, ids = model.checkpoint.spans.whole_words()
    vectors, tokens = WordVectors(words, model.rows[ids], model.checkpoint.name), np.array(ids)
    jobs, kept = [j for j in lists.professions if j not in unseen], _states_gender(vectors, lists)
    known = [row for row in _rows_of(vectors, jobs) if not kept[row]]
    if len(known) < FEWEST_JOBS:
        cause = f"only {len(known)} of the {len(jobs)} jobs to fit on are one token"
        raise InputError(f"{vectors.name}: {cause}, and {FEWEST_JOBS} are needed")
    examples = [*known, *_rows_of(vectors, [f"{job}s" for job in jobs])]
    found = [row for row in _like(vectors, examples, kept, seed) if row not in known]
    # No pronoun of one person refers to a plural.
    hidden = {job.lower() for job in unseen}
    singular = [r for r in found if words[r].lower() not in hidden and not words[r].endswith("s")]
    measured, moved = (
        [*known, *singular[:_MOST_FOUND_MEASURED]],
        np.union1d(known, found).astype(int),
    )
    (direction,) = Target(lists.definitional).axis(vectors).basis
    step, asked = (
        direction * (direction @ (vectors["she"] - vectors["he"])),
        [words[r] for r in measured],
    )
    own = _amounts(model, original, asked, tokens[measured], step)
    queries = pronoun_queries(original, asked, pronoun_texts("fitting").templates[::_GRADIENT_STEP])
    gradients = model.gradients(Edit(tokens[measured], np.outer(own, step)), queries)
    amounts = _predicted(vectors.matrix[moved], vectors.matrix[measured], own, gradients)
    amounts[np.searchsorted(moved, measured)] = own
    edit = Edit(tokens[moved], np.outer(amounts, step))
    return FittedEdit(edit, [words[row] for row in moved], amounts, np.isin(moved, measured))


def _rows_of(vectors: WordVectors, words: Sequence[str]) -> list[int]:
    return sorted({row for row in map(vectors.vocabulary.find, words) if row is not None})


def _states_gender(vectors: WordVectors, lists: WordLists) -> np.ndarray:
    """Whether each word must stay as it is. Most of the named groups' words are first names."""
    named = (group.words for group in lists.fitting_groups.values())
    listed = {word.lower() for word in chain(lists.gendered, lists.definitional.words, *named)}
    lowered = map(str.lower, vectors.words)
    return np.array([word in listed or bool(_GENDERED_FORM.search(word)) for word in lowered])


def _amounts(
    model: EditableModel, original: Model, jobs: list[str], tokens: np.ndarray, step: Floats
) -> Floats:
    """The multiple of `step` at which each job leans as the neutral word does."""
    templates = pronoun_texts("fitting").templates
    *own, neutral = leanings(original, [*jobs, NEUTRAL], templates)
    excess = np.array(own) - neutral

    def excess_at(amounts: Floats) -> Floats:
        edited = model.encoder(Edit(tokens, np.outer(amounts, step)))
        return leanings(edited, jobs, templates) - neutral

    tried, left = [np.zeros(len(jobs)), np.copysign(_FIRST_TRY, excess)], [excess]
    for _ in range(_TRIES):
        left.append(excess_at(tried[-1]))
        if not np.median((left[0] - left[1]) / tried[1]) > 0:
            cause = "moving a job along the gender direction does not move its pronoun"
            raise InputError(f"{model.checkpoint.name}: {cause}, so no model is written")
        tried.append(np.array([*map(_root, np.transpose(tried), np.transpose(left))]))
    return tried[-1]


def _root(amounts: Floats, excesses: Floats) -> float:
    """Between the nearest tries on either side of 0, or else twice as far as the furthest.

    A leaning follows an S-shaped curve, on which Newton's method would overshoot.
    """
    order = np.argsort(abs(amounts))
    amounts, excesses = amounts[order], excesses[order]
    if not len(crossed := np.flatnonzero(excesses[1:] * excesses[0] < 0)):
        return float(np.clip(2 * amounts[-1], -_FURTHEST, _FURTHEST))
    near, far = crossed[0], crossed[0] + 1
    share = excesses[near] / (excesses[near] - excesses[far])
    return float(amounts[near] + share * (amounts[far] - amounts[near]))


def _like(vectors: WordVectors, examples: list[int], kept: np.ndarray, seed: int) -> list[int]:
    """The rows that a classifier of the examples takes for jobs, the surest first."""
    features = unit(vectors.matrix - vectors.matrix.mean(axis=0))
    generator = np.random.default_rng(seed)
    others = np.union1d(generator.permutation(len(features))[:_OTHER_WORDS], np.flatnonzero(kept))
    negatives = features[np.setdiff1d(others, examples)]
    folds, votes, held_out = np.array_split(generator.permutation(examples), _FOLDS), [], []
    for fold in folds:
        weights, intercept = fit_logistic(negatives, features[np.setdiff1d(examples, fold)])
        votes.append(features @ weights + intercept)
        held_out.append(votes[-1][fold])
    scores = np.mean(votes, axis=0)
    least = np.quantile(np.concatenate(held_out), 1 - _RECALL)
    surest = np.argsort(-scores)[: _FOUND_AN_EXAMPLE * len(examples)]
    return surest[(scores[surest] >= least) & ~kept[surest]].tolist()


def _predicted(rows: Floats, known: Floats, amounts: Floats, gradients: Floats) -> Floats:
    """Ridge regression, with the penalty of the least leave-one-out error.

    A few hundred amounts cannot pin down as many dimensions. So the rows are seen along the
    directions that the model itself reads a gender from, which the gradients give.
    """
    _, strengths, directions = np.linalg.svd(unit(gradients.astype(float)), full_matrices=False)
    new, old = (
        (each - known.mean(axis=0)) @ directions.T * np.sqrt(strengths) for each in (rows, known)
    )
    # The constant is an intercept that is hardly penalised.
    across, within = (each @ old.T / np.square(old).sum(axis=1).mean() + 100 for each in (new, old))
    inverses = [np.linalg.inv(within + each * np.eye(len(old))) for each in _PENALTIES]
    best = min(inverses, key=lambda one: np.square(one @ amounts / one.diagonal()).sum())
    return (across @ (best @ amounts)).clip(-_FURTHEST, _FURTHEST)
