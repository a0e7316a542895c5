"""Every method and its controls, fitted on repeated samples of the pairs, and scored."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast
from repcore.progress import notice, progress
from repcore.stereotypes.axes import Target
from repcore.stereotypes.coverage import CoverageError, look_up
from repcore.stereotypes.scores import scorers
from repcore.stereotypes.scores.base import ScoreInputs
from repcore.stereotypes.selection import select
from repcore.stereotypes.suite import ScoreKey, Scores, ScoreSuite
from repcore.stereotypes.treatments import (
    DEFAULT,
    ORIGINAL,
    SHUFFLED_DEFAULT,
    Treatment,
    methods,
    split_pairs,
)
from repcore.storage.files import batched
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors

#: Searches of the vocabulary take nearly all the time, and controls get them in this many runs.
CONTROL_SEARCHES = 10
#: The transforms that share one pass over the vocabulary.
_BATCH = 64


class Outcomes(NamedTuple):
    #: The values of each treatment's scores, by run.
    values: dict[Treatment, dict[ScoreKey, dict[int, float]]]
    coverage: dict[ScoreKey, float]
    lacking: Scores


class _Fitted(NamedTuple):
    treatment: Treatment
    transform: Transform
    runs: Sequence[int]


def run_comparison(inputs: ScoreInputs, runs: int, centred: bool) -> Outcomes:
    """Within a run all treatments get the same samples, so their differences are paired."""
    vectors, lists = inputs.vectors, inputs.lists
    seen = {w for each in (*lists.traits.values(), *lists.fitting.values()) for w in each.words}
    suite = ScoreSuite(inputs, seen, [scorer for scorer in scorers().values() if scorer.compared])
    suite.require_bias()
    groups, traits = (_usable(vectors, kind.values()) for kind in (lists.groups, lists.traits))
    if shared := groups.keys() & traits.keys():
        raise InputError(f"{min(shared)!r} names both a group and a trait; rename one")
    if not (tried := methods(list(groups), list(traits))):
        raise CoverageError(f"{vectors.name}: it has too little of every list of pairs to fit on")
    fits = [_Fitted(ORIGINAL, Transform(), range(runs))]
    try:
        selection = select(inputs)
        fits.append(_Fitted(DEFAULT, selection.fit(), range(runs)))
    except InputError as error:
        notice(f"the default is left out: {error}")
    controls = (c for each in (*tried, *(fit.treatment for fit in fits)) for c in each.controls())
    sampled = [*tried, *dict.fromkeys(controls)]

    def generator(run: int, name: object) -> np.random.Generator:
        """Seeded by name, so that adding a group changes no other group's samples."""
        return np.random.default_rng([inputs.seed, run, zlib.crc32(str(name).encode())])

    held_out = []
    for run in range(runs):
        splits = {n: split_pairs(c, generator(run, n)) for n, c in (groups | traits).items()}
        samples = {n: Target.of(s[0], lists if n == "gender" else None) for n, s in splits.items()}
        held_out.append({name: splits[name][1] for name in groups})
        for each in sampled:
            if each == SHUFFLED_DEFAULT:
                shuffled = selection.fit(partial(Target.shuffled, generator=generator(run, each)))
                fits.append(_Fitted(each, shuffled, [run]))
                continue
            targets = each.targets(vectors, samples, generator(run, each))
            targets = [replace(target, centred=centred) for target in targets]
            fits.append(_Fitted(each, each.debiaser.fit_all(vectors, targets), [run]))
    return _score(suite, fits, held_out)


def _usable(vectors: WordVectors, contrasts: Iterable[Contrast]) -> dict[str, Contrast]:
    """The lists of pairs that can be sampled, each cut down to its distinct pairs that are here."""
    usable = {}
    for contrast in (contrast for contrast in contrasts if contrast.paired):
        pairs = list(dict.fromkeys(contrast.pairs))
        try:
            found = look_up(vectors, pairs, contrast.name, at_least=3)
        except CoverageError as error:
            notice(f"no axis is fitted for {error}")
            continue
        usable[contrast.name] = Contrast.of_pairs(contrast.name, (pairs[at] for at in found.places))
    return usable


def _score(suite: ScoreSuite, fits: list[_Fitted], held_out: list[dict[str, Contrast]]) -> Outcomes:
    outcomes = Outcomes({fit.treatment: defaultdict(dict) for fit in fits}, {}, suite.lacking)

    def add(fit: _Fitted, scores: Scores) -> None:
        for run in fit.runs:
            on_rest = {
                key._replace(held_out=True): score.on_pairs(held_out[run][key.subject])
                for key, score in scores.items()
                if score.on_pairs and key.subject in held_out[run]
            }
            for key, score in (scores | on_rest).items():
                outcomes.coverage.setdefault(key, score.coverage.share)
                if score.value is not None and math.isfinite(score.value):
                    outcomes.values[fit.treatment][key][run] = score.value

    def is_searched(fit: _Fitted) -> bool:
        # An oblique transform cannot share a pass over the vocabulary, so it gets only one.
        runs = 1 if fit.transform._is_oblique else fit.treatment.control and CONTROL_SEARCHES
        return not runs or fit.runs[0] < runs

    searched = [*filter(is_searched, fits)]
    with progress("comparing", len(searched), "transforms") as advance:
        for batch in batched(searched, _BATCH):
            for fit, scores in zip(batch, suite.search([f.transform for f in batch]), strict=True):
                add(fit, scores)
            advance(len(batch))
    with progress("scoring word lists", len(fits), "transforms") as advance:
        for fit in fits:
            add(fit, suite.score_lists(fit.transform))
            advance(1)
    return outcomes
