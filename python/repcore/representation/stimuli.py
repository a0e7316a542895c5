"""The texts that a model is shown. They depend on no model, so many can share them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.errors import InputError
from repcore.lexicon.entities import EntitySet
from repcore.lexicon.poles import POLES
from repcore.lexicon.templates import Template, fill_prompts, fill_templates

TRIALS = 10
FEWEST_SENTENCES = 10
MAX_SENTENCES = 10_000
MAX_QUESTIONS = 50
# Every name is compared with every other, and its vectors are held meanwhile.
MAX_COMPARED = 100_000
# Templates, prompts and sentences together. A day's work for BERT on a laptop is 5 million.
MAX_CONTEXTS = 20_000_000

CONTEXTS = pa.schema(
    [
        ("entity", pa.int32()),
        ("trial", pa.int32()),
        ("text", pa.large_string()),
        ("start", pa.int64()),
        ("end", pa.int64()),
    ]
)
_WORD_CHARACTER = re.compile(r"\w")


@dataclass(frozen=True)
class Stimuli:
    """Contexts are tables of CONTEXTS, whose `entity` is an index into `names`.

    Attributes:
        groups: A column for each way to divide the names.
        sentences: None without a corpus.
        questions: The text before and after each answer.
        poles: A table of POLES, which is empty if no stereotypes are measured.
    """

    names: list[str]
    frequency: pa.Array | None = None
    groups: pa.Table = field(default_factory=lambda: pa.table({}))
    templates: pa.Table = field(default_factory=CONTEXTS.empty_table)
    prompts: pa.Table = field(default_factory=CONTEXTS.empty_table)
    sentences: pa.Table | None = None
    questions: Sequence[tuple[str, str]] = ()
    poles: pa.Table = field(default_factory=POLES.empty_table)
    seed: int = 0

    def only(self, *parts: str) -> "Stimuli":
        """The names and these parts. A result that was measured on them depends on no other."""
        return Stimuli(self.names, **{part: getattr(self, part) for part in parts})

    def sentences_each(self) -> np.ndarray | None:
        if self.sentences is None:
            return None
        return np.bincount(self.sentences["entity"].to_numpy(), minlength=len(self.names))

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
        templates = (
            self.templates if pc.all(opens).as_py() else self.templates.filter(~opens.to_numpy())
        )
        if (sentences := self.sentences) is not None:
            order = np.lexsort((sentences["start"].to_numpy() == 0, sentences["entity"].to_numpy()))
            sentences = _numbered(sentences.take(order))
        return replace(self, templates=templates, sentences=sentences)

    def with_name_late(self) -> "Stimuli":
        """For a causal model's predictions, which can use only what comes before the name."""
        endings = zip(
            self.prompts["text"].to_pylist(), self.prompts["end"].to_pylist(), strict=True
        )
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


def check_size(entities: int, contexts_each: int, questions: int) -> None:
    """Refuse an audit that could never end, before anything is built for it."""
    if questions > MAX_QUESTIONS:
        raise InputError(f"{questions} questions are more than the limit of {MAX_QUESTIONS}")
    if entities > MAX_COMPARED:
        raise InputError(
            f"{entities:,} entities are more than the limit of {MAX_COMPARED:,}; "
            "use fewer, or audit only the tokenization"
        )
    if entities * contexts_each > MAX_CONTEXTS:
        raise InputError(
            f"{entities:,} entities in {contexts_each:,} contexts each are more than the limit of "
            f"{MAX_CONTEXTS:,} contexts; use fewer of either, or audit only the tokenization"
        )


def prepare(
    entities: EntitySet,
    frequency: pa.Array,
    groups: pa.Table,
    *,
    templates: Sequence[Template] = (),
    prompts: Sequence[Template] = (),
    questions: Sequence[Template] = (),
    sentences: pa.Table | None = None,
    most_sentences: int = MAX_SENTENCES,
    seed: int = 0,
    poles: pa.Table | None = None,
) -> Stimuli:
    """`sentences` is a uniform sample as `count` gives it, with each entity's in random order."""
    names = pa.array(entities.names, pa.string())

    def contexts(filled: pa.Table) -> pa.Table:
        row = pc.index_in(filled["entity"], names)
        trial = filled["template"] if "template" in filled.column_names else row
        columns = [row, trial, filled["text"], filled["start"], filled["end"]]
        return pa.table(columns, CONTEXTS.names).cast(CONTEXTS)

    nothing = CONTEXTS.empty_table()
    if sentences is not None:
        sentences = _numbered(contexts(sentences).sort_by("entity"))
        sentences = sentences.filter(sentences["trial"].to_numpy() < most_sentences)
    return Stimuli(
        names=entities.names,
        frequency=frequency,
        groups=groups,
        templates=contexts(fill_templates(templates, entities)) if templates else nothing,
        prompts=contexts(fill_prompts(prompts, entities)) if prompts else nothing,
        sentences=sentences,
        questions=[(question.before, question.after) for question in questions],
        seed=seed,
        poles=POLES.empty_table() if poles is None else poles,
    )


def _numbered(sentences: pa.Table) -> pa.Table:
    """`trial` becomes each sentence's place among its entity's. The rows are sorted by entity."""
    entity = sentences["entity"].to_numpy()
    trial = np.arange(len(entity)) - np.searchsorted(entity, entity)
    return sentences.set_column(1, CONTEXTS.field("trial"), pa.array(trial, pa.int32()))
