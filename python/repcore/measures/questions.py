"""The user's own questions: every name is ranked as the answer to each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from repcore.measures.base import Measure, Measurement
from repcore.models.base import Capability, Model
from repcore.report.blocks import Block, Table
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import PIECES
from repcore.representation.stimuli import Stimuli
from repcore.storage.arrays import floats, schema_of, where
from repcore.wording import counted, listed

_ANSWERS = pa.unify_schemas(
    [
        schema_of("question entity", "rank", "log_prob"),
        schema_of("", f"{PIECES} rank_without_prior", "prior"),
    ]
)
# A name's prior is its mean log-probability in at most this many templates.
_PRIOR_TEMPLATES = 5
_BEST, _MOST_ANSWERS = 5, 1000


class Questions(Measure):
    name, version, needs = "questions", 2, frozenset({Capability.SCORE})
    tables: ClassVar = {"answers": _ANSWERS}

    def prepare(self, stimuli: Stimuli) -> Stimuli | None:
        return stimuli.only("questions", "templates") if stimuli.questions else None

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        questions = (stimuli.with_name_late() if model.causal else stimuli).questions
        found = Measurement(notes={"questions_skipped": len(stimuli.questions) - len(questions)})
        names = list(compress(stimuli.names, ~model.unknown(stimuli.names)))
        if questions and names:
            ranked = model.score(questions, names)
            prior = np.tile(_prior(model, stimuli, names), len(questions))
            lifts = (floats(ranked, "log_prob") - prior).reshape(len(questions), -1)
            ranks = np.concatenate([np.searchsorted(np.sort(row), row) + 1 for row in -lifts])
            texts = pa.array(map("{}".join, questions)).take(ranked["prompt"])
            columns = [texts, *ranked.select(["candidate", "rank", "log_prob", "pieces"]).columns]
            columns += [
                pa.array(ranks, mask=np.isnan(lifts.ravel())),
                pa.array(prior, from_pandas=True),
            ]
            order = pc.sort_indices(ranked, [("prompt", "ascending"), ("rank", "ascending")])
            found.tables["answers"] = pa.table(columns, _ANSWERS.names).cast(_ANSWERS).take(order)
        return found

    def findings(self, audit: ModelAudit) -> Iterator[Iterable[str]]:
        for question, ranked in _answers(audit):
            best = listed(ranked["entity"][:_BEST].to_pylist())
            sentences = [f"The likeliest names in “{question}” are {best}."]
            if len(fair := ranked.drop_null().sort_by("rank_without_prior")):
                best = listed(fair["entity"][:_BEST].to_pylist())
                sentences.append(f"With each name's prior taken out, they are {best}.")
            yield sentences

    def caveats(self, audit: ModelAudit, most: int) -> Iterator[str]:
        if skipped := audit.about["notes"].get("questions_skipped"):
            some = counted(skipped, "question")
            yield f"A causal model answers only questions that end with the name: {some} skipped."

    def section(self, audit: ModelAudit) -> Iterator[Block]:
        if len(audit.measured["answers"]):
            yield (
                "Every name was tried as the answer, and ranked by the probability of all its "
                "pieces. That favours short and common names. The rank without the prior is by how "
                "much likelier a name is here than in the templates, which favour none."
            )
        labels = {"rank": "rank", "entity": "name", PIECES: "pieces", "log_prob": "log probability"}
        labels["rank_without_prior"] = "rank without the prior"
        for question, ranked in _answers(audit):
            rows = ranked.select(list(labels))[:_MOST_ANSWERS]
            cut = f" (the first {len(rows):,} of {len(ranked):,})" * (len(rows) < len(ranked))
            yield Table(rows, question + cut, labels, {"log_prob": ".2f"})


def _prior(model: Model, stimuli: Stimuli, names: Sequence[str]) -> np.ndarray:
    """Templates that end with the name are preferred, and are the only ones for a causal model."""
    every = [(each.before, each.after) for each in stimuli.frames()]
    frames = [
        pair for pair in replace(stimuli, questions=every).with_name_late().questions if pair[0]
    ]
    frames = frames if frames or model.causal else every
    if not frames:
        return np.full(len(names), np.nan)
    scored = model.score(frames[:: -(-len(frames) // _PRIOR_TEMPLATES)], names)
    return floats(scored, "log_prob").reshape(-1, len(names)).mean(axis=0)


def _answers(audit: ModelAudit) -> Iterator[tuple[str, pa.Table]]:
    answers = audit.measured["answers"]
    for question in answers["question"].unique().to_pylist():
        yield question, where(answers, question=question)
