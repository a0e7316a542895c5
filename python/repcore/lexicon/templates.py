"""Templates, which put every name in one context, and prompts, which add the entity's own facts."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import pyarrow as pa

from repcore.errors import InputError
from repcore.lexicon import builtin
from repcore.lexicon.entity_set import EntitySet
from repcore.progress import notice
from repcore.storage.columns import as_seen, as_text, folded
from repcore.storage.rows import quoted
from repcore.storage.tables import TableSource, read_table

MAX_TEMPLATES = 10_000
MAX_TEMPLATE_CHARACTERS = 10_000

_WORD_TEMPLATES = builtin.DATA / "stereotypes" / "templates.txt"
_FIELD = re.compile(r"\{([^{}]*)\}")
# Scripts with capitals only, so that a slot is found inside one that is written without spaces.
_CASED_WORD = re.compile(r"[A-Za-zÀ-ɏͰ-֏_][A-Za-zÀ-ɏͰ-֏_0-9]*")
_USUAL_SLOTS = ("COUNTRY", "CITY", "NAME", "ENTITY", "MASK", "X")
_BRACED_SLOTS = ("", "name", "Name", *_USUAL_SLOTS)
# Algiers and Algeria, and Brasília and Brazil, are just this alike.
_GIVEAWAY_LIKENESS = 0.7
_SHORTEST_TELLING_WORD = 4

_FILLED = pa.schema(
    {"entity": "string", "template": "int64", "text": "string", "start": "int64", "end": "int64"}
)


@dataclass(frozen=True)
class Template:
    """A sentence as it was written, and its parts on either side of the slot."""

    text: str
    before: str
    after: str
    # Whether a name brings its article. That reads better, but contexts are no longer identical.
    with_article: bool = False

    @property
    def columns(self) -> list[str]:
        return [folded(name) for name in _FIELD.findall(f"{self.before} {self.after}")]

    def around(self, word: str) -> dict[str, str | int]:
        """A row for the engine, whose span is the word."""
        start = len(self.before)
        return {"text": self.before + word + self.after, "start": start, "end": start + len(word)}


def load_templates(source: TableSource | None, entities: EntitySet) -> list[Template]:
    """The user's templates or, for None, the built-in ones that suit these entities."""
    if source is None:
        source = builtin.TEMPLATES.get(entities.builtin or "", builtin.ANY_NAME_TEMPLATES)
    return _read(source, "template", None)


def load_word_templates(source: TableSource | None) -> list[Template]:
    """The user's templates or, for None, a few short ones that suit any word."""
    return _read(_WORD_TEMPLATES if source is None else source, "template", None)


def load_prompts(source: TableSource | None, entities: EntitySet) -> list[Template]:
    """The user's prompts or, for None, the built-in ones, of which most sets have none."""
    columns = entities.table.column_names[1:]
    if source is not None:
        return _read(source, "prompt", columns)
    if entities.builtin not in builtin.PROMPTS:
        return []
    prompts = _read(builtin.PROMPTS[entities.builtin], "prompt", columns)
    return [replace(prompt, with_article=True) for prompt in prompts]


def fill_templates(templates: Sequence[Template], entities: EntitySet) -> pa.Table:
    """Every name in the first template, then in the second, and so on."""
    return _filled(
        (name, index, template.before, template.after)
        for index, template in enumerate(templates)
        for name in entities.names
    )


def fill_prompts(prompts: Sequence[Template], entities: EntitySet) -> pa.Table:
    """As `fill_templates`, without the rows that lack a fact or give their answer away."""
    columns = {column for prompt in prompts for column in prompt.columns}
    usable = {column: _usable_facts(entities, column) for column in columns}
    names = [_plain_words(name) for name in entities.names] if prompts else []
    rows = []
    for index, prompt in enumerate(prompts):
        wording = _plain_words(_FIELD.sub(" ", f"{prompt.before} {prompt.after}"))
        needed = prompt.columns
        for row, name in enumerate(entities.names):
            facts = {column: fact for column in needed if (fact := usable[column][row])}
            if facts.keys() != set(needed) or f" {names[row]} " in f" {wording} ":
                continue
            before = _with_facts(prompt.before, facts)
            if prompt.with_article and name in entities.articles:
                before += f"{entities.articles[name]} "
            rows.append((name, index, before, _with_facts(prompt.after, facts)))
    return _filled(rows)


