"""Times every command and public function, and writes the tables of docs/speed.md.

    python benches/interfaces.py [PATTERN...]

With patterns, only the rows that match one of these regular expressions are measured again.
"""

import argparse
import multiprocessing
import os
import re
import shlex
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from measured import measured, measured_call

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "speed.md"

_INPUT = re.compile(r"\b[A-Z_]{3,}\b(?<!\bOUT)(?<!\bPEERS)")
_HEADER = "| job | sizes | small | usual | large |\n| --- | --- | --- | --- | --- |\n"
_UNDER = "| ↳"
_IMPORTS = """
from pathlib import Path
import model_peers, numpy as np, pandas as pd, pyarrow.parquet as pq, repcore
from gensim.models import KeyedVectors
"""
# What a notebook holds after its first results. A call's process is forked from one with these.
_LOADED = [
    *("ctranslate2", "faiss", "gensim.models", "jinja2", "model_peers", "pandas"),
    *("statsmodels.regression.linear_model", "statsmodels.stats.proportion"),
    *("transformers.models.auto.modeling_auto", "transformers.models.auto.tokenization_auto"),
    *("transformers.models.bert.modeling_bert", "repcore.engine.torch_backend"),
    *(f"repcore.workflows.{path.stem}" for path in HERE.parent.glob("python/*/workflows/*.py")),
]


class Written(NamedTuple):
    printed: str
    out: Path


def run_command(step, values):
    pattern = re.compile(rf"\b({'|'.join(values)})\b")
    words = [pattern.sub(lambda name: values[name[0]], word) for word in shlex.split(step.code)]
    program = ["-m", "repcore"] if words[0] == "repcore" else [HERE / words[0]]
    cost = measured([sys.executable, *program, *words[1:]])
    return cost._replace(answer=Written(cost.answer, Path(values["OUT"])))


def run_call(step, values):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_LOADED)
    with ProcessPoolExecutor(1, context) as process:
        code = (_IMPORTS + step.setup, step.code, step.answer)
        return process.submit(measured_call, *code, values).result()


def values_of(step, amount, inputs):
    names = _INPUT.findall(f"{step.setup} {step.code}")
    return {name: str(getattr(inputs, name.lower())(amount)) for name in names}


def steps_of(job, column):
    return [job, *(peer for peer in job.peers if column in peer.columns)]


def amounts_of(job):
    return [(column, amount) for column, amount in enumerate(job.sizes.amounts) if amount]


def measure_rows(job, run, inputs):
    """The job's row, and under it those of its peers, which run straight after it."""
    cells = {step: ["", "", ""] for step in (job, *job.peers)}
    for column, amount in amounts_of(job):
        with tempfile.TemporaryDirectory(dir=inputs.scratch(amount)) as folder:
            costs = []
            for number, step in enumerate(steps_of(job, column)):
                inputs.fill_cache(amount if job.sizes.unit == "entries" else 0)
                values = values_of(step, amount, inputs) | {"OUT": f"{folder}/{number}"}
                costs.append(cost := run(step, values))
                cells[step][column] = f"{duration(cost.seconds)}, {cost.megabytes:,.0f} MB"
                if step is not job:
                    if not step.agrees(costs[0].answer, cost.answer):
                        sys.exit(f"{job.code}: {step.name} gives other answers")
                    cells[step][column] += f" (**{cost.seconds / costs[0].seconds:.1f}×**)"
    sizes = " / ".join(f"{amount:,}" for _, amount in amounts_of(job))
    heads = [f"{label(job)} {f'{sizes} {job.sizes.unit}' if job.sizes.unit else ''} |"]
    heads += [f"{_UNDER} {peer.name} | |" for peer in job.peers]
    rows = zip(heads, cells.values(), strict=True)
    return "".join(f"{head} {' | '.join(row)} |\n" for head, row in rows)


def duration(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def label(job):
    return f"| `{job.code.replace(' -o OUT', ' -o out').replace('OUT', 'out')}` |"


def rewrite(title, jobs, job, rows):
    """Puts a job's rows into its table. The page is the only store of the other rows."""
    page = PAGE.read_text("utf-8")
    table = re.search(rf"(?ms)^## {title}\n.*?{re.escape(_HEADER)}((?:\|[^\n]*\n)*)", page)
    old = re.findall(rf"(?m)^(\| `.*?` \|)(.*\n(?:{re.escape(_UNDER)}.*\n)*)", table[1])
    known = {head: head + rest for head, rest in old} | {label(job): rows}
    body = "".join(known.get(label(each), "") for each in jobs)
    PAGE.write_text(page[: table.start(1)] + body + page[table.end(1) :], "utf-8")


def main():
    # Each call's process imports this file, and should find no more loaded than `_LOADED`.
    from interface_inputs import Inputs
    from interface_jobs import CALLS, COMMANDS

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("patterns", nargs="*", default=[""], metavar="PATTERN")
    parser.add_argument("--prepare", action="store_true", help="only build the inputs")
    arguments = parser.parse_args()
    folders = [os.environ.get(f"REPCORE_TEST_{kind}") for kind in ("DATA", "VECTORS")]
    if not all(folders):
        parser.error("set REPCORE_TEST_DATA and REPCORE_TEST_VECTORS")
    chosen = [
        (title, jobs, job, run)
        for title, jobs, run in [("Commands", COMMANDS, run_command), ("Python", CALLS, run_call)]
        for job in jobs
        if any(re.search(pattern, job.code) for pattern in arguments.patterns)
    ]
    if not chosen:
        parser.error("no row matches")
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["REPCORE_CACHE"] = f"{temporary}/cache"
        scratch = Path(os.environ.get("REPCORE_BENCH_DIR") or temporary).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        inputs = Inputs(*map(Path, folders), scratch)
        for title, jobs, job, run in chosen:
            if arguments.prepare:
                for column, amount in amounts_of(job):
                    for step in steps_of(job, column):
                        values_of(step, amount, inputs)
                continue
            rows = measure_rows(job, run, inputs)
            rewrite(title, jobs, job, rows)
            print(rows, end="", flush=True)


if __name__ == "__main__":
    main()
