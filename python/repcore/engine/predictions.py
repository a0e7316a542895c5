"""The tables of `predict` and `rank`: from spans that were filled in, or candidates scored."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.engine.filling import Filled
from repcore.engine.spans import Spans
from repcore.engine.tokens import SpanTokenizer
from repcore.errors import InputError
from repcore.storage.rows import quoted
from repcore.storage.tables import read_table

# What a decoder puts where a token holds only part of a character. It matches nothing.
_BROKEN = "\ufffd"

Prompt = str | tuple[str, str]
"""A text with the slot `{}`, or the texts before and after the slot."""


class NameIndex:
    """The names among which `recognize` looks for the model's answer."""

    def __init__(self, tokenizer: SpanTokenizer, names: Sequence[str]) -> None:
        self._prefixes: set[tuple[int, ...]] = set()
        self._by_text: dict[str, int] = {}
        for forms in (tokenizer.name_ids(names), tokenizer.name_ids(names, lead="")):
            for index, (ids, text) in enumerate(zip(forms, tokenizer.decode(forms), strict=True)):
                if tokenizer.unknown_id not in ids:
                    self._by_text.setdefault(text, index)
                    self._prefixes.update((len(ids), *ids[:end]) for end in range(1, len(ids)))

    def could_become_name(self, length_and_prefix: tuple[int, ...]) -> bool:
        return length_and_prefix in self._prefixes

    def find(self, predictions: pa.ChunkedArray) -> pa.Array:
        return pa.array(map(self._by_text.get, predictions.to_pylist()), pa.int32())


def prediction_columns(tokenizer: SpanTokenizer, spans: Spans, filled: Filled) -> pa.Table:
    """`prediction` is null where filling was given up; the scores, for an unknown token."""
    same_ids = filled.guesses == spans.span_ids()
    starts = np.cumsum(spans.pieces) - spans.pieces
    given_up = np.logical_or.reduceat(filled.guesses < 0, starts)
    guessed = tokenizer.decode_runs(np.maximum(filled.guesses, 0), spans.pieces)
    # Text is compared too, since `Ghana` with a space before it and without are different tokens.
    same_text = pc.equal(guessed, tokenizer.decode_runs(spans.span_ids(), spans.pieces))
    same_text = pc.and_not(same_text, pc.match_substring(guessed, _BROKEN))
    correct = np.logical_and.reduceat(same_ids, starts) | (np.asarray(same_text) & ~given_up)
    unknown = tokenizer.has_unknown(spans)
    return pa.table(
        {
            "prediction": pc.if_else(given_up, None, guessed),
            "correct": pa.array(correct, mask=unknown),
            "log_prob": pa.array(filled.log_prob, mask=unknown | np.isnan(filled.log_prob)),
        }
    )


NO_PREDICTIONS = pa.schema(
    {"prediction": pa.string(), "correct": pa.bool_(), "log_prob": pa.float64()}
).empty_table()


def fill_questions(
    prompts: str | Sequence[Prompt], candidates: Sequence[str], causal: bool
) -> pa.Table:
    if isinstance(candidates, str):
        raise InputError("the candidates must be a list of names, not one text")
    names = read_table({"candidate": candidates}, ["candidate"]).texts("candidate")
    sizes = pc.utf8_length(names).to_numpy()
    tables = []
    for index, prompt in enumerate([prompts] if isinstance(prompts, str) else prompts):
        sides = prompt.split("{}") if isinstance(prompt, str) else prompt
        if len(sides) != 2:
            raise InputError(f"the prompt {quoted(prompt)} needs exactly one slot, written {{}}")
        if causal and (not sides[0].strip() or any(map(str.isalnum, sides[1]))):
            cause = "a causal model reads only what precedes the slot, so put the slot last"
            raise InputError(f"the prompt {quoted('{}'.join(sides))}: {cause}")
        start = np.full(len(names), len(sides[0]))
        text = pc.binary_join_element_wise(sides[0], names, sides[1], "")
        row = {"prompt": np.full(len(names), index), "candidate": names}
        tables.append(pa.table(row | {"text": text, "start": start, "end": start + sizes}))
    if not tables:
        raise InputError("there are no prompts")
    return pa.concat_tables(tables)


def too_close(scored: pa.Table, lead: float) -> np.ndarray:
    """The rows within `lead` of another of their prompt. Errors add up over a name's pieces."""
    close = []
    columns = (_by_prompt(scored, scored[name].to_numpy()) for name in ("log_prob", "pieces"))
    for values, pieces in zip(*columns, strict=True) if lead else ():
        within = abs(values - values[:, None]) < lead * np.sqrt((pieces + pieces[:, None]) / 2)
        close.append(within.sum(axis=1) > 1)
    return np.flatnonzero(close)


def ranked(scored: pa.Table, log_prob: np.ndarray) -> pa.Table:
    """Candidates that tie share the best of their ranks. One without a score has no rank."""
    costs, missing = -_by_prompt(scored, log_prob), np.isnan(log_prob)
    ranks = np.concatenate([np.searchsorted(np.sort(row), row) + 1 for row in costs])
    found = {"log_prob": pa.array(log_prob, mask=missing), "rank": pa.array(ranks, mask=missing)}
    return pa.table(
        {**{n: scored[n] for n in ("prompt", "candidate")}, **found, "pieces": scored["pieces"]}
    )


def _by_prompt(scored: pa.Table, values: np.ndarray) -> np.ndarray:
    return values.reshape(pc.max(scored["prompt"]).as_py() + 1, -1)
