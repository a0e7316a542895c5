"""What a repair changed, as a pure function of its held-out answers."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.measures.recognizability import tally
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES
from repcore.representation.samples import Samples
from repcore.statistics import QUARTILES, Estimate, interval, quantile_bins
from repcore.storage.arrays import Row, flags, floats, from_rows, schema_of, where

BEFORE, CONTROL, AFTER = MODELS = ("before", "control", "after")
ACCURACY, LOSS, SHARE = "accuracy", "loss", "share of predictions"
RECOGNITION = "recognition"
ORDINARY, NATURAL, RIVALS = "ordinary words", "natural text", "rival names"
ELSEWHERE = "in other sentences"
WITH_NEW_TOKEN, WITH_CHOSEN = "in sentences with a new token", "in sentences with a chosen name"
# The ways to divide or weigh names, beside the quartiles of a column.
EQUALLY, BY_FREQUENCY, CHOSEN, OTHERS = "all", "weighted by frequency", "chosen", "others"

ENTITIES = pa.schema(
    [
        ("entity", pa.string()),
        ("chosen", pa.bool_()),
        ("frequency", pa.float64()),
        *((f"{side}_sentences", pa.int32()) for side in ("training", "test")),
        *((f"subwords_{model}", pa.int32()) for model in (BEFORE, AFTER)),
        *((f"norm_{model}", pa.float64()) for model in (BEFORE, AFTER)),
        *((f"{name}_{m}", pa.float64()) for name in ("accuracy", "predicted") for m in MODELS),
        *((f"{RECOGNITION}_{model}", pa.float64()) for model in MODELS),
    ]
)
WORDS = pa.schema(
    [
        *((name, pa.string()) for name in ("context", "word", "text", "document")),
        *((f"correct_{model}", pa.bool_()) for model in MODELS),
        *((f"log_prob_{model}", pa.float64()) for model in MODELS),
    ]
)
_VALUES = (*MODELS, "change", "control_change", "over_control")
_WITH_ENDS = " ".join(f"{value} {value}_low {value}_high" for value in _VALUES)
EFFECTS = schema_of("measure subset quartiles_of group", "names answers", _WITH_ENDS)


def entity_results(sentences: pa.Table, names: Sequence[str]) -> dict[str, object]:
    """Each name's `accuracy`, `predicted` and `recognition` under each model, as in an audit."""
    entity = _places(sentences["entity"], names)
    columns: dict[str, object] = {"test_sentences": np.bincount(entity, minlength=len(names))}
    for model in MODELS:
        outcomes = {key: sentences[f"{key}_{model}"] for key in ("correct", "log_prob")}
        outcomes["predicted"] = _places(sentences[f"predicted_{model}"], names)
        found = tally(entity, pa.table(outcomes), names, fewest=1)
        columns |= {f"{key}_{model}": found[key] for key in ("accuracy", "predicted")}
        wins = floats(sentences, f"{RECOGNITION}_{model}")
        columns[f"{RECOGNITION}_{model}"] = Samples(entity, wins, np.ones(len(names))).means
    return columns


def effects(
    entities: pa.Table, sentences: pa.Table, words: pa.Table, explaining: Sequence[str]
) -> pa.Table:
    """A row for each measure and group. `explaining` names the columns to take quartiles of."""
    rows = [*_of_names(entities, sentences, explaining)]
    for context in pc.unique(words["context"]).to_pylist():
        some = where(words, context=context)
        subset, group = (context, EQUALLY) if context in (NATURAL, RIVALS) else (ORDINARY, context)
        place = {"subset": subset, "group": group}
        rows += [place | row for row in _accuracy_and_loss(some, np.ones(len(some)))]
    return from_rows(EFFECTS, rows)


def without_control(table: pa.Table, keep: Collection[str]) -> pa.Table:
    """Nulls for a control that could not be fitted. `keep` has the user's own columns."""
    for place, field in enumerate(table.schema):
        if CONTROL in field.name and field.name not in keep:
            table = table.set_column(place, field, pa.nulls(len(table), field.type))
    return table


