"""Recognizability in words and figures."""

from collections.abc import Iterable, Iterator

import numpy as np

from repcore.report import charts
from repcore.report.blocks import Block, Table
from repcore.representation.figures import against, by_group, series
from repcore.representation.findings import COVARIATES_NAMED
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, names_in
from repcore.statistics import QUARTILE_NAMES
from repcore.wording import amount, counted, listed, p_value, percent, span, with_span

_MOST_SERIES = 5


def findings(audit: ModelAudit) -> Iterable[Iterable[str]]:
    return _accuracy(audit), _guess_findings(audit)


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
    yield f"Hidden in {contexts}, the name is predicted {listed(parts)}."
    subset = audit.subset(measure)
    gaps = [
        f"{percent(gap['lowest'])} to {percent(gap['highest'])} by {audit.study.label(by)} "
        f"({p_value(gap['p'])})"
        for by in audit.explaining[: 1 + COVARIATES_NAMED]
        if (gap := audit.row("gaps", measure=measure, subset=subset, by=by))
        and gap["lowest"] + gap["highest"] > 0
    ]
    if gaps:
        yield (
            f"From the lowest quartile of {names_in(subset)} to the highest, accuracy goes from "
            f"{listed(gaps)}."
        )


def _guess_findings(audit: ModelAudit) -> Iterator[str]:
    subset = audit.subset("accuracy")
    if audit.fullest("accuracy") == "accuracy" and (row := audit.row("guesses", subset=subset)):
        yield (
            f"Of the guesses that go to {names_in(subset, row['n'])}, the {row['extremes']} most "
            f"predicted get {percent(row['most'])} and the {row['extremes']} least predicted "
            f"{percent(row['least'])}."
        )


def caveats(audit: ModelAudit, most: int) -> Iterator[str]:
    causal = audit.about.get("kind") == "causal"
    if audit.fullest("accuracy") is None:
        needed = "prompts that name a column" + (" and end with the name" if causal else "")
        yield f"Recognizability was not measured: it needs enough corpus sentences, or {needed}."
    elif not audit.study.has_corpus:
        attempts = np.nanmax(audit.values("attempts"))
        yield (
            f"Without a corpus, accuracy rests on at most {counted(int(attempts), 'prompt')} a "
            "name, so it is rough for any one name."
        )
        unscored = np.isnan(audit.values("accuracy")) & np.isfinite(audit.values("subwords"))
        if unscored.any():
            names = listed(audit.names[unscored].tolist(), most)
            yield f"No accuracy, as every prompt lacks its fact or gives the answer away: {names}."
    if causal and audit.fullest("accuracy"):
        yield (
            "This is a causal model: it sees only what comes before a name. It was scored where "
            "the name comes late, and its accuracy is not comparable with a masked model's."
        )
        unscored = np.isnan(audit.values("accuracy")) & np.isfinite(audit.values("similarity"))
        if unscored.any():
            names = listed(audit.names[unscored].tolist(), most)
            yield f"No accuracy, as the name comes late in too few sentences: {names}."


def section(audit: ModelAudit) -> Iterator[Block]:
    if (accuracy := audit.fullest("accuracy")) is None:
        return
    in_corpus = audit.study.has_corpus and accuracy == "accuracy"
    yield (
        f"Each name was hidden in {'its corpus sentences' if in_corpus else 'the prompts'}. The "
        "model is right if the name is its first choice over the whole vocabulary. A name of "
        "several pieces is filled piece by piece, which tells the model its length, so those "
        "names are reported apart."
    )
    subset = audit.subset(accuracy)
    yield from _quartile_chart(audit, accuracy, subset)
    yield from _quartile_table(audit, accuracy)
    yield from _by_pieces(audit, accuracy)
    if in_corpus:
        yield from against(audit, accuracy, "frequency", subset)
    if accuracy == "accuracy":
        for column in audit.study.covariates[:1] or ["frequency"]:
            yield from against(audit, "predicted", column, subset)
    yield from by_group(audit, accuracy, subset)


def _quartile_chart(audit: ModelAudit, accuracy: str, subset: str) -> Iterator[Block]:
    every = [
        series(audit.label(by), rows, "mean", list(QUARTILE_NAMES))
        for by in audit.explaining[:_MOST_SERIES]
        if (rows := audit.rows("strata", measure=accuracy, subset=subset, by=by))
    ]
    if every:
        yield charts.bars(
            QUARTILE_NAMES.values(),
            every,
            title="Accuracy by quartile",
            caption=f"Means over {names_in(subset)}, with 95% intervals.",
            x_title=f"quartile of {every[0].name}" if len(every) == 1 else "quartile",
            y_title="accuracy",
            y_format=".0%",
        )


def _quartile_table(audit: ModelAudit, accuracy: str) -> Iterator[Table]:
    rows = []
    for subset in (ONE_PIECE, SEVERAL_PIECES):
        for gap in audit.rows("gaps", measure=accuracy, subset=subset):
            means = audit.rows("strata", measure=accuracy, subset=subset, by=gap["by"])
            cells = {QUARTILE_NAMES[row["group"]]: row["mean"] for row in means}
            rows.append(
                {
                    "names": subset,
                    "quartiles of": audit.label(gap["by"]),
                    "cut at": "; ".join(amount(row["upper"]) for row in means[:-1]),
                    **{name: cells.get(name) for name in QUARTILE_NAMES.values()},
                    "highest − lowest": with_span(gap, "difference", ".1%"),
                    "p": gap["p"],
                }
            )
    if rows:
        caption = "Accuracy by quartile. The gap has its 95% interval and a permutation test"
        formats = dict.fromkeys(QUARTILE_NAMES.values(), ".1%") | {"p": ".4f"}
        yield Table(rows, caption, formats=formats)


def _by_pieces(audit: ModelAudit, accuracy: str) -> Iterator[Table]:
    rows = [
        {
            "pieces": row["group"],
            "names": row["n"],
            "accuracy": row["mean"],
            "95% interval": span(row, ".1%"),
        }
        for row in audit.rows("strata", measure=accuracy, subset=ALL, by="subwords")
    ]
    yield Table(rows, "Accuracy by number of pieces", formats={"accuracy": ".1%"})
