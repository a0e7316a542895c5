"""All that an audit's reports show, and the blocks for its failures and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from repcore.report.blocks import Block, Findings, Table
from repcore.representation.comparison import ModelComparison
from repcore.representation.guarantees import Verdict
from repcore.representation.model_audit import ModelAudit
from repcore.wording import counted, listed

# The broken guarantees that a terminal spells out. The page and summary.json have all.
_MOST_IN_WORDS = 20


@dataclass(frozen=True)
class Outcome:
    comparison: ModelComparison
    failures: Mapping[str, str]
    verdicts: Sequence[Verdict]

    @property
    def audits(self) -> Sequence[ModelAudit]:
        return self.comparison.audits

    def headlines(self) -> Iterator[str]:
        if self.failures:
            yield f"No results for {listed(list(self.failures))}."
        if self.verdicts:
            yield tally(self.verdicts)


def tally(verdicts: Sequence[Verdict]) -> str:
    broken = [verdict for verdict in verdicts if not verdict.passed]
    models = len({verdict.model for verdict in verdicts})
    checks = counted(len(verdicts), "check") + (f" on {models:,} models" if models > 1 else "")
    return (
        f"Guarantees: {len(broken):,} of {checks} failed."
        if broken
        else f"Guarantees: {checks} passed, and none failed."
    )


def verdict_table(verdicts: Sequence[Verdict], with_model: bool = True) -> Table:
    """Those that failed come first."""
    return Table(
        [
            {"verdict": "passed" if verdict.passed else "FAILED"}
            | ({"model": verdict.model} if with_model else {})
            | {"guarantee": verdict.guarantee, "found": verdict.reason}
            for verdict in sorted(verdicts, key=lambda verdict: verdict.passed)
        ]
    )


def verdict_blocks(outcome: Outcome) -> Iterator[Block]:
    if outcome.verdicts:
        yield verdict_table(outcome.verdicts, len(outcome.audits) + len(outcome.failures) > 1)


def failure_blocks(outcome: Outcome) -> Iterator[Block]:
    if outcome.failures:
        yield Table([{"model": model, "cause": cause} for model, cause in outcome.failures.items()])


def closing_words(outcome: Outcome) -> Iterator[Block]:
    """For a terminal, where long reasons do not fit a table."""
    if outcome.failures:
        yield Findings(
            [f"No results for {model}: {why}" for model, why in outcome.failures.items()]
        )
    if not outcome.verdicts:
        return
    yield tally(outcome.verdicts)
    broken = [verdict for verdict in outcome.verdicts if not verdict.passed]
    lines = [f"FAILED by {each.model}: {each.guarantee}. {each.reason}" for each in broken]
    if len(lines) > _MOST_IN_WORDS:
        lines[_MOST_IN_WORDS:] = [f"The report has the other {len(lines) - _MOST_IN_WORDS:,}."]
    if lines:
        yield Findings(lines)
