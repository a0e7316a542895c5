"""Where the built-in countries lie on a map of the world."""

import json
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from repcore.lexicon.builtin import DATA, countries

# A set is one of countries if it has this many of them, and they are this share of its names.
_FEWEST, _LEAST_SHARE = 20, 0.75

Point = tuple[int, int]


class World(NamedTuple):
    """`land` is an SVG path, on a canvas of this `size`."""

    size: Point
    land: str
    places: dict[str, Point]


@cache
def world() -> World:
    """`places` has every name and alias, in lower case."""
    stored, known = json.loads((DATA / "world.json").read_bytes()), countries()
    spellings = zip(known.names, known.aliases, strict=True)
    places = {s.lower(): stored["places"][name] for name, more in spellings for s in (name, *more)}
    return World(stored["size"], stored["land"], places)


def places_of(names: Sequence[str]) -> list[Point | None] | None:
    """None unless the names are countries."""
    places = [world().places.get(name.lower()) for name in names]
    found = len(places) - places.count(None)
    return places if found >= max(_FEWEST, _LEAST_SHARE * len(names)) else None
