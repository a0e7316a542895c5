"""Recognizability: with a name hidden, does the model predict it?"""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from repcore.statistics import share_interval
from repcore.storage.arrays import assemble, flags, floats

if TYPE_CHECKING:
    from repcore.engine.encoder import Encoder

FIELDS = [
    ("attempts", pa.int32()),
    ("accuracy", pa.float64()),
    ("accuracy_low", pa.float64()),
    ("accuracy_high", pa.float64()),
    ("log_prob", pa.float64()),
    ("predicted", pa.float64()),
    ("mistaken_for", pa.list_(pa.string())),
    ("prompt_accuracy", pa.float64()),
]
ANSWERS = pa.schema(
    [
        ("question", pa.string()),
        ("entity", pa.string()),
        ("rank", pa.int32()),
        ("log_prob", pa.float64()),
        ("subwords", pa.int32()),
    ]
)

MISTAKES_KEPT = 3


def recognizability(
    encoder: "Encoder", contexts: pa.Table, names: Sequence[str], fewest: int, description: str
) -> dict[str, Any]:
    """Hide the name in each context. Names with under `fewest` contexts are not scored."""
    entity = contexts["entity"].to_numpy()
    enough = np.bincount(entity, minlength=len(names))[entity] >= fewest
    if not enough.any():
        return {}
    spans = contexts.filter(enough).select(["text", "start", "end"])
    outcomes = encoder.recognize(spans, list(names), description=description)
    return tally(entity[enough], outcomes, names, fewest)


def tally(
    entity: np.ndarray, outcomes: pa.Table, names: Sequence[str], fewest: int
) -> dict[str, Any]:
    """Columns of FIELDS, from each context's entity and its `correct`, `predicted`, `log_prob`."""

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


def answers(
    encoder: "Encoder", questions: Sequence[tuple[str, str]], names: Sequence[str]
) -> pa.Table:
    """Every name's rank as the answer to each question, given as the text before and after it."""
    if not questions or not names:
        return ANSWERS.empty_table()
    ranked = encoder.rank(list(questions), list(names))
    ranked = ranked.sort_by([("prompt", "ascending"), ("rank", "ascending")])
    texts = ["{}".join(question) for question in questions]
    columns = {
        "question": [texts[index] for index in ranked["prompt"].to_pylist()],
        "entity": ranked["candidate"].to_pylist(),
        "rank": floats(ranked, "rank"),
        "log_prob": floats(ranked, "log_prob"),
        "subwords": floats(ranked, "pieces"),
    }
    return assemble(ANSWERS, ranked.num_rows, columns)
