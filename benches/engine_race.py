"""The engine beside its fastest peers, in turns, so that a drifting machine favours none.

    python benches/engine_race.py bert:predict:1000 bert:embed:1000:long --rounds 3

A case is MODEL:TASK:SENTENCES[:SHAPE]. With --command each contender is a new process, timed from
its start. Install OpenVINO with `pip install --no-deps openvino`, which leaves out its usage
reports. only_avx2.rs says how to hold every contender to AVX2.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import model_peers
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from model_inputs import MODELS, answers_of, choose, wikipedia_sentences

import repcore

TASKS = {"predict": "predict", "embed": "embed last"}
OURS = {"repcore": "auto", "repcore-fp32": "fp32"}


def in_python(contender, model, task, rows, scratch):
    if contender in OURS:
        encoder = repcore.Encoder(model, device="cpu", precision=OURS[contender])
        call = encoder.predict if task == "predict" else partial(encoder.embed, layers=-1)

        def work(some):
            return answers_of(call(pa.Table.from_pylist(some)))
    else:
        work = model_peers.PEERS[contender](model, TASKS[task], scratch)
    # Enough for every stream to have loaded its weights, and for repcore to have packed its own.
    work(rows[:100])
    return partial(work, rows)


def as_command(contender, model, task, rows, scratch):
    source, output = scratch / "race-in.parquet", scratch / "race-out.parquet"
    pq.write_table(pa.Table.from_pylist(rows), source)
    if contender in OURS:
        verb = ["predict"] if task == "predict" else ["embed", "--layers", "-1"]
        line = ["-m", "repcore", *verb, model, source, "-o", output, "--device", "cpu"]
        line += ["--precision", OURS[contender]]
    else:
        # A peer's conversion of the model is not timed.
        model_peers.PEERS[contender](model, TASKS[task], scratch)
        line = [model_peers.__file__, contender, TASKS[task], model, scratch, source, output]

    def run():
        subprocess.run([sys.executable, *line], check=True, capture_output=True)
        return answers_of(pq.read_table(output))

    return run


def agreement(answers, reference):
    if isinstance(answers, list):
        return f"{sum(a == b for a, b in zip(answers, reference, strict=True)):,} the same"
    sizes = np.linalg.norm(answers, axis=1) * np.linalg.norm(reference, axis=1)
    return f"least cosine {((answers * reference).sum(1) / sizes).min():.6f}"


def race(case, contenders, rounds, prepare, scratch):
    name, task, count, *shape = case.split(":")
    sentences = wikipedia_sentences(Path(os.environ["REPCORE_TEST_DATA"]), scratch)
    rows = choose(sentences, model := MODELS.get(name, name), int(count), *shape)
    runs = {each: prepare(each, model, task, rows, scratch) for each in contenders}
    rates, answers = {each: [] for each in runs}, {}
    for _ in range(rounds):
        for each, run in runs.items():
            start = time.perf_counter()
            answers[each] = run()
            rates[each].append(len(rows) / (time.perf_counter() - start))
    medians = {each: statistics.median(own) for each, own in rates.items()}
    best = max((each for each in runs if each not in OURS), key=medians.get)
    print(f"\n{case}: {len(rows):,} sentences; sentences a second, and beside {best}")
    for each, rate in medians.items():
        spread, same = (
            " ".join(f"{r:.1f}" for r in rates[each]),
            agreement(answers[each], answers[best]),
        )
        print(
            f"  {each:24}{rate:8.1f}  {rate / medians[best]:.2f}×  ({spread})  {same}", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--contenders", default="ctranslate2,repcore,openvino,repcore-fp32")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--command", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(os.environ.get("REPCORE_BENCH_DIR", temporary))
        for each in given.cases:
            way = as_command if given.command else in_python
            race(each, given.contenders.split(","), given.rounds, way, folder)
