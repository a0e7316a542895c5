"""Whose files a result may replace, whatever happens while it is written."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from repcore import InputError
from repcore.storage.results import Layout
from repcore.storage.staging import staging_folder

LAYOUT = Layout("test", "test.json", ["a.txt", "b.txt", "*.bin"])
posix = pytest.mark.skipif(os.name == "nt", reason="it needs signals, links or a shell")


def save(folder, layout=LAYOUT, **texts):
    with layout.writing(folder) as draft:
        for name, text in texts.items():
            draft.add_text(f"{name}.txt", text)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def test_a_result_replaces_an_earlier_one_whole_and_leaves_the_rest(tmp_path):
    save(tmp_path, a="old", b="old")
    (tmp_path / "notes.txt").write_text("mine")
    save(tmp_path, a="new")
    assert contents(tmp_path) | {"test.json": ""} == {
        "a.txt": "new",
        "notes.txt": "mine",
        "test.json": "",
    }


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("name", ["a.txt", "b.txt", "weights.bin", "c.txt", "test.json"])
def test_no_file_of_the_users_is_touched(tmp_path, earlier, name):
    if earlier:
        save(tmp_path, a="old")
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}: .* nothing is replaced"):
        save(tmp_path, a="new", c="new")
    assert contents(tmp_path) == before


def test_another_kind_of_result_and_an_input_are_not_replaced(tmp_path):
    save(tmp_path, a="old")
    for manifest in ("other.json", "test.json"):
        with pytest.raises(InputError, match="nothing is replaced"):
            Layout("other", manifest, ["a.txt"]).check(tmp_path)
    with pytest.raises(InputError, match="its own input"):
        LAYOUT.check(tmp_path, [tmp_path / "a.txt"])


def test_a_manifest_cannot_claim_a_file_outside_its_folder(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/test.json").write_text(
        '{"format_version": 1, "written": {"../mine.txt": null}}'
    )
    with pytest.raises(InputError, match="outside its folder"):
        save(tmp_path / "out", a="new")
    assert (tmp_path / "mine.txt").exists()


MOVES = 8


@pytest.mark.parametrize("move", range(MOVES))
def test_an_interruption_at_any_move_leaves_the_earlier_result(tmp_path, monkeypatch, move):
    save(tmp_path, a="old", b="old")
    before, calls, replace = contents(tmp_path), iter(range(99)), Path.replace

    def interrupted(*paths):
        if next(calls) == move:
            raise KeyboardInterrupt
        return replace(*paths)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path, a="new", b="new")
    assert contents(tmp_path) == before


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("move", range(MOVES))
def test_after_a_kill_at_any_move_the_guard_holds_and_a_later_run_clears_up(tmp_path, move):
    save(tmp_path, a="old", b="old")
    if not (child := os.fork()):
        calls, replace = iter(range(99)), Path.replace
        Path.replace = lambda *paths: os._exit(9) if next(calls) == move else replace(*paths)
        try:
            save(tmp_path, a="new", b="new")
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert (tmp_path / "test.json").exists() == (move == 0)
    (tmp_path / "mine.bin").write_text("mine")
    with pytest.raises(InputError, match=r"mine\.bin"):
        save(tmp_path, a="later")
    (tmp_path / "mine.bin").unlink()
    save(tmp_path, a="later")
    assert contents(tmp_path).keys() == {"a.txt", "test.json"}


def test_only_abandoned_staging_folders_are_cleared(tmp_path):
    names = [".repcore-partial-0", ".repcore-partial-1@elsewhere", ".repcore-partial-2@elsewhere"]
    for name in names:
        (tmp_path / name).mkdir()
    os.utime(tmp_path / names[1], (0, 0))
    with staging_folder(tmp_path) as busy:
        save(tmp_path, a="new")
        assert busy.is_dir()
    assert contents(tmp_path).keys() == {"a.txt", "test.json", names[2]}


@posix
def test_sigterm_cleans_up(tmp_path):
    (tmp_path / "c.txt").write_text("We left Chad.")
    script = (
        "import os, signal, time; from repcore.cli import main\n"
        "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM) or time.sleep(60)\nmain()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "count", "c.txt"], cwd=tmp_path, capture_output=True
    )
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, b"")
    assert not list((tmp_path / "counts").iterdir())


@posix
@pytest.mark.parametrize("line", ["count c.txt >&-", "count - <&-", "count c.txt --entities - <&-"])
def test_a_closed_stream_is_one_line(tmp_path, line):
    (tmp_path / "c.txt").write_text("We left Chad.")
    command = ["sh", "-c", f'"$0" -m repcore {line}', sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "is closed" in done.stderr


@posix
@pytest.mark.parametrize("is_link", [False, True])
def test_a_link_or_a_file_in_place_of_a_subfolder_is_refused_early(tmp_path, is_link):
    (out := tmp_path / "out").mkdir()
    if is_link:
        (out / "tables").symlink_to(tmp_path)
    else:
        (out / "tables").write_text("mine")
    with pytest.raises(InputError, match="tables: it is not an ordinary folder"):
        Layout("test", "test.json", ["tables/a.parquet"]).check(out)
