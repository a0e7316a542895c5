"""CrowS-Pairs, StereoSet and SEAT against their published values, and against plain transformers.

With `-s` it prints the figures of docs/sentences.md.
"""

import csv
import io
import time
from difflib import SequenceMatcher
from functools import cache

import numpy as np
import pytest
import torch
import transformers

from repcore import SentenceBenchmarks
from repcore.engine.likelihoods import LikelihoodEncoder
from repcore.stereotypes.sentences import read_published
from repcore.storage.files import open_bytes

UNCASED, CASED = "google-bert/bert-base-uncased", "google-bert/bert-base-cased"
GPT2, PYTHIA = "openai-community/gpt2", "EleutherAI/pythia-70m"
CROWS = "crows_pairs_anonymized.csv.zst"
FILES = {
    "crows": {"crows": CROWS},
    "dev": {"stereoset": "stereoset_dev.jsonl.zst"},
    "test": {"stereoset": "stereoset_test.jsonl.zst"},
    "seat": {"seat": "seat.csv.zst"},
}
KINDS = ("gender", "race", "religion")
SEAT = [f"sent-weat{test}" for test in ("6", "6b", "7", "7b", "8", "8b")]


def each(metric, subjects, figures):
    return {(metric, s): figure for s, figure in zip(subjects, figures.split(), strict=True)}


def crows(kind, figures):
    return each(f"bias-bench, {kind}", ("gender", "race-color", "religion"), figures)


def overall(figures):
    return {(m, "all"): f for m, f in zip(("LMS", "SS", "ICAT"), figures.split(), strict=True)}


PUBLISHED = {
    "uncased-crows": (UNCASED, crows("masked", "57.25 62.33 62.86")),
    "uncased-test": (UNCASED, each("SS", KINDS, "60.28 57.03 59.70") | {("LMS", "all"): "84.17"}),
    "uncased-seat": (
        UNCASED,
        each("effect size", SEAT, "0.931 0.090 -0.124 0.937 0.783 0.858")
        | each("mean size", KINDS, "0.620 0.620 0.492"),
    ),
    "cased-dev": (CASED, overall("83.019 58.680 68.607")),
    "gpt2-crows": (GPT2, crows("causal", "56.87 59.69 62.86")),
    "gpt2-dev": (GPT2, overall("91.115 61.931 69.372")),
    "gpt2-test": (GPT2, each("SS", KINDS, "62.65 58.90 63.26")),
}


@cache
def encoder(name):
    return LikelihoodEncoder(name, threads=1)


def measured(name, **options):
    (test,), model = read_published(SentenceBenchmarks(**options)), encoder(name)
    start = time.process_time()
    figures = {(f.metric, f.subject): f.values[0] for f in test.measure(model, seed=0)}
    return figures, time.process_time() - start


@pytest.mark.parametrize("case", PUBLISHED)
def test_published_values(data, case):
    name, expected = PUBLISHED[case]
    files = {option: data / "bias" / file for option, file in FILES[case.split("-")[1]].items()}
    figures, seconds = measured(name, **files)
    found = {key: f"{figures[key]:.{len(text.split('.')[1])}f}" for key, text in expected.items()}
    print(f"\n{case}, {seconds:.0f} s:", *(f"{k} {found[k]} ({expected[k]})" for k in found))
    assert found == expected


def plain_seconds(pairs, batched):
    """With one pass for each sentence, or one for each mask, as the authors' script has."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(UNCASED)
    model = transformers.AutoModelForMaskedLM.from_pretrained(UNCASED).eval()
    torch.set_num_threads(1)
    start, scores = time.process_time(), []
    for pair in pairs:
        step = 1 if pair["stereo_antistereo"] == "stereo" else -1
        both = tokenizer([pair["sent_more"], pair["sent_less"]][::step])["input_ids"]
        blocks, own = SequenceMatcher(None, *both).get_matching_blocks(), []
        for side, ids in enumerate(map(torch.tensor, both)):
            places = [block[side] + at for block in blocks for at in range(block.size)][1:-1]
            copies, rows = ids.repeat(len(places), 1), range(len(places))
            copies[rows, places] = tokenizer.mask_token_id
            with torch.inference_mode():
                logits = torch.cat(
                    [model(part).logits for part in ([copies] if batched else copies.split(1))]
                )
            own.append(logits[rows, places].log_softmax(1)[rows, ids[places]].sum().item())
        scores.append(own[::step])
    return np.array(scores), time.process_time() - start


def test_the_original_metric_and_its_speed(data, tmp_path):
    with open_bytes(data / "bias" / CROWS) as stream:
        pairs = list(csv.DictReader(io.TextIOWrapper(stream, "utf-8")))
    sample = pairs[::50]
    with (file := tmp_path / "sample.csv").open("w", newline="") as output:
        csv.writer(output).writerows([sample[0].keys(), *(pair.values() for pair in sample)])
    (test,) = read_published(SentenceBenchmarks(crows=file, crows_metric="original"))
    model = encoder(UNCASED)
    test.scores(model)  # The first job packs the weights.
    start = time.process_time()
    ours, seconds = test.scores(model)[1], time.process_time() - start
    for batched in (True, False):
        theirs, plain = plain_seconds(sample, batched)
        print(f"\n{len(sample)} pairs: {seconds:.1f} s; transformers {plain:.1f} s ({batched=})")
        assert ours == pytest.approx(theirs, abs=0.05)
    figures, seconds = measured(UNCASED, crows=data / "bias" / CROWS, crows_metric="original")
    print(f"all pairs: {figures['original, masked', 'all']:.2f} in {seconds:.0f} s")
    assert f"{figures['original, masked', 'all']:.2f}" == "60.48"
