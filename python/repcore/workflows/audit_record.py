"""What a rerun of an audit needs to know, beside its inputs."""

import os
import platform
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

from repcore.representation.profile import Profile
from repcore.workflows.audit_models import alone

_LIBRARIES = (
    "repcore",
    "torch",
    "transformers",
    "tokenizers",
    "onnxruntime",
    "faiss-cpu",
    "numpy",
    "pyarrow",
    "scipy",
    "statsmodels",
)


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def pinned(profile: Profile) -> str:
    """A model's name at the very revision that was measured."""
    name, revision = profile.about["name"], profile.about["revision"]
    return f"{name.partition('@')[0]}@{revision}" if revision else alone(name)


def command(models: Sequence[str], options: Mapping[str, Any]) -> str | None:
    """The command line for these options, or None if one is an object that only Python can give.

    An option with a list of values is repeated.
    """
    words = ["repcore", "audit", *models]
    for name, given in options.items():
        flag = f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            if value is None or value is False:
                continue
            if not isinstance(value, str | int | os.PathLike):
                return None
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join(words)