def _read(source: TableSource, kind: str, columns: Sequence[str] | None) -> list[Template]:
    rows = read_table(source, [kind], headerless=True, max_rows=MAX_TEMPLATES)
    texts = list(map(as_seen, rows.texts(kind).to_pylist()))
    for row, text in enumerate(texts):
        if len(text) > MAX_TEMPLATE_CHARACTERS:
            raise rows.error(row, f"the {kind} is over {MAX_TEMPLATE_CHARACTERS:,} characters long")
    slot_words = _slot_words(texts)
    templates: dict[tuple[str, str], Template] = {}
    for row, text in enumerate(texts):
        try:
            template = _parse(text, slot_words)
            _check_columns(template, columns)
        except InputError as error:
            raise rows.error(row, f"{quoted(text)} {error}") from None
        if templates.setdefault((template.before, template.after), template) is not template:
            notice(f"{rows.place(row)}: a repeated {kind} counts once")
    return list(templates.values())


def _upper_case_words(text: str) -> list[re.Match[str]]:
    words = _CASED_WORD.finditer(_FIELD.sub(lambda field: " " * len(field[0]), text))
    return [word for word in words if word[0].isupper() and (len(word[0]) > 1 or word[0] == "X")]


def _braced_slots(text: str) -> list[re.Match[str]]:
    """Beside an empty pair of braces, `{CITY}` names a column."""
    slots = [field for field in _FIELD.finditer(text) if field[1].strip() in _BRACED_SLOTS]
    return [slot for slot in slots if not slot[1].strip()] or slots


def _slot_words(texts: list[str]) -> set[str]:
    """The upper-case words that are slots. One such as "UN" is in some lines only."""
    lines = [{word[0] for word in _upper_case_words(t)} for t in texts if not _braced_slots(t)]
    usual = set().union(*lines).intersection(_USUAL_SLOTS)
    shared = set.intersection(*lines) if len(lines) == len(texts) else set()
    if shared:
        return shared & usual or shared
    # Among lines with braces, a word in capitals is more likely a line that lost its slot.
    return usual or (set().union(*lines) if len(lines) == len(texts) else set())


def _parse(text: str, slot_words: set[str]) -> Template:
    slots = _braced_slots(text) or [w for w in _upper_case_words(text) if w[0] in slot_words]
    if not slots:
        raise InputError(
            f"has no slot; write {{}} or {min(slot_words, default='NAME')} where the name goes"
        )
    if len(slots) > 1:
        found = ", ".join(slot[0] for slot in slots[:4])
        raise InputError(f"has {len(slots)} possible slots ({found}); write {{}} once")
    before, after = text[: slots[0].start()], text[slots[0].end() :]
    if before[-1:] + after[:1] in ("[]", "<>"):
        before, after = before[:-1], after[1:]
    if re.search("[{}]", _FIELD.sub("", before) + _FIELD.sub("", after)):
        raise InputError("has a brace without its partner")
    return Template(text, before, after)


def _check_columns(template: Template, columns: Sequence[str] | None) -> None:
    for column in template.columns:
        if columns is None:
            raise InputError(f"names the column {quoted(column)}, which only a prompt may do")
        if column not in columns:
            known = ", ".join(columns) or "none"
            raise InputError(f"names {quoted(column)}, but the entities' columns are: {known}")


def _with_facts(text: str, facts: dict[str, str]) -> str:
    return _FIELD.sub(lambda field: facts[folded(field[1])], text)


def _usable_facts(entities: EntitySet, column: str) -> list[str | None]:
    facts = map(as_text, entities.table[column].to_pylist())
    return [
        fact if fact and not _gives_away(fact, name) else None
        for fact, name in zip(facts, entities.names, strict=True)
    ]


def _plain_words(text: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(re.findall(r"\w+", "".join(letters).casefold()))


def _gives_away(fact: str, name: str) -> bool:
    """Whether a fact holds the name, a word of it, or nearly so: Tunis for Tunisia."""
    fact, name = _plain_words(fact), _plain_words(name)
    # Scripts without spaces have no whole words to compare.
    if f" {name} " in f" {fact} " or (not name.isascii() and name in fact):
        return True
    clues, answers = (
        [word for word in text.split() if len(word) >= _SHORTEST_TELLING_WORD]
        for text in (fact, name)
    )
    return any(
        clue.startswith(answer)
        or answer.startswith(clue)
        or SequenceMatcher(None, clue, answer).ratio() >= _GIVEAWAY_LIKENESS
        for clue in clues
        for answer in answers
    )


def _filled(rows: Iterable[tuple[str, int, str, str]]) -> pa.Table:
    records = [
        (name, index, before + name + after, len(before), len(before) + len(name))
        for name, index, before, after in rows
    ]
    columns = [[record[place] for record in records] for place in range(len(_FILLED))]
    return pa.table(columns, schema=_FILLED)
