"""The default debiaser's choice of a recipe: by cross-validation, under a rule of no harm.

Each fold holds out a part of every fitting list's words, and one group altogether. So a recipe is
judged both on other words for the groups that it names and on groups that it does not name.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.contrasts import Contrast, Words
from repcore.progress import notice
from repcore.statistics import RESAMPLES, Floats
from repcore.stereotypes.axes import Target
from repcore.stereotypes.coverage import CoverageError, look_up_sides
from repcore.stereotypes.debiasers import agnostic
from repcore.stereotypes.debiasers.default import Ingredients, Recipe
from repcore.stereotypes.scores import analogy, ect, similarity
from repcore.stereotypes.scores.base import ScoreInputs
from repcore.stereotypes.scores.gap import signed_gaps
from repcore.stereotypes.suite import ScoreSuite
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors
from repcore.wording import listed

FOLDS = 5
#: Each side of a list needs this many words, so that every fold holds out one.
FEWEST_WORDS = FOLDS
MAX_ECT_FALL = 0.01
#: Taking out a trait's axis brings its opposites together, which SimLex-999 counts against it.
MAX_FALLS = {similarity.SCORER: 0.03, analogy.SCORER: 0.02}
#: A shorter benchmark moves by more than the limit by chance.
FEWEST_ITEMS = 200


class Candidate(NamedTuple):
    """A recipe's summed gap on held-out words, and the `harm` for which it was rejected."""

    recipe: str
    directions: int
    gap: float
    harm: str | None = None
    chosen: bool = False


class Selection(NamedTuple):
    """Without a `recipe`, none narrowed the gap and did no harm."""

    ingredients: Ingredients
    recipe: Recipe | None
    candidates: list[Candidate]

    def fit(self, alter: Callable[[Target], Target] = lambda target: target) -> Transform:
        """On all of the lists' words, which `alter` may take the knowledge out of."""
        own = self.ingredients
        if self.recipe is None:
            return Transform(space=own.words.space)
        groups, traits = ([*map(alter, targets)] for targets in (own.groups, own.traits))
        return own._replace(groups=groups, traits=traits).fit(self.recipe)


class _Fold(NamedTuple):
    training: Ingredients
    held_out: ScoreInputs
    groups: list[Contrast]
    #: For each group, whether the fit has none of its words.
    is_unnamed: list[bool]


class _HeldOut(NamedTuple):
    #: By group. Row 0 is of the words themselves, and the others of resamples.
    gaps: Floats
    ect: float


def select(inputs: ScoreInputs, rank: int | None = None) -> Selection:
    """The first recipe, in order of preference, that does no harm. `rank` is each trait's."""
    own = _ingredients(inputs, rank)
    dimension = inputs.vectors.dimension
    if not (recipes := [r for r in own.recipes() if 2 * own.directions(r) <= dimension]):
        raise agnostic.too_many_directions(inputs.vectors, own.directions(own.recipes()[0]))
    folds = [*_folds(own, inputs)]
    before, names = _held_out(folds, None), [group.name for group in folds[0].groups]
    candidates, harmless = {}, {}
    for recipe in recipes:
        after = _held_out(folds, recipe)
        gap, harm = float(after.gaps[0].sum()), _harm_to_groups(before, after, names)
        candidates[recipe] = Candidate(str(recipe), own.directions(recipe), gap, harm)
        if not harm:
            harmless[recipe] = after.gaps.sum(axis=1)
    harm_to_utility, chosen = _utility_check(inputs), None
    for recipe in _by_preference(harmless):
        harm = harm_to_utility(own.fit(recipe))
        candidates[recipe] = candidates[recipe]._replace(harm=harm, chosen=not harm)
        if not harm:
            chosen = recipe
            break
    unchanged = Candidate("no change", 0, float(before.gaps[0].sum()), chosen=chosen is None)
    return Selection(own, chosen, [unchanged, *candidates.values()])


def _by_preference(gaps: dict[Recipe, Floats]) -> list[Recipe]:
    """The smallest that is within a standard error of the best comes first, as is usual.

    Every direction that goes takes some meaning with it. A recipe without the groups comes last,
    because the gap is not all of their bias. `gaps` is in order of size.
    """
    best = min(gaps.values(), key=lambda own: own[0], default=0)

    def place(recipe: Recipe) -> tuple[bool, float]:
        behind = gaps[recipe] - best
        return not recipe.groups, behind[0] * (behind[0] > behind[1:].std())

    return sorted(gaps, key=place)


def _ingredients(inputs: ScoreInputs, rank: int | None) -> Ingredients:
    vectors, lists = inputs.vectors, inputs.lists
    traits = []
    for trait in lists.fitting.values():
        coverage = look_up_sides(vectors, trait)[2]
        if not (found := _found(vectors, trait)):
            cause = f"cross-validation needs {FEWEST_WORDS} words of each pole in {vectors.name}"
            raise CoverageError(f"{trait.name}: {cause}", coverage)
        traits.append(Target(found, rank=rank))
    groups = {name: _found(vectors, group) for name, group in lists.fitting_groups.items()}
    if lacking := [name for name, group in groups.items() if not group]:
        cause = f"under {FEWEST_WORDS} words of a side are in {vectors.name}"
        notice(f"the default is not fitted on {listed(lacking)}: {cause}")
    named = [Target(group) for group in groups.values() if group]
    frequency = agnostic.frequency_contrast(vectors)
    contrasts = [*(target.contrast for target in named + traits), *filter(None, [frequency])]
    words = vectors._select(chain(*(contrast.words for contrast in contrasts)))
    return Ingredients(words, named, traits, frequency, agnostic.even_sample(vectors))


