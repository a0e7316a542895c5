"""What the results that hold a checkpoint share."""

import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from repcore.storage.outputs import PathLike
from repcore.storage.results import Draft, Layout, Saved


def check_checkpoint_folder(
    layout: Layout, folder: PathLike, original: object, inputs: Iterable[object] = ()
) -> Path:
    """The original may itself be such a result, and must not be replaced as an earlier one."""
    home = os.path.expanduser(str(original))  # noqa: PTH111 (pathlib may raise)
    return layout.check(folder, [home, *inputs])


def copy_checkpoint(saved: Saved | None, draft: Draft, rewritten: Collection[str]) -> None:
    """Without `saved`, the checkpoint is in the draft already."""
    if saved is None:
        return
    for name in saved.files.keys() - rewritten:
        (draft.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(saved.file(name), draft.folder / name)
