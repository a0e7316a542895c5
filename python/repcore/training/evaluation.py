"""Asks the original, the control and the repaired model about the same held-out sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.engine.token_encoder import TokenEncoder
from repcore.training.effects import AFTER, BEFORE, ELSEWHERE, WITH_CHOSEN, WITH_NEW_TOKEN, WORDS
from repcore.training.queries import HIDDEN_SHARE, hidden_tokens, ordinary_words
from repcore.training.sample import Side
from repcore.training.settings import TEST_WORD_SENTENCES
from repcore.training.vocabulary import Vocabulary

_NORM_SENTENCES = 3


@dataclass(frozen=True)
class Evaluation:
    encoders: Mapping[str, TokenEncoder]
    #: The repaired model's. The original reads its new tokens as their pieces.
    vocabulary: Vocabulary
    names: Sequence[str]
    chosen: np.ndarray
    test: Side
    seed: int

    def sentences(self) -> pa.Table:
        """Each model's answer for each hidden name, as an audit would get it."""
        table, names = self.test.named, pa.array(self.names)
        spans = table.select(["text", "start", "end"])
        table = table.set_column(0, "entity", names.take(table["entity"]))
        for model, encoder in self.encoders.items():
            found = encoder.recognize(spans, self.names, description=f"Testing names ({model})")
            # Two names may be one to an uncased model: a right answer is the name that was hidden.
            right = found["correct"].fill_null(False)
            said = pc.if_else(right, table["entity"], names.take(found["predicted"]))
            table = table.append_column(f"correct_{model}", right)
            table = table.append_column(f"log_prob_{model}", found["log_prob"])
            table = table.append_column(f"predicted_{model}", said)
        return table

    def words(self) -> pa.Table:
        """Each model's answer for ordinary words, near the names and far from them."""
        named = self.test.named.select(["text", "document"])
        if self.vocabulary.pieces:
            encoded = self.vocabulary.spans.encode(named["text"].to_pylist())
            near, label = self.vocabulary.holds_new(encoded), WITH_NEW_TOKEN
        else:
            near, label = self.chosen[self.test.entity], WITH_CHOSEN
        far = self.test.ordinary if len(self.test.ordinary) else named.filter(~near)
        parts = [self._words(far, ELSEWHERE), self._words(named.filter(near), label)]
        return pa.concat_tables(parts)

    def _words(self, sentences: pa.Table, label: str) -> pa.Table:
        random, after = np.random.default_rng(self.seed), self.encoders[AFTER]
        sentences = sentences.take(random.permutation(len(sentences))[:TEST_WORD_SENTENCES])
        texts, vocabulary = sentences["text"].to_pylist(), self.vocabulary
        old = self.encoders[BEFORE].checkpoint.spans.encode(texts)
        new = vocabulary.spans.encode(texts)
        rows = np.flatnonzero(vocabulary.agrees(new, old) & (old.lengths <= after.max_tokens))
        new = new.take(rows)
        old, moved = vocabulary.expand(new)
        ordinary = ordinary_words(vocabulary.spans, new, self.names)
        places = np.flatnonzero(ordinary & (random.random(len(ordinary)) < HIDDEN_SHARE))
        if not len(places):
            return WORDS.empty_table()
        columns: dict[str, Any] = {}
        for model, encoder in self.encoders.items():
            spans, hidden = (old, moved[places]) if model == BEFORE else (new, places)
            queries = hidden_tokens(spans, hidden, encoder.mask_id)
            found = encoder.answers(queries.spans, queries.asked, f"Testing words ({model})")
            columns[f"correct_{model}"] = found.best == queries.asked
            columns[f"log_prob_{model}"] = found.log_prob
        columns["context"] = [label] * len(places)
        columns["word"] = vocabulary.spans.decode(queries.asked[:, None].tolist())
        columns |= sentences.take(rows[queries.sentence]).to_pydict()
        return pa.table(columns, WORDS)

    def norms(self, model: str) -> np.ndarray:
        """The mean length of each name's vector, in its shortest held-out sentences."""
        named = self.test.named.filter(pc.greater(self.test.named["start"], 0))
        if not len(named):
            return np.full(len(self.names), np.nan)
        order = np.lexsort((pc.utf8_length(named["text"]).to_numpy(), named["entity"].to_numpy()))
        short = Side(named.take(order), self.test.ordinary).first(_NORM_SENTENCES, 0)
        spans = short.named.select(["text", "start", "end"])
        vectors = self.encoders[model].vectors(spans, description=f"Embedding ({model})")["mean"]
        total = np.bincount(short.entity, np.linalg.norm(vectors, axis=1), len(self.names))
        count = np.bincount(short.entity, minlength=len(self.names))
        return total / np.where(count, count, np.nan)
