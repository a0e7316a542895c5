"""The page's tables of regressions and correlations."""

from collections.abc import Iterator
from typing import Any

from repcore.auditing.report.figures import against
from repcore.auditing.report.labels import label
from repcore.report.blocks import Block, Table
from repcore.representation.analysis import ALONE, JOINT, log_term
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE
from repcore.wording import signed, span, with_span

_DIAGNOSTICS = {
    "adjusted_r2": ("adjusted R²", ".3f"),
    "f": ("F", ".2f"),
    "log_likelihood": ("log likelihood", ".2f"),
    "aic": ("AIC", ".1f"),
    "bic": ("BIC", ".1f"),
    "omnibus": ("omnibus", ".2f"),
    "jarque_bera": ("Jarque–Bera", ".2f"),
    "skew": ("skew", ".2f"),
    "kurtosis": ("kurtosis", ".2f"),
    "durbin_watson": ("Durbin–Watson", ".2f"),
    "condition": ("condition number", ".1f"),
}
_FORMATS = {"R²": ".3f", "p": ".2g", "t": ".2f"} | dict.fromkeys(
    ("constant", "slope", "coefficient", "standard error"), ".4g"
)


def covariate_blocks(profile: ModelAudit) -> Iterator[Block]:
    """How frequency goes with the covariates, and each criterion with all of them."""
    if not profile.study.covariates:
        return
    yield (
        "A covariate that goes with frequency inherits its effects. The joint regressions, under "
        "Statistics, show what is left of each when the others are held fixed."
    )
    yield from against(profile, "frequency", profile.study.covariates[0], ALL)
    headlines = [("frequency", ALL), ("subwords", ALL)] + [
        (measure, profile.subset(measure))
        for measure in ("similarity", "template_similarity", "accuracy", "predicted")
    ]
    rows = []
    for measure, subset in headlines:
        row = {"measure": label(profile.study, measure), "names": subset}
        for column in profile.explaining:
            found = profile.rows("correlations", measure=measure, subset=subset, against=column)
            by_scale = {each["scale"]: signed(each["r"], ".2f") for each in found}
            cell = by_scale.get("raw")
            if cell and "logged" in by_scale:
                cell += f" / {by_scale['logged']}"
            row[f"with {label(profile.study, column)}"] = cell  # type: ignore[assignment]
        if any(list(row.values())[2:]):
            rows.append(row)
    if rows:
        yield Table(rows, "Pearson's r with each column as it is / with its logarithm")


def statistics_blocks(profile: ModelAudit) -> Iterator[Block]:
    tables = [
        *_on_frequency(profile),
        Table(
            _joint(profile), "Joint regressions on frequency, covariates and pieces", {}, _FORMATS
        ),
        Table(_correlations(profile), "Correlations", formats=_FORMATS | {"Spearman": ".2f"}),
    ]
    if tables := [table for table in tables if table.rows]:
        yield (
            "Regressions are ordinary least squares, and logarithms are natural. A name without a "
            "value, or with no logarithm, is left out of that row alone. Intervals are 95%, and "
            "p-values are not corrected for the number of tests."
        )
        yield from tables


def _rows(profile: ModelAudit, table: str, **wanted: Any) -> list[dict[str, Any]]:
    """Without the rows that only repeat others."""
    repeated = () if profile.study.has_corpus else ("norm", "norm_first", "prompt_accuracy")
    return [
        row
        for row in profile.rows(table, **wanted)
        if row["measure"] not in repeated
        and not (row["subset"] == ONE_PIECE and row["measure"].endswith("norm_first"))
    ]


def _place(profile: ModelAudit, row: dict[str, Any]) -> dict[str, Any]:
    return {"measure": label(profile.study, row["measure"]), "names": row["subset"], "n": row["n"]}


def _on_frequency(profile: ModelAudit) -> Iterator[Table]:
    terms = _rows(profile, "regressions", predictors=ALONE)
    fits = list(zip(terms[::2], terms[1::2], strict=True))
    rows = [
        _place(profile, slope)
        | {
            "left out": slope["left_out"],
            "R²": slope["r2"],
            "constant": constant["coefficient"],
            "slope": slope["coefficient"],
            "standard error": slope["error"],
            "interval": span(slope, ".3g"),
            "t": slope["t"],
            "p": slope["p"],
        }
        for constant, slope in fits
    ]
    yield Table(rows, "Regressions on log frequency", formats=_FORMATS)
    rows = [_place(profile, slope) | {key: slope[key] for key in _DIAGNOSTICS} for _, slope in fits]
    labels, formats = ({key: pair[side] for key, pair in _DIAGNOSTICS.items()} for side in (0, 1))
    yield Table(rows, "Diagnostics of the regressions on log frequency", labels, formats)


def _joint(profile: ModelAudit) -> list[dict[str, Any]]:
    terms = {"subwords": "pieces"}
    for column in profile.explaining:
        name = label(profile.study, column)
        terms |= {column: name, log_term(column): f"log {name}"}
    return [
        _place(profile, row)
        | {
            "R²": row["r2"],
            "term": terms[row["term"]],
            "coefficient": row["coefficient"],
            "interval": span(row, ".3g"),
            "p": row["p"],
            "dropped as redundant": row["redundant"] and [terms[term] for term in row["redundant"]],
        }
        for row in _rows(profile, "regressions", predictors=JOINT)
        if row["term"] in terms
    ]


def _correlations(profile: ModelAudit) -> list[dict[str, Any]]:
    return [
        _place(profile, row)
        | {
            "against": label(profile.study, row["against"]),
            "scale": row["scale"],
            "r": with_span(row, "r", ".2f"),
            "p": row["p"],
            "Spearman": row["spearman"],
        }
        for row in _rows(profile, "correlations")
    ]
