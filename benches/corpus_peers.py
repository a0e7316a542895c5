"""The peers of `repcore count`, each run as `python corpus_peers.py NAME ARGUMENT...`."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@cache
def _automaton(names):
    import daachorse

    patterns = Path(names).read_bytes().splitlines()
    kind = daachorse.MATCH_KIND_LEFTMOST_LONGEST
    return daachorse.DoubleArrayAhoCorasick(patterns, kind), patterns


def _daachorse_file(names, path):
    automaton, patterns = _automaton(names)
    counts = Counter()
    with path.open("rb") as file:
        while block := file.read(1 << 18) + file.readline():
            counts.update(match[2] for match in automaton.find(block))
    return Counter({patterns[number].decode(): count for number, count in counts.items()})


def daachorse(folder, names):
    with ProcessPoolExecutor(CORES) as pool:
        return sum(pool.map(partial(_daachorse_file, names), Path(folder).iterdir()), Counter())


def ripgrep(path, names, patterns):
    # Of two names that start at one place, ripgrep takes the one that is listed first.
    longest_first = sorted(Path(names).read_text("utf-8").splitlines(), key=len, reverse=True)
    Path(patterns).write_text("\n".join(longest_first), "utf-8")
    script = 'rg -owIN -Ff "$0" "$1" | sort | uniq -c'
    command = ["sh", "-c", script, patterns, path]
    lines = subprocess.check_output(command, env={**os.environ, "LC_ALL": "C"}).decode()
    return Counter({name: int(n) for n, name in re.findall(r"(?m)^ *(\d+) (.*)$", lines)})


def polars(folder, output):
    import polars as pl

    lines = pl.scan_lines(sorted(Path(folder).iterdir()), name="line")
    words = lines.select(word=pl.col("line").str.extract_all(r"[\p{L}\p{N}\p{M}]+")).explode("word")
    words.drop_nulls().group_by("word").len().sort("len", descending=True).sink_parquet(output)


def wikiextractor(dump, output):
    command = [sys.executable, "-m", "wikiextractor.WikiExtractor", dump, "--no-templates"]
    with Path(output).open("wb") as file:
        options = ["--json", "--quiet", "--processes", str(CORES), "-o", "-"]
        subprocess.run([*command, *options], stdout=file, check=True)


def _drain(stream):
    with stream:
        return sum(map(len, iter(partial(stream.read, 1 << 18), b"")))


def bz2(path):
    import indexed_bzip2

    return _drain(indexed_bzip2.open(path, CORES))


def zst(path):
    import pyarrow as pa

    return _drain(pa.input_stream(path))


def jsonl(path):
    from pyarrow.json import ReadOptions, open_json

    return sum(batch.nbytes for batch in open_json(path, ReadOptions(block_size=2 << 20)))


def parquet(path):
    import pyarrow.parquet as pq

    def read(group):
        file = pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
        batches = file.iter_batches(200, [group], ["text"], use_threads=False)
        return sum(batch.nbytes for batch in batches)

    with ThreadPoolExecutor(CORES) as pool:
        return sum(pool.map(read, range(pq.ParquetFile(path).num_row_groups)))


def is_close(ours, theirs, share):
    """Peers differ in what they take for the same spelling, and for a word's end."""
    return ((ours - theirs) + (theirs - ours)).total() <= share * theirs.total()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
