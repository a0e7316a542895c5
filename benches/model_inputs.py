"""Wikipedia sentences that name a country, for the engine's benchmarks."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import repcore

LONG_SENTENCES = 9
MODELS = {
    "bert": "google-bert/bert-base-cased",
    "tiny": "google/bert_uncased_L-2_H-128_A-2",
    "roberta": "FacebookAI/roberta-base",
    "distilbert": "distilbert/distilbert-base-uncased",
    "albert": "albert/albert-base-v2",
    "modernbert": "answerdotai/ModernBERT-base",
    "gpt2": "openai-community/gpt2",
    "pythia": "EleutherAI/pythia-70m",
    "smollm2": "HuggingFaceTB/SmolLM2-135M",
}


def wikipedia_sentences(data, scratch):
    path = scratch / "country-sentences.parquet"
    if not path.exists():
        table = repcore.count(data / "wikipedia/prose", sentences=10_000).sentences
        order = np.random.default_rng(0).permutation(len(table))
        pq.write_table(table.select(["entity", "text", "start", "end"]).take(order), path)
    return pq.read_table(path)


def shaped(rows, shape):
    """The rows as they are ("usual"), "short", "long", or "mixed" from all three."""
    if shape == "usual":
        return rows
    if shape == "mixed":
        kinds = [shaped(rows, kind) for kind in ("long", *["short", "usual"] * 4)]
        return [kinds[index % len(kinds)][index] for index in range(len(rows))]
    result = []
    for index, row in enumerate(rows):
        before, after = row["text"][: row["start"]], row["text"][row["end"] :]
        if shape == "short":
            before, after = " ".join(before.split(" ")[-4:]), " ".join(after.split(" ")[:3])
        else:
            others = (rows[index - back]["text"] for back in range(1, LONG_SENTENCES))
            before = f"{' '.join(others)[:1100]} {before}"
        span = {"start": len(before), "end": len(before) + len(row["entity"])}
        result.append(row | span | {"text": before + row["entity"] + after})
    return result


def choose(table, model, count, shape="usual"):
    """Rows whose name is one piece, and not the first: what every peer can predict."""
    rows = shaped(table[: 3 * count + LONG_SENTENCES].to_pylist(), shape)
    tokenizer = repcore.Checkpoint(model).spans
    columns = pa.Table.from_pylist(rows).to_pydict()
    spans = tokenizer.encode(columns["text"], np.array(columns["start"]), np.array(columns["end"]))
    usable = (spans.pieces == 1) & (spans.first > tokenizer.leading)
    return [rows[index] for index in np.flatnonzero(usable)[:count]]


def answers_of(table):
    if "prediction" in table.column_names:
        return table["prediction"].to_pylist()
    return table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
