"""Runs a model with ONNX Runtime: a graph exported once, or the repository's own."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime import InferenceSession

from repcore.engine.backend import EXAMPLE_TEXT, LOGITS, Backend, Output, Runtime
from repcore.engine.batching import Batch, BatchLayout, plan_batches
from repcore.engine.checkpoint import Checkpoint
from repcore.engine.devices import batch_size, parse_device
from repcore.engine.hub import reading
from repcore.engine.onnx_export import export_graph
from repcore.engine.torch_backend import TorchBackend
from repcore.engine.weights import max_tokens
from repcore.errors import InputError, RepcoreError, first_line
from repcore.progress import notice
from repcore.storage.cache import cache_folder, cache_key
from repcore.storage.outputs import whole_files

# Raise it when exported graphs change, so that cached ones are not used.
GRAPH_VERSION = 1
_GRAPH = "graph.onnx"
_TOLERANCE = 1e-3
# Those that compute in fp32. Others, such as CoreML's and TensorRT's, may round as they see fit.
_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")


def open_onnx(checkpoint: Checkpoint, device: str, threads: int) -> Backend:
    sessions = _Sessions(device, threads, checkpoint.config)
    if checkpoint.loaded is None and checkpoint.weight_files[0].suffix == ".onnx":
        return OwnGraphBackend(checkpoint, sessions)
    return ExportedBackend(checkpoint, sessions)


class _Sessions:
    """Opens graphs on the providers at hand."""

    def __init__(self, device: str, threads: int, config: transformers.PreTrainedConfig) -> None:
        kind, number = parse_device(device)
        available = onnxruntime.get_available_providers()
        gpus = [] if kind == "cpu" else [name for name in _GPU_PROVIDERS if name in available]
        if kind == "cuda" and _GPU_PROVIDERS[0] not in gpus:
            raise InputError(f"ONNX Runtime cannot use {device}: install onnxruntime-gpu")
        self._providers: list[Any] = ["CPUExecutionProvider"]
        for name in gpus[:1]:
            exact = {"use_tf32": 0} if name == _GPU_PROVIDERS[0] else {}
            self._providers.insert(0, (name, {"device_id": number or 0, **exact}))
        self._threads = threads
        self.batches = batch_size(bool(gpus), config)
        self.description: Runtime = {"backend": "onnx", "device": gpus[0] if gpus else "cpu"}

    def open(self, path: Path) -> InferenceSession:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 4
        # Idle threads would spin on the cores that torch needs to reduce the graph's output.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = InferenceSession(path, options, self._providers)
        if session.get_providers() == ["CPUExecutionProvider"]:
            self.description["device"] = "cpu"
        return session


class ExportedBackend:
    device = torch.device("cpu")
    reduced_precision: str | None = None
    # ONNX Runtime has threads of its own.
    threads, has_streams = 1, False

    def __init__(self, checkpoint: Checkpoint, sessions: _Sessions) -> None:
        self._checkpoint, self._sessions = checkpoint, sessions
        self._torch = TorchBackend(checkpoint, "cpu", 1, use_core=False)
        self.depth, self.max_tokens = self._torch.depth, self._torch.max_tokens
        self.why_no_head, self.description = self._torch.why_no_head, sessions.description
        self.causal = self._torch.causal
        self._graphs: dict[Output, InferenceSession] = {}
        self._trees = False

    def layout(self, output: Output) -> BatchLayout:
        layout = self._torch.layout(output)
        # One graph serves every batch, so it takes trees only if they may be of any width.
        self._trees = layout.tree_width == self.max_tokens
        if output not in self._graphs:
            self._graphs[output] = self._open(output, layout)
        tokens, overhead = self._sessions.batches
        width = layout.tree_width if self._trees else 0
        return BatchLayout(tokens, layout.overhead and overhead, layout.pad_id, width)

    def run(
        self, output: Output, batch: Batch, rows: np.ndarray, reduced: bool, threads: int
    ) -> torch.Tensor:
        return self._run(self._graphs[output], batch, rows)

    def _run(self, graph: InferenceSession, batch: Batch, rows: np.ndarray) -> torch.Tensor:
        inputs = self._inputs(batch, rows)
        used = {entry.name: inputs[entry.name] for entry in graph.get_inputs()}
        return torch.from_numpy(graph.run(None, used)[0])

    def _inputs(self, batch: Batch, rows: np.ndarray) -> dict[str, np.ndarray]:
        inputs = {"input_ids": batch.ids, "rows": rows}
        if not self._trees:
            return inputs | {"attention_mask": batch.attention_mask()}
        positions, reach = batch.as_trees()
        return inputs | {"position_ids": positions, "reach": reach}

    def _open(self, output: Output, layout: BatchLayout) -> InferenceSession:
        model = self._checkpoint
        libraries = [version(name) for name in ("torch", "transformers", "onnxscript")]
        key = cache_key(GRAPH_VERSION, model.digest, model.config_digest, output, libraries)
        folder = cache_folder() / "onnx" / key
        if (folder / _GRAPH).is_file():
            try:
                return self._checked(folder / _GRAPH, output, layout)
            except Exception as error:  # ONNX Runtime's errors have no common base.
                notice(f"{folder}: the cached graph is damaged ({first_line(error)})")
        notice(f"{model.name}: exporting to ONNX, once, into {folder}")
        with whole_files(folder) as staging:
            try:
                example = self._example(layout, sentences=3, repeats=1)
                inputs = self._inputs(example, example.slots)
                export_graph(self._torch.optimized, output, inputs, staging / _GRAPH)
            except OSError:
                raise
            except Exception as error:  # An exporter fails in as many ways as there are models.
                raise self._unusable(error) from error
        try:
            return self._checked(folder / _GRAPH, output, layout)
        except Exception as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> RepcoreError:
        cause = first_line(error.__cause__ or error)
        return RepcoreError(f"{self._checkpoint.name} does not export to ONNX: {cause}")

    def _checked(self, path: Path, output: Output, layout: BatchLayout) -> InferenceSession:
        """Another shape than the exporter saw shows whether it froze one into the graph."""
        graph, batch = self._sessions.open(path), self._example(layout, sentences=2, repeats=2)
        expected = self._torch.run(output, batch, batch.slots, False, 1)
        if (
            not (self._run(graph, batch, batch.slots) - expected).norm()
            <= _TOLERANCE * expected.norm()
        ):
            raise RepcoreError("its graph gives other results than torch")
        return graph

    def _example(self, layout: BatchLayout, sentences: int, repeats: int) -> Batch:
        texts = [" ".join([EXAMPLE_TEXT] * repeats + ["a"] * extra) for extra in range(sentences)]
        spans = self._checkpoint.spans.encode(texts, np.full(sentences, 3), np.full(sentences, 9))
        return next(plan_batches(spans, replace(layout, overhead=layout.tokens, tree_width=0)))


class OwnGraphBackend:
    """A graph that came with the model has the last layer, the logits, or both, for every token."""

    device = torch.device("cpu")
    reduced_precision: str | None = None
    # ONNX Runtime has threads of its own.
    threads, has_streams = 1, False

    def __init__(self, checkpoint: Checkpoint, sessions: _Sessions) -> None:
        self._name, self._pad_id = checkpoint.name, checkpoint.spans.pad_id
        self._batches = sessions.batches
        with reading(checkpoint.name, "ONNX file"):
            self._graph = sessions.open(checkpoint.weight_files[0])
            with torch.device("meta"):
                skeleton = transformers.AutoModel.from_config(
                    checkpoint.config, attn_implementation="eager", trust_remote_code=False
                )
        self.depth = checkpoint.config.get_text_config().num_hidden_layers
        self.max_tokens = max_tokens(skeleton, checkpoint.tokenizer)
        self.description = sessions.description | {"graph": checkpoint.weight_files[0].name}
        outputs = {entry.name: entry.shape for entry in self._graph.get_outputs()}
        # A classifier's scores are called logits too.
        has_head = outputs.get("logits", [])[2:] == [checkpoint.config.vocab_size]
        self.why_no_head = None if has_head else "its ONNX file has no logits over the vocabulary"
        self.causal = has_head and checkpoint.kind == "causal"
        self._outputs: dict[Output, str] = {LOGITS: "logits"} if has_head else {}
        for name in outputs.keys() & {"last_hidden_state", "token_embeddings"}:
            self._outputs[self.depth,] = name
        known = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}
        if others := sorted({entry.name for entry in self._graph.get_inputs()} - known):
            raise InputError(f"{self._name}: its ONNX file needs the input {others[0]}")

    def layout(self, output: Output) -> BatchLayout:
        if output not in self._outputs:
            has = "only the last layer: ask for layer -1" if (self.depth,) in self._outputs else ""
            raise InputError(f"{self._name}: its ONNX file gives {has or 'no layers'}")
        tokens, overhead = self._batches
        pads = any(entry.name == "attention_mask" for entry in self._graph.get_inputs())
        # Logits come for every token, a vocabulary of floats each.
        tokens //= 2 if output == LOGITS else 1
        return BatchLayout(tokens, overhead * pads, self._pad_id)

    def run(
        self, output: Output, batch: Batch, rows: np.ndarray, reduced: bool, threads: int
    ) -> torch.Tensor:
        inputs = {
            "input_ids": batch.ids,
            "attention_mask": batch.attention_mask(),
            "token_type_ids": np.zeros_like(batch.ids),
            "position_ids": batch.as_trees()[0],
        }
        used = {
            entry.name: inputs[entry.name].astype(np.int32 if "int32" in entry.type else np.int64)
            for entry in self._graph.get_inputs()
        }
        (states,) = self._graph.run([self._outputs[output]], used)
        return torch.from_numpy(states.reshape(batch.ids.size, -1)[rows]).float()
