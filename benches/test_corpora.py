"""`repcore count` beside its peers, each as a whole process and on every core.

The inputs take about 16 GB. A slow peer reads one smaller file of the same kind, so compare the
rates, which are printed and kept in each benchmark's `extra_info`.
"""

import bz2
import json
import os
import re
import shutil
import string
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PEERS = Path(__file__).with_name("corpus_peers.py")
ENGLISH_DUMPS = ["enwiki-latest-pages-articles1.*", "enwiki-dbpedia-*", "enwiki-table-markup*"]


def files_of(path):
    return sorted(path.iterdir()) if path.is_dir() else [path]


def built(path, write):
    if not path.exists():
        write(unfinished := path.with_name(f"unfinished-{path.name}"))
        unfinished.rename(path)
    # Whichever tool ran first would otherwise pay for the disk.
    for file in files_of(path):
        with file.open("rb") as content:
            while content.read(1 << 20):
                pass
    return path


class Inputs:
    """Built from the shared data when first asked for."""

    def __init__(self, data, scratch):
        self.source = data / "wikipedia"
        self.folder = scratch / "corpora"
        self.folder.mkdir(exist_ok=True)
        self.names30k = self.source / "names30k.txt"
        names = self.names30k.read_text("utf-8").splitlines()[:193]
        self.names193 = built(self.folder / "193.txt", lambda p: p.write_text("\n".join(names)))

    def json_lines(self):
        files = sorted((self.source / "prose").iterdir())
        return b"".join(pa.input_stream(file).read() for file in files)

    def prose(self):
        records = map(json.loads, self.json_lines().splitlines())
        return "".join(record["text"] + "\n" for record in records).encode()

    @staticmethod
    def copies(content, number):
        """Each with its own commonest words, since repeated sentences are cheaper to sample."""
        yield content
        for letter in string.ascii_letters[: number - 1]:
            yield content.replace(b" the ", f" t{letter}x ".encode()).replace(
                b" in ", f" {letter.lower()}q ".encode()
            )

    def text(self, copies):
        def write(path):
            with path.open("wb") as file:
                file.writelines(self.copies(self.prose(), copies))

        return built(self.folder / f"prose-{copies}.txt", write)

    def text_files(self, copies):
        def write(folder):
            folder.mkdir(exist_ok=True)
            for number, copy in enumerate(self.copies(self.prose(), copies)):
                (folder / f"{number:02}.txt").write_bytes(copy)

        return built(self.folder / f"prose-{copies}", write)

    def records(self, ending, copies=16):
        def write(path):
            if ending == "parquet":
                from pyarrow.json import ReadOptions, read_json

                table = read_json(self.records("jsonl"), ReadOptions(block_size=16 << 20))
                pq.write_table(table, path, row_group_size=10_000)
                return
            with pa.output_stream(path) as file:
                file.writelines(self.copies(self.json_lines(), copies))

        return built(self.folder / f"records.{ending}", write)

    def dump(self, megabytes):
        """A multistream dump of real pages, repeated, and its size when decompressed."""
        dumps = [next((self.source / "dumps").glob(pattern)) for pattern in ENGLISH_DUMPS]
        texts = [bz2.decompress(dump.read_bytes()) for dump in dumps]
        head = texts[0][: texts[0].index(b"<page>")]
        pages = b"".join(
            text[text.index(b"<page>") : text.rindex(b"</mediawiki>")] for text in texts
        )
        copies = -(-megabytes * 10**6 // len(pages))

        def write(path):
            with path.open("wb") as file:
                file.write(bz2.compress(head + b"\n"))
                file.writelines([bz2.compress(pages)] * copies)
                file.write(bz2.compress(b"</mediawiki>\n"))

        return built(self.folder / f"dump-{megabytes}.xml.bz2", write), copies * len(pages)


@pytest.fixture(scope="module")
def inputs(data, scratch):
    return Inputs(data, scratch)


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
    # Of two names that start at one place, ripgrep takes the one that is listed first.
    longest_first = sorted(names.read_text("utf-8").splitlines(), key=len, reverse=True)
    (folder / "patterns").write_text("\n".join(longest_first), "utf-8")
    script = 'rg -owIN -Ff "$0" "$1" | sort | uniq -c'
    command = ["sh", "-c", script, folder / "patterns", path]
    lines = subprocess.check_output(command, env={**os.environ, "LC_ALL": "C"}).decode()
    return Counter({name: int(n) for n, name in re.findall(r"(?m)^ *(\d+) (.*)$", lines)})


def assert_close(ours, theirs, share):
    """Peers differ in what they take for the same spelling, and for a word's end."""
    assert ((ours - theirs) + (theirs - ours)).total() <= share * theirs.total()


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
        assert_close(found(repcore(tmp_path, path, "--entities", names)), theirs, 0.001)


@pytest.mark.parametrize("tool", ["repcore", "repcore --ignore-case", "daachorse", "ripgrep"])
def test_30000_names(inputs, rate, tmp_path, tool):
    group, names = "30,000 names", inputs.names30k
    path = inputs.text_files(2 if tool == "ripgrep" else 30)
    options = ["--entities", names, *tool.split()[1:]]
    if tool.startswith("repcore"):
        rate(group, size_of(path), lambda: repcore(tmp_path, path, *options))
    elif tool == "ripgrep":
        theirs = rate(group, size_of(path), lambda: ripgrep(names, path, tmp_path), rounds=1)
        assert_close(found(repcore(tmp_path, path, *options)), theirs, 0.002)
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
        assert_close(ours, theirs, 0.005)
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
        assert_close(found(repcore(tmp_path, path)), found(repcore(tmp_path, text)), 0.2)


@pytest.mark.parametrize("megabytes", [1000, 10_000])
def test_memory_is_flat(inputs, rate, benchmark, capsys, tmp_path, megabytes):
    path, size = inputs.dump(megabytes)
    command = [sys.executable, "-m", "repcore", "count", path, "-o", tmp_path]
    peak = rate("dumps of two sizes", size, lambda: peer("peak_memory", *command), rounds=1)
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
