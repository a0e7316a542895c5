"""Outputs are written whole or not at all, and checked before the long work starts."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from repcore.errors import InputError

PathLike = str | os.PathLike[str]

STAGING_PREFIX = ".repcore-partial-"


def check_output_file(path: PathLike, inputs: Iterable[object] = ()) -> Path:
    """Refuse a file that cannot be written, or that is one of `inputs` (of which paths count)."""
    target, sources = Path(path), list(inputs)
    with _writing(target):
        if target.is_dir():
            raise InputError(f"{target}: the output is a folder; name a file")
        if target.exists():
            if not target.is_file():
                raise InputError(f"{target}: the output is not an ordinary file")
            # A file in a folder that is read, such as a model's vocab.txt, is an input too.
            if _is_among(target, sources) or _is_among(target.parent, sources):
                raise InputError(f"{target}: the output would replace its own input")
        _check_writable(target.parent, target)
    return target


def check_output_folder(
    path: PathLike, names: Iterable[str] = (), inputs: Iterable[object] = ()
) -> Path:
    """Refuse a folder that cannot be written or is an input, or where one of `names` is one."""
    folder, sources = Path(path), list(inputs)
    with _writing(folder):
        if folder.exists() and _is_among(folder, sources):
            raise InputError(f"{folder}: the output would replace its own input, or mix with it")
        _check_writable(folder, folder)
    for name in names:
        check_output_file(folder / name, sources)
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
def whole_files(path: PathLike, replaces: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose files move into `path` only if the block succeeds.

    Files named in `replaces` that the block did not write are removed, so that a folder never
    mixes two runs. Any other file in the folder is left alone.
    """
    folder = Path(path)
    with _writing(folder), ExitStack() as stack:
        folder.mkdir(parents=True, exist_ok=True)
        staging = _new_staging_folder(folder)
        stack.callback(shutil.rmtree, staging, ignore_errors=True)
        yield staging
        written = sorted(file.relative_to(staging) for file in staging.rglob("*") if file.is_file())
        for name in written:
            with (staging / name).open("r+b") as file:
                os.fsync(file.fileno())
        for name in written:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
        for name in set(map(Path, replaces)).difference(written):
            (folder / name).unlink(missing_ok=True)


def _new_staging_folder(parent: Path) -> Path:
    """On Windows, `tempfile` retries for hours where it may not write, and what is written in its
    folders stays closed to other users after it is moved out.
    """
    staging = parent / f"{STAGING_PREFIX}{os.urandom(6).hex()}"
    staging.mkdir()
    return staging


def _is_among(path: Path, sources: Iterable[object]) -> bool:
    paths = (source for source in sources if isinstance(source, str | os.PathLike))
    # pathlib raises on a name that is too long.
    return any(os.path.exists(source) and path.samefile(source) for source in paths)  # noqa: PTH110


def _check_writable(folder: Path, output: Path) -> None:
    # Nothing exists of a path on a drive that is not there.
    nearest = next(filter(Path.exists, (folder, *folder.absolute().parents)), folder)
    if nearest.is_file():
        raise InputError(f"{output}: cannot write there, because {nearest} is a file")
    _new_staging_folder(nearest).rmdir()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror or error}") from error
