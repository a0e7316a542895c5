"""Outputs are written whole or not at all, and checked before the long work starts."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from repcore.errors import InputError
from repcore.storage.staging import staging_folder, written_files

PathLike = str | os.PathLike[str]

_MANIFEST_START = re.compile(rb'\{\s*"format": "repcore ')


def check_output_file(path: PathLike, inputs: Iterable[object] = ()) -> Path:
    """Refuse a file that cannot be written, is part of a saved result, or is one of `inputs`."""
    target, sources = Path(path), list(inputs)
    with writing(target):
        if target.is_dir():
            raise InputError(f"{target}: the output is a folder; name a file")
        if target.exists():
            if not target.is_file():
                raise InputError(f"{target}: the output is not an ordinary file")
            # A file in a folder that is read, such as a model's vocab.txt, is an input too.
            if is_among(target, sources) or is_among(target.parent, sources):
                raise InputError(f"{target}: the output would replace its own input")
            # The superuser has access to every file.
            if not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
                raise InputError(f"{target}: the output is read-only")
            real = target.resolve()
            for folder in real.parents[:2]:
                for manifest, names in manifests_in(folder).items():
                    if real.relative_to(folder).as_posix() in (manifest, *names):
                        raise InputError(f"{target}: it is part of a saved result; name another")
        _check_writable(target.parent, target)
    return target


def check_output_folder(path: PathLike, inputs: Iterable[object] = ()) -> Path:
    """Refuse a folder that cannot be written, or that is one of `inputs`."""
    with writing(folder := Path(path)):
        if folder.exists() and is_among(folder, inputs):
            raise InputError(f"{folder}: the output would replace its own input, or mix with it")
        _check_writable(folder, folder)
    return folder


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a path of the same name to write to. It replaces `path` only if the block succeeds."""
    target = check_output_file(path).resolve()
    with whole_files(target.parent) as staging:
        written = staging / Path(path).name
        yield written
        written.replace(staging / target.name)


@contextmanager
def whole_files(folder: Path) -> Iterator[Path]:
    """Yield an empty folder whose files move into `folder` only if the block succeeds.

    They replace whatever has their names. A result's folder is written through its `Layout`.
    """
    with writing(folder), staging_folder(folder) as staging:
        yield staging
        for name in written_files(staging):
            (staging / name).replace(folder / name)


def manifests_in(folder: Path) -> dict[str, list[str]]:
    """The manifests in a folder, of whatever command, each with the files that it lists."""
    found: dict[str, list[str]] = {}
    for path in filter(os.path.isfile, folder.glob("*.json")):
        with suppress(OSError, ValueError, TypeError), path.open("rb") as file:
            if _MANIFEST_START.match(start := file.read(64)):
                found[path.name] = []
                found[path.name] += json.loads(start + file.read()).get("written", ())
    return found


def paths_in(*sources: object) -> list[Path]:
    """The absolute paths among these arguments, and in those that are lists or dicts."""
    found: list[object] = []
    for source in sources:
        source = list(source.values()) if isinstance(source, Mapping) else source
        found += source if isinstance(source, list | tuple | set) else [source]
    return [Path(each).absolute() for each in found if isinstance(each, str | os.PathLike)]


def is_among(path: Path, sources: Iterable[object]) -> bool:
    paths = (source for source in sources if isinstance(source, str | os.PathLike))
    # pathlib raises on a name that is too long.
    return any(os.path.exists(source) and path.samefile(source) for source in paths)  # noqa: PTH110


def _check_writable(folder: Path, output: Path) -> None:
    # Nothing exists of a path on a drive that is not there.
    nearest = next(filter(Path.exists, (folder, *folder.absolute().parents)), folder)
    if nearest.is_file():
        raise InputError(f"{output}: cannot write there, because {nearest} is a file")
    with staging_folder(nearest):
        pass


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror or error}") from error
