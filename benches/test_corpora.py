"""`repcore count` beside its peers, each as a whole process and on every core.

The inputs take about 16 GB. A slow peer reads one smaller file of the same kind, so compare the
rates, which are printed and kept in each benchmark's `extra_info`.
"""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from corpus_inputs import Corpora, files_of
from corpus_peers import is_close, ripgrep as run_ripgrep
from measured import measured

PEERS = Path(__file__).with_name("corpus_peers.py")


@pytest.fixture(scope="module")
def inputs(data, scratch):
    return Corpora(data, scratch)


@pytest.fixture
def rate(measure, benchmark, capsys):
    """Times a call that reads `size` bytes."""

    def timed(group, size, call, rounds=3):
        result = measure(group, call, rounds)
        benchmark.extra_info["MB/s"] = speed = round(size / 1e6 / benchmark.stats.stats.median, 1)
        with capsys.disabled():
            print(f"\n{group}: {benchmark.name}: {speed:,} MB/s", end=" ")
        return result

    return timed


def peer(name, *arguments):
    command = [sys.executable, PEERS, name, *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def repcore(output, *arguments):
    command = [sys.executable, "-m", "repcore", "count", *map(str, arguments), "-o", output]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return output


def found(folder, table="counts"):
    names, counts = pq.read_table(folder / f"{table}.parquet").columns[:2]
    return +Counter(dict(zip(names.to_pylist(), counts.to_pylist(), strict=True)))


def ripgrep(names, path, folder):
    if not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")
    return run_ripgrep(path, names, folder / "patterns")


def size_of(path):
    return sum(file.stat().st_size for file in files_of(path))


@pytest.mark.parametrize("tool", ["repcore", "ripgrep"])
@pytest.mark.parametrize("layout", ["one file", "30 files"])
def test_193_names(inputs, rate, tmp_path, layout, tool):
    path = inputs.text(30) if layout == "one file" else inputs.text_files(30)
    group, names = f"193 names, 4 GB in {layout}", inputs.names193
    if tool == "repcore":
        rate(group, size_of(path), lambda: repcore(tmp_path, path, "--entities", names))
    else:
        theirs = rate(group, size_of(path), lambda: ripgrep(names, path, tmp_path), rounds=1)
        assert is_close(found(repcore(tmp_path, path, "--entities", names)), theirs, 0.001)


@pytest.mark.parametrize("tool", ["repcore", "repcore --ignore-case", "daachorse", "ripgrep"])
def test_30000_names(inputs, rate, tmp_path, tool):
    group, names = "30,000 names", inputs.names30k
    path = inputs.text_files(2 if tool == "ripgrep" else 30)
    options = ["--entities", names, *tool.split()[1:]]
    if tool.startswith("repcore"):
        rate(group, size_of(path), lambda: repcore(tmp_path, path, *options))
    elif tool == "ripgrep":
        theirs = rate(group, size_of(path), lambda: ripgrep(names, path, tmp_path), rounds=1)
        assert is_close(found(repcore(tmp_path, path, *options)), theirs, 0.002)
    else:
        pytest.importorskip("daachorse")
        theirs = rate(group, size_of(path), lambda: peer("daachorse", path, names), rounds=1)
        # It is spared the test for whole words, so only names that are in no longer word agree.
        ours = found(repcore(tmp_path, path, *options))
        for name in ["Luxembourg", "New Zealand", "Kazakhstan"]:
            assert 0.8 * theirs[name] <= ours[name] <= 1.01 * theirs[name]


@pytest.mark.parametrize("tool", ["repcore", "polars"])
def test_every_word(inputs, rate, tmp_path, tool):
    group, path = "every word", inputs.text_files(8)
    if tool == "repcore":
        rate(group, size_of(path), lambda: repcore(tmp_path, path, "--words"))
    else:
        pytest.importorskip("polars")
        rate(
            group, size_of(path), lambda: peer("polars", path, tmp_path / "peer.parquet"), rounds=1
        )
        ours = found(repcore(tmp_path, path, "--words"), "words")
        theirs = found(tmp_path, "peer")
        assert is_close(ours, theirs, 0.005)
        assert ours["of"] == pytest.approx(theirs["of"], abs=50)


@pytest.mark.parametrize("tool", ["repcore", "bare decoding", "wikiextractor"])
def test_dump(inputs, rate, tmp_path, tool):
    group = "a .xml.bz2 dump"
    path, size = inputs.dump(100 if tool == "wikiextractor" else 1000)
    if tool == "repcore":
        rate(group, size, lambda: repcore(tmp_path, path))
    elif tool == "bare decoding":
        assert rate(group, size, lambda: peer("bz2", path)) >= size
    else:
        pytest.importorskip("wikiextractor")
        text = tmp_path / "extracted.jsonl"
        rate(group, size, lambda: peer("wikiextractor", path, text), rounds=1)
        # It leaves out lists and quotations, and keeps headings.
        assert is_close(found(repcore(tmp_path, path)), found(repcore(tmp_path, text)), 0.2)


@pytest.mark.parametrize("megabytes", [1000, 10_000])
def test_memory_is_flat(inputs, rate, benchmark, capsys, tmp_path, megabytes):
    path, size = inputs.dump(megabytes)
    command = [sys.executable, "-m", "repcore", "count", path, "-o", tmp_path]
    peak = round(rate("dumps of two sizes", size, lambda: measured(command), rounds=1).megabytes)
    benchmark.extra_info["peak MB"] = peak
    with capsys.disabled():
        print(f"in {peak} MB", end=" ")
    assert peak < 1000


@pytest.mark.parametrize("tool", ["repcore", "bare reading"])
@pytest.mark.parametrize("ending", ["jsonl", "jsonl.zst", "parquet"])
def test_formats(inputs, rate, tmp_path, ending, tool):
    path, size = inputs.records(ending), size_of(inputs.records("jsonl"))
    if tool == "repcore":
        rate(ending, size, lambda: repcore(tmp_path, path))
        ours = found(tmp_path)
        assert ours["Ghana"] == 16 * found(repcore(tmp_path, inputs.source / "prose"))["Ghana"]
    else:
        assert rate(ending, size, lambda: peer(ending.split(".")[-1], path), rounds=1) > 0.9 * size
