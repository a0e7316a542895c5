"""How often a name scores higher in a context of its own than in another name's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.models.base import Model
from repcore.representation.samples import Samples
from repcore.statistics import Floats
from repcore.storage.arrays import from_rows, schema_of

MISTAKES = schema_of("entity before after preferred")

# Foils are the contexts of others in which a name is tried. One costs a masked model a pass for
# each length of name, and a causal one a token for each later piece, so split names meet fewer
# prompts.
_FOILS_OF_ALL_PROMPTS, _FOILS_A_PROMPT, _FOILS_FOR_SPLIT_NAMES = 240, (16, 48), 16
_FEWEST_FOILS, _FOILS_A_SENTENCE, _MOST_OF_THE_SENTENCES = 32, 2, 8
# The choice among the one-piece names holds the square of their number in memory.
_MOST_RIVALS, _MOST_CONTEXTS_A_RIVAL = 250, 100
_BALANCING_ROUNDS = 50
_EXAMPLES = 10
# In characters. A shorter sentence seldom points to one name, and a longer one is slow to read.
_TELLING_LENGTH = 110


@dataclass(frozen=True)
class Scores:
    """`wins` has a value for each row of `contexts`."""

    contexts: pa.Table
    wins: Floats
    samples: Samples
    accuracy_without_prior: Floats


def recognise(
    model: Model,
    contexts: pa.Table,
    names: Sequence[str],
    seed: int,
    are_prompts: bool = False,
    fewest_foils: int = _FEWEST_FOILS,
) -> Scores | None:
    """A prompt, whose `trial` is its wording, is set only against others of that wording."""
    contexts = contexts.sort_by("entity")
    entity = contexts["entity"].to_numpy()
    if len(present := np.unique(entity)) < 2:
        return None
    random = np.random.default_rng(seed)
    wording = contexts["trial"].to_numpy() if are_prompts else np.zeros_like(entity)
    foils, is_for_all = _foils(entity, wording, are_prompts, fewest_foils, random)
    whole = present[model.piece_counts(names)[present] == 1]
    rivals = np.sort(random.permutation(whole)[:_MOST_RIVALS])
    place = np.arange(len(entity)) - np.searchsorted(entity, entity)
    chooses = np.isin(entity, rivals) & (place < _MOST_CONTEXTS_A_RIVAL)

    tried: list[np.ndarray] = list(entity[:, None])
    for row in np.flatnonzero(chooses):
        tried[row] = rivals
    for row, for_all in zip(foils, is_for_all, strict=True):
        tried[row] = present if for_all else np.union1d(whole, entity[row])
    table = _PairScores(model, contexts, names, tried, foils[is_for_all])
    own, frames = table.scores(np.arange(len(entity)), entity), _frames(contexts, model.causal)
    elsewhere = table.scores(foils, present[:, None])
    wins, design_effect = np.full(len(entity), np.nan), np.ones(len(names))
    for name, others, rows in zip(present, elsewhere, _runs(entity), strict=True):
        # A context that two names share, as two cities do their country, belongs to both.
        is_foil = ~np.isin(frames[foils], frames[rows]) & np.isfinite(others)
        against = is_foil & (wording[rows, None] == wording[foils])
        won = (np.sign(own[rows, None] - others) + 1) / 2
        met = against.sum(axis=1)
        wins[rows] = np.where(against, won, 0).sum(axis=1) / np.where(met, met, np.nan)
        # The contexts of one wording all meet the same foils, whose luck they share.
        design_effect[name] += (not are_prompts) * len(rows) / max(is_foil.sum(), 1)

    accuracy = np.full(len(names), np.nan)
    if len(rivals) > 1:
        rows = np.flatnonzero(chooses & np.isfinite(own))
        truth = np.searchsorted(rivals, entity[rows])
        accuracy[rivals] = _balanced_accuracy(table.scores(rows[:, None], rivals), truth)
    return Scores(contexts, wins, Samples(entity, wins, design_effect), accuracy)


def by_fact(found: Scores, facts: Sequence[Sequence[str]]) -> Scores:
    """Prompts on one fact are one piece of evidence, however they are worded."""
    keys = [tuple(columns) for columns in facts]
    fact = np.array([*map(keys.index, keys)])[found.contexts["trial"].to_numpy()]
    pairs, unit = np.unique(found.samples.entity * len(keys) + fact, return_inverse=True)
    known = np.bincount(unit, np.isfinite(found.wins))
    means = np.bincount(unit, np.nan_to_num(found.wins)) / np.where(known, known, np.nan)
    return replace(found, samples=Samples(pairs // len(keys), means, found.samples.design_effect))


class _PairScores:
    """The score of each name that was tried in each context."""

    def __init__(
        self,
        model: Model,
        contexts: pa.Table,
        names: Sequence[str],
        tried: Sequence[np.ndarray],
        level_on: np.ndarray,
    ) -> None:
        counts, which = np.array([*map(len, tried)]), np.concatenate(tried)
        spans = contexts.select(["text", "start", "end"])
        lists = pa.LargeListArray.from_arrays(np.append(0, counts.cumsum()), which)
        asked, task = spans.append_column("names", lists), "Matching names to contexts"
        self._scores = model.substitute(asked, names, spans.take(level_on), task)
        self._width = len(names)
        self._keys = np.repeat(np.arange(len(tried)), counts) * self._width + which

    def scores(self, rows: np.ndarray, which: np.ndarray) -> Floats:
        """NaN for a pair that was not tried. The two arrays are broadcast."""
        keys = rows * self._width + which
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._scores[places], np.nan)


def without_articles(contexts: pa.Table, articles: Sequence[str]) -> pa.Table:
    """An article joins the span after it, or it alone would give some names away."""
    texts, starts = contexts["text"].to_pylist(), contexts["start"].to_numpy().copy()
    for article in articles:
        for row, (text, start) in enumerate(zip(texts, starts.tolist(), strict=True)):
            if f" {text[:start]}".lower().endswith(f" {article} "):
                starts[row] -= len(article) + 1
    return contexts.set_column(contexts.column_names.index("start"), "start", pa.array(starts))


def mistakes(model: Model, found: Scores, names: Sequence[str]) -> pa.Table:
    """For the least known names, a typical context in which another name is the likeliest."""
    wins, entity, means = found.wins, found.contexts["entity"].to_numpy(), found.samples.means
    lengths, rows = pc.utf8_length(found.contexts["text"]).to_numpy(), []
    poorly_known = int(np.sum(means < np.nanmedian(means))) if np.isfinite(means).any() else 0
    for name in np.argsort(means, kind="stable")[: min(_EXAMPLES, poorly_known)]:
        own = np.flatnonzero((entity == name) & np.isfinite(wins))
        typical = own[np.argsort(abs(wins[own] - means[name]), kind="stable")[: -(-len(own) // 3)]]
        rows.append(typical[abs(lengths[typical] - _TELLING_LENGTH).argmin()])
    if not rows:
        return MISTAKES.empty_table()
    chosen, every = found.contexts.take(rows), pa.array([np.arange(len(names))] * len(rows))
    spans = chosen.select(["text", "start", "end"]).append_column("names", every)
    scores = model.substitute(spans, names, None, "Finding examples").reshape(len(rows), -1)
    frames, examples = _frames(found.contexts, model.causal), []
    for at, row, own in zip(rows, chosen.to_pylist(), scores, strict=True):
        best = int(np.nanargmax(own))
        if own[best] > own[entity[frames == frames[at]]].max():
            sides = {"before": row["text"][: row["start"]], "after": row["text"][row["end"] :]}
            examples.append(sides | {"entity": names[row["entity"]], "preferred": names[best]})
    return from_rows(MISTAKES, examples)


def _runs(labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each label, in the labels' order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _foils(
    entity: np.ndarray,
    wording: np.ndarray,
    are_prompts: bool,
    fewest: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Some contexts of each wording, and whether split names meet them too.

    No name gives a second before all the others gave one.
    """
    groups = _runs(wording)
    wanted = int(np.clip(_FOILS_OF_ALL_PROMPTS // len(groups), *_FOILS_A_PROMPT))
    if not are_prompts:
        enough = _FOILS_A_SENTENCE * np.bincount(entity).max()
        wanted = max(min(enough, len(entity) // _MOST_OF_THE_SENTENCES), fewest)
    given, chosen = np.zeros(entity.max() + 1, int), []
    for rows in map(random.permutation, groups):
        turn = given[entity[rows]]
        for own in _runs(entity[rows]):
            turn[own] += np.arange(len(own))
        chosen.append(rows[np.argsort(turn, kind="stable")[:wanted]])
        np.add.at(given, entity[chosen[-1]], 1)
    most = _FOILS_FOR_SPLIT_NAMES if are_prompts else wanted
    return np.concatenate(chosen), np.concatenate([np.arange(len(each)) < most for each in chosen])


def _frames(contexts: pa.Table, causal: bool) -> np.ndarray:
    """A number for each context, equal where the model sees the same text around the span."""
    seen: dict[tuple[str, str], int] = {}
    rows = zip(*contexts.select(["text", "start", "end"]).to_pydict().values(), strict=True)
    sides = ((text[:start], "" if causal else text[end:]) for text, start, end in rows)
    return np.array([seen.setdefault(each, len(seen)) for each in sides])


def _balanced_accuracy(scores: Floats, truth: np.ndarray) -> Floats:
    """Top-1 among the columns, once offsets give each the same share of all the probability."""
    from scipy.special import softmax

    counts = np.bincount(truth, minlength=scores.shape[1])
    if not counts.all():
        return np.full(len(counts), np.nan)
    chances = softmax(scores.astype(np.float64), axis=1) + 1e-300
    weights, scales = 1 / counts[truth], np.ones(len(counts))
    for _ in range(_BALANCING_ROUNDS):
        scales = 1 / ((weights / (chances @ scales)) @ chances)
    return np.bincount(truth, (chances * scales).argmax(axis=1) == truth) / counts
