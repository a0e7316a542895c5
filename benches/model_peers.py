"""The peers of the engine, each used as well as its documentation suggests.

A peer is loaded once and then maps rows to answers: predicted words, or a matrix of vectors. As a
script it stands beside the command: model_peers.py PEER TASK MODEL SCRATCH INPUT OUTPUT
"""

import os
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

BATCH = 32
# The tasks: "predict" a name of one piece, "embed" it in the last four layers, "embed last" in the
# last alone, and embed whole "sentences" in the last.
LAYERS = {"embed": [-4, -3, -2, -1], "embed last": [-1], "sentences": [-1]}


class Batches:
    """Tokenizes once, sorts by length, and pads each batch to its longest."""

    def __init__(self, model, task, size=BATCH):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self.causal, self.task, self.size = self.tokenizer.mask_token is None, task, size

    def run(self, rows, forward):
        """`forward(ids, mask, weights)` gets each token's share in its row's answer."""
        encoded = self.tokenizer([row["text"] for row in rows], return_offsets_mapping=True)
        sequences, spans = encoded["input_ids"], []
        for ids, offsets, row in zip(sequences, encoded["offset_mapping"], rows, strict=True):
            start, end = row["start"], row["end"]
            span = [i for i, (a, b) in enumerate(offsets) if a < end and b > start]
            first, stop = (0, len(ids)) if self.task == "sentences" else (span[0], span[-1] + 1)
            if self.causal:
                first, stop = (first - 1, first) if self.task == "predict" else (first, stop)
                del ids[stop:]
            elif self.task == "predict":
                ids[first] = self.tokenizer.mask_token_id
            spans.append((first, stop))
        order = np.argsort([len(ids) for ids in sequences], kind="stable")
        spans, answers = np.array(spans), []
        for begin in range(0, len(order), self.size):
            batch = order[begin : begin + self.size]
            lengths = np.array([len(sequences[index]) for index in batch])
            columns = np.arange(lengths.max())
            mask = columns < lengths[:, None]
            ids = np.full(mask.shape, self.tokenizer.pad_token_id or 0)
            ids[mask] = np.concatenate([sequences[index] for index in batch])
            inside = (columns >= spans[batch, :1]) & (columns < spans[batch, 1:])
            weights = (inside / inside.sum(1, keepdims=True)).astype(np.float32)
            with torch.inference_mode():
                answers.append(forward(*map(torch.from_numpy, (ids, mask.astype(int), weights))))
        answers = torch.cat(answers).cpu().numpy()[np.argsort(order)]
        if self.task != "predict":
            return answers
        return [word.strip() for word in self.tokenizer.batch_decode(answers[:, None])]


def pooled(states, weights):
    return torch.einsum("btd,bt->bd", states.float(), weights)


def best_at(logits, weights):
    return logits[torch.arange(len(logits)), weights.argmax(1)].argmax(1)


def load_torch_model(batches, model, dtype=torch.float32):
    if batches.task != "predict":
        return transformers.AutoModel.from_pretrained(model, dtype=dtype)
    auto = (
        transformers.AutoModelForCausalLM if batches.causal else transformers.AutoModelForMaskedLM
    )
    return auto.from_pretrained(model, dtype=dtype)


def plain_transformers(model, task, scratch, device="cpu", dtype=torch.float32, size=BATCH):
    batches = Batches(model, task, size)
    network = load_torch_model(batches, model, dtype).to(device)
    network.config.use_cache = False

    def forward(*inputs):
        ids, mask, weights = (tensor.to(device) for tensor in inputs)
        if task == "predict":
            return best_at(network(input_ids=ids, attention_mask=mask).logits, weights)
        states = network(
            input_ids=ids, attention_mask=mask, output_hidden_states=True
        ).hidden_states
        return sum(pooled(states[layer], weights) for layer in LAYERS[task]) / len(LAYERS[task])

    return lambda rows: batches.run(rows, forward)


