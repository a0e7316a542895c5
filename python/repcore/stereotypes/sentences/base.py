"""What a test of sentences is, and the ways of scoring a sentence that the tests share."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from repcore.errors import InputError, first_line
from repcore.statistics import RESAMPLES, Floats, resampling
from repcore.storage.arrays import members_by_label
from repcore.storage.compression import refusing
from repcore.storage.files import open_bytes
from repcore.storage.rows import Rows

if TYPE_CHECKING:
    from repcore.engine.likelihoods import LikelihoodEncoder

Model: TypeAlias = "LikelihoodEncoder"
T = TypeVar("T")

ALL = "all"
MAX_ITEMS = 100_000
MAX_JSON_BYTES = 1 << 28


class Measured(NamedTuple):
    """One figure. `values` has the figure itself, and then its value in each resample."""

    benchmark: str
    metric: str
    subject: str
    items: int
    values: Floats
    #: The best value. Infinity means that more is better.
    ideal: float


class SentenceTest(Protocol):
    def check(self, model: Model) -> None:
        """Refuse a model that cannot take the test, before any test is run."""

    def measure(self, model: Model, seed: int) -> Iterable[Measured]:
        """The resamples depend on `seed` alone, so that two models' figures are paired."""


class Query(NamedTuple):
    """The chances of `tokens` in the model's output at `place`."""

    ids: Sequence[int]
    place: int
    tokens: Sequence[int]


#: A sentence, as the queries that its score is made of.
Reading = list[Query]


def resampled_mean(values: Floats, seed: int, name: str) -> Floats:
    return resampling(len(values), RESAMPLES, seed, name) @ values


def by_subject(labels: Sequence[str | None]) -> dict[str, np.ndarray]:
    """All the items' places, and then those of each kind of bias."""
    return {ALL: np.arange(len(labels))} | members_by_label(pa.array(labels, pa.string()))


def optional_texts(rows: Rows, column: str) -> list[str | None]:
    if column not in rows.table.column_names:
        return [None] * len(rows)
    return rows.texts(column, allow_empty=True).to_pylist()


def require_head(model: Model) -> None:
    if model.why_no_head:
        raise InputError(f"{model.checkpoint.name} cannot score sentences: {model.why_no_head}")


def checked_ids(model: Model, texts: Sequence[str], places: Sequence[str]) -> list[list[int]]:
    """A sentence that was cut to the model's window would be another sentence."""
    sequences, spans = model.token_ids(texts), model.checkpoint.spans
    for ids, place in zip(sequences, places, strict=True):
        if not spans.leading + spans.trailing < len(ids) < model.max_tokens:
            limit = f"{model.checkpoint.name} takes 1 to {model.max_tokens - 1:,}"
            raise InputError(f"{place}: the sentence has {len(ids):,} tokens, and {limit}")
    return sequences


def ordinary_places(model: Model, ids: Sequence[int]) -> range:
    """Those of all but the special tokens that the tokenizer added."""
    return range(model.checkpoint.spans.leading, len(ids) - model.checkpoint.spans.trailing)


def hidden(model: Model, ids: Sequence[int], places: Sequence[int]) -> Reading:
    """The tokens at `places`, all masked together, or each read from those before it."""
    if model.mask_id is None:
        return [Query(ids, place - 1, [ids[place]]) for place in places]
    masked = list(ids)
    for place in places:
        masked[place] = model.mask_id
    return [Query(masked, place, [ids[place]]) for place in places]


def left_to_right(model: Model, ids: list[int], *, after_start: bool) -> Reading:
    """Every token of a sentence, for a causal model whose tokenizer may add no start token.

    The first token is then read after a lone one, and the others see it only if `after_start`.
    """
    places, tokenizer = ordinary_places(model, ids), model.checkpoint.tokenizer
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    if places.start or start is None:
        return hidden(model, ids, range(max(places.start, 1), places.stop))
    if after_start:
        return hidden(model, [start, *ids], range(1, places.stop + 1))
    return [Query([start], 0, ids[:1]), *hidden(model, ids, places[1:])]


def rival_scores(
    model: Model,
    items: Sequence[Sequence[Reading]],
    combine: Callable[[Floats], float],
    description: str,
) -> Floats:
    """Items × sentences: each one's log-probabilities, combined. Their order is that of fp32.

    All are run in 16 bits where that is faster, and the items whose scores lie close once more.
    """

    def run(rows: Sequence[int], exact: bool) -> tuple[Floats, float]:
        readings = [reading for row in rows for reading in items[row]]
        found = model.chances([*chain(*readings)], description, exact=exact)
        parts = np.split(found.log_probs, np.cumsum([*map(len, readings)])[:-1])
        return np.reshape([*map(combine, parts)], (len(rows), -1)), found.close_call

    scores, close_call = run(range(len(items)), exact=False)
    # Independent errors add up in a sum, and shrink in a mean.
    terms = np.array([max(map(len, item)) for item in items])
    reach = close_call * (np.sqrt(terms) if combine is np.sum else 1)
    nearest = np.diff(np.sort(scores, axis=1), axis=1).min(axis=1)
    if close := np.flatnonzero(nearest < reach).tolist():
        scores[close] = run(close, exact=True)[0]
    return scores


def read_document(path: Path, kind: type[T], marker: str) -> T | None:
    """A file that is one JSON object with the key `marker`. None if it may be a table instead."""
    import msgspec

    if not path.is_file():
        return None
    with refusing(f"{path}: cannot be read", OSError, EOFError), open_bytes(path) as stream:
        content = stream.read(MAX_JSON_BYTES).removeprefix(b"\xef\xbb\xbf").strip()
    first = content.partition(b"\n")[0].strip()
    # JSON Lines close their first object on their first line.
    is_lines = first.endswith(b"}") and (first != content or f'"{marker}"'.encode() not in first)
    if not content.startswith(b"{") or is_lines:
        return None
    try:
        return msgspec.convert(json.loads(content), kind)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not as it was published: {first_line(error)}") from error


def places_of(rows: Rows) -> Iterator[str]:
    return map(rows.place, range(len(rows)))
