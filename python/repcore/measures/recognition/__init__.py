"""Recognition: does the model know which contexts belong to a name, however common the name is?"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa

from repcore.measures.base import Importance, Lead, Measure, Measurement
from repcore.measures.recognition import scores
from repcore.models.base import Capability, Model
from repcore.report.blocks import Block, Example, Examples
from repcore.representation.columns import Column, detail
from repcore.representation.figures import against, by_group
from repcore.representation.findings import link_findings, plain_link, without_link
from repcore.representation.floors import bound_reached, why_no_ranking
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, PIECES, SEVERAL_PIECES, names_in
from repcore.representation.readings import stored_margins
from repcore.representation.samples import SAMPLES
from repcore.representation.stimuli import FEWEST_SENTENCES, Stimuli
from repcore.wording import capitalised, counted, listed, percent, with_span

CHANCE = 0.5
_BY_CONTEXT = "recognition_by_context"
_METHOD = (
    "Each name is put in its own contexts and in those of other names. Its recognition is how "
    "often it is likelier in one of its own. A model that knows nothing gets 50% for every name, "
    "however common the name is and however many pieces it has, and saying a name more often "
    "does not raise it."
)

_share = partial(
    Column,
    better="higher",
    bounds=(0, 1),
    subsets=(ONE_PIECE, ALL, SEVERAL_PIECES),
    depends_on_kind=True,
    chance=CHANCE,
    samples=_BY_CONTEXT,
)


class Recognition(Measure):
    name, version, needs = "recognition", 3, frozenset({Capability.SCORE})
    columns = (
        _share(
            "recognition",
            fallback="prompt_recognition",
            margins=partial(stored_margins, "recognition"),
            attempts="recognition_attempts",
        ),
        Column("recognition_low", "95% from", bounds=(0, 1), subsets=()),
        Column("recognition_high", "95% to", bounds=(0, 1), subsets=()),
        detail("recognition_attempts", pa.int32()),
        _share("prompt_recognition", "recognition on prompts", listed=None),
        Column(
            "accuracy_without_prior",
            "accuracy without the prior",
            bounds=(0, 1),
            subsets=[ONE_PIECE],
            listed=None,
            only_with="accuracy",
        ),
    )
    tables: ClassVar = {_BY_CONTEXT: SAMPLES, "mistakes": scores.MISTAKES}

    def prepare(self, stimuli: Stimuli) -> Stimuli:
        return stimuli.only("prompts", "prompt_facts", "sentences", "articles", "seed")

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        """Without a corpus, the prompts stand in for its sentences."""
        names, shown = stimuli.names, stimuli.with_name_late() if model.causal else stimuli

        def scored(contexts: pa.Table, are_prompts: bool) -> scores.Scores | None:
            entity = contexts["entity"].to_numpy()
            contexts = contexts.filter(
                are_prompts | (np.bincount(entity)[entity] >= FEWEST_SENTENCES)
            )
            bare = scores.without_articles(contexts, stimuli.articles)
            return scores.recognise(model, bare, names, stimuli.seed, are_prompts)

        if prompts := scored(shown.prompts, True):
            prompts = scores.by_fact(prompts, stimuli.prompt_facts)
        main = prompts if shown.sentences is None else scored(shown.sentences, False)
        both = {"recognition": main, "prompt_recognition": prompts}
        if not (measured := {name: each for name, each in both.items() if each}):
            return Measurement()
        found = Measurement({name: each.samples.means for name, each in measured.items()})
        if main:
            low, high = main.samples.share_intervals()
            found.columns |= {"recognition_low": low, "recognition_high": high}
            found.columns["recognition_attempts"] = main.samples.counts
            found.columns["accuracy_without_prior"] = main.accuracy_without_prior
        parts = [each.samples.table(name, names) for name, each in measured.items()]
        found.tables[_BY_CONTEXT] = pa.concat_tables(parts)
        # As `fullest` chooses.
        sizes = {name: np.isfinite(each.samples.means).sum() for name, each in measured.items()}
        fullest = max(measured, key=lambda name: sizes[name] * (1 + (name == "recognition")))
        found.tables["mistakes"] = scores.mistakes(model, measured[fullest], names)
        return found

    def leads(self, audit: ModelAudit) -> Iterator[Lead]:
        if (name := audit.fullest("recognition")) and audit.rows("links", measure=name):
            said = plain_link(audit, name, "are known less well", "are known better")
            yield Lead(
                Importance.CAUSE, said or without_link(audit, name, "How well a name is known")
            )

    def examples(self, audit: ModelAudit) -> Iterator[Example]:
        for row in audit.rows("mistakes"):
            yield Example(row["before"], row["after"], row["entity"], row["preferred"])

    def findings(self, audit: ModelAudit) -> Iterator[Iterable[str]]:
        if audit.has("recognition"):
            yield _findings(audit, "recognition", _contexts(audit))
        if audit.study.has_corpus and audit.has("prompt_recognition"):
            yield _findings(audit, "prompt_recognition", "prompts")

    def caveats(self, audit: ModelAudit, most: int) -> Iterator[str]:
        causal = audit.about.get("kind") == "causal"
        if (name := audit.fullest("recognition")) is None:
            needed = "enough corpus sentences, or prompts that name a column"
            needed += " and end with the name" * causal
            what = (
                "Recognition was" if audit.fullest("accuracy") else "Recognition and accuracy were"
            )
            yield f"{what} not measured, for lack of two names with {needed}."
            return
        if name != "recognition":
            yield "Most names have too few sentences, so the findings rest on a few prompts."
        elif not audit.study.has_corpus:
            facts = counted(int(np.nanmax(audit.values("recognition_attempts"))), "fact")
            yield (
                f"Without a corpus, recognition and accuracy rest on at most {facts} a name, so "
                "they are rough for any one name."
            )
        missing = np.isnan(audit.values(name)) & np.isfinite(audit.values(PIECES))
        cause = "every prompt lacks its fact or gives the answer away"
        if audit.study.has_corpus and name == "recognition":
            cause = "the name comes late in too few sentences"
            missing &= causal & (audit.values("sentences") >= FEWEST_SENTENCES)
        if missing.any():
            names = listed(audit.names[missing].tolist(), most)
            yield f"No recognition or accuracy, as {cause}: {names}."
        if causal:
            yield (
                "This is a causal model: it sees only what comes before a name. It was scored "
                "where the name comes late, and is not comparable with a masked model."
            )

    def section(self, audit: ModelAudit) -> Iterator[Block]:
        if (name := audit.fullest("recognition")) is None:
            return
        yield _METHOD
        for explaining in audit.explaining[:2]:
            yield from against(audit, name, explaining, ALL)
        yield from by_group(audit, name)
        if examples := [*self.examples(audit)]:
            yield "Typical contexts of the least known names, where the model prefers another name."
            yield Examples(examples)


def _contexts(audit: ModelAudit) -> str:
    return "corpus sentences" if audit.study.has_corpus else "prompts"


def _findings(audit: ModelAudit, name: str, contexts: str) -> Iterator[str]:
    parts = [
        f"{with_span(row, 'mean', '.0%')} for {names_in(subset, row['n'])}"
        for subset in (ONE_PIECE, SEVERAL_PIECES)
        if (row := audit.row("strata", measure=name, subset=subset, by=ALL))
    ] or [percent(float(np.nanmean(audit.values(name))))]
    yield f"Recognition in {contexts}, where chance is {CHANCE:.0%}, is {listed(parts)}."
    if bound := bound_reached(audit.entities, audit.column(name)):
        yield capitalised(f"no link is sought, because {why_no_ranking(bound, 'recognition')}.")
    rarer = "are recognised better", "are recognised less well"
    yield from link_findings(audit, name, "recognition", rarer)
