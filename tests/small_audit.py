"""The inputs of an audit that takes a moment, and a training run to audit."""

import shutil

import numpy as np
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from repcore import Audit

NAMES = ["Ghana", "Peru", "Chad", "Spain", "Andorra"]
WORDS = "north capital sea town river today far wide small lives born moved".split()  # noqa: SIM905


def write_inputs(folder):
    """Returns the command's options."""
    (folder / "names.txt").write_text("\n".join(NAMES))
    (folder / "templates.txt").write_text("I left {}.\nShe was born in {} today.\n")
    (folder / "corpus").mkdir()
    for part in range(3):
        lines = [f"They speak of the {w} in {name}.\n" for w in WORDS[part::3] for name in NAMES]
        (folder / "corpus" / f"{part}.txt").write_text("".join(lines))
    return [
        *("--entities", str(folder / "names.txt"), "--templates", str(folder / "templates.txt")),
        *("--corpus", str(folder / "corpus"), "--precision", "fp32", "--threads", "1"),
    ]


def save_variant(source, folder, seed):
    """A copy of a checkpoint with other weights."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    random, tensors = np.random.default_rng(seed), load_file(source / "model.safetensors")
    moved = {k: v + 0.05 * random.standard_normal(v.shape, np.float32) for k, v in tensors.items()}
    save_file(moved, folder / "model.safetensors", {"format": "pt"})
    return folder


def write_run(source, folder, steps=(500, 1000, 1500)):
    """As a Trainer leaves it: the tokenizer is beside the checkpoints, not in them."""
    for step in steps:
        checkpoint = save_variant(source, folder / f"checkpoint-{step}", step)
        for file in checkpoint.glob("tokenizer*"):
            file.replace(folder / file.name)
    return folder


def results_in(folder):
    """All that a saved audit holds, less its date and how it ran."""
    files = (file.relative_to(folder) for file in folder.rglob("*.parquet"))
    tables = {str(file): pq.read_table(folder / file) for file in files if str(file)[0] != "."}
    audit = Audit.load(folder)
    return tables, [audited.about["digest"] for audited in audit.by_model], audit.record["corpus"]