def ctranslate2_fp32(model, task, scratch):
    """It runs BERT's encoder and returns the last layer; torch applies the head to the masks."""
    import ctranslate2

    folder = scratch / f"ctranslate2-{Path(model).name}"
    if not folder.exists():
        ctranslate2.converters.TransformersConverter(model).convert(str(folder))
    threads = torch.get_num_threads()
    encoder = ctranslate2.Encoder(str(folder), compute_type="float32", intra_threads=threads)
    batches = Batches(model, task)
    head = load_torch_model(batches, model).cls if task == "predict" else None

    def forward(ids, mask, weights):
        sequences = [row[:length] for row, length in zip(ids.tolist(), mask.sum(1), strict=True)]
        states = torch.from_numpy(np.array(encoder.forward_batch(sequences).last_hidden_state))
        vectors = pooled(states, weights)
        return head(vectors).argmax(1) if head else vectors

    return lambda rows: batches.run(rows, forward)


class _Exported(torch.nn.Module):
    def __init__(self, network, task):
        super().__init__()
        self.network, self.task = network, task

    def forward(self, input_ids, attention_mask):
        outputs = self.network(input_ids, attention_mask, output_hidden_states=True)
        if self.task == "predict":
            return outputs.logits
        return [outputs.hidden_states[layer] for layer in LAYERS[self.task]]


def stock_onnx(model, task, scratch):
    """torch's export, put through ONNX Runtime's optimiser for transformers."""
    import onnxruntime
    from onnxruntime.transformers.optimizer import optimize_model

    batches, path = Batches(model, task), scratch / f"stock-{Path(model).name}-{task}.onnx"
    names = ["input_ids", "attention_mask"]
    if not path.exists():
        network = load_torch_model(batches, model)
        torch.onnx.export(
            _Exported(network, task).eval(),
            f=path.with_suffix(".plain"),
            kwargs={name: torch.ones(2, 7, dtype=torch.long) for name in names},
            dynamic_shapes={name: [torch.export.Dim.DYNAMIC] * 2 for name in names},
        )
        sizes = (network.config.num_attention_heads, network.config.hidden_size)
        optimize_model(str(path.with_suffix(".plain")), "bert", *sizes).save_model_to_file(
            str(path)
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)

    def forward(ids, mask, weights):
        outputs = session.run(None, {"input_ids": ids.numpy(), "attention_mask": mask.numpy()})
        outputs = [torch.from_numpy(output) for output in outputs]
        if task == "predict":
            return best_at(outputs[0], weights)
        return sum(pooled(states, weights) for states in outputs) / len(outputs)

    return lambda rows: batches.run(rows, forward)


def sentence_transformers(model, task, scratch):
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(model, device="cpu")
    return lambda rows: encoder.encode([row["text"] for row in rows], batch_size=BATCH)


def minicons(model, task, scratch):
    from minicons.cwe import CWE

    encoder = CWE(model)
    layers = [encoder.layers + 1 + layer for layer in LAYERS[task]]

    @torch.inference_mode()
    def embed(rows):
        order = np.argsort([len(row["text"]) for row in rows])
        spans = [(rows[i]["text"], (rows[i]["start"], rows[i]["end"])) for i in order]
        parts = [
            torch.stack(encoder.extract_representation(spans[at : at + BATCH], layers)).mean(0)
            for at in range(0, len(spans), BATCH)
        ]
        return torch.cat(parts).numpy()[np.argsort(order)]

    return embed


PEERS = {
    "transformers": plain_transformers,
    "ctranslate2": ctranslate2_fp32,
    "stock-onnx": stock_onnx,
    "sentence-transformers": sentence_transformers,
    "minicons": minicons,
}

if __name__ == "__main__":
    import pyarrow as pa
    import pyarrow.parquet as pq

    peer, task, model, scratch, source, output = sys.argv[1:]
    table = pq.read_table(source)
    answers = PEERS[peer](model, task, Path(scratch))(table.to_pylist())
    name = "prediction" if task == "predict" else "vector"
    pq.write_table(table.append_column(name, pa.array(list(answers))), output)
