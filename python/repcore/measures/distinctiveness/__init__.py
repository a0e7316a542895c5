"""Distinctiveness: how close is a name's vector to those of the other names?"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.measures.base import Measure, Measurement
from repcore.measures.distinctiveness import prose
from repcore.measures.distinctiveness.cohesion import COHESION, CONTRASTS
from repcore.measures.distinctiveness.geometry import measure_geometry
from repcore.models.base import Capability, Model
from repcore.representation.columns import NUMBERS, WORDS, Column, detail
from repcore.representation.pieces import SHARED
from repcore.representation.stimuli import TRIALS, Stimuli
from repcore.statistics import Floats
from repcore.storage.arrays import floats, from_rows


def _z_margins(raw: str, entities: pa.Table, notes: Mapping[str, int]) -> tuple[Floats, Floats]:
    trials = TRIALS if raw == "similarity" else notes.get("templates_used", 0)
    margin = np.full(len(entities), np.nan)
    if trials > 1 and np.isfinite(floats(entities, f"{raw}_z")).any():
        error = floats(entities, f"{raw}_error") / np.nanstd(floats(entities, raw), ddof=1)
        margin = error * statistics.interval(0, 1, trials - 1).high
    return margin, margin


def _columns(prefix: str, where: str) -> Iterator[Column]:
    """Those of one context. The templates' stand in for the sentences'."""

    def named(name: str, label: str, **settings: object) -> Column:
        stand_in = None if prefix or name.endswith("_first") else f"template_{name}"
        return Column(prefix + name, label, fallback=stand_in, **settings)  # type: ignore[arg-type]

    norm = partial(named, axis="norm of the vector")
    cosine = partial(named, axis="mean cosine to the other names", format=".3f", bounds=(-1, 1))
    criterion = None if prefix else "similarity (among names of as many pieces)"
    yield norm("norm", f"norm{where}", listed=None if prefix else NUMBERS)
    yield norm("norm_first", f"norm{where}, first piece", listed=None)
    yield cosine(
        "similarity",
        f"similarity{where}",
        better="lower",
        scale_varies=True,
        in_shortfall=criterion,
    )
    yield detail(f"{prefix}similarity_error", pa.float64())
    # Over all names, z-scores have a mean of 0 in every model.
    z_score = partial(named, better="lower", subsets=(), compared=[SHARED], listed=None)
    margins = partial(_z_margins, f"{prefix}similarity")
    yield z_score("similarity_z", f"z-score of similarity{where}", margins=margins)
    yield cosine("similarity_first", f"similarity{where}, first piece", listed=None)
    names = pa.list_(pa.string())
    yield named("conflated_with", "conflated with", type=names, subsets=(), listed=WORDS)


class Distinctiveness(Measure):
    name, version, needs = "distinctiveness", 2, frozenset({Capability.EMBED})
    columns = (
        *_columns("", ""),
        *_columns("template_", " in templates"),
        Column("neighbors", "close neighbours", format=".1f", listed=None),
    )
    tables: ClassVar = {"cohesion": COHESION, "contrasts": CONTRASTS}

    def prepare(self, stimuli: Stimuli) -> Stimuli:
        return stimuli.only("frequency", "groups", "templates", "sentences", "seed")

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        geometry = measure_geometry(model, stimuli)
        geometry.tables["cohesion"] = from_rows(COHESION, geometry.cohesion)
        geometry.tables["contrasts"] = from_rows(CONTRASTS, geometry.contrasts)
        return geometry

    findings, section = staticmethod(prose.findings), staticmethod(prose.section)
