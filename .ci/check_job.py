"""Runs the main job with the repcore that is installed beside this Python, in an empty folder."""

import bz2
import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

# The second name makes it an audit of several models, which runs in a worker process.
MODELS = ["google/bert_uncased_L-2_H-128_A-2", "google/bert_uncased_L-2_H-128_A-2@main"]
MENTIONS = {"France": 30, "Ghana": 20, "São Tomé and Príncipe": 12}


def run_in(folder: Path) -> None:
    sentences = (
        f"Some {number + 2} ships sailed to {name} that year.\n"
        for name, count in MENTIONS.items()
        for number in range(count)
    )
    (folder / "corpus.txt.bz2").write_bytes(bz2.compress("".join(sentences).encode()))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["REPCORE_CACHE"] = str(folder / "cache")
    command = Path(sysconfig.get_path("scripts"), "repcore")
    arguments = ["audit", *MODELS, "--corpus", "corpus.txt.bz2", "-o", "audit"]
    shown = subprocess.check_output([command, *arguments], cwd=folder, env=environment, timeout=900)
    assert b"report.html" in shown

    with (folder / "audit" / "entities.parquet").open("rb") as file:
        rows = pq.read_table(file).to_pylist()
    assert len(rows) == 193 * len(MODELS)
    assert all(0 < row["template_similarity"] < 1 for row in rows)
    named = [row for row in rows if row["frequency"]]
    assert {row["entity"]: row["frequency"] for row in named} == MENTIONS
    assert all(row["accuracy"] is not None and 0 < row["similarity"] < 1 for row in named)
    assert "Plotly" in (folder / "audit" / "report.html").read_text("utf-8")
    print(f"The main job ran from {command}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run_in(Path(scratch))
