"""Figures of sentences as tables: of one model, and of one before and after a change."""

import math
from collections.abc import Iterable, Sequence

import pyarrow as pa

from repcore.statistics import Floats, percentile_interval
from repcore.stereotypes.sentences.base import Measured, Model, SentenceTest
from repcore.storage.arrays import Row, from_rows, schema_of

_KEY = ("benchmark metric subject", "items")
SENTENCES = schema_of(*_KEY, "value low high")
_ESTIMATES = ("before", "after", "control", "rise", "above_control")
CHANGES = pa.schema(
    [
        *schema_of(*_KEY, " ".join(f"{name} low_{name} high_{name}" for name in _ESTIMATES)),
        ("change", pa.string()),
        ("beats_control", pa.bool_()),
    ]
)
#: A smaller change than this share of a figure is the rounding of 16 bits.
_NOTICEABLE = 1e-3


def measure_all(tests: Iterable[SentenceTest], model: Model, seed: int) -> list[Measured]:
    return [figure for test in tests for figure in test.measure(model, seed)]


def sentence_table(figures: Iterable[Measured]) -> pa.Table:
    rows = (f._asdict() | percentile_interval(f.values[0], f.values[1:])._asdict() for f in figures)
    return from_rows(SENTENCES, rows)


def change_table(*models: Sequence[Measured]) -> pa.Table:
    """From the figures before, after and of the control. Differences are paired."""
    rows = []
    for old, new, control in zip(*models, strict=True):
        before, after, damaged = old.values, new.values, control.values
        estimates = (before, after, damaged, after - before, after - damaged)
        row: Row = old._asdict()
        for name, values in zip(_ESTIMATES, estimates, strict=True):
            estimate = percentile_interval(values[0], values[1:])
            row |= zip((name, f"low_{name}", f"high_{name}"), estimate, strict=True)
        row["change"] = change = _change(before, after, old.ideal)
        row["beats_control"] = change == _change(damaged, after, old.ideal) == "better"
        rows.append(row)
    return from_rows(CHANGES, rows)


def _change(before: Floats, after: Floats, ideal: float) -> str:
    """It is `same` unless the interval of the move towards the ideal leaves out 0."""
    gains = after - before if math.isinf(ideal) else abs(before - ideal) - abs(after - ideal)
    gain, low, high = percentile_interval(gains[0], gains[1:])
    if abs(gain) <= _NOTICEABLE * abs(before[0]):
        return "same"
    return "better" if low > 0 else "worse" if high < 0 else "same"
