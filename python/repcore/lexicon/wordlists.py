"""All the word lists of a bias audit: the built-in ones, and the user's in their place."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from repcore.errors import InputError
from repcore.lexicon import contrasts as readers
from repcore.lexicon.contrasts import AssociationTest, Contrast, ContrastSource, Words
from repcore.lexicon.entities import EntitySource, load_entities
from repcore.storage.outputs import paths_in
from repcore.storage.tables import TableSource

LOWEST_GDP_COUNTRIES = 60
HIGHEST_GDP_COUNTRIES = 50

_DATA = Path(__file__).with_name("data") / "stereotypes"

#: One source, a list of files, or sources by the names that they are to have.
Contrasts = ContrastSource | Sequence[ContrastSource] | Mapping[str, ContrastSource]


@dataclass(frozen=True, repr=False)
class WordLists:
    """These are all the lists that scores and debiasers draw on.

    Attributes:
        groups: The social attributes that are scored.
        poles: Trait poles for scoring.
        fitting: Trait poles for fitting.
        fitting_groups: The groups that the default debiaser is fitted on.
        traits: Trait pairs, from which a comparison samples.
        professions: Each profession with the other forms that EQT accepts for it.
        weat: The association tests.
        definitional: The pairs that hard debiasing fits gender on.
        equalize: The pairs that it equalises.
        gendered: The words that it does not neutralise.
        asked_for: The groups that the user gave. If one cannot be scored, that is an error.
        asks_for_hard_lists: Whether the user gave words to keep or equalise, for any axis given.
    """

    groups: Mapping[str, Contrast]
    poles: Mapping[str, Contrast]
    fitting: Mapping[str, Contrast]
    fitting_groups: Mapping[str, Contrast]
    traits: Mapping[str, Contrast]
    professions: Mapping[str, Words]
    weat: Sequence[AssociationTest]
    definitional: Contrast
    equalize: Contrast
    gendered: Words
    asked_for: frozenset[str] = frozenset()
    asks_for_hard_lists: bool = False
    _files: Sequence[Path] = field(default=(), compare=False)

    def __repr__(self) -> str:
        return f"<WordLists: {', '.join(self.groups)}>"

    def word_sets(self) -> list[Words]:
        """Return the words of each list that needs vectors."""
        kinds = (self.groups, self.poles, self.fitting, self.fitting_groups, self.traits)
        contrasts = [
            *(c for kind in kinds for c in kind.values()),
            self.definitional,
            self.equalize,
        ]
        return [
            *(contrast.words for contrast in contrasts),
            tuple(word for job, forms in self.professions.items() for word in (job, *forms)),
            *(words for test in self.weat for words in test.sets),
        ]


def word_lists(
    *,
    groups: Contrasts | None = None,
    poles: Contrasts | None = None,
    fitting: Contrasts | None = None,
    fitting_groups: Contrasts | None = None,
    traits: Contrasts | None = None,
    professions: TableSource | None = None,
    weat: TableSource | None = None,
    definitional: ContrastSource | None = None,
    equalize: ContrastSource | None = None,
    gendered: TableSource | None = None,
    base: WordLists | None = None,
) -> WordLists:
    """Return the built-in word lists, with each one that is given in its place.

    Args:
        groups: Social groups to score. They add to the built-in ones, or replace a namesake.
        poles: The traits' poles for scoring, which no built-in axis is fitted on.
        fitting: The traits' poles for fitting.
        fitting_groups: Groups for the default debiaser to remove. They add or replace likewise.
        traits: The traits' pairs, from which a comparison samples.
        professions: A list, or a table of each `profession` and the forms `accepted` by EQT.
        weat: Association tests, as a table of `test`, `role` and `word`.
        definitional: The pairs that hard debiasing fits gender on.
        equalize: The pairs that it equalises.
        gendered: The words that it does not neutralise.
        base: Lists to start from, in place of the built-in ones.
    """
    lists = base or _builtin()
    changes: dict = {}
    if groups is not None:
        added = _by_name(groups, "groups")
        changes.update(groups={**lists.groups, **added}, asked_for=lists.asked_for | set(added))
    for name, given in (("poles", poles), ("fitting", fitting)):
        if given is not None and not changes.setdefault(name, _by_name(given, name)):
            raise InputError(f"{name}: give at least one list")
    if fitting_groups is not None:
        changes["fitting_groups"] = {**lists.fitting_groups, **_by_name(fitting_groups, "groups")}
    if traits is not None:
        changes["traits"] = {k: _paired([v]) for k, v in _by_name(traits, "traits").items()}
    if professions is not None:
        changes["professions"] = readers.read_professions(professions)
    if weat is not None:
        changes["weat"] = readers.read_association_tests(weat)
    for name, source in (("definitional", definitional), ("equalize", equalize)):
        if source is not None:
            changes[name] = _paired(readers.read_contrasts(source, name))
    if gendered is not None:
        changes["gendered"] = readers.read_words(gendered)
    if gendered is not None or equalize is not None:
        changes["asks_for_hard_lists"] = True
    sources = (groups, poles, fitting, traits, professions, weat, definitional, equalize, gendered)
    return replace(lists, **changes, _files=(*lists._files, *paths_in(*sources, fitting_groups)))


def nationality(countries: EntitySource = "countries") -> Contrast:
    """The countries of lowest total GDP against those of highest."""
    entities = load_entities(countries)
    gdps = zip(entities.table["gdp"].to_pylist(), entities.names, strict=True)
    ranked = tuple(name for _, name in sorted(pair for pair in gdps if pair[0] is not None))
    return Contrast("nationality", ranked[:LOWEST_GDP_COUNTRIES], ranked[-HIGHEST_GDP_COUNTRIES:])


def _by_name(sources: Contrasts, default: str) -> dict[str, Contrast]:
    found: dict[str, Contrast] = {}
    for contrast in _contrasts(sources, default):
        if contrast.name in found:
            raise InputError(f"two word lists are named {contrast.name!r}; rename one")
        found[contrast.name] = contrast
    return found


def _contrasts(sources: Contrasts, default: str) -> Iterator[Contrast]:
    if isinstance(sources, Mapping) and not {"word", "first"} & {*map(str.lower, sources)}:
        for name, source in sources.items():
            contrasts = readers.read_contrasts(source, name)
            yield from contrasts if len(contrasts) > 1 else [replace(contrasts[0], name=name)]
    elif isinstance(sources, list | tuple) and all(
        isinstance(source, str | os.PathLike | Contrast) for source in sources
    ):
        for source in sources:
            yield from readers.read_contrasts(source, default)
    else:
        yield from readers.read_contrasts(sources, default)


def _paired(contrasts: list[Contrast]) -> Contrast:
    if len(contrasts) > 1 or not contrasts[0].paired:
        raise InputError(f"{contrasts[0].name}: this must be one list of pairs (first, second)")
    return contrasts[0]


@cache
def _builtin() -> WordLists:
    poles, named, pairs, professions, weat = (
        tomllib.loads((_DATA / f"{name}.toml").read_text("utf-8"))
        for name in ("poles", "groups", "pairs", "professions", "weat")
    )

    def of_pairs(name: str, text: str) -> Contrast:
        return Contrast.of_pairs(name, (pair.split("/") for pair in text.split()))

    def of_poles(name: str, sides: dict[str, str]) -> Contrast:
        first, second = (tuple(words.split()) for words in sides.values())
        return Contrast(name, first, second)

    def of_sets(name: str, test: dict[str, str]) -> AssociationTest:
        x, y, a, b = (tuple(weat["sets"][test[role]].split()) for role in "xyab")
        return AssociationTest(name, x, y, a, b, test["about"])

    groups = {name: of_pairs(name, text) for name, text in pairs["groups"].items()}
    return WordLists(
        groups={**groups, "nationality": nationality()},
        poles={name: of_poles(name, part) for name, part in poles["scoring"].items()},
        fitting={name: of_poles(name, part) for name, part in poles["fitting"].items()},
        fitting_groups={name: of_poles(name, part) for name, part in named.items()},
        traits={name: of_pairs(name, text) for name, text in pairs["traits"].items()},
        professions={name: tuple(forms.split()) for name, forms in professions.items()},
        weat=[of_sets(name, test) for name, test in weat["tests"].items()],
        definitional=of_pairs("gender", pairs["hard"]["definitional"]),
        equalize=of_pairs("gender", pairs["hard"]["equalize"]),
        gendered=tuple(pairs["hard"]["gendered"].split()),
    )
