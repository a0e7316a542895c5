"""Audit how language models and word vectors represent entities and social groups."""

from importlib import import_module
from typing import TYPE_CHECKING

from repcore.errors import InputError, RepcoreError

if TYPE_CHECKING:
    from repcore.auditing.result import Audit
    from repcore.engine.checkpoint import Checkpoint
    from repcore.engine.encoder import Encoder
    from repcore.lexicon.wordlists import word_lists
    from repcore.vectors.transform import Transform
    from repcore.vectors.words import WordVectors
    from repcore.workflows.auditing import audit
    from repcore.workflows.caching import cache_entries, clear_cache
    from repcore.workflows.contextual import Context
    from repcore.workflows.counting import CountResult, count
    from repcore.workflows.repair_result import Repair
    from repcore.workflows.repairing import repair
    from repcore.workflows.stereotype_results import Bias, Comparison, Debiased
    from repcore.workflows.stereotypes import bias, compare, debias
    from repcore.workflows.vectors import ScoringOptions, load_vectors, neighbors

# Each name is imported on first use, so that `import repcore` costs a few milliseconds.
_HOMES: dict[str, str] = {
    "Audit": "auditing.result",
    "Bias": "workflows.stereotype_results",
    "Checkpoint": "engine.checkpoint",
    "Comparison": "workflows.stereotype_results",
    "Context": "workflows.contextual",
    "CountResult": "workflows.counting",
    "Debiased": "workflows.stereotype_results",
    "Encoder": "engine.encoder",
    "Repair": "workflows.repair_result",
    "ScoringOptions": "workflows.vectors",
    "Transform": "vectors.transform",
    "WordVectors": "vectors.words",
    "audit": "workflows.auditing",
    "bias": "workflows.stereotypes",
    "cache_entries": "workflows.caching",
    "clear_cache": "workflows.caching",
    "compare": "workflows.stereotypes",
    "count": "workflows.counting",
    "debias": "workflows.stereotypes",
    "load_vectors": "workflows.vectors",
    "neighbors": "workflows.vectors",
    "repair": "workflows.repairing",
    "word_lists": "lexicon.wordlists",
}

__all__ = [
    "Audit",
    "Bias",
    "Checkpoint",
    "Comparison",
    "Context",
    "CountResult",
    "Debiased",
    "Encoder",
    "InputError",
    "Repair",
    "RepcoreError",
    "ScoringOptions",
    "Transform",
    "WordVectors",
    "audit",
    "bias",
    "cache_entries",
    "clear_cache",
    "compare",
    "count",
    "debias",
    "load_vectors",
    "neighbors",
    "repair",
    "word_lists",
]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("repcore")
    if name not in _HOMES:
        raise AttributeError(f"module 'repcore' has no attribute {name!r}")
    return getattr(import_module(f"repcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
