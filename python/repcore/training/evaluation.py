"""Asks the original, the control and the repaired model about the same held-out sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.engine.token_encoder import TokenEncoder
from repcore.measures.recognition import CHANCE
from repcore.measures.recognition.scores import recognise, without_articles
from repcore.models.base import piece_counts
from repcore.models.transformer import Transformer
from repcore.representation.study import Study
from repcore.storage.arrays import assemble, floats
from repcore.training import effects
from repcore.training.effects import AFTER, BEFORE, ELSEWHERE, WITH_CHOSEN, WITH_NEW_TOKEN, WORDS
from repcore.training.hidden_words import HiddenWords, WordHider
from repcore.training.sample import DataSplit

_NORM_SENTENCES = 3
# So many that their luck adds little to the error of a mean over names.
_FOILS = 150


def recognition(
    encoder: TokenEncoder, named: pa.Table, names: Sequence[str], articles: Sequence[str], seed: int
) -> np.ndarray:
    """How often each sentence suits its name better than another name's does. They come by name."""
    model, contexts = Transformer(encoder.checkpoint, encoder), without_articles(named, articles)
    found = recognise(model, contexts, names, seed, fewest_foils=_FOILS)
    if not found:
        return np.full(len(named), np.nan)
    # The unknown token says nothing of the name that it stands for.
    return np.where(model.unknown(names)[named["entity"].to_numpy()], CHANCE, found.wins)


@dataclass(frozen=True)
class Evaluation:
    encoders: Mapping[str, TokenEncoder]
    hider: WordHider
    chosen: np.ndarray
    test: DataSplit
    #: Each name's, of the corpus's words.
    shares: np.ndarray
    articles: Sequence[str]
    most_sentences: int

    @property
    def names(self) -> Sequence[str]:
        return self.hider.names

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

    @property
    def named(self) -> pa.Table:
        return self.test.first(self.most_sentences, 0).named

    def _sentences(self) -> pa.Table:
        """Each model's answer for each hidden name, as an audit would get it."""
        table, names = self.named, pa.array(self.names)
        spans = table.select(["text", "start", "end"])
        table = table.set_column(0, "entity", names.take(table["entity"]))
        for model, encoder in self.encoders.items():
            wins = recognition(encoder, self.named, self.names, self.articles, self.hider.seed)
            table = table.append_column(f"recognition_{model}", pa.array(wins, from_pandas=True))
            found = encoder.recognize(spans, self.names, description=f"Testing names ({model})")
            # Two names may be one to an uncased model: a right answer is the name that was hidden.
            right = found["correct"].fill_null(False)
            said = pc.if_else(right, table["entity"], names.take(found["predicted"]))
            table = table.append_column(f"correct_{model}", right)
            table = table.append_column(f"log_prob_{model}", found["log_prob"])
            table = table.append_column(f"predicted_{model}", said)
        return table

    def _all_words(self) -> pa.Table:
        """Each model's answer for any token, for rivals, and for words near the names or far."""
        hider, named = self.hider, self.test.named.select(["text", "document"])
        if hider.vocabulary.pieces:
            encoded = hider.vocabulary.spans.encode(named["text"].to_pylist())
            near, label = hider.vocabulary.holds_new(encoded), WITH_NEW_TOKEN
        else:
            near, label = self.chosen[self.test.entity], WITH_CHOSEN
        far = self.test.ordinary if len(self.test.ordinary) else named.filter(~near)
        natural = self.test.natural(self.names, self.shares, np.random.default_rng(hider.seed))
        hidden = {
            effects.NATURAL: hider.any_tokens(natural),
            effects.RIVALS: hider.rival_names(natural),
            ELSEWHERE: hider.ordinary_words(far),
            label: hider.ordinary_words(named.filter(near)),
        }
        parts = [self._words(words, context) for context, words in hidden.items() if words]
        return pa.concat_tables([WORDS.empty_table(), *parts])

    def _words(self, words: HiddenWords, context: str) -> pa.Table:
        columns = words.table.to_pydict() | {"context": [context] * len(words.table)}
        for model, encoder in self.encoders.items():
            found = words.answers(encoder, model == BEFORE, f"Testing words ({model})")
            columns |= {f"{key}_{model}": values for key, values in found.items()}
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
