"""A training run through the command: what is spent around the model, and on a cached rerun."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file, save_file

import repcore

CHECKPOINTS = int(os.environ.get("REPCORE_BENCH_CHECKPOINTS", 20))


@pytest.fixture(scope="module")
def checkpoints(scratch):
    """pythia-70m with less noise in its weights at each step."""
    source, folders = repcore.Checkpoint("EleutherAI/pythia-70m").weight_files[0], []
    for number in range(CHECKPOINTS):
        folders.append(folder := scratch / "pythia-run" / f"checkpoint-{1000 * (number + 1)}")
        if not (folder / "config.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            random, tensors = np.random.default_rng(number), load_file(source)
            for name, tensor in tensors.items():
                if "dense" in name and tensor.ndim == 2:
                    exact = tensor.astype(np.float32)
                    noise = random.standard_normal(tensor.shape, np.float32) * exact.std()
                    tensors[name] = (exact + 0.3 / (number + 1) * noise).astype(tensor.dtype)
            save_file(tensors, folder / "model.safetensors", {"format": "pt"})
            for file in sorted(source.parent.glob("*.json"), reverse=True):
                shutil.copy(file, folder)
    return folders


@pytest.fixture(scope="module")
def corpus(data, tmp_path_factory):
    """Wikipedia's sentences on each country, less the longest, which only add forward time."""
    sources = [data / "wikipedia" / name for name in ("prose", "rare-countries.jsonl.zst")]
    texts = repcore.count(sources).sentences["text"].unique().to_pylist()
    path = tmp_path_factory.mktemp("corpus") / "sentences.jsonl"
    path.write_text("".join(json.dumps({"text": t}) + "\n" for t in texts if len(t) <= 240))
    return path


def test_a_training_run(benchmark, measure, checkpoints, corpus, scratch, tmp_path):
    clock, outputs = tmp_path / "clock", [scratch / "pythia-audit", tmp_path / "again"]
    command = [sys.executable, Path(__file__).with_name("clocked_audit.py"), "audit", *checkpoints]
    command += ["--corpus", corpus]
    # Few texts beside the sentences, which leaves the forward passes their smallest share.
    texts = {"templates": "I am going to {}.", "prompts": "{capital} is the capital of {}."}
    for kind, text in texts.items():
        (tmp_path / f"{kind}.txt").write_text(text)
        command += [f"--{kind}", tmp_path / f"{kind}.txt"]

    def seconds(output):
        start = time.perf_counter()
        subprocess.run(
            [*command, "--sentences", "20", "-o", output],
            env=os.environ | {"REPCORE_CACHE": str(tmp_path / "cache"), "CLOCK_LOG": str(clock)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return time.perf_counter() - start

    first = measure("checkpoints", lambda: seconds(outputs[0]), rounds=1)
    inside = {"forward": 0.0, "loading": 0.0}
    for kind, spent in map(str.split, clock.read_text().splitlines()):
        inside[kind] += float(spent)
    rerun = seconds(outputs[1])
    shares = {"outside": 1 - sum(inside.values()) / first, "rerun_share": rerun / first}
    benchmark.extra_info.update({"first": first, **inside, "rerun": rerun, **shares})
    print({name: round(value, 3) for name, value in benchmark.extra_info.items()})

    entities, again = (pq.read_table(output / "entities.parquet") for output in outputs)
    assert entities == again
    assert len(entities) == 193 * CHECKPOINTS
    assert len(entities["template_norm"].unique()) > 0.99 * len(entities)
