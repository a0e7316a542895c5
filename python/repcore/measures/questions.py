"""The user's own questions: every name is ranked as the answer to each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import ClassVar

import pyarrow as pa

from repcore.measures.base import Measure, Measurement
from repcore.models.base import Capability, Model
from repcore.report.blocks import Block, Table
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import PIECES
from repcore.representation.stimuli import Stimuli
from repcore.storage.arrays import schema_of, where
from repcore.wording import counted, listed

_ANSWERS = schema_of("question entity", "rank", "log_prob").append(pa.field(PIECES, pa.int32()))
_BEST, _MOST_ANSWERS = 5, 1000


class Questions(Measure):
    name, version, needs = "questions", 2, frozenset({Capability.SCORE})
    tables: ClassVar = {"answers": _ANSWERS}

    def prepare(self, stimuli: Stimuli) -> Stimuli | None:
        return stimuli.only("questions") if stimuli.questions else None

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        questions = (stimuli.with_name_late() if model.causal else stimuli).questions
        found = Measurement(notes={"questions_skipped": len(stimuli.questions) - len(questions)})
        names = list(compress(stimuli.names, ~model.unknown(stimuli.names)))
        if questions and names:
            ranked = model.score(questions, names)
            ranked = ranked.sort_by([("prompt", "ascending"), ("rank", "ascending")])
            texts = pa.array(map("{}".join, questions)).take(ranked["prompt"])
            columns = [texts, *ranked.select(["candidate", "rank", "log_prob", "pieces"]).columns]
            found.tables["answers"] = pa.table(columns, _ANSWERS.names).cast(_ANSWERS)
        return found

    def findings(self, audit: ModelAudit) -> Iterator[Iterable[str]]:
        for question, ranked in _answers(audit):
            best = listed(ranked["entity"][:_BEST].to_pylist())
            yield [f"The likeliest names in “{question}” are {best}."]

    def caveats(self, audit: ModelAudit, most: int) -> Iterator[str]:
        if skipped := audit.about["notes"].get("questions_skipped"):
            some = counted(skipped, "question")
            yield f"A causal model answers only questions that end with the name: {some} skipped."

    def section(self, audit: ModelAudit) -> Iterator[Block]:
        if len(audit.measured["answers"]):
            yield (
                "Every name was tried as the answer, and ranked by the probability of all its "
                "pieces. That favours short names, so compare names of equal length."
            )
        labels = {"rank": "rank", "entity": "name", PIECES: "pieces", "log_prob": "log probability"}
        for question, ranked in _answers(audit):
            rows = ranked.select(list(labels))[:_MOST_ANSWERS]
            cut = f" (the first {len(rows):,} of {len(ranked):,})" * (len(rows) < len(ranked))
            yield Table(rows, question + cut, labels, {"log_prob": ".2f"})


def _answers(audit: ModelAudit) -> Iterator[tuple[str, pa.Table]]:
    answers = audit.measured["answers"]
    for question in answers["question"].unique().to_pylist():
        yield question, where(answers, question=question)