def _of_names(entities: pa.Table, sentences: pa.Table, explaining: Sequence[str]) -> Iterator[Row]:
    names = entities["entity"].to_pylist()
    entity = _places(sentences["entity"], names)
    asked = np.bincount(entity, minlength=len(names))
    one_piece, chosen = floats(entities, "subwords_before") == 1, flags(entities["chosen"])
    subsets = {ALL: asked > 0, ONE_PIECE: one_piece, SEVERAL_PIECES: ~one_piece}
    said = {model: _places(sentences[f"predicted_{model}"], names) for model in MODELS}
    wins = {model: floats(sentences, f"{RECOGNITION}_{model}") for model in MODELS}
    for subset, members in subsets.items():
        members = members & (asked > 0)
        if subset != ALL and members.sum() in (0, subsets[ALL].sum()):
            continue
        groups: dict[tuple[str | None, str], np.ndarray] = {
            (None, EQUALLY): members,
            (None, BY_FREQUENCY): members * np.nan_to_num(floats(entities, "frequency")),
        }
        if not chosen.all():
            groups |= {(None, CHOSEN): members & chosen, (None, OTHERS): members & ~chosen}
        for column in explaining:
            bins = quantile_bins(np.where(members, floats(entities, column), np.nan), QUARTILES)
            if len(np.unique(bins[bins > 0])) == QUARTILES:
                groups |= {(column, str(n)): bins == n for n in range(1, QUARTILES + 1)}
        for (divider, group), weights in groups.items():
            if not weights.any():
                continue
            place: Row = {"subset": subset, "quartiles_of": divider, "group": group}
            place |= {"names": np.count_nonzero(weights)}
            per_answer = weights[entity] / asked[entity]
            yield from (place | row for row in _accuracy_and_loss(sentences, per_answer))
            yield from (place | row for row in _means(RECOGNITION, sentences, wins, per_answer))
            if group in (CHOSEN, OTHERS):
                values = {model: weights[guess] * 1.0 for model, guess in said.items()}
                counted = {m: members[entity] & members[g] & (g >= 0) for m, g in said.items()}
                shares = {model: counted[model] / asked[entity] for model in MODELS}
                yield from (place | row for row in _compared(SHARE, sentences, values, shares))


def _accuracy_and_loss(answers: pa.Table, weights: np.ndarray) -> Iterator[Row]:
    hits = {model: flags(answers[f"correct_{model}"]) * 1.0 for model in MODELS}
    yield from _compared(ACCURACY, answers, hits, dict.fromkeys(MODELS, weights))
    losses = {model: -floats(answers, f"log_prob_{model}") for model in MODELS}
    # Only a name that is one token to all three models has a probability under each.
    yield from _means(LOSS, answers, losses, weights)


def paired_change(
    answers: pa.Table, after: np.ndarray, before: np.ndarray, weights: np.ndarray
) -> Estimate:
    rows = _means("", answers, {BEFORE: before, CONTROL: before, AFTER: after}, weights)
    ends = ("change", "change_low", "change_high")
    return next((Estimate(*(row[end] for end in ends)) for row in rows), Estimate(np.nan))


def _means(
    measure: str, answers: pa.Table, values: dict[str, np.ndarray], weights: np.ndarray
) -> Iterator[Row]:
    """Over the answers that have a value under every model."""
    weights = weights * np.isfinite(list(values.values())).all(axis=0)
    known = {model: np.nan_to_num(each) for model, each in values.items()}
    return _compared(measure, answers, known, dict.fromkeys(MODELS, weights))


def _compared(
    measure: str, answers: pa.Table, values: dict[str, np.ndarray], weights: dict[str, np.ndarray]
) -> Iterator[Row]:
    """Weighted means and their paired differences. Errors are clustered by document."""
    if not all(each.any() for each in weights.values()):
        return
    used = np.any(list(weights.values()), axis=0)
    documents = answers["document"].filter(used).combine_chunks().dictionary_encode().indices
    means, sways = {}, {}
    for model in MODELS:
        share, value = weights[model][used] / weights[model].sum(), values[model][used]
        means[model] = share @ value
        sways[model] = np.bincount(documents.to_numpy(), share * (value - means[model]))
    found = {model: _estimate(means[model], sways[model]) for model in MODELS}
    pairs = {"change": (AFTER, BEFORE), "control_change": (CONTROL, BEFORE)}
    pairs["over_control"] = (AFTER, CONTROL)
    for name, (new, old) in pairs.items():
        found[name] = _estimate(means[new] - means[old], sways[new] - sways[old])
    row: Row = {"measure": measure, "answers": int(used.sum())}
    for name, estimate in found.items():
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
    yield row


def _estimate(value: float, sways: np.ndarray) -> Estimate:
    """`sways` is how far each document moves the value."""
    if (count := len(sways)) < 2 or not sways.any():
        return Estimate(float(value))
    return interval(value, np.sqrt(count / (count - 1) * sways @ sways), count - 1)


def _places(column: pa.ChunkedArray, names: Sequence[str]) -> np.ndarray:
    return pc.index_in(column, pa.array(names, column.type)).fill_null(-1).to_numpy()
