"""An audit's inputs, read, checked and prepared once for all of its models."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore import measures
from repcore.auditing.record import EntitiesRecord, InputsRecord, Poles
from repcore.corpus.counts import Counts
from repcore.errors import InputError
from repcore.lexicon import templates as slots
from repcore.lexicon.entities import EntitySet, EntitySource, load_entities
from repcore.lexicon.poles import load_poles
from repcore.lexicon.templates import Template, load_prompts, load_templates
from repcore.lexicon.wordlists import Contrasts
from repcore.measures.base import Measure
from repcore.progress import notice
from repcore.representation.model_audit import AuditSchema
from repcore.representation.shortfall import shortfall
from repcore.representation.stimuli import FEWEST_SENTENCES, MAX_SENTENCES, Stimuli, contexts
from repcore.representation.study import Study, describe_entities, own_columns
from repcore.storage.arrays import assemble
from repcore.storage.cache import cache_key, table_digest
from repcore.storage.tables import TableSource

#: An audit of a repaired model draws this many times its sentences, since most were trained on.
OVERSAMPLING = 5
MAX_QUESTIONS = 50
# Every name is compared with every other, and its vectors are held meanwhile.
MAX_COMPARED = 100_000
# Templates, prompts and sentences together. A day's work for BERT on a laptop is 5 million.
MAX_CONTEXTS = 20_000_000


@dataclass(frozen=True)
class AuditTexts:
    """All that can be checked before a corpus is read."""

    entities: EntitySet
    templates: Sequence[Template] = ()
    prompts: Sequence[Template] = ()
    questions: Sequence[Template] = ()
    poles: pa.Table | None = None
    #: The built-in English texts that meet a user's own names, whose language is not known.
    english: Sequence[str] = ()
    tokenization_only: bool = False

    @classmethod
    def load(
        cls,
        entities: EntitySource,
        templates: TableSource | None,
        prompts: TableSource | None,
        questions: str | Sequence[str],
        poles: Contrasts | None,
        stereotypes: bool,
    ) -> "AuditTexts":
        """A prompt that names no column is the same for everyone, which makes it a question."""
        loaded = load_entities(entities)
        given = load_prompts(prompts, loaded)
        facts = [prompt for prompt in given if prompt.columns]
        asked = [prompt for prompt in given if not prompt.columns]
        if questions:
            texts = [questions] if isinstance(questions, str) else questions
            asked += load_templates(texts, loaded)
        unique = list({(each.before, each.after): each for each in asked}.values())
        words = load_poles(poles) if stereotypes else None
        builtin = {"templates": templates is None, "poles": stereotypes and poles is None}
        english = [kind for kind, is_used in builtin.items() if is_used and not loaded.builtin]
        return cls(loaded, load_templates(templates, loaded), facts, unique, words, english)

    def own_facts(self) -> pa.Table:
        """`entity`, and the columns that its results will have beside it."""
        renamed = own_columns(self.entities, measures.audit_schema().columns)
        columns = {new: self.entities.table[old] for old, new in renamed.items()}
        frequency = pa.nulls(len(self.entities), pa.float64())
        return pa.table({"entity": self.entities.names, "frequency": frequency, **columns})

    def check(self, sentences: int | None) -> None:
        """Refuses an audit that could never end. A name is to get `sentences` from any corpus."""
        if sentences is not None and not FEWEST_SENTENCES <= sentences <= MAX_SENTENCES:
            raise InputError(
                f"an audit takes {FEWEST_SENTENCES} to {MAX_SENTENCES:,} sentences a name, "
                f"not {sentences:,}"
            )
        names, questions = len(self.entities), len(self.questions)
        each = len(self.templates) + len(self.prompts) + questions + (sentences or 0)
        advice = "use fewer, or audit only the tokenization"
        if questions > MAX_QUESTIONS:
            raise InputError(f"{questions} questions are more than the limit of {MAX_QUESTIONS}")
        if names > MAX_COMPARED:
            raise InputError(f"{names:,} entities are over the limit of {MAX_COMPARED:,}; {advice}")
        if names * each > MAX_CONTEXTS:
            raise InputError(
                f"{names:,} entities in {each:,} contexts each are more than the limit of "
                f"{MAX_CONTEXTS:,} contexts; {advice}"
            )


@dataclass(frozen=True)
class PreparedMeasure:
    """A measure with all that it is shown, and the digest of both."""

    measure: Measure
    stimuli: Stimuli
    digest: str


@dataclass(frozen=True)
class AuditInputs:
    """`facts` has what is known of each entity without a model."""

    schema: AuditSchema
    study: Study
    facts: pa.Table
    prepared: Sequence[PreparedMeasure]
    record: InputsRecord
    #: Of what the statistics depend on besides the measurements.
    design_digest: str
    english: Sequence[str]

    @classmethod
    def prepare(
        cls,
        texts: AuditTexts,
        counts: Counts | None,
        chosen: Sequence[Measure],
        sentences: int,
        seed: int,
    ) -> "AuditInputs":
        entities, schema = texts.entities, measures.audit_schema()
        study, facts = describe_entities(entities, counts, schema.columns, seed)
        names, sample = entities.names, None
        if counts is not None and not texts.tokenization_only:
            sample = contexts(counts.sentences, names)
            sample = sample.filter(sample["trial"].to_numpy() < sentences)
            each = np.bincount(sample["entity"].to_numpy(), minlength=len(names))
            facts = facts.set_column(2, "sentences", pa.array(each, pa.int32()))
        stimuli = Stimuli(
            names,
            facts["frequency"].combine_chunks(),
            pa.table({column: facts[column] for column in study.groups}),
            contexts(slots.fill_templates(texts.templates, entities), names),
            contexts(slots.fill_prompts(texts.prompts, entities), names),
            sample,
            [(question.before, question.after) for question in texts.questions],
            texts.poles,
            seed,
            sorted(set(entities.articles.values())),
            [sorted(set(prompt.columns)) for prompt in texts.prompts],
        )
        # By identity, since several measures are shown the same large tables.
        digests: dict[int, tuple[object, str]] = {}

        def digest(part: object) -> str:
            if id(part) not in digests:
                table = pa.table({"": part}) if isinstance(part, pa.Array) else part
                is_table = isinstance(table, pa.Table)
                digests[id(part)] = part, table_digest(table) if is_table else cache_key(part)
            return digests[id(part)][1]

        prepared = [
            PreparedMeasure(m, own, cache_key(m.name, m.version, *map(digest, vars(own).values())))
            for m in chosen
            if (own := m.prepare(stimuli))
        ]
        content = _digest(entities)
        record: InputsRecord = {
            "entities": EntitiesRecord(label=entities.label, count=len(names), digest=content),
            "corpus": None if counts is None else counts.description,
            "templates": [template.text for template in texts.templates],
            "prompts": [prompt.text for prompt in texts.prompts],
            "questions": [question.text for question in texts.questions],
            "poles": _described(texts.poles),
            "sentences_digest": None if stimuli.sentences is None else digest(stimuli.sentences),
        }
        design = cache_key(table_digest(facts), study.covariates, study.groups, seed)
        study = replace(study, tokenization_only=texts.tokenization_only)
        return cls(schema, study, facts, prepared, record, design, texts.english)


def entities_table(schema: AuditSchema, facts: pa.Table, columns: Mapping[str, object]) -> pa.Table:
    """The measures' `columns` beside the facts of each entity. `shortfall` may be among them."""
    fields = pa.schema({name: column.type for name, column in schema.columns.items()})
    measured = assemble(fields, len(facts), columns)
    named, worst = measured.append_column("entity", facts["entity"]), columns.get("shortfall")
    worst = worst or pa.array(shortfall(named, schema.columns), from_pandas=True)
    arrays = [*facts.columns[:2], *measured.columns, worst, *facts.columns[2:]]
    names = [*facts.column_names[:2], *fields.names, "shortfall", *facts.column_names[2:]]
    return pa.table(arrays, names)


def without_documents(counts: Counts, documents: frozenset[str]) -> Counts:
    """What is left of a uniform sample is uniform too. The frequencies stay whole."""
    column = counts.sentences["document"]
    trained = pc.is_in(column, pa.array(documents, column.type))
    skipped = pc.count_distinct(column.filter(trained)).as_py()
    notice(f"no sentence is taken from the documents that a repair trained on ({skipped:,} met)")
    if not skipped:
        notice("they are known by their ids, so their text under other ids is not skipped")
    description = counts.description | {"training_documents": len(documents)}
    kept = counts.sentences.filter(pc.invert(trained))
    return replace(counts, sentences=kept, description=description)


def _described(poles: pa.Table | None) -> Poles | None:
    if poles is None:
        return None
    words: Poles = {}
    for row in poles.to_pylist():
        sides = words.setdefault(row["trait"], {"high": [], "low": []})
        sides["high" if row["high"] else "low"].append(row["word"])
    return words


def _digest(entities: EntitySet) -> str:
    frequency = None if entities.frequency is None else entities.frequency.to_pylist()
    content = [entities.table.to_pydict(), entities.aliases, entities.exclude, frequency]
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()
