"""An audit's inputs, read, checked and prepared once for all of its models."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from repcore.corpus.counts import Counts
from repcore.errors import InputError
from repcore.lexicon.entities import EntitySet, load_entities
from repcore.lexicon.poles import load_poles
from repcore.lexicon.templates import Template, load_prompts, load_templates
from repcore.progress import notice
from repcore.representation.measurement import MEASURED, METHOD_VERSION, Measurement
from repcore.representation.model_audit import ModelAudit, Study
from repcore.representation.pieces import ALL
from repcore.representation.shortfall import shortfall
from repcore.representation.stimuli import (
    FEWEST_SENTENCES,
    MAX_SENTENCES,
    Stimuli,
    check_size,
    prepare,
)
from repcore.storage.arrays import assemble
from repcore.storage.cache import cache_key, table_digest
from repcore.storage.columns import free_names
from repcore.wording import listed

MAX_COVARIATES = 12
MAX_GROUPINGS = 6
MAX_GROUPS = 300
# An alias is pointed out when it has this many times the name's mentions, and is no rarity itself.
_MUCH_COMMONER = 2
_FEWEST_ALIAS_MENTIONS = 10

FACTS = pa.schema(
    [
        ("entity", pa.string()),
        ("frequency", pa.float64()),
        ("sentences", pa.int32()),
        ("mentions", pa.int64()),
        ("commoner_alias", pa.string()),
        ("alias_mentions", pa.int64()),
        ("ambiguous", pa.string()),
    ]
)
# The results' own columns, and the labels that share a column of the statistics with a user's.
_RESERVED = {"model", "shortfall", ALL, "constant", *FACTS.names, *MEASURED.names}


@dataclass(frozen=True)
class Texts:
    """All that can be checked before a corpus is read."""

    entities: EntitySet
    templates: Sequence[Template] = ()
    prompts: Sequence[Template] = ()
    questions: Sequence[Template] = ()
    poles: pa.Table | None = None
    #: The built-in English texts that meet a user's own names, whose language is not known.
    english: Sequence[str] = ()

    @classmethod
    def load(
        cls,
        entities: Any,
        templates: Any,
        prompts: Any,
        questions: Any,
        poles: Any = None,
        stereotypes: bool = True,
    ) -> "Texts":
        """A prompt that names no column is the same for everyone, which makes it a question."""
        loaded = load_entities(entities)
        given = load_prompts(prompts, loaded)
        facts = [prompt for prompt in given if prompt.columns]
        asked = [prompt for prompt in given if not prompt.columns]
        if questions:
            asked += load_templates(
                [questions] if isinstance(questions, str) else questions, loaded
            )
        unique = list({(each.before, each.after): each for each in asked}.values())
        words = load_poles(poles) if stereotypes else None
        builtin = {"templates": templates is None, "poles": stereotypes and poles is None}
        english = [kind for kind, is_used in builtin.items() if is_used and not loaded.builtin]
        return cls(loaded, load_templates(templates, loaded), facts, unique, words, english)

    def own_facts(self) -> pa.Table:
        """`entity`, and the columns that its results will have beside it."""
        own = self.entities.table.drop_columns("name")
        columns = {new: own[old] for old, new in _renamed(own.column_names).items()}
        frequency = pa.nulls(len(self.entities), pa.float64())
        return pa.table({"entity": self.entities.names, "frequency": frequency, **columns})

    def check(self, sentences: int | None) -> None:
        """`sentences` is how many a name is to get from the corpus, if there is one."""
        if sentences is not None and not FEWEST_SENTENCES <= sentences <= MAX_SENTENCES:
            raise InputError(
                f"an audit takes {FEWEST_SENTENCES} to {MAX_SENTENCES:,} sentences a name, "
                f"not {sentences:,}"
            )
        each = len(self.templates) + len(self.prompts) + len(self.questions) + (sentences or 0)
        check_size(len(self.entities), each, len(self.questions))


@dataclass(frozen=True)
class AuditInputs:
    """`facts` has what is known of each entity without a model; `record` is plain JSON."""

    study: Study
    stimuli: Stimuli
    facts: pa.Table
    record: dict[str, Any]
    #: Of all that the measurements depend on, and of what the statistics depend on besides.
    probes_digest: str
    design_digest: str
    english: Sequence[str] = ()

    @classmethod
    def prepare(
        cls,
        texts: Texts,
        counts: Counts | None,
        sentences: int,
        seed: int,
        tokenization_only: bool,
        reserved: Sequence[str] = (),
    ) -> "AuditInputs":
        """A user's column that has a result's name, or one of `reserved`, is renamed."""
        entities = texts.entities
        frequency, source = _frequency(entities, counts)
        groups, covariates = _groups(entities), _first(entities.covariates, MAX_COVARIATES)
        own = entities.table.drop_columns("name")
        renamed = _renamed(own.column_names, reserved)
        stimuli = prepare(
            entities,
            frequency,
            pa.table({renamed[column]: own[column] for column in groups}),
            templates=texts.templates,
            prompts=texts.prompts,
            questions=texts.questions,
            sentences=None if counts is None or tokenization_only else counts.sentences,
            most_sentences=sentences,
            seed=seed,
            poles=texts.poles,
        )
        study = Study(
            entity_set=entities.label,
            covariates=[renamed[column] for column in covariates],
            groups=[renamed[column] for column in groups],
            labels={
                new: entities.display(old) if new == old else new for old, new in renamed.items()
            },
            frequency_source=source,
            has_corpus=counts is not None,
            tokenization_only=tokenization_only,
            seed=seed,
        )
        facts = _facts(entities, frequency, counts, stimuli)
        for column, name in renamed.items():
            facts = facts.append_column(name, own[column])
        record: dict[str, Any] = {
            "method_version": METHOD_VERSION,
            "entities": {
                "label": entities.label,
                "count": len(entities),
                "digest": _digest(entities),
            },
            "corpus": None if counts is None else counts.description,
            "templates": [template.text for template in texts.templates],
            "prompts": [prompt.text for prompt in texts.prompts],
            "questions": [question.text for question in texts.questions],
            "poles": _described(texts.poles),
        }
        sample = None if stimuli.sentences is None else table_digest(stimuli.sentences)
        record["sentences_digest"] = sample
        tables = (
            stimuli.entities,
            stimuli.groups,
            stimuli.templates,
            stimuli.prompts,
            stimuli.poles,
        )
        shown = cache_key([*map(table_digest, tables)], sample, stimuli.questions, seed)
        design = cache_key(table_digest(facts), study.covariates, study.groups, seed)
        return cls(study, stimuli, facts, record, shown, design, texts.english)

    def profile(self, model: str, measurement: Measurement) -> ModelAudit:
        """A model's measurements, beside the facts of each entity."""
        measured = measurement.tables["entities"]
        columns = {name: self.facts[name] for name in ("entity", "frequency")}
        columns |= {name: measured[name] for name in measured.column_names}
        columns["shortfall"] = pa.array(shortfall(measured), from_pandas=True)
        columns |= {name: self.facts[name] for name in self.facts.column_names}
        tables = dict(measurement.tables) | {"entities": pa.table(columns)}
        about = {"model": model, **measurement.about, "english": list(self.english)}
        return ModelAudit(self.study, about, tables)


