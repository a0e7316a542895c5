import errno
import os

import pytest

from repcore import InputError
from repcore.storage.outputs import check_output_file, check_output_folder, whole_file, whole_files


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_file_appears_only_at_the_end(tmp_path):
    target = tmp_path / "new" / "out.txt"
    with whole_file(target) as staged:
        staged.write_text("done")
        assert not target.exists()
    assert contents(target.parent) == {"out.txt": "done"}


def test_a_full_disk_is_one_line_and_loses_nothing(tmp_path):
    def fill_disk():
        with whole_files(tmp_path) as staging:
            (staging / "a").write_text("new")
            raise OSError(errno.ENOSPC, "No space left on device")

    for name in "ab":
        (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match="cannot write there: No space left"):
        fill_disk()
    assert contents(tmp_path) == {"a": "old", "b": "old"}


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_links_are_followed(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    link.symlink_to(real)
    with pytest.raises(InputError, match="its own input"):
        check_output_file(link, [["not a path"], str(real)])
    with whole_file(link) as staged:
        staged.write_text("new")
    assert link.is_symlink()
    assert real.read_text() == "new"


def test_unusable_outputs_are_refused_beforehand(tmp_path):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(InputError, match="is a folder"):
        check_output_file(tmp_path)
    with pytest.raises(InputError, match="file is a file"):
        check_output_folder(tmp_path / "file" / "deep" / "out")
    check_output_folder(tmp_path / "fine")
    assert contents(tmp_path) == {"file": "kept"}


def test_a_folder_that_is_read_is_not_written_over(tmp_path):
    (tmp_path / "vocab.txt").write_text("kept")
    with pytest.raises(InputError, match="its own input"):
        check_output_file(tmp_path / "vocab.txt", [tmp_path])
    with pytest.raises(InputError, match="its own input"):
        check_output_folder(tmp_path, [str(tmp_path)])
    check_output_file(tmp_path / "new.txt", [tmp_path])
