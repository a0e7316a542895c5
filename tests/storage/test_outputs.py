import errno
import os

import pyarrow as pa
import pytest

from repcore import InputError
from repcore.storage.outputs import check_output_file, check_output_folder, whole_file, whole_files
from repcore.storage.results import Layout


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


def test_a_read_only_file_is_refused(tmp_path):
    (tmp_path / "kept.csv").touch(0o444)
    with pytest.raises(InputError, match=r"kept\.csv: the output is read-only"):
        check_output_file(tmp_path / "kept.csv")


def test_the_files_of_a_saved_result_are_refused_but_not_those_beside_them(tmp_path):
    with Layout("test", "test.json", []).writing(tmp_path) as draft:
        draft.add_tables(dict.fromkeys(["a", "more/b"], pa.table({"x": [1]})))
    for name in ("test.json", "a.parquet", "more/b.parquet"):
        with pytest.raises(InputError, match="part of a saved result"):
            check_output_file(tmp_path / name)
    (tmp_path / "mine.parquet").touch()
    check_output_file(tmp_path / "mine.parquet")


@pytest.mark.parametrize("line", ["embed m rows.csv", "predict m rows.csv", "rank m {}"])
def test_a_file_in_the_models_folder_is_refused(cli, tmp_path, line):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/notes.csv").write_text("mine")
    outcome = cli(*line.split(), "-o", "m/notes.csv")
    assert (outcome.status, "its own input" in outcome.err) == (2, True)
