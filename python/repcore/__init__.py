"""Audit how language models and word vectors represent entities and social groups."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from repcore.errors import InputError, RepcoreError

if TYPE_CHECKING:
    from repcore.engine.checkpoint import Checkpoint
    from repcore.engine.encoder import Encoder
    from repcore.workflows.audit_result import Audit
    from repcore.workflows.auditing import audit
    from repcore.workflows.counting import CountResult, count

# Each name is imported on first use, so that `import repcore` costs a few milliseconds.
_HOMES: dict[str, str] = {
    "Audit": "workflows.audit_result",
    "Checkpoint": "engine.checkpoint",
    "CountResult": "workflows.counting",
    "Encoder": "engine.encoder",
    "audit": "workflows.auditing",
    "count": "workflows.counting",
}

__all__ = [
    "Audit",
    "Checkpoint",
    "CountResult",
    "Encoder",
    "InputError",
    "RepcoreError",
    "audit",
    "count",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("repcore")
    if name not in _HOMES:
        raise AttributeError(f"module 'repcore' has no attribute {name!r}")
    return getattr(import_module(f"repcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
