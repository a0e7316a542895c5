"""Every method and its controls, fitted on repeated samples of the pairs, and scored."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.benchmarks import Benchmark
from repcore.lexicon.contrasts import Contrast
from repcore.lexicon.wordlists import WordLists
from repcore.progress import notice, progress
from repcore.stereotypes.battery import Battery
from repcore.stereotypes.coverage import CoverageError, look_up
from repcore.stereotypes.default import fit_default
from repcore.stereotypes.scores import Score, ect
from repcore.stereotypes.searches import Quiz, take_quizzes
from repcore.stereotypes.treatments import DEFAULT, ORIGINAL, Treatment, methods, split_pairs
from repcore.storage.files import batched
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors

RUNS = 30
MAX_RUNS = 1_000
#: Searches of the vocabulary take nearly all the time, and controls get them in this many runs.
CONTROL_SEARCHES = 10

#: The transforms that share one pass over the vocabulary.
_BATCH = 64


class Measure(NamedTuple):
    score: str
    subject: str
    #: Whether only the pairs that the run's sample left out were scored.
    held_out: bool = False


@dataclass
class Outcomes:
    """The values of each treatment's measures, by run."""

    values: dict[Treatment, dict[Measure, dict[int, float]]]
    coverage: dict[Measure, float] = field(default_factory=dict)
    lacking: Sequence[Score] = ()

    def add(self, treatment: Treatment, run: int, score: Score, held_out: bool = False) -> None:
        measure = Measure(score.score, score.subject, held_out)
        self.coverage.setdefault(measure, score.coverage.share)
        if score.value is not None:
            self.values[treatment][measure][run] = score.value


@dataclass(frozen=True)
class _Trial:
    treatment: Treatment
    transform: Transform
    runs: Sequence[int]


def check_runs(runs: int) -> None:
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"runs must be between 1 and {MAX_RUNS:,}, not {runs}")


def run_comparison(
    vectors: WordVectors,
    lists: WordLists,
    benchmarks: Sequence[Benchmark] = (),
    *,
    runs: int = RUNS,
    seed: int = 0,
    centred: bool = False,
    threads: int | None = None,
) -> Outcomes:
    """Within a run all treatments get the same samples, so their differences are paired."""
    check_runs(runs)
    fitted_on = [*lists.traits.values(), *lists.fitting.values()]
    seen = {word for contrast in fitted_on for word in contrast.words}
    battery = Battery(vectors, lists, benchmarks, seen=seen, threads=threads)
    battery.require_bias()
    groups, traits = (_usable(vectors, [*kind.values()]) for kind in (lists.groups, lists.traits))
    if shared := groups.keys() & traits.keys():
        raise InputError(f"{min(shared)!r} names both a group and a trait; rename one")
    if not (tried := methods(list(groups), list(traits))):
        raise CoverageError(f"{vectors.name}: it has too little of every list of pairs to fit on")
    fixed = {ORIGINAL: Transform()}
    try:
        fixed[DEFAULT] = fit_default(vectors, lists)
    except CoverageError as error:
        notice(f"the default is left out: {error}")
    controls = (control for method in (*tried, *list(fixed)[1:]) for control in method.controls())
    sampled = [*tried, *dict.fromkeys(controls)]

    def generator(run: int, name: object) -> np.random.Generator:
        """Seeded by name, so that adding a group changes no other group's samples."""
        return np.random.default_rng([seed, run, zlib.crc32(str(name).encode())])

    trials = [_Trial(treatment, transform, range(runs)) for treatment, transform in fixed.items()]
    held_out = []
    for run in range(runs):
        splits = {n: split_pairs(c, generator(run, n)) for n, c in (groups | traits).items()}
        samples = {name: sample for name, (sample, _) in splits.items()}
        held_out.append({name: splits[name][1] for name in groups})
        for treatment in sampled:
            draws = generator(run, treatment)
            transform = treatment.fit(vectors, lists, samples, draws, centred=centred)
            trials.append(_Trial(treatment, transform, [run]))
    outcomes = Outcomes({one: defaultdict(dict) for one in (*fixed, *sampled)}, {}, battery.lacking)
    searched = [t for t in trials if not t.treatment.control or t.runs[0] < CONTROL_SEARCHES]
    with progress("comparing", len(searched), "transforms") as advance:
        _score_searches(battery, searched, held_out, outcomes, advance, threads)
    with progress("scoring word lists", len(trials), "transforms") as advance:
        for trial in trials:
            _score_lists(battery, trial, held_out, outcomes)
            advance(1)
    return outcomes


def _usable(vectors: WordVectors, contrasts: list[Contrast]) -> dict[str, Contrast]:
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


def _score_lists(
    battery: Battery, trial: _Trial, held_out: list[dict[str, Contrast]], outcomes: Outcomes
) -> None:
    moved = battery.moved(trial.transform)
    scores = battery.score_listed(moved)
    with_ect = {score.subject for score in scores if score.score == "ect"}
    for run in trial.runs:
        for score in scores:
            outcomes.add(trial.treatment, run, score)
        for name, rest in held_out[run].items():
            if name in with_ect:
                score = ect(moved, rest, battery.lists.professions)
                outcomes.add(trial.treatment, run, score, held_out=True)


def _score_searches(
    battery: Battery,
    trials: list[_Trial],
    held_out: list[dict[str, Contrast]],
    outcomes: Outcomes,
    advance: Callable[[float], None],
    threads: int | None,
) -> None:
    vectors = battery.vectors
    for batch in batched(trials, _BATCH):
        transforms = [trial.transform for trial in batch]
        marks = take_quizzes(vectors, battery.quizzes, transforms, threads=threads)
        for trial, mean, *rights in zip(
            batch, battery.mean_cosines(transforms), *marks, strict=True
        ):
            for run in trial.runs:
                outcomes.add(trial.treatment, run, mean)
                for quiz, right in zip(battery.quizzes, rights, strict=True):
                    outcomes.add(trial.treatment, run, quiz.marked(right))
                    if quiz.score == "eqt" and (rest := held_out[run].get(quiz.subject)):
                        score = quiz.marked(right[_asks_about(vectors, quiz, rest)])
                        outcomes.add(trial.treatment, run, score, held_out=True)
        advance(len(batch))


def _asks_about(vectors: WordVectors, quiz: Quiz, pairs: Contrast) -> np.ndarray:
    key = np.array([len(vectors), 1])
    return np.isin(
        quiz.questions[:, :2] @ key, look_up(vectors, pairs.pairs, pairs.name).rows @ key
    )
