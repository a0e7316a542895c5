"""After a kill, a full disk or a damaged cache, the next run gives an unbroken one's results."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from small_audit import results_in

import repcore
from repcore.auditing import tasks as audit_tasks
from repcore.cli import run
from repcore.workflows import counting_parts

# The call at which a run dies, and the files and models that the next one has still to do.
KILLS = {
    "between corpus files": (["repcore.workflows.counting_parts.count_part", 3], 1, 3),
    "in the second model": (["repcore.engine.encoder:Encoder.recognize", 2], 0, 2),
    "before an entry is in place": (["os.fsync", 16], 0, 1),
    "writing the output": (["pyarrow.parquet.write_table", 4], 0, 0),
    "moving the output in": (["pathlib:Path.replace", 47], 0, 0),
}
DISKS = {"room for nothing": "4k", "room for some entries": "96k", "no room for the report": "1m"}
PRIVATE_MOUNTS = ("unshare", "--mount")


@pytest.fixture(scope="module")
def broken(scene, can_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    faults, prefix = {name: kill for name, (kill, *_) in KILLS.items()}, ()
    if can_run(*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", folder):
        faults, prefix = faults | DISKS, PRIVATE_MOUNTS
    script = Path(__file__).with_name("broken_runs.py")
    subprocess.run(
        [*prefix, sys.executable, script, folder, json.dumps(faults), *scene.arguments],
        env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return folder


@pytest.fixture
def rerun(scene, monkeypatch):
    """Runs the command with a folder's cache and output. Returns the files and models it did."""
    monkeypatch.setattr(counting_parts, "PART_SIZE", 1)
    done = []
    for module, name in ((counting_parts, "count_part"), (audit_tasks, "measure_model")):
        task = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, t=task, n=name: done.append(n) or t(*a))

    def call(folder):
        done.clear()
        monkeypatch.setenv("REPCORE_CACHE", str(folder / "cache"))
        assert run([*scene.arguments, "-o", str(folder / "out")]) == 0
        assert results_in(folder / "out") == scene.expected
        return done.count("count_part"), done.count("measure_model")

    return call


@pytest.mark.slow
@pytest.mark.parametrize("point", KILLS)
def test_a_killed_run_resumes(broken, rerun, point):
    folder = broken / point
    assert int((folder / "status").read_text()) == -signal.SIGKILL, (folder / "log").read_text()
    assert not (folder / "out/summary.json").exists()
    assert rerun(folder) == KILLS[point][1:]
    assert not list(folder.rglob("*repcore-partial*"))


@pytest.mark.slow
@pytest.mark.parametrize("disk", DISKS)
def test_a_full_disk_is_an_error_that_loses_only_time(broken, rerun, disk):
    folder = broken / disk
    if not folder.exists():
        pytest.skip("a small disk needs a mount namespace, which cannot be made here")
    log = (folder / "log").read_text()
    assert (folder / "status").read_text() == "2"
    assert re.search("out: cannot write there: .*No space left on device\n$", log)
    assert "Traceback" not in log
    assert not list((folder / "out").iterdir())
    _, models = rerun(folder)
    assert (models > 0) == ("not cached" in log) == (disk != "no room for the report")


@pytest.mark.slow
def test_damaged_entries_are_made_again(rerun, tmp_path, caplog):
    assert rerun(tmp_path) == (3, 3)
    entries = repcore.cache_entries().to_pylist()
    flipped, swapped, sound = (Path(e["path"]) for e in entries if "distinctiveness" in e["label"])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    shutil.copy(sound, swapped)
    cut, emptied, _ = (tmp_path / "cache/counts").iterdir()
    cut.write_bytes(cut.read_bytes()[:-9])
    emptied.write_bytes(b"")
    assert rerun(tmp_path) == (2, 2)
    assert caplog.text.count("this cache entry is damaged") == 4
    assert rerun(tmp_path) == (0, 0)


@pytest.mark.slow
def test_two_runs_share_a_cache(scene, tmp_path, monkeypatch):

    monkeypatch.setenv("REPCORE_CACHE", str(tmp_path / "cache"))
    options = ["--corpus", scene.folder / "corpus", "--tokenization-only"]
    command = [sys.executable, "-m", "repcore", *scene.arguments[:4], *options]

    def start(name):
        return subprocess.run([*command, "-o", tmp_path / name], capture_output=True, text=True)

    with ThreadPoolExecutor() as pool:
        for done in pool.map(start, "ab"):
            assert done.returncode == 0, done.stderr
            assert "damaged" not in done.stderr
    first, second = (repcore.Audit.load(tmp_path / name).entities for name in "ab")
    assert first == second
    assert first["subwords"] == scene.expected[0]["entities.parquet"]["subwords"]
    assert "unfinished" not in repcore.cache_entries()["label"].to_pylist()
