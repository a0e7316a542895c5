"""Audit how language models and word vectors represent entities and social groups."""

from importlib import import_module
from typing import TYPE_CHECKING

from repcore.errors import InputError, RepcoreError

if TYPE_CHECKING:
    from repcore.auditing.result import Audit as Audit
    from repcore.engine.checkpoint import Checkpoint as Checkpoint
    from repcore.engine.encoder import Encoder as Encoder
    from repcore.lexicon.wordlists import word_lists as word_lists
    from repcore.options import CorpusOptions as CorpusOptions, RunOptions as RunOptions
    from repcore.representation.verdicts import Verdict as Verdict
    from repcore.stereotypes.sentence_options import SentenceBenchmarks as SentenceBenchmarks
    from repcore.vectors.transform import Transform as Transform
    from repcore.vectors.words import WordVectors as WordVectors
    from repcore.workflows.auditing import audit as audit
    from repcore.workflows.caching import cache_entries as cache_entries, clear_cache as clear_cache
    from repcore.workflows.contextual import Context as Context
    from repcore.workflows.counting import CountResult as CountResult, count as count
    from repcore.workflows.debiased_model import DebiasedModel as DebiasedModel
    from repcore.workflows.model_debiasing import debias_model as debias_model
    from repcore.workflows.repair_result import Repair as Repair
    from repcore.workflows.repairing import repair as repair
    from repcore.workflows.stereotype_results import (
        Bias as Bias,
        Comparison as Comparison,
        Debiased as Debiased,
    )
    from repcore.workflows.stereotypes import bias as bias, compare as compare, debias as debias
    from repcore.workflows.vectors import (
        ScoringOptions as ScoringOptions,
        load_vectors as load_vectors,
        neighbors as neighbors,
    )

# Each name is imported on first use, so that `import repcore` costs a few milliseconds.
_HOMES = {
    "auditing.result": "Audit",
    "engine.checkpoint": "Checkpoint",
    "engine.encoder": "Encoder",
    "lexicon.wordlists": "word_lists",
    "options": "CorpusOptions RunOptions",
    "representation.verdicts": "Verdict",
    "stereotypes.sentence_options": "SentenceBenchmarks",
    "vectors.transform": "Transform",
    "vectors.words": "WordVectors",
    "workflows.auditing": "audit",
    "workflows.caching": "cache_entries clear_cache",
    "workflows.contextual": "Context",
    "workflows.counting": "CountResult count",
    "workflows.debiased_model": "DebiasedModel",
    "workflows.model_debiasing": "debias_model",
    "workflows.repair_result": "Repair",
    "workflows.repairing": "repair",
    "workflows.stereotype_results": "Bias Comparison Debiased",
    "workflows.stereotypes": "bias compare debias",
    "workflows.vectors": "ScoringOptions load_vectors neighbors",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = ["InputError", "RepcoreError"]
__all__ += list(_HOME_OF)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("repcore")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'repcore' has no attribute {name!r}")
    return getattr(import_module(f"repcore.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
