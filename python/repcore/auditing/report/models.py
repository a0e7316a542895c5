"""Several models side by side."""

from collections.abc import Iterator, Sequence
from typing import Any

from repcore.auditing.report.labels import label, precise_form
from repcore.report.blocks import Block, Note, Table
from repcore.representation.comparison import Comparison
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES
from repcore.statistics import QUARTILE_NAMES
from repcore.storage.arrays import where
from repcore.wording import counted, with_span

_CORRELATIONS = ". Each r is with log frequency; that of similarity is over one-piece names"


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    profiles = comparison.profiles
    yield from mean_tables(comparison)
    yield models_table(profiles)
    yield from _quartile_tables(profiles)
    scored = [profile for profile in profiles if profile.accuracy]
    if len({profile.about["kind"] for profile in scored}) > 1:
        yield Note("The accuracy of a causal model is not comparable with a masked model's.")
    if len({profile.about["tokenizer_digest"] for profile in scored}) > 1:
        yield Note("The tokenizers differ, so each model's own one-piece names may differ too.")
    if comparison.similarity:
        yield Note(
            "Cosine scales differ between models, so a lower similarity is not better in itself."
        )


def mean_tables(comparison: Comparison) -> Iterator[Table]:
    """Over all names, and over those that no model splits. A mean over fewer says how many."""
    for subset, members in comparison.subsets.items():
        rows = {profile.model: {"model": _name(profile)} for profile in comparison.profiles}
        means = where(comparison.tables["means"], subset=subset).to_pylist()
        for mean in means:
            cell = with_span(mean, "mean", precise_form(mean["measure"]))
            fewer = f", n\xa0=\xa0{mean['n']:,}" if mean["n"] < members.sum() else ""
            rows[mean["model"]][label(comparison.baseline.study, mean["measure"])] = cell + fewer
        if means:
            names = counted(int(members.sum()), "name")
            whose = f"all {names}" if subset == ALL else f"the {names} that are {subset}"
            yield Table(list(rows.values()), f"Means over {whose}, with 95% intervals")


def models_table(profiles: Sequence[ModelAudit]) -> Table:
    rows = [_overview(profile) for profile in profiles]
    measured = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    return Table(
        [{key: row[key] for key in measured} for row in rows],
        "Each model on its own one-piece names"
        + (_CORRELATIONS if {"pieces r", "similarity r"} & {*measured} else ""),
        formats={"pieces r": ".2f", "similarity r": ".2f"},
    )


def _overview(profile: ModelAudit) -> dict[str, Any]:
    def with_frequency(measure: str | None, subset: str) -> float | None:
        place = {"measure": measure, "subset": subset, "against": "frequency", "scale": "logged"}
        found = profile.row("correlations", **place) if measure else None
        return found["r"] if found else None

    row: dict[str, Any] = {
        "model": _name(profile),
        "one-piece names": int((profile.values("subwords") == 1).sum()),
        "pieces r": with_frequency("subwords", ALL),
        "similarity r": with_frequency(profile.similarity, ONE_PIECE),
    }
    for subset in (ONE_PIECE, SEVERAL_PIECES):
        mean = profile.accuracy and profile.row(
            "strata", measure=profile.accuracy, subset=subset, by=ALL
        )
        row[f"accuracy, {subset}"] = with_span(mean, "mean", ".0%") if mean else None
    return row


def _quartile_tables(profiles: Sequence[ModelAudit]) -> Iterator[Table]:
    for by in profiles[0].explaining:
        rows = []
        for profile in profiles:
            place = {"measure": profile.accuracy, "subset": ONE_PIECE, "by": by}
            if profile.accuracy and (means := profile.rows("strata", **place)):
                cells = {row["group"]: with_span(row, "mean", ".0%") for row in means}
                quartiles = {name: cells.get(group) for group, name in QUARTILE_NAMES.items()}
                count = sum(row["n"] for row in means)
                rows.append({"model": _name(profile), "names": count, **quartiles})
        if rows:
            name = label(profiles[0].study, by)
            yield Table(rows, f"Accuracy of each model's one-piece names, by quartile of {name}")


def _name(profile: ModelAudit) -> str:
    return profile.model + (" (causal)" if profile.about.get("kind") == "causal" else "")
