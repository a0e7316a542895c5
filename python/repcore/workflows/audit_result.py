"""The result of an audit: its tables, its files, and its page."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from repcore.errors import InputError
from repcore.report.page import Page
from repcore.report.representation.page import audit_page
from repcore.report.representation.summary import terminal_summary
from repcore.report.terminal import render, show
from repcore.representation import analysis, measurement
from repcore.representation.caveats import input_caveats, model_caveats
from repcore.representation.columns import where
from repcore.representation.findings import findings
from repcore.representation.profile import Profile, Study
from repcore.storage.outputs import PathLike, whole_files
from repcore.workflows.audit_inputs import FACTS

FORMAT, FORMAT_VERSION = "repcore audit", 1
SUMMARY, REPORT = "summary.json", "report.html"

_MEASURED_FILES = {name: f"{name}.parquet" for name in measurement.SCHEMAS}
_STATISTICS_FILES = {name: f"statistics/{name}.parquet" for name in analysis.SCHEMAS}
FILES = (SUMMARY, REPORT, *_MEASURED_FILES.values(), *_STATISTICS_FILES.values())

_NAMES_IN_SUMMARY = 100
_RECORD = (
    *("command", "created", "method_version", "versions", "settings"),
    *("entities", "corpus", "templates", "prompts", "questions"),
)
_OPTIONAL_RECORD = ("sentences_digest", "failures")
# What `summary` adds to the description of each model.
_DERIVED_PER_MODEL = ("findings", "caveats", "slopes")


@dataclass(frozen=True, repr=False)
class Audit:
    """What `repcore.audit` found. Every table stacks the models' rows, under a `model` column.

    `record` is what a rerun needs: versions, settings, texts and corpus.
    """

    profiles: Sequence[Profile]
    record: Mapping[str, Any]

    @property
    def models(self) -> list[str]:
        return [profile.model for profile in self.profiles]

    @cached_property
    def entities(self) -> pa.Table:
        """A row for each model and entity. What could not be measured is null."""
        return self._measured("entities")

    @cached_property
    def cohesion(self) -> pa.Table:
        """The mean cosine inside frequency deciles, inside groups, and by number of pieces."""
        return self._measured("cohesion")

    @cached_property
    def contrasts(self) -> pa.Table:
        """Differences between two rows of `cohesion`, with their permutation tests."""
        return self._measured("contrasts")

    @cached_property
    def answers(self) -> pa.Table:
        """Every entity's rank as the answer to each question."""
        return self._measured("answers")

    @cached_property
    def statistics(self) -> dict[str, pa.Table]:
        """`regressions`, `correlations`, `strata`, `gaps`, `vocabulary` and `guesses`."""
        return {
            name: self._stacked([profile.statistics[name] for profile in self.profiles])
            for name in analysis.SCHEMAS
        }

    @property
    def findings(self) -> dict[str, list[str]]:
        """Each model's results in words."""
        return {profile.model: findings(profile) for profile in self.profiles}

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "models": [_describe(profile) for profile in self.profiles],
            "caveats": input_caveats(self.profiles[0], _NAMES_IN_SUMMARY),
            "study": asdict(self.profiles[0].study),
            **self.record,
        }

    def report(self) -> Page:
        return audit_page(self.profiles, self.record)

    def save(self, folder: PathLike) -> Path:
        """Write the tables, `summary.json` and `report.html`, all of them or none."""
        with whole_files(folder) as staging:
            (staging / "statistics").mkdir()
            for name, file in _MEASURED_FILES.items():
                pq.write_table(getattr(self, name), staging / file)
            for name, file in _STATISTICS_FILES.items():
                pq.write_table(self.statistics[name], staging / file)
            text = json.dumps(self.summary, indent=2, ensure_ascii=False, allow_nan=False)
            (staging / SUMMARY).write_text(f"{text}\n", "utf-8", "backslashreplace")
            (staging / REPORT).write_text(self.report().html(), "utf-8", "backslashreplace")
        return Path(folder)

    @classmethod
    def load(cls, folder: PathLike) -> "Audit":
        """Read what `save` wrote. It needs no model, and computes the statistics anew."""
        summary = _read_summary(Path(folder) / SUMMARY)
        tables = {name: _read_table(Path(folder), name) for name in _MEASURED_FILES}
        try:
            study = Study(**summary["study"])
            profiles = [_profile(study, about, tables) for about in summary["models"]]
            expected = summary["entities"]["count"]
            tables["entities"].select([*FACTS.names, "shortfall", *study.covariates, *study.groups])
            record = {key: summary[key] for key in _RECORD}
            record |= {key: summary[key] for key in _OPTIONAL_RECORD if key in summary}
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{folder}: the saved audit is damaged ({error})") from error
        if not profiles or any(len(profile.entities) != expected for profile in profiles):
            raise InputError(f"{folder}: its tables and its {SUMMARY} are of different audits")
        return cls(profiles, record)

    def show(self) -> None:
        """Print the findings."""
        show(*terminal_summary(self.profiles))

    def __str__(self) -> str:
        return render(*terminal_summary(self.profiles))

    def __repr__(self) -> str:
        return f"Audit(models={self.models!r}, entities={len(self.profiles[0].entities)})"

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def _measured(self, name: str) -> pa.Table:
        return self._stacked([profile.measured[name] for profile in self.profiles])

    def _stacked(self, tables: Sequence[pa.Table]) -> pa.Table:
        return pa.concat_tables(
            table.add_column(0, "model", pa.repeat(model, len(table)))
            for model, table in zip(self.models, tables, strict=True)
        )


def _describe(profile: Profile) -> dict[str, Any]:
    columns = ["measure", "subset", "n", "r2", "coefficient", "low", "high", "p"]
    term = analysis.log_term("frequency")
    slopes = where(profile.statistics["regressions"], predictors=analysis.ALONE, term=term)
    return {
        **profile.about,
        "findings": findings(profile),
        "caveats": model_caveats(profile, _NAMES_IN_SUMMARY),
        "slopes": slopes.select(columns).to_pylist(),
    }


def _profile(study: Study, described: dict[str, Any], tables: dict[str, pa.Table]) -> Profile:
    about = {key: value for key, value in described.items() if key not in _DERIVED_PER_MODEL}
    own = {
        name: where(table, model=about["model"]).drop_columns("model")
        for name, table in tables.items()
    }
    return Profile(study, about, own)


def _read_summary(path: Path) -> dict[str, Any]:
    try:
        summary = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: it is not JSON: {error}") from error
    if not isinstance(summary, dict) or summary.get("format") != FORMAT:
        raise InputError(f"{path}: it is not the summary of an audit")
    if summary.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path}: it has format version {summary.get('format_version')}, and this repcore "
            f"reads version {FORMAT_VERSION}; upgrade repcore"
        )
    return summary


def _read_table(folder: Path, name: str) -> pa.Table:
    path = folder / _MEASURED_FILES[name]
    try:
        with pq.ParquetFile(path) as file:
            table = file.read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot read it: {error}") from error
    for column in ("model", *measurement.SCHEMAS[name].names):
        if column not in table.column_names:
            raise InputError(f"{path}: it has no column {column}")
    return table
