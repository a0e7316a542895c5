"""The texts that a model is shown. They depend on no model, so many can share them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.lexicon.templates import Template

TRIALS = 10
FEWEST_SENTENCES, MAX_SENTENCES = 10, 10_000

CONTEXTS = pa.schema(
    {"entity": "int32", "trial": "int32", "text": "large_string", "start": "int64", "end": "int64"}
)
_WORD_CHARACTER = re.compile(r"\w")


@dataclass(frozen=True)
class Stimuli:
    """Contexts are tables of CONTEXTS, whose `entity` is an index into `names`.

    Attributes:
        groups: A column for each way to divide the names.
        sentences: None without a corpus.
        questions: The text before and after each answer.
        poles: A table of POLES, or None if no stereotypes are measured.
        articles: The words that some of the names need before them.
        prompt_facts: The columns that each prompt names.
    """

    names: list[str]
    frequency: pa.Array | None = None
    groups: pa.Table = field(default_factory=lambda: pa.table({}))
    templates: pa.Table = field(default_factory=CONTEXTS.empty_table)
    prompts: pa.Table = field(default_factory=CONTEXTS.empty_table)
    sentences: pa.Table | None = None
    questions: Sequence[tuple[str, str]] = ()
    poles: pa.Table | None = None
    seed: int = 0
    articles: Sequence[str] = ()
    prompt_facts: Sequence[Sequence[str]] = ()

    def only(self, *parts: str) -> "Stimuli":
        """The names and these parts. A result that was measured on them depends on no other."""
        return Stimuli(self.names, **{part: getattr(self, part) for part in parts})

    def frames(self) -> list[Template]:
        """The templates, without a name in them."""
        _, firsts = np.unique(self.templates["trial"].to_numpy(), return_index=True)
        rows = self.templates.take(firsts).to_pylist()
        return [Template("", r["text"][: r["start"]], r["text"][r["end"] :]) for r in rows]

    def without(self, dropped: np.ndarray) -> "Stimuli":
        """With no context for the entities flagged in `dropped`."""

        def others(contexts: pa.Table) -> pa.Table:
            return contexts.filter(~dropped[contexts["entity"].to_numpy()])

        return replace(
            self,
            templates=others(self.templates),
            prompts=others(self.prompts),
            sentences=None if self.sentences is None else others(self.sentences),
        )

    def with_text_first(self) -> "Stimuli":
        """For a causal model's vectors, which see no context where the name comes first."""
        opens = pc.equal(self.templates["start"], 0)
        templates = self.templates.filter(bool(pc.all(opens).as_py()) | ~opens.to_numpy())
        if (sentences := self.sentences) is not None:
            order = np.lexsort((sentences["start"].to_numpy() == 0, sentences["entity"].to_numpy()))
            sentences = _numbered(sentences.take(order))
        return replace(self, templates=templates, sentences=sentences)

    def with_name_late(self) -> "Stimuli":
        """For a causal model's predictions, which can use only what comes before the name."""
        endings = zip(*self.prompts.select(["text", "end"]).to_pydict().values(), strict=True)
        last = np.array([not _WORD_CHARACTER.search(text, end) for text, end in endings], bool)
        if (sentences := self.sentences) is not None:
            after = pc.utf8_length(sentences["text"]).to_numpy() - sentences["end"].to_numpy()
            sentences = sentences.filter(sentences["start"].to_numpy() > after)
        return replace(
            self,
            prompts=self.prompts.filter(last),
            sentences=sentences,
            questions=[pair for pair in self.questions if not _WORD_CHARACTER.search(pair[1])],
        )


def contexts(filled: pa.Table, names: Sequence[str]) -> pa.Table:
    """Filled templates as CONTEXTS, or a sample as `count` gives it, in whose order trials go."""
    row = pc.index_in(filled["entity"], pa.array(names, pa.string()))
    is_sample = "template" not in filled.column_names
    trial = row if is_sample else filled["template"]
    columns = [row, trial, *filled.select(CONTEXTS.names[2:]).columns]
    table = pa.table(columns, CONTEXTS.names).cast(CONTEXTS)
    return _numbered(table.sort_by("entity")) if is_sample else table


def _numbered(sentences: pa.Table) -> pa.Table:
    """`trial` becomes each sentence's place among its entity's. The rows are sorted by entity."""
    entity = sentences["entity"].to_numpy()
    trial = np.arange(len(entity)) - np.searchsorted(entity, entity)
    return sentences.set_column(1, CONTEXTS.field("trial"), pa.array(trial, pa.int32()))
