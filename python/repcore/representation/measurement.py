"""Measuring one checkpoint: a pure task from a model and the stimuli to a few small tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from repcore.representation import distinctiveness, recognizability, traits
from repcore.representation import pieces as consistency
from repcore.representation.cohesion import COHESION, CONTRASTS
from repcore.representation.stimuli import FEWEST_SENTENCES, Stimuli
from repcore.storage.arrays import assemble, from_rows

if TYPE_CHECKING:
    from repcore.engine.checkpoint import Checkpoint
    from repcore.engine.encoder import Encoder

# Raise it whenever the same model and stimuli would give other numbers.
METHOD_VERSION = 2

MEASURED = pa.schema(
    [*consistency.FIELDS, *distinctiveness.FIELDS, *recognizability.FIELDS, *traits.FIELDS]
)
SCHEMAS = {
    "entities": MEASURED,
    "cohesion": COHESION,
    "contrasts": CONTRASTS,
    "answers": recognizability.ANSWERS,
    "axes": traits.AXES,
    "random_axes": traits.RANDOM_AXES,
}


@dataclass(frozen=True)
class Measurement:
    """`tables` follows SCHEMAS, with `entities` in the stimuli' order. `about` is plain JSON."""

    about: Mapping[str, Any]
    tables: Mapping[str, pa.Table]


def measure_tokenization(checkpoint: "Checkpoint", stimuli: Stimuli) -> Measurement:
    """Consistency alone, which needs no weights."""
    columns = consistency.consistency(checkpoint.pieces(stimuli.names))
    tables = {name: schema.empty_table() for name, schema in SCHEMAS.items()}
    tables["entities"] = assemble(MEASURED, stimuli.entities.num_rows, columns)
    return Measurement(_identity(checkpoint), tables)


def measure(encoder: "Encoder", stimuli: Stimuli, threads: int | None = None) -> Measurement:
    """Consistency, distinctiveness, recognizability and stereotypes."""
    checkpoint, names = encoder.checkpoint, stimuli.names
    columns = consistency.consistency(checkpoint.pieces(names))
    # The unknown token's vector is not the name's, and would shift everyone else's similarity.
    stimuli = stimuli.without(columns["unknown"])
    causal = encoder.kind == "causal"

    seen = stimuli.with_text_first() if causal else stimuli
    geometry = distinctiveness.distinctiveness(encoder, seen, columns["subwords"], threads)
    placed = traits.traits(encoder, seen, geometry.directions)
    columns |= geometry.columns | placed.columns

    hidden = stimuli.with_name_late() if causal else stimuli
    answers = recognizability.ANSWERS.empty_table()
    if encoder.why_no_head is None:
        columns |= _recognition(encoder, hidden)
        if "predicted" in columns:
            columns["predicted"] = np.where(columns["unknown"], np.nan, columns["predicted"])
        known = [
            name for name, unknown in zip(names, columns["unknown"], strict=True) if not unknown
        ]
        answers = recognizability.answers(encoder, hidden.questions, known)

    about = _identity(checkpoint) | {
        "kind": encoder.kind,
        "digest": checkpoint.digest,
        "runtime": encoder.runtime,
        "why_no_head": encoder.why_no_head,
        "templates_used": len(np.unique(seen.templates["trial"].to_numpy())),
        "prompts_used": len(np.unique(hidden.prompts["trial"].to_numpy())),
        "questions_skipped": len(stimuli.questions) - len(hidden.questions),
    }
    tables = {
        "entities": assemble(MEASURED, len(names), columns),
        "cohesion": from_rows(COHESION, geometry.cohesion),
        "contrasts": from_rows(CONTRASTS, geometry.contrasts),
        "answers": answers,
        "axes": from_rows(traits.AXES, placed.axes),
        "random_axes": traits.random_axes_table(names, placed.along_random_axes),
    }
    return Measurement(about, tables)


def _recognition(encoder: "Encoder", stimuli: Stimuli) -> dict[str, Any]:
    """Without a corpus, the prompts stand in for its sentences."""
    score, names = recognizability.recognizability, stimuli.names
    columns = score(encoder, stimuli.prompts, names, 1, "Answering prompts")
    by_prompts = {"prompt_accuracy": columns["accuracy"]} if columns else {}
    if stimuli.sentences is not None:
        columns = score(encoder, stimuli.sentences, names, FEWEST_SENTENCES, "Predicting names")
    return columns | by_prompts


def _identity(checkpoint: "Checkpoint") -> dict[str, Any]:
    return {
        "name": checkpoint.name,
        "revision": checkpoint.revision,
        "tokenizer_digest": checkpoint.tokenizer_digest,
    }
