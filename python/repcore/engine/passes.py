"""What the stand-ins for a model's layers know of the pass that is running."""

from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

T = TypeVar("T")


@dataclass
class ForwardPass:
    """One batch on its way through a model.

    Attributes:
        reduced: Whether the body's products are in 16 bits.
        threads: For each of the core's kernels.
        rows: The wanted tokens, as indexes into the flattened batch of this `shape`.
        prune_at: The call (a layer, and how often it ran before) from which no token sees another.
        filler: What the unwanted tokens get from there on.
    """

    reduced: bool = False
    threads: int = 1
    shape: tuple[int, ...] = ()
    rows: Any = None
    prune_at: tuple[int, int] | None = None
    filler: float = 0.0
    pruning: bool = False
    calls: Counter[int] = field(default_factory=Counter)
    _last: tuple[Any, Any] = (None, None)

    def converted(self, tensor: torch.Tensor, convert: Callable[[torch.Tensor], T]) -> T:
        """Query, key and value read the same tensor, which is converted once."""
        if self._last[0] is not tensor:
            self._last = (tensor, convert(tensor))
        return self._last[1]


#: Each thread has its own.
current_pass: ContextVar[ForwardPass] = ContextVar("current_pass")
