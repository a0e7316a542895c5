"""Tiny versions of the files and models that the docs' examples name."""

import bz2
import json
import re
import shutil
from pathlib import Path

import openpyxl

import repcore

DOCS = Path(__file__).parent.parent / "docs"
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
NAMES = ["France", "Ghana", "Peru", "Swahili", "Dutch", "Francia", "aspirin", "insulin"]
# A folder wins over the Hugging Face model of the same name.
MODELS = {
    "bert": [
        *("google-bert/bert-base-cased", "google-bert/bert-base-multilingual-cased", "my-model"),
        *("sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilbert-base-uncased"),
        *("FacebookAI/roberta-base", "candidate"),
        *("training-output/checkpoint-1000", "training-output/checkpoint-2000"),
    ],
    "gpt2": ["openai-community/gpt2", "EleutherAI/pythia-70m"],
}


def example(page, language):
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"))[1]


def write_stand_ins(folder, tiny_model):
    prose = "\n".join(f"On day {day} we spoke of {name}." for name in NAMES for day in range(12))
    page = f"<page><title>A</title><ns>0</ns><revision><text>{prose}</text></revision></page>"
    dump = bz2.compress(f"<mediawiki>{page}</mediawiki>".encode())
    texts = {
        "wiki/a.txt": prose,
        "abstracts/a.jsonl": json.dumps({"text": prose, "abstract": prose}),
        "drugs.csv": "name,year\naspirin,1899\ninsulin,1922\n",
        "paesi.csv": example("recipes.md", "csv"),
        "frasi.txt": "Ho letto un libro su {}.",
        "templates.txt": "She is learning {}.",
        "prompts.txt": "In {City}, most people speak {}.",
        "mentions.csv": "text,start,end\nI left Ghana.,7,12\n",
        "sentences.txt": prose,
        "models.txt": "my-model\ncandidate\n",
        "release.toml": "max_pieces = 30",
        "stricter.toml": "max_pieces = 25",
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    for name in (
        "enwiki",
        "enwiki-latest-pages-articles-multistream",
        "itwiki-latest-pages-articles",
    ):
        (folder / f"{name}.xml.bz2").write_bytes(dump)
    book = openpyxl.Workbook()
    for row in (["Name", "City"], ["Swahili", "Mombasa"], ["Dutch", "Utrecht"]):
        book.active.append(row)
    book.save(folder / "languages.xlsx")

    for architecture, names in MODELS.items():
        for name in names:
            shutil.copytree(tiny_model(architecture), folder / name)
    # Scoring stereotypes takes a real vocabulary.
    checkpoint = repcore.Checkpoint(SMALL_BERT)
    shutil.copytree(checkpoint.weight_files[0].parent, folder / "google-bert/bert-base-uncased")
    vectors = repcore.load_vectors(checkpoint)
    narrow = vectors._with_matrix(vectors.matrix[:, :16].copy())
    narrow.save(folder / "vectors.bin")
    narrow.save(folder / "glove.6B.300d.txt", "glove")

    for name in ("part1", "part2"):
        repcore.count([prose]).save(folder / name)
    for name in ("last-month", "this-month"):
        repcore.audit({name: tiny_model("bert")}, tokenization_only=True).save(folder / name)
