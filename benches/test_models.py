"""The engine's answers and memory, and its speed beside the libraries that people run models with.

A group's first contender is its reference. engine_race.py has the fastest peers.
"""

import os
import subprocess
import sys
from timeit import timeit

import model_peers
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from measured import measured
from model_inputs import MODELS, answers_of, choose, wikipedia_sentences

import repcore
from repcore.vectors.cosine import mean_cosines

BERT = MODELS["bert"]
OURS = {
    "repcore-fp32": {"precision": "fp32"},
    "repcore": {},
    "repcore-onnx": {"backend": "onnx"},
}
_references = {}


@pytest.fixture(scope="module")
def sentences(data, scratch):
    return wikipedia_sentences(data, scratch)


def load(contender, model, task, scratch, device="cpu"):
    if contender not in OURS:
        return model_peers.PEERS[contender](model, task, scratch)
    encoder = repcore.Encoder(model, device=device, **OURS[contender])

    def run(rows):
        table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows)
        if task == "predict":
            return answers_of(encoder.predict(table))
        table = table.select(["text"]) if task == "sentences" else table
        return answers_of(encoder.embed(table, layers=model_peers.LAYERS[task]))

    run.encoder = encoder
    return run


def agreement(group, answers):
    """With the reference: the share of equal predictions, or the cosine that 95% reach."""
    reference = _references.setdefault(group, answers)
    if isinstance(answers, list):
        return float(np.mean([a == b for a, b in zip(answers, reference, strict=True)]))
    sizes = np.linalg.norm(answers, axis=1) * np.linalg.norm(reference, axis=1)
    return float(np.quantile((answers * reference).sum(1) / sizes, 0.05))


def settle_ties(reference, answers, rows, model, scratch):
    """The reference rounds too (Pythia's logits by 1e-3), so float64 says who is right."""
    if disputed := [index for index, answer in enumerate(answers) if answer != reference[index]]:
        exact = model_peers.plain_transformers(model, "predict", scratch, dtype=torch.float64)
        for index, answer in zip(disputed, exact([rows[i] for i in disputed]), strict=True):
            reference[index] = answer


@pytest.fixture
def race(measure, benchmark, sentences, scratch):
    def run(contender, model, task, count, shape="usual"):
        rows, work = choose(sentences, model, count, shape), load(contender, model, task, scratch)
        work(rows[:4])
        group = f"{task}, {model}, {len(rows)} {shape} sentences"
        answers = measure(group, lambda: work(rows), rounds=1)
        if task == "predict" and group in _references:
            settle_ties(_references[group], answers, rows, model, scratch)
        same = agreement(group, answers)
        benchmark.extra_info.update(agreement=same, rows=len(rows))
        if contender in OURS:
            benchmark.extra_info["runtime"] = work.encoder.runtime
        assert same >= 0.9995

    return run


@pytest.mark.parametrize("contender", ["transformers", "repcore-fp32", "repcore"])
def test_predict(race, contender):
    race(contender, BERT, "predict", 1000)


@pytest.mark.parametrize("contender", ["transformers", "minicons", "repcore-fp32", "repcore"])
def test_embed(race, contender):
    race(contender, BERT, "embed", 600)


@pytest.mark.parametrize("contender", ["sentence-transformers", "repcore-fp32", "repcore"])
def test_whole_sentences(race, contender):
    race(contender, "sentence-transformers/all-MiniLM-L6-v2", "sentences", 2000)


@pytest.mark.parametrize("contender", ["stock-onnx", "repcore-onnx"])
@pytest.mark.parametrize("task", ["predict", "embed"])
def test_onnx(race, task, contender):
    race(contender, BERT, task, 300)


@pytest.mark.parametrize("model", [BERT, MODELS["tiny"]])
def test_agreement_of_predictions(sentences, scratch, model):
    rows = choose(sentences, model, 10_000)
    exact, default = (load(name, model, "predict", scratch) for name in ("repcore-fp32", "repcore"))
    same = sum(a == b for a, b in zip(exact(rows), default(rows), strict=True))
    print(f"\nsame top-1 on {same:,} of {len(rows):,} sentences; {default.encoder.runtime}")
    assert same == len(rows) == 10_000