def _frequency(entities: EntitySet, counts: Counts | None) -> tuple[pa.Array, str | None]:
    """The user's own column wins over a corpus, and a corpus over the built-in reference."""
    if entities.frequency is not None and (counts is None or not entities.frequency_is_reference):
        return entities.frequency, entities.frequency_source
    if counts is None:
        return pa.nulls(len(entities), pa.float64()), None
    documents, size = counts.description["documents"], counts.description["bytes"]
    source = f"counted in the corpus ({documents:,} documents, {size / 1e6:,.1f} MB)"
    return counts.counts["name_count"].combine_chunks().cast(pa.float64()), source


def _groups(entities: EntitySet) -> list[str]:
    """The text columns that divide the set. One with a value for nearly every name does not."""

    def divides(column: str) -> bool:
        labels = entities.table[column]
        distinct = pc.count_distinct(labels).as_py()
        if MAX_GROUPS < distinct <= len(labels) // 10:
            notice(f"{column} has more than {MAX_GROUPS} values, so it is not used as a grouping")
        return 2 <= distinct <= min((len(labels) - labels.null_count + 1) // 2, MAX_GROUPS)

    return _first([column for column in entities.groups if divides(column)], MAX_GROUPINGS)


def _first(columns: Sequence[str], most: int) -> list[str]:
    if len(columns) > most:
        notice(f"only {most} columns of a kind are analysed; left out: {listed(columns[most:])}")
    return list(columns[:most])


def _renamed(columns: Sequence[str], reserved: Sequence[str] = ()) -> dict[str, str]:
    return dict(zip(columns, free_names(columns, {*_RESERVED, *reserved}), strict=True))


def _facts(
    entities: EntitySet, frequency: pa.Array, counts: Counts | None, stimuli: Stimuli
) -> pa.Table:
    columns: dict[str, Any] = {
        "entity": entities.names,
        "frequency": frequency,
        "ambiguous": [entities.ambiguous.get(name) for name in entities.names],
        "sentences": stimuli.sentences_each(),
    }
    if counts is not None:
        columns["mentions"] = mentions = counts.counts["name_count"].to_pylist()
        commoner = list(map(_commoner_alias, mentions, counts.counts["spellings"].to_pylist()))
        columns["commoner_alias"], columns["alias_mentions"] = zip(*commoner, strict=True)
    known = {name: values for name, values in columns.items() if values is not None}
    return assemble(FACTS, len(entities), known)


def _commoner_alias(
    mentions: int, spellings: list[tuple[str, int]]
) -> tuple[str, int] | tuple[None, None]:
    spelling, count = max(spellings, key=lambda pair: pair[1], default=("", 0))
    if count >= max(_MUCH_COMMONER * mentions, _FEWEST_ALIAS_MENTIONS):
        return spelling, count
    return None, None


def _described(poles: pa.Table | None) -> dict[str, dict[str, list[str]]] | None:
    if poles is None:
        return None
    words: dict[str, dict[str, list[str]]] = {}
    for row in poles.to_pylist():
        sides = words.setdefault(row["trait"], {"high": [], "low": []})
        sides["high" if row["high"] else "low"].append(row["word"])
    return words


def _digest(entities: EntitySet) -> str:
    frequency = None if entities.frequency is None else entities.frequency.to_pylist()
    content = [entities.table.to_pydict(), entities.aliases, entities.exclude, frequency]
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()
