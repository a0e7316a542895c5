"""Where entity sets come from: the built-in ones by name, and users' lists and tables."""

from pathlib import Path

from repcore.errors import InputError
from repcore.lexicon.builtin import SETS
from repcore.lexicon.entity_set import EntitySet
from repcore.lexicon.entity_table import read_entities
from repcore.storage.tables import TableSource

__all__ = ["EntitySet", "EntitySource", "load_entities"]

EntitySource = EntitySet | TableSource


def load_entities(source: EntitySource = "countries") -> EntitySet:
    """A built-in set by its name, a list of names, or a table with a `name` column."""
    if isinstance(source, EntitySet):
        return source
    if isinstance(source, str) and source in SETS:
        return SETS[source]()
    if isinstance(source, str) and source.isalpha() and not Path(source).exists():
        raise InputError(f"{source}: no such file; the built-in sets are {' and '.join(SETS)}")
    return read_entities(source)
