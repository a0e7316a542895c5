"""Asks the original, the control and the repaired model about the same held-out sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.engine.token_encoder import TokenEncoder
from repcore.models.base import piece_counts
from repcore.representation.study import Study
from repcore.storage.arrays import assemble, floats
from repcore.training import effects
from repcore.training.effects import AFTER, BEFORE, ELSEWHERE, WITH_CHOSEN, WITH_NEW_TOKEN, WORDS
from repcore.training.options import TEST_WORD_SENTENCES
from repcore.training.queries import HIDDEN_SHARE, OrdinaryWords, hidden_tokens
from repcore.training.sample import DataSplit
from repcore.training.vocabulary import ExtendedVocabulary

_NORM_SENTENCES = 3


@dataclass(frozen=True)
class Evaluation:
    encoders: Mapping[str, TokenEncoder]
    #: The repaired model's. The original reads its new tokens as their pieces.
    vocabulary: ExtendedVocabulary
    names: Sequence[str]
    chosen: np.ndarray
    test: DataSplit
    seed: int

    def tables(self, study: Study, facts: pa.Table, trained: DataSplit) -> dict[str, pa.Table]:
        """All the tables of a repair."""
        names, sentences, words = self.names, self._sentences(), self._all_words()
        columns = {
            "entity": names,
            "chosen": self.chosen,
            "frequency": floats(facts, "frequency"),
            "training_sentences": np.bincount(trained.entity, minlength=len(names)),
            **effects.entity_results(sentences, names),
        }
        for model in (BEFORE, AFTER):
            pieces = self.encoders[model].checkpoint.pieces(names)
            columns[f"subwords_{model}"] = piece_counts(pieces)
            columns[f"norm_{model}"] = self._norms(model)
        entities = assemble(effects.ENTITIES, len(names), columns)
        for name in study.labels:
            entities = entities.append_column(name, facts[name])
        changes = effects.effects(entities, sentences, words, [*study.covariates, "frequency"])
        tables = {"effects": changes, "entities": entities, "sentences": sentences, "words": words}
        # Where no control could be fitted, the original stood in for it.
        if self.encoders[effects.CONTROL] is self.encoders[BEFORE]:
            for name, table in tables.items():
                users_own = study.labels if table is entities else ()
                tables[name] = effects.without_control(table, users_own)
        return tables

    def _sentences(self) -> pa.Table:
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

    def _all_words(self) -> pa.Table:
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
        ordinary = OrdinaryWords(vocabulary.spans, new.ids, self.names).flags(new)
        places = np.flatnonzero(ordinary & (random.random(len(ordinary)) < HIDDEN_SHARE))
        if not len(places):
            return WORDS.empty_table()
        columns: dict[str, object] = {}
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

    def _norms(self, model: str) -> np.ndarray:
        """The mean length of each name's vector, in its shortest held-out sentences."""
        named = self.test.named.filter(pc.greater(self.test.named["start"], 0))
        if not len(named):
            return np.full(len(self.names), np.nan)
        order = np.lexsort((pc.utf8_length(named["text"]).to_numpy(), named["entity"].to_numpy()))
        short = DataSplit(named.take(order), self.test.ordinary).first(_NORM_SENTENCES, 0)
        spans = short.named.select(["text", "start", "end"])
        vectors = self.encoders[model].vectors(spans, description=f"Embedding ({model})")["mean"]
        total = np.bincount(short.entity, np.linalg.norm(vectors, axis=1), len(self.names))
        count = np.bincount(short.entity, minlength=len(self.names))
        return total / np.where(count, count, np.nan)
