"""The page's section on tokenization, and on the norms that follow from it."""

from collections.abc import Iterator

from repcore.auditing.report.figures import MOST_CATEGORIES, against, series
from repcore.auditing.report.labels import BETWEEN_PIECES, CONTEXTS, POOLINGS, label
from repcore.report import charts
from repcore.report.blocks import Block, Table
from repcore.representation.distinctiveness import SENTENCES, SUFFIXES, TEMPLATES
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, piece_bins
from repcore.wording import capitalised, signed, span


def consistency_blocks(profile: ModelAudit) -> Iterator[Block]:
    yield (
        "A name that is one token has a vector and an output of its own. Any other is assembled "
        "from pieces that it shares with other words. Pieces are counted in mid-sentence."
    )
    yield from pieces_table(profile)
    yield from against(profile, "subwords", "frequency", ALL)
    yield from _norms(profile)
    for by in profile.study.groups:
        yield from _vocabulary_chart(profile, by)
        yield vocabulary_table(profile, by)


def pieces_table(profile: ModelAudit) -> Iterator[Table]:
    subwords, pieces = profile.values("subwords"), profile.entities["pieces"]
    rows = []
    for group, members in piece_bins(subwords).items():
        row = {"pieces": group, "names": len(members), "share": len(members) / len(subwords)}
        for column in profile.explaining:
            mean = profile.row("strata", measure=column, by="subwords", group=group)
            row[f"mean {label(profile.study, column)}"] = mean and mean["mean"]
        example = members[len(members) // 2]
        row["example"] = profile.names[example]
        row["its pieces"] = BETWEEN_PIECES.join(pieces[example].as_py())
        rows.append(row)
    if rows:
        yield Table(rows, "Names by their number of pieces", formats={"share": ".0%"})


def _norms(profile: ModelAudit) -> Iterator[Block]:
    if (norm := profile.norm) is None:
        return
    measures = {POOLINGS[pooling]: norm + suffix for pooling, suffix in SUFFIXES.items()}
    means = {
        name: profile.rows("strata", measure=measure, by="subwords")
        for name, measure in measures.items()
    }
    bins = next(iter(means.values()))
    if len(bins) < 2:
        return
    context = SENTENCES if norm == "norm" and profile.study.has_corpus else TEMPLATES
    caption = f"Means over names in {CONTEXTS[context]}, with 95% intervals."
    for name, measure in measures.items():
        if row := profile.row("correlations", measure=measure, against="subwords", scale="raw"):
            caption += f" With the {name}, r = {signed(row['r'], '.2f')}."
    yield charts.points(
        [f"{row['group']} ({row['n']:,})" for row in bins],
        [series(name, rows, "mean") for name, rows in means.items()],
        title="Norm against pieces, under both poolings",
        caption=caption,
        x_title="pieces (names)",
        y_title="norm of the vector",
    )


def _vocabulary_chart(profile: ModelAudit, by: str) -> Iterator[Block]:
    rows = [row for row in profile.rows("vocabulary", by=by) if row["single_words"]]
    if 1 < len(rows) <= MOST_CATEGORIES and by == profile.study.groups[0]:
        rows.sort(key=lambda row: row["share"])
        grouping = profile.study.label(by)
        yield charts.bars(
            [f"{row['group']} ({row['single_words']:,})" for row in rows],
            [series("in the vocabulary", rows, "share")],
            title=f"Share of single-word names in the vocabulary, by {grouping}",
            caption="With Wilson's 95% intervals.",
            x_title=f"{grouping} (single-word names)",
            y_title="in the vocabulary",
            y_format=".0%",
        )


def vocabulary_table(profile: ModelAudit, by: str) -> Table:
    study = profile.study
    rows = [
        {
            "group": row["group"],
            "names": row["n"],
            "single words": row["single_words"],
            "in the vocabulary": row["single_in_vocabulary"],
            "share": row["share"],
            "95% interval": span(row, ".0%"),
        }
        for row in profile.rows("vocabulary", by=by)
    ]
    for column in study.covariates[:1]:
        means = {row["group"]: row["mean"] for row in profile.rows("strata", measure=column, by=by)}
        for row in rows:
            row[f"mean {study.label(column)}"] = means.get(row["group"])
    caption = capitalised(f"single-word names in the vocabulary, by {study.label(by)}")
    return Table(rows, caption, {"group": study.label(by)}, {"share": ".0%"})
