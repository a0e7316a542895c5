"""The page's sections on hidden names and on the user's questions."""

from collections.abc import Iterator

from repcore.auditing.report.figures import against, by_group, series
from repcore.auditing.report.labels import amount, label
from repcore.report import charts
from repcore.report.blocks import Block, Table
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, names_in
from repcore.statistics import QUARTILE_NAMES
from repcore.wording import span, with_span

_MOST_SERIES = 5
_MOST_ANSWERS = 1000


def recognizability_blocks(profile: ModelAudit) -> Iterator[Block]:
    if (accuracy := profile.accuracy) is None:
        return
    in_corpus = profile.study.has_corpus and accuracy == "accuracy"
    yield (
        f"Each name was hidden in {'its corpus sentences' if in_corpus else 'the prompts'}. The "
        "model is right if the name is its first choice over the whole vocabulary. A name of "
        "several pieces is filled piece by piece, which tells the model its length, so those "
        "names are reported apart."
    )
    subset = profile.subset(accuracy)
    yield from _quartile_chart(profile, accuracy, subset)
    yield from _quartile_table(profile, accuracy)
    yield from _by_pieces(profile, accuracy)
    if in_corpus:
        yield from against(profile, accuracy, "frequency", subset)
    if accuracy == "accuracy":
        for column in profile.study.covariates[:1] or ["frequency"]:
            yield from against(profile, "predicted", column, subset)
    yield from by_group(profile, accuracy, subset)


def _quartile_chart(profile: ModelAudit, accuracy: str, subset: str) -> Iterator[Block]:
    every = [
        series(label(profile.study, by), rows, "mean", list(QUARTILE_NAMES))
        for by in profile.explaining[:_MOST_SERIES]
        if (rows := profile.rows("strata", measure=accuracy, subset=subset, by=by))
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


def _quartile_table(profile: ModelAudit, accuracy: str) -> Iterator[Table]:
    rows = []
    for subset in (ONE_PIECE, SEVERAL_PIECES):
        for gap in profile.rows("gaps", measure=accuracy, subset=subset):
            means = profile.rows("strata", measure=accuracy, subset=subset, by=gap["by"])
            cells = {QUARTILE_NAMES[row["group"]]: row["mean"] for row in means}
            rows.append(
                {
                    "names": subset,
                    "quartiles of": label(profile.study, gap["by"]),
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


def _by_pieces(profile: ModelAudit, accuracy: str) -> Iterator[Table]:
    rows = [
        {
            "pieces": row["group"],
            "names": row["n"],
            "accuracy": row["mean"],
            "95% interval": span(row, ".1%"),
        }
        for row in profile.rows("strata", measure=accuracy, subset=ALL, by="subwords")
    ]
    yield Table(rows, "Accuracy by number of pieces", formats={"accuracy": ".1%"})


def question_blocks(profile: ModelAudit) -> Iterator[Block]:
    questions = profile.measured["answers"]["question"].unique().to_pylist()
    if questions:
        yield (
            "Every name was tried as the answer, and ranked by the probability of all its pieces. "
            "That favours short names, so compare names of equal length."
        )
    for question in questions:
        ranked = profile.rows("answers", question=question)
        rows = [
            {
                "rank": row["rank"],
                "name": row["entity"],
                "pieces": row["subwords"],
                "log probability": row["log_prob"],
            }
            for row in ranked[:_MOST_ANSWERS]
        ]
        cut = f" (the first {len(rows):,} of {len(ranked):,})" if len(rows) < len(ranked) else ""
        yield Table(rows, question + cut, formats={"log probability": ".2f"})