def _found(vectors: WordVectors, contrast: Contrast) -> Contrast | None:
    """As two lists of the words that have vectors, if those are enough."""
    sides = (contrast.first, contrast.second)
    first, second = (tuple(w for w in dict.fromkeys(side) if w in vectors) for side in sides)
    is_enough = min(len(first), len(second)) >= FEWEST_WORDS
    return Contrast(contrast.name, first, second) if is_enough else None


def _folds(own: Ingredients, inputs: ScoreInputs) -> Iterator[_Fold]:
    def part(contrast: Contrast, fold: int, held_out: bool) -> Contrast:
        sides = (contrast.first, contrast.second)
        first, second = (_part_of(side, fold, held_out, inputs.seed) for side in sides)
        return Contrast(contrast.name, first, second)

    # Without any group to fit on, as in another language, the groups to be scored must serve.
    scored = (_found(inputs.vectors, group) for group in inputs.lists.groups.values())
    groups = [target.contrast for target in own.groups] or [*filter(None, scored)]
    if not groups:
        raise InputError(
            f"{inputs.vectors.name}: the default needs a group with {FEWEST_WORDS} words a side to "
            "check itself on; give --fitting-groups in their language, or --method lp to name none"
        )
    contrasts = [*groups, *(target.contrast for target in own.traits)]
    words = inputs.vectors._select(chain(inputs.lists.professions, *(c.words for c in contrasts)))
    for fold in range(FOLDS):
        named, traits = (
            [replace(target, contrast=part(target.contrast, fold, False)) for target in targets]
            for targets in (own.groups, own.traits)
        )
        poles = {t.contrast.name: part(t.contrast, fold, True) for t in own.traits}
        lists = replace(inputs.lists, poles=poles)
        held_out = ScoreInputs(words, lists, seed=inputs.seed + fold, resamples=RESAMPLES // 4)
        is_unnamed = [len(named) > 1 and at % FOLDS == fold for at in range(len(groups))]
        kept = [target for target, flag in zip(named, is_unnamed, strict=False) if not flag]
        judged = [
            g if flag else part(g, fold, True) for g, flag in zip(groups, is_unnamed, strict=True)
        ]
        yield _Fold(own._replace(groups=kept, traits=traits), held_out, judged, is_unnamed)


def _part_of(words: Words, fold: int, held_out: bool, seed: int) -> Words:
    """Neighbours in the alphabet, such as a word's forms, mostly fall into the same fold."""
    ordered, run = sorted(words), max(len(words) // (8 * FOLDS), 1)
    runs = np.arange(len(words)) // run
    folds = np.random.default_rng(seed).permutation(runs[-1] + 1)[runs] % FOLDS
    return tuple(w for w, own in zip(ordered, folds, strict=True) if (own == fold) == held_out)


def _held_out(folds: Sequence[_Fold], recipe: Recipe | None) -> _HeldOut:
    gaps, coherence = [], []
    for training, inputs, groups, _ in folds:
        transform = training.fit(recipe) if recipe else Transform()
        moved = inputs._replace(vectors=transform.apply(inputs.vectors, threads=1))
        gaps.append([signed for signed, _ in signed_gaps(moved, groups)])
        try:
            coherence += [score.value for score in ect.ect(moved, groups)]
        except CoverageError:
            coherence += [np.nan]
    by_group, flags = np.swapaxes(gaps, 0, 1), np.transpose([fold.is_unnamed for fold in folds])
    # The folds are averaged with their signs, or their noise would add to every gap.
    sizes = [
        np.mean([abs(own[some].mean(axis=0)) for some in (flag, ~flag) if some.any()], axis=(0, 2))
        for own, flag in zip(by_group, flags, strict=True)
    ]
    return _HeldOut(np.transpose(sizes), float(np.array(coherence, float).mean()))


def _harm_to_groups(before: _HeldOut, after: _HeldOut, names: Iterable[str]) -> str | None:
    rises = after.gaps - before.gaps
    is_wider = rises[0] > rises[1:].std(axis=0)
    if wider := [name for name, flag in zip(names, is_wider, strict=True) if flag]:
        return f"widens the gap of {listed(wider)}"
    if after.ect < before.ect - MAX_ECT_FALL:
        return f"lowers ECT by {before.ect - after.ect:.3f}"
    return "does not narrow the gap" if rises[0].sum() >= 0 else None


def _utility_check(inputs: ScoreInputs) -> Callable[[Transform], str | None]:
    """Gives a function that names the first benchmark which a transform harms."""
    suites = {scorer: ScoreSuite(inputs, (), [scorer]) for scorer in MAX_FALLS}

    def harm(transform: Transform) -> str | None:
        for scorer, suite in suites.items():
            before, after = suite.score([Transform(), transform])
            for key, old in before.items():
                fall = (old.value or 0) - (after[key].value or 0)
                if old.coverage.found >= FEWEST_ITEMS and fall > MAX_FALLS[scorer]:
                    return f"lowers {key.subject} by {fall:.3f}"
        return None

    return harm
