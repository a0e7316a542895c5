"""A debiased model's summary, report and model card."""

import re
from pathlib import Path

import pyarrow as pa

from repcore.report.blocks import Block, Facts, Findings, Note, Table
from repcore.report.markdown import markdown
from repcore.report.page import Page, Section
from repcore.stereotypes.report import sentences as figures
from repcore.training.debiasing.record import LEAST_MARGIN_KEPT, MAX_LOSS_RISE, DebiasingRecord

_LIMITS = Note(
    "Only the gender of English words for jobs was changed. Race, religion and other biases are "
    "not addressed, and nor is the chance of a job after “he” or “she”. A job that the tokenizer "
    "splits has no row of its own, and is not changed."
)
_WORDS_SHOWN = 15


def summary(record: DebiasingRecord, sentences: pa.Table, words: pa.Table) -> list[Block]:
    found = Findings(figures.findings(sentences))
    return [*_method(record, words), *figures.tables(sentences), _LIMITS, found]


def page(record: DebiasingRecord, sentences: pa.Table, words: pa.Table) -> Page:
    rows = words.sort_by("amount").to_pylist()
    ends = {"he": rows[:_WORDS_SHOWN], "she": rows[::-1][:_WORDS_SHOWN]}
    moved = (
        Table(own, f"Moved furthest towards “{end}”", formats={"amount": "+.2f"})
        for end, own in ends.items()
    )
    sections = [
        Section("What was done", [*_method(record, words), _LIMITS]),
        *figures.sections(sentences),
        Section(
            "Words", ["An amount of 1 is the distance from “he” to “she”.", *moved], folded=True
        ),
        Section("Settings", [Facts(dict(record))], folded=True),
    ]
    return Page(
        "A model before and after debiasing", record["model"], figures.findings(sentences), sections
    )


def model_card(record: DebiasingRecord, sentences: pa.Table, words: pa.Table) -> str:
    """The hub reads the lines between the dashes, where only its own kind of name may stand."""
    name = record["model"]
    is_on_hub = record["revision"] and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name, re.ASCII)
    base = f'base_model: "{name}"\n' if is_on_hub else ""
    # A card is published, and the path of a folder says more than its maker may want.
    shown = record | {"model": name if is_on_hub else Path(name).name}
    shown["corpus"] = record["corpus"] and Path(record["corpus"]).name
    about = (
        f"This is {shown['model']}, changed by repcore so that words for jobs suggest a gender "
        "less. It loads with plain transformers. The original's licence, uses and limits apply."
    )
    parts = [
        markdown("A debiased model", about, Findings(figures.findings(sentences))),
        markdown("What was done", *_method(record, words), _LIMITS),
        *(markdown(section.title, *section.blocks) for section in figures.sections(sentences)),
        markdown("Settings", Facts(dict(shown))),
    ]
    return f"---\nlibrary_name: transformers\n{base}tags:\n- debiased\n---\n\n" + "\n".join(parts)


def _method(record: DebiasingRecord, words: pa.Table) -> list[str]:
    measured, strength = sum(words["measured"].to_pylist()), record["strength"]
    text = (
        "the corpus"
        if record["corpus"]
        else "a few built-in sentences (--corpus gives a surer figure)"
    )
    return [
        f"The input embeddings of {len(words):,} words for jobs were moved along the gender "
        f"direction: {measured:,} by what was measured on them, and the rest by a regression on "
        f"those. The edit has {strength:.0%} of its full strength, at which, on other words and "
        f"sentences than those below, loss rose by at most {MAX_LOSS_RISE} nats and "
        f"{LEAST_MARGIN_KEPT:.0%} of each margin was kept.",
        "The control moves the same words in random directions. It disturbs each token's loss "
        f"{record['control_damage']:.2f} times as much as the edit does. Loss is "
        f"measured on {text}.",
    ]