def predicting(model, rows, folder, *options):
    pq.write_table(pa.Table.from_pylist(rows), source := folder / "in.parquet")
    command = ["predict", model, source, "-o", folder / "out.parquet", "--device", "cpu", *options]
    return measured([sys.executable, "-m", "repcore", *command])


def test_memory(sentences, tmp_path):
    """The peak of a whole command, mapped files included, above that with a model of no size."""
    tiny, large = (
        predicting(MODELS[name], choose(sentences, MODELS[name], 1000), tmp_path).megabytes
        for name in ("tiny", "smollm2")
    )
    print(f"\n{large:.0f} MB against {tiny:.0f}: {(large - tiny) / 134.5:.2f} bytes a parameter")
    assert (large - tiny) / 134.5 <= 4.5


def test_beside_a_busy_process(sentences, scratch):
    rows, work = choose(sentences, BERT, 1000), load("repcore", BERT, "predict", scratch)
    work(rows[:100])
    alone = len(rows) / timeit(lambda: work(rows), number=1)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        os.sched_setaffinity(busy.pid, [min(os.sched_getaffinity(0))])
        beside = len(rows) / timeit(lambda: work(rows), number=1)
        busy.kill()
    print(f"\n{alone:.1f} sentences a second alone, and {beside:.1f} beside a busy process")
    assert beside >= alone / 2


def test_agreement_of_similarity(sentences, scratch):
    """An entity's `similarity`, as an audit computes it from ten trials."""
    by_entity = {}
    for row in sentences.to_pylist():
        by_entity.setdefault(row["entity"], []).append(row)
    trials = zip(*(rows[:10] for rows in by_entity.values() if len(rows) >= 10), strict=True)
    rows = [row for trial in trials for row in trial]
    exact, default = (load(name, BERT, "embed", scratch) for name in ("repcore-fp32", "repcore"))
    scores = [
        np.mean([mean_cosines(t) for t in np.split(f(rows), 10)], 0) for f in (exact, default)
    ]
    error = np.abs(scores[0] - scores[1]).max()
    print(
        f"\nsimilarity of {len(scores[0])} entities within {error:.1e}; {default.encoder.runtime}"
    )
    assert error <= 2.5e-4


@pytest.fixture(scope="module")
def base_size_model(scratch):
    """Random weights multiply as fast as trained ones, and need no download."""
    folder = scratch / "random-bert-base"
    if not folder.exists():
        tiny = "google/bert_uncased_L-2_H-128_A-2"
        transformers.AutoTokenizer.from_pretrained(tiny).save_pretrained(folder)
        torch.manual_seed(0)
        transformers.BertForMaskedLM(transformers.BertConfig()).save_pretrained(folder)
    return str(folder)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("contender", ["repcore", "transformers-bf16"])
@pytest.mark.parametrize("task", ["predict", "embed"])
def test_gpu(measure, benchmark, sentences, scratch, base_size_model, task, contender):
    """Repeats lie further apart than the engine looks for them, so each is computed."""
    table = pa.Table.from_pylist(choose(sentences, base_size_model, 80_000) * 3)
    rows = table if contender in OURS else table.to_pylist()
    if contender in OURS:
        work = load(contender, base_size_model, task, scratch, "cuda")
    else:
        settings = {"device": "cuda", "dtype": torch.bfloat16, "size": 512}
        work = model_peers.plain_transformers(base_size_model, task, scratch, **settings)
    group, checked = f"GPU: {task}, {len(rows)} sentences", 20_000
    if group not in _references:
        exact = load("repcore-fp32", base_size_model, task, scratch, "cuda")
        agreement(group, exact(table[:checked]))
    # A first pass over every length, since cuDNN plans each shape of attention once.
    work(rows[:checked] if contender in OURS else rows)
    same = agreement(group, measure(group, lambda: work(rows), rounds=1)[:checked])
    benchmark.extra_info.update(agreement=same, rows=len(rows))
    print(f"\n{contender}: agreement {same:.5f}", contender in OURS and work.encoder.runtime)
    assert same >= (0.9995 if contender in OURS else 0.8)
