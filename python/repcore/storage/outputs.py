"""Outputs are written whole or not at all, and checked before the long work starts."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from repcore.errors import InputError

PathLike = str | os.PathLike[str]

STAGING_PREFIX = ".repcore-partial-"


def check_output_file(path: PathLike, inputs: Iterable[object] = ()) -> Path:
    """Refuse a file that cannot be written, or that is one of `inputs` (of which paths count)."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target}: the output is a folder; name a file")
    if target.exists():
        if not target.is_file():
            raise InputError(f"{target}: the output is not an ordinary file")
        for source in inputs:
            is_path = isinstance(source, str | os.PathLike) and os.path.exists(source)  # noqa: PTH110
            if is_path and target.samefile(source):  # type: ignore[arg-type]
                raise InputError(f"{target}: the output would replace its own input")
    _check_writable(target.parent, target)
    return target


def check_output_folder(
    path: PathLike, names: Iterable[str] = (), inputs: Iterable[object] = ()
) -> Path:
    """Refuse a folder that cannot be written, or where one of the files `names` is an input."""
    folder, sources = Path(path), list(inputs)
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
        written.rename(staging / target.name)


@contextmanager
def whole_files(path: PathLike, replaces: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose files move into `path` only if the block succeeds.

    Files named in `replaces` that the block did not write are removed, so that a folder never
    mixes two runs. Any other file in the folder is left alone.
    """
    folder = Path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=folder))
    except OSError as error:
        raise _unwritable(folder, error) from error
    try:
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
    except OSError as error:
        raise _unwritable(folder, error) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _check_writable(folder: Path, output: Path) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{output}: cannot write there, because {nearest} is a file")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise _unwritable(output, error) from error


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot write there: {error.strerror or error}")
