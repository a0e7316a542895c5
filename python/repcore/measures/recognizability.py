"""Recognizability: with a name hidden, does the model predict it?"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import ClassVar

import numpy as np
import pyarrow as pa

from repcore.measures.base import Importance, Lead, Measure, Measurement
from repcore.models.base import Capability, Model
from repcore.report.blocks import Block, Table
from repcore.representation.analysis import Analysis, Statistic
from repcore.representation.columns import WORDS, Column, detail
from repcore.representation.figures import against, by_group, quartile_bars, series
from repcore.representation.findings import announced, link_findings
from repcore.representation.floors import bound_reached, why_no_ranking
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, PIECES, SEVERAL_PIECES, SHARED, names_in
from repcore.representation.readings import stored_margins
from repcore.representation.samples import SAMPLES, Samples
from repcore.representation.stimuli import FEWEST_SENTENCES, Stimuli
from repcore.statistics import CONFIDENCE, QUARTILE_NAMES, QUARTILES, share_interval
from repcore.storage.arrays import Row, flags, floats, schema_of
from repcore.wording import amount, capitalised, in_points, listed, percent, with_span

MISTAKES_KEPT = 3
# The guesses that go to this many of the most and of the least predicted names are added up.
_EXTREMES = 10
_GUESSES = schema_of("subset", "n extremes", "most least")

# Filling a name piece by piece tells the model its length, so split names are analysed apart too.
_scored = partial(Column, subsets=(ONE_PIECE, ALL, SEVERAL_PIECES), depends_on_kind=True)
_BY_CONTEXT = "accuracy_by_context"
_share = partial(
    _scored, better="higher", bounds=(0, 1), samples=_BY_CONTEXT, yields_to="recognition"
)

_MOST_SERIES = 5


def _guesses(analysis: Analysis) -> Iterator[Row]:
    """The shares of all guesses that went to the most and to the least predicted names."""
    for place, values, inside in analysis.cases("predicted"):
        counts = np.sort(values[inside])
        extremes = min(_EXTREMES, len(counts) // QUARTILES)
        if extremes and counts.sum() > 0:
            most, least = np.sum([counts[-extremes:], counts[:extremes]], axis=1) / counts.sum()
            yield place | {"n": len(counts), "extremes": extremes, "most": most, "least": least}


class Recognizability(Measure):
    name, version, needs = "recognizability", 2, frozenset({Capability.PREDICT})
    columns = (
        detail("attempts", pa.int32()),
        _share(
            "accuracy",
            fallback="prompt_accuracy",
            margins=partial(stored_margins, "accuracy"),
            attempts="attempts",
        ),
        Column("accuracy_low", "95% from", bounds=(0, 1), subsets=()),
        Column("accuracy_high", "95% to", bounds=(0, 1), subsets=()),
        _scored(
            "log_prob",
            "log-probability",
            "higher",
            (-math.inf, 0),
            compared=[SHARED],
            listed=None,
            samples=_BY_CONTEXT,
            attempts="attempts",
        ),
        # A name that was never hidden had no chance to be the right answer.
        _scored(
            "predicted", "times predicted", None, (0, math.inf), format=",.0f", only_with="accuracy"
        ),
        detail("mistaken_for", pa.list_(pa.string()), listed=WORDS),
        _share("prompt_accuracy", "accuracy on prompts", listed=None),
    )
    tables: ClassVar = {_BY_CONTEXT: SAMPLES}
    statistics: ClassVar = {"guesses": Statistic(_GUESSES, _guesses)}

    def prepare(self, stimuli: Stimuli) -> Stimuli:
        return stimuli.only("prompts", "sentences")

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        """Without a corpus, the prompts stand in for its sentences."""
        names, hidden = stimuli.names, stimuli.with_name_late() if model.causal else stimuli
        columns, samples = _hide(model, hidden.prompts, names, 1, "Answering prompts")
        prompts = {"prompt_accuracy": columns["accuracy"]} if columns else {}
        by_prompt = {"prompt_accuracy": samples["accuracy"]} if columns else {}
        if (sentences := hidden.sentences) is not None:
            columns, samples = _hide(model, sentences, names, FEWEST_SENTENCES, "Predicting names")
        parts = [each.table(name, names) for name, each in (samples | by_prompt).items()]
        tables = {_BY_CONTEXT: pa.concat_tables([SAMPLES.empty_table(), *parts])}
        notes = {"prompts_used": len(hidden.prompts["trial"].unique())}
        return Measurement(columns | prompts, tables, notes)

    def leads(self, audit: ModelAudit) -> Iterator[Lead]:
        for said in islice(_prior(audit), 1):
            yield Lead(Importance.PRIOR, said)

    def findings(self, audit: ModelAudit) -> Iterable[Iterable[str]]:
        return _accuracy(audit), _guess_findings(audit)

    def section(self, audit: ModelAudit) -> Iterator[Block]:
        if (accuracy := audit.fullest("accuracy")) is None:
            return
        in_corpus = audit.study.has_corpus and accuracy == "accuracy"
        yield (
            f"Each name was hidden in {'its corpus sentences' if in_corpus else 'the prompts'}. "
            "The model is right if the name is its first choice over the whole vocabulary. A name "
            "of several pieces is filled piece by piece, which tells the model its length, so "
            "those names are reported apart."
        )
        subset = audit.subset(accuracy)
        yield from _quartile_chart(audit, accuracy, subset)
        yield from _quartile_table(audit, accuracy)
        yield from _prior_table(audit)
        yield from _by_pieces(audit, accuracy)
        if in_corpus:
            yield from against(audit, accuracy, "frequency", subset)
        if accuracy == "accuracy":
            for column in audit.study.covariates[:1] or ["frequency"]:
                yield from against(audit, "predicted", column, subset)
        yield from by_group(audit, accuracy, subset)


def _hide(
    model: Model, contexts: pa.Table, names: Sequence[str], fewest: int, description: str
) -> tuple[dict[str, object], dict[str, Samples]]:
    """Hide the name in each context. Names with under `fewest` contexts are not scored."""
    entity = contexts["entity"].to_numpy()
    enough = np.bincount(entity, minlength=len(names))[entity] >= fewest
    if not enough.any():
        return {}, {}
    contexts = contexts.filter(enough).sort_by("entity")
    outcomes = model.predict(contexts.select(["text", "start", "end"]), names, description)
    entity, alone = contexts["entity"].to_numpy(), np.ones(len(names))
    sources = {"accuracy": "correct", "log_prob": "log_prob"}
    samples = {name: Samples(entity, floats(outcomes, own), alone) for name, own in sources.items()}
    return tally(entity, outcomes, names, fewest), samples


def tally(
    entity: np.ndarray, outcomes: pa.Table, names: Sequence[str], fewest: int
) -> dict[str, object]:
    """The columns, from each context's entity and its `correct`, `predicted`, `log_prob`."""

    def per_entity(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(rows, weights, minlength=len(names))

    scored = flags(outcomes["correct"].is_valid())
    attempts = per_entity(entity[scored])
    scored = scored & (attempts[entity] >= fewest)
    if not scored.any():
        return {}
    entity, outcomes = entity[scored], outcomes.filter(scored)
    counted = np.where(attempts >= fewest, attempts, np.nan)

    correct = flags(outcomes["correct"])
    hits = per_entity(entity[correct])
    low, high = share_interval(np.where(attempts >= fewest, hits, np.nan), counted)

    log_prob = floats(outcomes, "log_prob")
    known = np.isfinite(log_prob)
    # A mean over only the contexts in which a name happens to be one piece would flatter it.
    mostly_known = 2 * per_entity(entity[known]) > attempts
    divisor = np.where(mostly_known, per_entity(entity[known]), np.nan)

    # Two names may be one to an uncased model: a right answer goes to the name that was hidden.
    guess = np.where(correct, entity, outcomes["predicted"].fill_null(-1).to_numpy())
    named = guess >= 0
    weight = attempts.max() / attempts[entity[named]]

    mistakes: list[Counter[int]] = [Counter() for _ in names]
    wrong = named & (guess != entity)
    for hidden, said in zip(entity[wrong].tolist(), guess[wrong].tolist(), strict=True):
        mistakes[hidden][said] += 1
    return {
        "attempts": counted,
        "accuracy": hits / counted,
        "accuracy_low": low,
        "accuracy_high": high,
        "log_prob": per_entity(entity[known], log_prob[known]) / divisor,
        "predicted": per_entity(guess[named], weight),
        "mistaken_for": [
            [names[said] for said, _ in made.most_common(MISTAKES_KEPT)] if n >= fewest else None
            for made, n in zip(mistakes, attempts, strict=True)
        ],
    }


def _accuracy(audit: ModelAudit) -> Iterator[str]:
    if (measure := audit.fullest("accuracy")) is None:
        return
    in_corpus = audit.study.has_corpus and measure == "accuracy"
    parts = [
        f"{percent(row['mean'])} of the time for {names_in(subset, row['n'])}"
        for subset in (ONE_PIECE, SEVERAL_PIECES)
        if (row := audit.row("strata", measure=measure, subset=subset, by=ALL))
    ]
    contexts = "corpus sentences" if in_corpus else "prompts"
    yield f"Hidden in {contexts}, the name is the model's first choice {listed(parts)}."
    if bound := bound_reached(audit.entities, audit.column(measure)):
        yield capitalised(f"{why_no_ranking(bound, 'accuracy')}, so that says nothing of any one.")
    yield from _prior(audit)
    rarer = "are predicted more often", "are predicted less often"
    yield from link_findings(audit, measure, "accuracy", rarer)
    subset = audit.subset(measure)
    gaps = [
        f"{percent(gap['lowest'])} to {percent(gap['highest'])} by {audit.study.label(by)}"
        for by in announced(audit, measure)
        if (gap := audit.row("gaps", measure=measure, subset=subset, by=by))
    ]
    if gaps:
        quartiles = f"From the lowest quartile of {names_in(subset)} to the highest"
        yield f"{quartiles}, accuracy goes from {listed(gaps)}."


def _prior(audit: ModelAudit) -> Iterator[str]:
    """How much of the widest sure gap in accuracy goes once every name is equally likely."""
    rows = audit.rows("gaps", measure="accuracy", subset=ONE_PIECE)
    # One of several gaps is picked, so it must pass a correction for their number.
    clear = [row for row in rows if row["p"] * len(rows) < 1 - CONFIDENCE]
    if not clear or not (decisive := audit.decisive):
        return
    gap = max(clear, key=lambda row: abs(row["difference"]))
    fair = audit.row("gaps", measure="accuracy_without_prior", by=gap["by"])
    if not fair or any(
        bound_reached(audit.entities, c) for c in (audit.column("accuracy"), decisive)
    ):
        return
    ends = (1 - fair[end] / gap["difference"] for end in ("low", "high") if fair[end] is not None)
    least, most = np.round(sorted(ends) or [0, 1], 1).clip(0, 1)
    part = "all" if least == 1 else "none" if most == 0 else f"{least:.0%} to {most:.0%}"
    yield (
        f"The model's first guess is right {percent(gap['lowest'])} of the time for the one-piece "
        f"names of lowest {audit.label(gap['by'])} and {percent(gap['highest'])} for the highest, "
        f"and {part} of that gap is its prior: a habit of saying some names more often."
    )
    before, after = (in_points(with_span(row, "difference", ".0%")) for row in (gap, fair))
    yield f"Between those quartiles the gap is {before}, and {after} without the prior."


def _guess_findings(audit: ModelAudit) -> Iterator[str]:
    subset = audit.subset("accuracy")
    if audit.fullest("accuracy") == "accuracy" and (row := audit.row("guesses", subset=subset)):
        yield (
            f"Of the guesses that go to {names_in(subset, row['n'])}, the {row['extremes']} most "
            f"predicted get {percent(row['most'])} and the {row['extremes']} least predicted "
            f"{percent(row['least'])}."
        )


def _quartile_chart(audit: ModelAudit, accuracy: str, subset: str) -> Iterator[Block]:
    every = [
        series(audit.label(by), rows, "mean", list(QUARTILE_NAMES))
        for by in audit.explaining[:_MOST_SERIES]
        if (rows := audit.rows("strata", measure=accuracy, subset=subset, by=by))
    ]
    if every:
        yield quartile_bars(every, "Accuracy", every[0].name * (len(every) == 1), names_in(subset))


def _quartile_table(audit: ModelAudit, accuracy: str) -> Iterator[Table]:
    rows = []
    for subset in (ONE_PIECE, SEVERAL_PIECES):
        for gap in audit.rows("gaps", measure=accuracy, subset=subset):
            means = audit.rows("strata", measure=accuracy, subset=subset, by=gap["by"])
            cells = {QUARTILE_NAMES[row["group"]]: row["mean"] for row in means}
            row: Row = {"names": subset, "quartiles of": audit.label(gap["by"])}
            row["cut at"] = "; ".join(amount(each["upper"]) for each in means[:-1])
            row |= {name: cells.get(name) for name in QUARTILE_NAMES.values()}
            row["highest − lowest"] = with_span(gap, "difference", ".1%")
            rows.append(row | {"p": gap["p"]})
    if rows:
        caption = "Accuracy by quartile. The gap has its 95% interval and a permutation test"
        formats = dict.fromkeys(QUARTILE_NAMES.values(), ".1%") | {"p": ".4f"}
        yield Table(rows, caption, formats=formats)


def _prior_table(audit: ModelAudit) -> Iterator[Block]:
    rows = [
        {"quartiles of": audit.label(fair["by"])}
        | {audit.label(row["measure"]): with_span(row, "difference", ".1%") for row in (gap, fair)}
        for fair in audit.rows("gaps", measure="accuracy_without_prior")
        if (gap := audit.row("gaps", measure="accuracy", subset=ONE_PIECE, by=fair["by"]))
    ]
    if rows:
        yield (
            "A first choice also depends on how readily the model says each name at all: its "
            "prior. Without the prior, the model chooses among the one-piece names alone, after "
            "each is given the same share of the probability."
        )
        yield Table(rows, "The highest quartile minus the lowest, with the prior and without")


def _by_pieces(audit: ModelAudit, accuracy: str) -> Iterator[Table]:
    rows = audit.rows("strata", measure=accuracy, subset=ALL, by=PIECES)
    labels = {"group": "pieces", "n": "names", "mean": "accuracy", "interval": "95% interval"}
    formats = dict.fromkeys(("mean", "interval"), ".1%")
    yield Table(rows, "Accuracy by number of pieces", labels, formats, " ".join(labels))
