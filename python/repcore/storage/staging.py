"""Hidden folders in which outputs are written before they move into place.

A writer locks its folder for as long as it lives, so that a later run can tell what a killed one
left behind from what another is still writing.
"""

import os
import platform
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from repcore import _core

STAGING_PREFIX = ".repcore-partial-"

_THIS_MACHINE = f"@{zlib.crc32(os.fsencode(platform.node())):08x}"
# Some shared file systems keep a lock to the machine that took it, so others' folders get time.
_SECONDS_FOR_OTHER_MACHINES = 86_400


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty folder inside `parent`. It is removed at the end, with all beside it."""
    parent.mkdir(parents=True, exist_ok=True)
    for leftover in parent.glob(f"{STAGING_PREFIX}*"):
        with suppress(OSError):
            _remove_if_abandoned(leftover)
    with ExitStack() as stack:
        while not (staging := _new_folder(parent, stack)):
            pass
        yield staging


def written_files(staging: Path) -> list[str]:
    """The files in a folder and below it, once they are safely on the disk."""
    files = sorted(file for file in staging.rglob("*") if file.is_file())
    for path in files:
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    return [file.relative_to(staging).as_posix() for file in files]


def _new_folder(parent: Path, stack: ExitStack) -> Path | None:
    """None if another run took it for a leftover before it was locked.

    On Windows, `tempfile` retries for hours where it may not write, and what is written in its
    folders stays closed to other users after it is moved out.
    """
    own = parent / f"{STAGING_PREFIX}{os.urandom(6).hex()}{_THIS_MACHINE}"
    stack.callback(shutil.rmtree, own, ignore_errors=True)
    own.mkdir()
    try:
        stack.enter_context(closing(_core.FileLock(own / "lock")))
    except (BlockingIOError, FileNotFoundError):
        return None
    except OSError:
        pass  # Where there are no locks, nobody can take one to remove the folder either.
    with suppress(FileNotFoundError):
        (own / "new").mkdir()
        return own / "new"
    return None


def _remove_if_abandoned(folder: Path) -> None:
    if folder.is_symlink():
        return
    if "@" in folder.name and not folder.name.endswith(_THIS_MACHINE):
        changed = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
        if time.time() - changed < _SECONDS_FOR_OTHER_MACHINES:
            return
    with closing(_core.FileLock(folder / "lock")):
        shutil.rmtree(folder)
