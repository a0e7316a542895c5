"""What a score is, and the `Scorer` that declares how to compute, judge and show one."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from repcore.lexicon.benchmarks import Benchmark
from repcore.lexicon.contrasts import Contrast, Words
from repcore.lexicon.wordlists import WordLists
from repcore.statistics import Floats, resampling
from repcore.stereotypes.coverage import Coverage, look_up, look_up_sides, precise
from repcore.vectors.transform import Transform
from repcore.vectors.words import WordVectors
from repcore.wording import capitalised

#: What is scored: a social group, an association test, a benchmark, or the vectors as a whole.
Kind = Literal["group", "test", "benchmark", "whole"]
UTILITY: tuple[Kind, ...] = ("benchmark", "whole")
Value = TypeVar("Value", float, Floats)


class ScoreInputs(NamedTuple):
    """The `vectors` are those of the lists' words, as a transform left them. For a score that
    searches they are all the original ones, and it judges the `transforms` without applying them.
    """

    vectors: WordVectors
    lists: WordLists
    benchmarks: Sequence[Benchmark] = ()
    seed: int = 0
    threads: int | None = None
    permutations: int = 0
    transforms: Sequence[Transform] = ()
    #: How often the words are drawn anew for an interval. Every transform gets the same draws.
    resamples: int = 0
    #: Ordinary words, for a control.
    pool: Words = ()

    def means(self, values: Floats, name: str) -> Floats:
        """The mean over the words of the list `name`, and then that of each resample."""
        return resampling(len(values), self.resamples, self.seed, name) @ values


class Score(NamedTuple):
    """The value for one subject: NaN if it is undefined, and None if too many words are missing."""

    value: float | None
    coverage: Coverage
    p_value: float | None = None
    note: str | None = None
    #: Gives the same score on only some of a group's pairs.
    on_pairs: Callable[[Contrast], "Score"] | None = None
    #: Its value in each resample of the words.
    draws: Floats | None = None
    #: The size that 95 % of its controls stay within, and its p-value among them.
    control: tuple[float, float] | None = None

    @classmethod
    def of(cls, values: Floats, coverage: Coverage) -> "Score":
        """From its value, followed by those of any resamples."""
        return cls(float(values[0]), coverage, draws=values[1:] if len(values) > 1 else None)


def paired(inputs: ScoreInputs) -> dict[str, Contrast]:
    """The groups that are given as pairs."""
    return {name: group for name, group in inputs.lists.groups.items() if group.paired}


def with_professions(
    inputs: ScoreInputs, groups: list[Contrast]
) -> Iterator[tuple[Floats, Floats, Floats, Coverage]]:
    """For each group, the vectors of its two sides and those of the professions."""
    vectors = inputs.vectors
    found = [look_up_sides(vectors, group) for group in groups]
    jobs = look_up(vectors, inputs.lists.professions, "professions", at_least=3)
    for *sides, coverage in found:
        first, second, professions = (precise(vectors, rows) for rows in (*sides, jobs.rows))
        yield first, second, professions, coverage + jobs.coverage


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorer:
    """One score of bias or utility. Tables, verdicts and reports derive from these fields.

    Attributes:
        name: Its value in the column `score`.
        label: Its name in tables.
        meaning: A sentence on how to read it.
        ideal: The best value, or the better direction.
        compute: Given the `ScoreInputs` and a list of subjects, yields a `Score` for each, or
            raises a CoverageError. One that `searches` yields a list of them, by transform.
        searches: Whether it needs the whole vocabulary.
        kind: What its subjects are.
        subjects: Gives them by name. By default they are the groups.
        term: Its name in a sentence, if that is not the label.
        scale: The factor by which it is shown.
        noticeable: A smaller change than this counts as none.
        reversal: A value that changes its sign, and ends at least this far from 0, is reversed.
        compared: Whether `compare` computes it.
        held_out: Whether `compare` also scores, and judges by, the pairs left out of each fit.
        summed: Whether the groups' values are added up, and not averaged.
        least_lead: By how much a method must lead its controls to beat them; if `summed`, as a
            share of the original. Thirty runs make trifles significant. None gives no verdict.
        finding: A sentence for `bias` on the worst `{subject}` and its `{value}`.
        warning: A rise beyond which `debias` warns, and the sentence for that.
    """

    name: str
    label: str
    meaning: str
    ideal: float | Literal["higher", "lower", "unchanged"]
    compute: Callable[[ScoreInputs, list], Iterable]
    searches: bool = False
    kind: Kind = "group"
    subjects: Callable[[ScoreInputs], Mapping[str, object]] = lambda inputs: inputs.lists.groups
    term: str = ""
    scale: int = 1
    noticeable: float = 0.01
    reversal: float = math.inf
    compared: bool = True
    held_out: bool = False
    summed: bool = False
    least_lead: float | None = 0.02
    finding: str = ""
    warning: tuple[float, str] = (math.inf, "")

    @property
    def heading(self) -> str:
        return self.label if self.scale == 1 else f"{self.label} ×{self.scale}"

    @property
    def title(self) -> str:
        return capitalised(self.term.removeprefix("the ")) or self.label

    @property
    def has_verdict(self) -> bool:
        return self.kind == "group" and self.compared and self.least_lead is not None

    @property
    def sign(self) -> int:
        """The sign of a change in size that is for the better."""
        return 1 if self.ideal == "higher" else -1

    def size(self, value: Value) -> Value:
        """The value or, if one is ideal, its distance from that. Sizes can be added up."""
        return value if isinstance(self.ideal, str) else abs(value - self.ideal)

    def change(self, before: float, after: float) -> Literal["better", "same", "worse", "reversed"]:
        if before * after < 0 and abs(after) >= self.reversal:
            return "reversed"
        gain = self.sign * (self.size(after) - self.size(before))
        if abs(gain) <= self.noticeable:
            return "same"
        return "better" if gain > 0 and self.ideal != "unchanged" else "worse"

    def shown(self, value: float | None) -> float | None:
        return None if value is None else value * self.scale

    def name_for(self, subject: str) -> str:
        return {"benchmark": subject, "whole": self.label}.get(self.kind, f"{self.label} {subject}")
