"""What the frozen body gives its head for hidden names and for hidden ordinary words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from repcore.engine.token_encoder import TokenEncoder
from repcore.engine.tokens import SpanTokenizer
from repcore.training import queries
from repcore.training.hidden_words import likeness
from repcore.training.options import TRAINING_WORD_SENTENCES
from repcore.training.sample import DataSplit

_WINDOW = 36
# The words that a name could most easily displace are those whose rows resemble the names' rows.
_RIVALS_SHARE, _RIVALS_HIDDEN, _RIVALS_FAVOURED = 0.03, 0.7, 3
_SEARCHED_FOR_A_RIVAL = 20
# A few words far from a hidden name are hidden with it, which costs no further pass.
_HIDDEN_BESIDE, _LEAST_DISTANCE = 0.08, 3


@dataclass(frozen=True)
class HeadExamples:
    inputs: np.ndarray
    #: The right token, whether it is a name, and how much the example counts.
    tokens: np.ndarray
    is_name: np.ndarray
    weights: np.ndarray


def gather(
    encoder: TokenEncoder, data: DataSplit, names: Sequence[str], fitted: np.ndarray, seed: int
) -> HeadExamples | None:
    """`fitted` has the tokens whose rows will move. None if no sentence asks for one of them."""
    random, tokenizer = np.random.default_rng(seed), encoder.checkpoint.spans
    limit, causal = min(_WINDOW, encoder.max_tokens), encoder.mask_id is None
    whole = queries.mentions(tokenizer, data.named)
    usable = np.flatnonzero((whole.pieces == 1) & (whole.first >= causal))
    named = tokenizer.fit(whole.take(usable), limit, causal)
    if not np.isin(named.span_ids(), fitted).any():
        return None
    plain = tokenizer.encode(data.ordinary["text"].to_pylist())
    nearness = likeness(encoder.head.weight, tokenizer, names)
    rivals = nearness > np.quantile(nearness, 1 - _RIVALS_SHARE)
    ordinary = queries.OrdinaryWords(tokenizer, np.append(whole.ids, plain.ids), names)
    # Beside a name, a word is likeliest to lose to another name, so most are hidden there.
    has_rival = rivals[whole.ids] & ordinary.flags(whole)
    lots = random.random(len(whole))
    lots[np.unique(queries.owners(whole)[has_rival])] /= _RIVALS_FAVOURED
    shown = whole.take(
        np.argsort(lots)[: 3 * TRAINING_WORD_SENTENCES - min(len(plain), TRAINING_WORD_SENTENCES)]
    )
    spans = queries.joined([named, *(tokenizer.fit(each, limit, False) for each in (shown, plain))])

    sentence, name_places = queries.owners(spans), named.offsets[:-1] + named.first
    is_rival = rivals[spans.ids]
    # A sentence's first word, such as "It", often stands where a name could.
    is_rival[spans.offsets[:-1] + tokenizer.leading] = True
    chances = np.where(is_rival, _RIVALS_HIDDEN, queries.HIDDEN_SHARE)
    beside = slice(0, len(named.ids))
    distance = np.abs(np.arange(beside.stop) - name_places[sentence[beside]])
    chances[beside] = _HIDDEN_BESIDE * ((distance >= _LEAST_DISTANCE) & ~is_rival[beside])
    is_word = ordinary.flags(spans)
    words = np.flatnonzero(is_word & (random.random(len(chances)) < chances))
    # Rivals are hidden far more often than other words, and weighted back to their true share.
    rival, rival_share = is_rival[words], is_rival[is_word].mean() if is_word.any() else 0
    word_weights = np.where(rival, rival_share, 1 - rival_share) / np.bincount(rival)[rival * 1]

    hidden = queries.hidden_tokens(spans, np.append(name_places, words), encoder.mask_id)
    return HeadExamples(
        encoder.head_inputs(hidden.spans, hidden.asked, "Reading"),
        hidden.asked,
        np.arange(len(hidden.asked)) < len(usable),
        np.append(_by_document(data.named.take(usable)), word_weights),
    )


def ordinary_sentences(
    tokenizer: SpanTokenizer, ordinary: pa.Table, rivals: np.ndarray, with_rival: int
) -> pa.Table:
    """Some of any kind, and then some that show the names where a rival belongs."""
    rest = ordinary[TRAINING_WORD_SENTENCES:][: with_rival * _SEARCHED_FOR_A_RIVAL]
    spans = tokenizer.encode(rest["text"].to_pylist())
    rows = np.unique(queries.owners(spans)[np.isin(spans.ids, rivals)])[:with_rival]
    return pa.concat_tables([ordinary[:TRAINING_WORD_SENTENCES], rest.take(rows)])


def _by_document(named: pa.Table) -> np.ndarray:
    """One document's sentences about a name repeat each other, so each counts for less."""
    documents = named["document"].combine_chunks().dictionary_encode().indices.to_numpy()
    pairs = np.stack([named["entity"].to_numpy(), documents])
    _, pair, counts = np.unique(pairs, axis=1, return_inverse=True, return_counts=True)
    return counts[pair] ** -0.5
