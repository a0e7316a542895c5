"""From what the user names to models, each under a label of its own, and back to a command."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from repcore.engine.checkpoint import ModelSource
from repcore.engine.hub import matching_revisions
from repcore.errors import InputError
from repcore.models import model_of
from repcore.models.base import Model
from repcore.options import RunOptions
from repcore.storage.files import text_lines

MAX_MODELS = 10_000

_LIST_ENDINGS = ("", ".txt", ".list", ".lst")
_TRAINER_STEP = re.compile(r"checkpoint-\d+")
_PATTERN = re.compile(r"[^@]+@.*[*?\[].*")
_COMMENT = re.compile(r"(^|\s)#.*")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")

#: One model, several, or several by label.
Models: TypeAlias = "ModelSource | Iterable[ModelSource] | Mapping[str, ModelSource]"


def candidates(models: object, tokenizer: object, options: RunOptions) -> dict[str, Model]:
    if isinstance(models, Mapping):
        given: Iterable[tuple[str, object]] = (
            (str(label), model) for label, model in models.items()
        )
    elif isinstance(models, Iterable) and not isinstance(models, str):
        given = (("", model) for model in models)
    else:
        given = [("", models)]
    labelled = list(islice(_expanded(given), MAX_MODELS + 1))
    if not labelled:
        raise InputError("there is no model to audit")
    if len(labelled) > MAX_MODELS:
        raise InputError(f"there are more models than the limit of {MAX_MODELS:,}")
    found = [(label, model_of(model, tokenizer, options)) for label, model in labelled]
    labels = numbered([label or model.name for label, model in found])
    return {label: model for label, (_, model) in zip(labels, found, strict=True)}


def numbered(names: Iterable[str]) -> list[str]:
    """A name that is taken gets a number."""
    taken: dict[str, None] = {}
    last: dict[str, int] = {}
    for name in names:
        label = name
        while label in taken:
            last[name] = last.get(name, 1) + 1
            label = f"{name} ({last[name]})"
        taken[label] = None
    return list(taken)


def unnumbered(label: str) -> str:
    return re.sub(r" \(\d+\)$", "", label)


def shard_of(every: dict[str, Model], shard: str) -> tuple[dict[str, Model], tuple[int, int]]:
    """The I-th of N stretches, so that joining them in turn keeps the order; and I and N."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", shard)
    if not match or not 1 <= (index := int(match[1])) <= (count := int(match[2])):
        raise InputError(f"a shard is I/N, with I from 1 to N, not {shard}")
    if count > len(every):
        raise InputError(f"{len(every):,} models cannot be divided into {count:,} shards")
    stretch = (index - 1) * len(every) // count, index * len(every) // count
    return dict(islice(every.items(), *stretch)), (index, count)


def alone(name: str) -> str:
    """A name for this model that does not stand for the checkpoints inside its folder too."""
    return f"{name}{os.sep}." if _steps_in(name) else name


def in_natural_order(names: Iterable[str]) -> list[str]:
    """step2 comes before step10."""

    def key(name: str) -> list[int | str]:
        return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]

    return sorted(names, key=key)


def _expanded(given: Iterable[tuple[str, object]]) -> Iterator[tuple[str, object]]:
    for label, model in given:
        if not isinstance(model, str | os.PathLike):
            yield label, model
            continue
        name = os.fspath(model)
        names = list(islice(_in_list(name) if _is_list(name) else _names(name), MAX_MODELS + 1))
        for each in names:
            yield (f"{label}: {each}" if label and len(names) > 1 else label), each


def _names(name: str) -> list[str]:
    if not name.strip():
        raise InputError("a model's name is empty")
    if steps := _steps_in(name):
        folder = Path(name).expanduser()
        has_weights = any(any(folder.glob(pattern)) for pattern in _WEIGHTS)
        has_final = has_weights and (folder / "config.json").is_file()
        return [str(Path(name, step)) for step in steps] + [name] * has_final
    if _PATTERN.fullmatch(name) and not _exists(name):
        return in_natural_order(matching_revisions(name))
    return [name]


def _steps_in(name: str) -> list[str]:
    """The checkpoints in a Trainer's output folder. `folder/.` means the folder's own model."""
    folder = Path(name).expanduser() if _exists(name) else None
    if folder is None or not folder.is_dir() or name.endswith(("/.", f"{os.sep}.")):
        return []
    inside = (path for path in folder.iterdir() if _TRAINER_STEP.fullmatch(path.name))
    return in_natural_order(path.name for path in inside if path.is_dir())


def _is_list(name: str) -> bool:
    if not _exists(name) or Path(name).expanduser().is_dir():
        return False
    if Path(name).suffix.lower() not in _LIST_ENDINGS:
        raise InputError(
            f"{name}: a model is a folder or a Hugging Face name, not a file; a list of models "
            "ends in .txt"
        )
    return True


def _in_list(name: str) -> Iterator[str]:
    """A folder in a list is looked for beside the list first."""
    path, is_empty = Path(name).expanduser(), True
    for number, line in enumerate(text_lines(path), 1):
        if entry := _COMMENT.sub("", line).strip().strip("\"'"):
            is_empty = False
            beside = os.path.join(path.parent, entry)  # noqa: PTH118 (pathlib drops a final dot)
            is_beside = path.parent != Path() and os.path.isdir(beside)  # noqa: PTH112
            try:
                yield from _names(beside if is_beside else entry)
            except InputError as error:
                raise InputError(f"{name}, line {number}: {error}") from error
    if is_empty:
        raise InputError(f"{name}: the list names no model")


def _exists(name: str) -> bool:
    # pathlib raises on a name that is too long, and on a home that it cannot find.
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111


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
