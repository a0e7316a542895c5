"""The peers of the engine, each used as well as its documentation suggests.

A peer is loaded once and then maps rows to answers: predicted words, or a matrix of vectors. As a
script it stands beside the command: model_peers.py PEER TASK MODEL SCRATCH INPUT OUTPUT
"""

import multiprocessing
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

BATCH = 32
# The best batches of CTranslate2 and OpenVINO, in tokens.
TOKENS, MOST_PADDING = 512, 32
# The tasks: "predict" a name of one piece, "embed" it in the last four layers, "embed last" in the
# last alone, and embed whole "sentences" in the last.
LAYERS = {"embed": [-4, -3, -2, -1], "embed last": [-1], "sentences": [-1]}


class Batches:
    """Tokenizes once, sorts by length, and pads each batch to its longest.

    A batch has `size` rows or, if `tokens` is given, about that many tokens and little padding.
    """

    def __init__(self, model, task, size=BATCH, tokens=None):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self.causal, self.task = self.tokenizer.mask_token is None, task
        self.size, self.tokens = size, tokens

    def run(self, rows, forward):
        """`forward(ids, mask, weights)` gets each token's share in its row's answer."""

        @torch.inference_mode()
        def every(batches):
            return torch.cat([forward(*map(torch.from_numpy, each)) for each in batches]).cpu()

        return self.run_all(rows, every)

    def run_all(self, rows, every):
        """`every` takes all the batches, as NumPy's arrays, and gives their answers end to end."""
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
        spans, lengths = np.array(spans), np.array([len(ids) for ids in sequences])
        order = np.argsort(-lengths, kind="stable")

        def padded(batch):
            columns = np.arange(lengths[batch[0]])
            mask = columns < lengths[batch, None]
            ids = np.full(mask.shape, self.tokenizer.pad_token_id or 0)
            ids[mask] = np.concatenate([sequences[index] for index in batch])
            inside = (columns >= spans[batch, :1]) & (columns < spans[batch, 1:])
            return ids, mask.astype(int), (inside / inside.sum(1, keepdims=True)).astype(np.float32)

        answers = np.asarray(every(map(padded, self._cut(order, lengths))))[np.argsort(order)]
        if self.task != "predict":
            return answers
        return [word.strip() for word in self.tokenizer.batch_decode(answers[:, None])]

    def _cut(self, order, lengths):
        while len(order):
            size = self.size
            if self.tokens:
                some = lengths[order[: max(self.tokens // lengths[order[0]], 1)]]
                size = np.sum(np.cumsum(some[0] - some) <= MOST_PADDING)
            batch, order = order[:size], order[size:]
            yield batch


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


_ctranslate2 = {}


def _ctranslate2_batch(folder, threads, batch):
    import ctranslate2

    if folder not in _ctranslate2:
        settings = {"compute_type": "float32", "intra_threads": threads}
        _ctranslate2[folder] = ctranslate2.Encoder(folder, **settings)
    ids, mask, weights = batch
    sequences = [row[:length] for row, length in zip(ids.tolist(), mask.sum(1), strict=True)]
    states = np.array(_ctranslate2[folder].forward_batch(sequences).last_hidden_state)
    return np.einsum("btd,bt->bd", states, weights)


def ctranslate2_fp32(model, task, scratch, streams=True):
    """It runs BERT's encoder and returns the last layer; torch applies the head to the masks.

    Its encoder does not scale over Python's threads, so `streams` are processes of one thread.
    """
    import ctranslate2

    folder = scratch / f"ctranslate2-{Path(model).name}"
    if not folder.exists():
        ctranslate2.converters.TransformersConverter(model).convert(str(folder))
    cores, batches = len(os.sched_getaffinity(0)), Batches(model, task, tokens=TOKENS)
    pool = multiprocessing.get_context("fork").Pool(cores if streams else 1)
    head = load_torch_model(batches, model).cls if task == "predict" else None

    @torch.inference_mode()
    def every(each):
        work = partial(_ctranslate2_batch, str(folder), 1 if streams else cores)
        vectors = torch.from_numpy(np.concatenate(list(pool.imap(work, each))))
        return torch.cat([head(some).argmax(1) for some in vectors.split(256)]) if head else vectors

    return lambda rows: batches.run_all(rows, every)


class _Pooled(torch.nn.Module):
    """The last layer, pooled. With `head`, the vocabulary's logits are made for that row alone."""

    def __init__(self, network, head):
        super().__init__()
        self.network, self.head = network, head

    def forward(self, ids, mask, weights):
        inputs = {"input_ids": ids, "attention_mask": mask}
        if not self.head:
            return pooled(self.network(**inputs).last_hidden_state, weights)
        decoder = self.network.get_output_embeddings()
        with decoder.register_forward_pre_hook(lambda _, given: pooled(given[0], weights)[:, None]):
            return self.network(**inputs).logits[:, 0]


def openvino_fp32(model, task, scratch, streams=True):
    """torch's export, in fp32: OpenVINO would take bf16 unasked, and keep fewer of the answers."""
    import openvino

    batches = Batches(model, task, tokens=TOKENS)
    path = scratch / f"openvino-{Path(model).name}-{task}.onnx"
    if not path.exists():
        network = load_torch_model(batches, model)
        network.config.use_cache = False
        ids = torch.arange(5, 19).reshape(2, 7)
        example = (ids, torch.tril(torch.ones_like(ids), 5), torch.eye(2, 7))
        shapes = [[torch.export.Dim.DYNAMIC] * 2] * 3
        graph = _Pooled(network, task == "predict").eval()
        torch.onnx.export(graph, example, path, dynamic_shapes=shapes, verbose=False)
    cores = len(os.sched_getaffinity(0))
    settings = {"NUM_STREAMS": cores if streams else 1, "INFERENCE_NUM_THREADS": cores}
    settings["INFERENCE_PRECISION_HINT"] = "f32"
    queue = openvino.AsyncInferQueue(openvino.Core().compile_model(path, "CPU", settings))

    def every(each):
        found = {}

        def keep(request, number):
            outputs = request.get_output_tensor().data
            found[number] = outputs.argmax(1) if task == "predict" else outputs.copy()

        queue.set_callback(keep)
        for number, batch in enumerate(each):
            queue.start_async(batch, number)
        queue.wait_all()
        return np.concatenate([found[number] for number in sorted(found)])

    return lambda rows: batches.run_all(rows, every)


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
    "ctranslate2-one-stream": partial(ctranslate2_fp32, streams=False),
    "openvino": openvino_fp32,
    "openvino-one-stream": partial(openvino_fp32, streams=False),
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
