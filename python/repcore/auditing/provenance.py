"""What a rerun of an audit or a repair needs to know, beside its inputs."""

import os
import shlex
from collections.abc import Mapping, Sequence

from repcore.auditing.candidates import alone


def pinned(name: str, revision: str | None) -> str:
    """A model's name at the very revision that was measured."""
    return f"{name.partition('@')[0]}@{revision}" if revision else alone(name)


def command(name: str, models: Sequence[str], options: Mapping[str, object]) -> str | None:
    """The command line for these options, or None if one is an object that only Python can give.

    An option with a list of values is repeated.
    """
    words = ["repcore", name, *models]
    for option, given in options.items():
        flag = f"--{option.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            if value is None or value is False:
                continue
            if not isinstance(value, str | int | float | os.PathLike):
                return None
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join(words)


def as_paths(source: object) -> object:
    """Strings in a list are texts, not paths, and no command line can give those."""
    if isinstance(source, list) and any(isinstance(item, str) for item in source):
        return tuple(source)
    return source
