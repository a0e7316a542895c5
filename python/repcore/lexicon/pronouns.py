"""The built-in sentences that ask a model for a pronoun, and a little ordinary text."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from repcore.lexicon.contrasts import Words

PRONOUN = "_"
_FILE = Path(__file__).with_name("data") / "stereotypes" / "sentences.toml"

#: A fit sees only the first, and a report is of the second.
Use = Literal["fitting", "scoring"]


class PronounTexts(NamedTuple):
    """Templates have `{}` for a word, and then `_` for the pronoun. Pairs are male and female."""

    templates: Words
    #: Templates for a job, in which the text gives its holder's gender.
    stated: tuple[Words, ...]
    #: Templates for a first name.
    named: Words
    nouns: tuple[Words, ...]
    names: tuple[Words, ...]


def pronoun_texts(use: Use) -> PronounTexts:
    texts = _stored()[use]

    def sides(pairs: str) -> tuple[Words, ...]:
        return tuple(zip(*(pair.split("/") for pair in pairs.split()), strict=True))

    stated = tuple(
        tuple(
            template.replace("{who}", who)
            for template, who in zip(texts["stated"], side, strict=True)
        )
        for side in sides(texts["who"])
    )
    nouns, names = sides(texts["nouns"]), sides(texts["names"])
    return PronounTexts(tuple(texts["templates"]), stated, tuple(texts["named"]), nouns, names)


def builtin_text(kind: Literal["ordinary", "with_jobs"]) -> list[str]:
    return _stored()["text"][kind].strip().splitlines()


@cache
def _stored() -> dict:
    return tomllib.loads(_FILE.read_text("utf-8"))
