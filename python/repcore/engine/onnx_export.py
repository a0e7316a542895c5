"""Writes an optimized model as an ONNX graph that computes one output, for the wanted rows only."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from repcore.engine.backend import Output
from repcore.engine.optimized import OptimizedModel, tree_mask


class _OneOutput(torch.nn.Module):
    def __init__(self, optimized: OptimizedModel, output: Output) -> None:
        super().__init__()
        self.model, self._optimized, self._output = optimized.model, optimized, output

    def forward(
        self,
        input_ids: torch.Tensor,
        rows: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        position_ids: torch.Tensor | None = None,
        reach: torch.Tensor | None = None,
    ) -> torch.Tensor:
        mask = attention_mask if reach is None else tree_mask(reach)
        return self._optimized.run(self._output, input_ids, rows, mask, position_ids)


def export_graph(
    optimized: OptimizedModel, output: Output, example: dict[str, np.ndarray], path: Path
) -> None:
    """`example` holds the graph's inputs: `rows`, and matrices of one shape."""
    free = torch.export.Dim.DYNAMIC
    with torch.no_grad(), _quiet():
        torch.onnx.export(
            _OneOutput(optimized, output).eval(),
            f=path,
            kwargs={name: torch.tensor(array) for name, array in example.items()},
            dynamic_shapes={name: [free] * array.ndim for name, array in example.items()},
            output_names=["output"],
            verbose=False,
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about packages and deprecations that are nothing to a user."""
    previous = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous)
