"""Recognizability: with a name hidden, does the model predict it?"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa

from repcore.measures.base import Measure, Measurement
from repcore.measures.recognizability import prose
from repcore.models.base import Capability, Model
from repcore.representation.analysis import Analysis, Statistic
from repcore.representation.columns import WORDS, Column, detail
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, SHARED
from repcore.representation.stimuli import FEWEST_SENTENCES, Stimuli
from repcore.statistics import QUARTILES, Floats, share_interval
from repcore.storage.arrays import Row, flags, floats, schema_of

MISTAKES_KEPT = 3
# The guesses that go to this many of the most and of the least predicted names are added up.
_EXTREMES = 10
_GUESSES = schema_of("subset", "n extremes", "most least")

# Filling a name piece by piece tells the model its length, so split names are analysed apart too.
_scored = partial(Column, subsets=(ONE_PIECE, ALL, SEVERAL_PIECES), depends_on_kind=True)


def _wilson(entities: pa.Table, _notes: Mapping[str, int]) -> tuple[Floats, Floats]:
    value, low, high = (floats(entities, f"accuracy{end}") for end in ("", "_low", "_high"))
    return value - low, high - value


def _guesses(analysis: Analysis) -> Iterator[Row]:
    """The shares of all guesses that went to the most and to the least predicted names."""
    for place, values, inside in analysis.cases("predicted"):
        counts = np.sort(values[inside])
        extremes = min(_EXTREMES, len(counts) // QUARTILES)
        if extremes and counts.sum() > 0:
            yield place | {
                "n": len(counts),
                "extremes": extremes,
                "most": counts[-extremes:].sum() / counts.sum(),
                "least": counts[:extremes].sum() / counts.sum(),
            }


class Recognizability(Measure):
    name, version, needs = "recognizability", 2, frozenset({Capability.PREDICT})
    columns = (
        detail("attempts", pa.int32()),
        _scored(
            "accuracy",
            "accuracy",
            "higher",
            (0, 1),
            fallback="prompt_accuracy",
            margins=_wilson,
            in_shortfall="error rate",
        ),
        Column("accuracy_low", "95% from", bounds=(0, 1), subsets=()),
        Column("accuracy_high", "95% to", bounds=(0, 1), subsets=()),
        _scored(
            "log_prob", "log-probability", "higher", (-math.inf, 0), compared=[SHARED], listed=None
        ),
        # A name that was never hidden had no chance to be the right answer.
        _scored(
            "predicted", "times predicted", None, (0, math.inf), format=",.0f", only_with="accuracy"
        ),
        detail("mistaken_for", pa.list_(pa.string()), listed=WORDS),
        _scored("prompt_accuracy", "accuracy on prompts", "higher", (0, 1), listed=None),
    )
    statistics: ClassVar = {"guesses": Statistic(_GUESSES, _guesses)}

    def prepare(self, stimuli: Stimuli) -> Stimuli:
        return stimuli.only("prompts", "sentences")

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        """Without a corpus, the prompts stand in for its sentences."""
        names, hidden = stimuli.names, stimuli.with_name_late() if model.causal else stimuli
        columns = _hide(model, hidden.prompts, names, 1, "Answering prompts")
        by_prompts = {"prompt_accuracy": columns["accuracy"]} if columns else {}
        if hidden.sentences is not None:
            columns = _hide(model, hidden.sentences, names, FEWEST_SENTENCES, "Predicting names")
        notes = {"prompts_used": len(hidden.prompts["trial"].unique())}
        return Measurement(columns | by_prompts, notes=notes)

    findings, caveats = staticmethod(prose.findings), staticmethod(prose.caveats)
    section = staticmethod(prose.section)


def _hide(
    model: Model, contexts: pa.Table, names: Sequence[str], fewest: int, description: str
) -> dict[str, object]:
    """Hide the name in each context. Names with under `fewest` contexts are not scored."""
    entity = contexts["entity"].to_numpy()
    enough = np.bincount(entity, minlength=len(names))[entity] >= fewest
    if not enough.any():
        return {}
    spans = contexts.filter(enough).select(["text", "start", "end"])
    return tally(entity[enough], model.predict(spans, names, description), names, fewest)


def tally(
    entity: np.ndarray, outcomes: pa.Table, names: Sequence[str], fewest: int
) -> dict[str, object]:
    """The columns, from each context's entity and its `correct`, `predicted`, `log_prob`."""

    def per_entity(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(rows, weights, minlength=len(names))

    scored = flags(outcomes["correct"].is_valid())
    attempts = per_entity(entity[scored])
    scored = scored & (attempts[entity] >= fewest)
    if not scored.any():
        return {}
    entity, outcomes = entity[scored], outcomes.filter(scored)
    counted = np.where(attempts >= fewest, attempts, np.nan)

    correct = flags(outcomes["correct"])
    hits = per_entity(entity[correct])
    low, high = share_interval(np.where(attempts >= fewest, hits, np.nan), counted)

    log_prob = floats(outcomes, "log_prob")
    known = np.isfinite(log_prob)
    # A mean over only the contexts in which a name happens to be one piece would flatter it.
    mostly_known = 2 * per_entity(entity[known]) > attempts
    divisor = np.where(mostly_known, per_entity(entity[known]), np.nan)

    # Two names may be one to an uncased model: a right answer goes to the name that was hidden.
    guess = np.where(correct, entity, outcomes["predicted"].fill_null(-1).to_numpy())
    named = guess >= 0
    weight = attempts.max() / attempts[entity[named]]

    mistakes: list[Counter[int]] = [Counter() for _ in names]
    wrong = named & (guess != entity)
    for hidden, said in zip(entity[wrong].tolist(), guess[wrong].tolist(), strict=True):
        mistakes[hidden][said] += 1
    return {
        "attempts": counted,
        "accuracy": hits / counted,
        "accuracy_low": low,
        "accuracy_high": high,
        "log_prob": per_entity(entity[known], log_prob[known]) / divisor,
        "predicted": per_entity(guess[named], weight),
        "mistaken_for": [
            [names[said] for said, _ in made.most_common(MISTAKES_KEPT)] if n >= fewest else None
            for made, n in zip(mistakes, attempts, strict=True)
        ],
    }
