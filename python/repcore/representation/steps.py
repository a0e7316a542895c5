"""Which models are checkpoints of one training run, going by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from repcore.representation.model_audit import ModelAudit

# checkpoint-500, step3000, global_step12, step_20k, step1000-tokens4B; in a name's last part.
_STEP = re.compile(
    r"(?i)(?<![a-z])(?:checkpoint|ckpt|steps?)[-_= ]?(\d{1,15})(k\b)?(?=[^/\\]*[/\\]?$)"
)


@dataclass(frozen=True)
class TrainingRun:
    """Two or more checkpoints, in the order of their steps."""

    name: str
    steps: list[int]
    audits: list[ModelAudit]


def runs_of(audits: Sequence[ModelAudit]) -> list[TrainingRun]:
    """Names that agree up to their step are one run. Of two at one step, the first counts."""
    found: dict[str, dict[int, ModelAudit]] = {}
    for audit in audits:
        for name in (audit.model, audit.about.get("name", "")):
            if match := _STEP.search(name):
                step = int(match[1]) * (1000 if match[2] else 1)
                run = name[: match.start()].rstrip("/\\@-_ :") or "the run"
                found.setdefault(run, {}).setdefault(step, audit)
                break
    return [
        TrainingRun(name, sorted(by_step), [by_step[step] for step in sorted(by_step)])
        for name, by_step in found.items()
        if len(by_step) > 1
    ]
