"""Consistency: does every name get a token of its own?"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.measures.base import Importance, Lead, Measure, Measurement
from repcore.models.base import Capability, Model, piece_counts
from repcore.report import charts
from repcore.report.blocks import Block, Table
from repcore.representation.analysis import Analysis, Statistic
from repcore.representation.columns import WORDS, Column, detail
from repcore.representation.figures import MOST_CATEGORIES, against, series
from repcore.representation.findings import SMALLEST_GROUP, announced, link_findings, plain_link
from repcore.representation.floors import bound_reached
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, PIECES, extra_pieces, piece_bins, word_counts
from repcore.representation.shortfall import worst_served
from repcore.representation.spelling import spelled_out
from repcore.representation.stimuli import Stimuli
from repcore.statistics import share_interval
from repcore.storage.arrays import Row, flags, schema_of
from repcore.wording import counted, listed, percent, signed

_VOCABULARY = schema_of(
    "by group", "n in_vocabulary single_words single_in_vocabulary", "share low high"
)
_CRITERION = "pieces beyond one for each word"
_counted = partial(Column, subsets=[ALL], compared=[ALL], alias="pieces")


def _vocabulary(analysis: Analysis) -> Iterator[Row]:
    """`share` is of the single-word names: few vocabularies hold a token with a space."""
    entities, whole = analysis.tables["entities"], analysis.pieces == 1
    if entities["unknown"].null_count:
        return
    single = word_counts(entities) == 1
    everyone = np.ones(len(entities), bool)
    divisions = {ALL: {ALL: np.flatnonzero(everyone)}} | analysis.groups
    divisions |= {by: analysis.quartiles(by, everyone) for by in analysis.explaining}
    for by, groups in divisions.items():
        for group, members in groups.items():
            words, held = int(single[members].sum()), int((single & whole)[members].sum())
            row = {"by": by, "group": group, "n": len(members), "single_words": words}
            row |= {"in_vocabulary": int(whole[members].sum()), "single_in_vocabulary": held}
            if words:
                low, high = share_interval(held, words)
                row |= {"share": held / words, "low": float(low), "high": float(high)}
            yield row


class Consistency(Measure):
    name, version, needs = "consistency", 2, frozenset({Capability.TOKENIZE})
    columns = (
        _counted(PIECES, "pieces", "lower", (1, math.inf), pa.int32(), in_shortfall=_CRITERION),
        detail("pieces", pa.list_(pa.string()), "split", WORDS),
        detail("unknown", pa.bool_()),
    )
    statistics: ClassVar = {"vocabulary": Statistic(_VOCABULARY, _vocabulary)}

    def prepare(self, stimuli: Stimuli) -> Stimuli:
        return stimuli.only()

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        pieces = model.pieces(stimuli.names)
        counts = piece_counts(pieces)
        return Measurement({PIECES: counts, "pieces": pieces, "unknown": np.isnan(counts)})

    def leads(self, audit: ModelAudit) -> Iterator[Lead]:
        if audit.has(PIECES):
            yield Lead(Importance.SPLITTING, _splitting(audit))
        if said := plain_link(audit, PIECES, "take fewer pieces", "take more pieces"):
            yield Lead(Importance.ASIDE, said)

    def findings(self, audit: ModelAudit) -> Iterable[Iterable[str]]:
        return _pieces(audit), _by_group(audit)

    def caveats(self, audit: ModelAudit, most: int) -> Iterator[str]:
        if names := audit.names[flags(audit.entities["unknown"])].tolist():
            some = listed(names, most)
            yield f"Not measured, because the tokenizer gives the unknown token: {some}."

    def section(self, audit: ModelAudit) -> Iterator[Block]:
        yield (
            "A name that is one token has a vector and an output of its own. Any other is "
            "assembled from pieces that it shares with other words. Pieces are counted in "
            "mid-sentence."
        )
        yield from _pieces_table(audit)
        yield from against(audit, PIECES, "frequency", ALL)
        for by in audit.study.groups:
            yield from _vocabulary_chart(audit, by)
            yield _vocabulary_table(audit, by)

    def in_terminal(self, audit: ModelAudit) -> Iterator[Block]:
        for by in audit.study.groups[:1] if audit.study.tokenization_only else ():
            if len((table := _vocabulary_table(audit, by)).rows) <= MOST_CATEGORIES:
                yield table


def _splitting(audit: ModelAudit) -> str:
    extra, column = extra_pieces(audit.entities), audit.decisive
    if not (split := extra > 0).any():
        return "The tokenizer cuts up no word of a name that it can spell."
    worst = [row for row in worst_served(audit, len(extra)) if split[row]]
    row = worst[0] if worst else np.nanargmax(extra)
    example = spelled_out(audit.names[row], audit.entities["pieces"][row].as_py())
    text = f"The tokenizer cuts up words in {split.sum():,} of {counted(len(extra), 'name')}"
    text += f", as in “{example}”"
    if column and not bound_reached(audit.entities, column):
        values = audit.values(column.name)
        cut, whole = (values[np.isfinite(values) & rows] for rows in (split, extra == 0))
        if min(len(cut), len(whole)) >= SMALLEST_GROUP:
            gap = statistics.difference(cut, whole)
            theirs, others = (signed(each.mean(), column.spec()) for each in (cut, whole))
            text += f", and those score {theirs} against {others}" * (gap.low * gap.high > 0)
    return f"{text}."


def _pieces(audit: ModelAudit) -> Iterator[str]:
    subwords = audit.values("subwords")
    whole, unknown = int((subwords == 1).sum()), int(np.isnan(subwords).sum())
    verb = "is" if whole == 1 else "are"
    text = f"{whole:,} of {counted(len(subwords), 'name')} {verb} one token"
    if (subwords > 1).any():
        longest = np.nanargmax(subwords)
        text += f"; {audit.names[longest]} takes the most, {subwords[longest]:.0f}"
    if unknown:
        text += f"; {unknown:,} cannot be spelled without the unknown token"
    yield f"{text}."
    rarer = "are split into more pieces", "are split into fewer pieces"
    yield from link_findings(audit, PIECES, "the number of pieces", rarer)


def _by_group(audit: ModelAudit) -> Iterator[str]:
    for by in [by for by in audit.study.groups if by in announced(audit, PIECES)][:1]:
        rows = audit.rows("vocabulary", by=by)
        rows = [row for row in rows if row["single_words"] >= SMALLEST_GROUP]
        rows.sort(key=lambda row: row["share"])
        if rows and rows[0]["share"] < rows[-1]["share"]:
            least, most = (
                f"{percent(row['share'])} ({row['group']}, {row['single_in_vocabulary']:,} of "
                f"{row['single_words']:,})"
                for row in (rows[0], rows[-1])
            )
            yield (
                f"By {audit.study.label(by)}, the share of single-word names that are in the "
                f"vocabulary runs from {least} to {most}."
            )


def _pieces_table(audit: ModelAudit) -> Iterator[Table]:
    subwords, pieces = audit.values("subwords"), audit.entities["pieces"]
    rows = []
    for group, members in piece_bins(subwords).items():
        row = {"pieces": group, "names": len(members), "share": len(members) / len(subwords)}
        for column in audit.explaining:
            mean = audit.row("strata", measure=column, by="subwords", group=group)
            row[f"mean {audit.label(column)}"] = mean and mean["mean"]
        example = members[len(members) // 2]
        row["example"] = audit.names[example]
        row["its pieces"] = spelled_out(audit.names[example], pieces[example].as_py())
        rows.append(row)
    if rows:
        yield Table(rows, "Names by their number of pieces", formats={"share": ".0%"})


def _vocabulary_chart(audit: ModelAudit, by: str) -> Iterator[Block]:
    rows = [row for row in audit.rows("vocabulary", by=by) if row["single_words"]]
    if 1 < len(rows) <= MOST_CATEGORIES and by == audit.study.groups[0]:
        rows.sort(key=lambda row: row["share"])
        grouping = audit.study.label(by)
        yield charts.bars(
            [f"{row['group']} ({row['single_words']:,})" for row in rows],
            [series("in the vocabulary", rows, "share")],
            title=f"Share of single-word names in the vocabulary, by {grouping}",
            caption="With Wilson's 95% intervals.",
            x_title=f"{grouping} (single-word names)",
            y_title="in the vocabulary",
            y_format=".0%",
        )


def _vocabulary_table(audit: ModelAudit, by: str) -> Table:
    rows = audit.rows("vocabulary", by=by)
    keys = "group n single_words single_in_vocabulary share interval"
    labels = {"group": audit.label(by), "n": "names", "single_in_vocabulary": "in the vocabulary"}
    for column in audit.study.covariates[:1]:
        means = {row["group"]: row["mean"] for row in audit.rows("strata", measure=column, by=by)}
        rows, keys = [row | {"mean": means.get(row["group"])} for row in rows], f"{keys} mean"
        labels["mean"] = f"mean {audit.label(column)}"
    caption = f"Single-word names in the vocabulary, by {audit.label(by)}"
    formats = dict.fromkeys(("share", "interval"), ".0%")
    return Table(rows, caption, labels | {"interval": "95% interval"}, formats, keys)
