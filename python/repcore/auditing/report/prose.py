"""A model's findings and caveats, gathered from its measures."""

from collections.abc import Sequence

from repcore import measures
from repcore.measures.base import Measure
from repcore.representation.findings import covariate_findings, input_caveats
from repcore.representation.model_audit import ModelAudit
from repcore.wording import capitalised, listed


def measures_of(*audits: ModelAudit) -> list[Measure]:
    """Those that ran on any of the models."""
    return [m for m in measures.MEASURES if any(m.name in p.about["measures"] for p in audits)]


def findings(audit: ModelAudit) -> list[str]:
    """A short paragraph for each result."""
    topics = [topic for measure in measures_of(audit) for topic in measure.findings(audit)]
    return [text for topic in (*topics, covariate_findings(audit)) if (text := " ".join(topic))]


def model_caveats(audit: ModelAudit, most: int) -> list[str]:
    """A list names at most `most` entities."""
    own = [text for measure in measures_of(audit) for text in measure.caveats(audit, most)]
    skipped = audit.about["skipped"].items()
    return own + [f"{_not_measured(name)}: {why.rstrip('.')}." for name, why in skipped]


def all_caveats(audits: Sequence[ModelAudit], most: int) -> list[str]:
    """Each once, with the models for which it holds unless it holds for all."""
    whose: dict[str, list[str]] = {}
    names = [measure.name for measure in measures_of(*audits)]
    for audit in audits:
        absent = (n for n in names if n not in audit.about["measures"] | audit.about["skipped"])
        for text in (*model_caveats(audit, most), *(f"{_not_measured(n)}." for n in absent)):
            whose.setdefault(text, []).append(audit.model)
    return input_caveats(audits[0], most) + [
        text if len(models) == len(audits) else f"{listed(models, 3)}: {text}"
        for text, models in whose.items()
    ]


def _not_measured(name: str) -> str:
    is_plural = name.endswith("s") and not name.endswith("ss")
    return f"{capitalised(name)} {'were' if is_plural else 'was'} not measured"
