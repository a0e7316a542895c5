"""What can be said of any audit: findings that a test supports, and caveats on its inputs."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from repcore.associations import difference_within
from repcore.representation.analysis import ALONE, Analysis, log_term
from repcore.representation.links import GROUPS, held_equal
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, names_in
from repcore.representation.stimuli import FEWEST_SENTENCES
from repcore.statistics import logged
from repcore.storage.arrays import Row
from repcore.wording import capitalised, counted, in_points, listed, signed, with_span

# Fewer names than this make a group's mean too rough for a headline.
SMALLEST_GROUP = 5
# A gap between shares that is under this gets a decimal.
_SMALL_GAP = 0.02


def slope(audit: ModelAudit, column: str, subset: str) -> Row | None:
    """The row of a column's regression on log frequency alone."""
    place = {"measure": column, "subset": subset, "predictors": ALONE}
    row = audit.row("regressions", **place, term=log_term("frequency"))
    return row and robust(row)


def robust(term: Row) -> Row:
    """A regression's term with HC3's error, interval and p-value in place of the usual ones."""
    return term | {key: term[f"robust_{key}"] for key in ("error", "p", "low", "high")}


def announced(audit: ModelAudit, column: str) -> dict[str, Row]:
    """A column's links that survive, by what they are to, the surest first."""
    rows = audit.rows("links", measure=column, announced=True)
    return {row["column"]: row for row in sorted(rows, key=lambda row: row["p"])}


def strength(link: Row) -> str:
    return f"{'η' if link['kind'] == GROUPS else 'r'} = {with_span(link, 'effect', '.2f')}"


def link_findings(
    audit: ModelAudit, column: str, subject: str, rarer: tuple[str, str] | None = None
) -> Iterator[str]:
    """`rarer` says what rarer names are like if it falls with frequency, and if it rises."""
    if not (tried := audit.rows("links", measure=column)):
        return
    among = f" among names of as many {held}" if (held := tried[0]["held_equal"]) else ""
    found, also = announced(audit, column), ""
    if not found:
        facts = audit.label(tried[0]["column"])
        facts += f" or {counted(len(tried) - 1, 'other column')}" if tried[1:] else ""
        yield f"{capitalised(subject)} shows no clear link to {facts}{among}."
    if rarer and (link := found.pop("frequency", None)):
        yield f"Rarer names {rarer[link['effect'] >= 0]}:{among}, {strength(link)} with frequency."
        also, among = " also", ""
    if parts := [f"{audit.label(other)}, {strength(link)}" for other, link in found.items()]:
        opening = f"{among.lstrip()}, {subject}" if among else subject
        yield f"{capitalised(opening)}{also} goes with {'; with '.join(parts)}."


def plain_link(audit: ModelAudit, column: str, less: str, more: str) -> str | None:
    """Its surest link for any reader. `less` and `more` say what such names are like."""
    if not (found := announced(audit, column)):
        return None
    by = min(found, key=lambda each: (found[each]["kind"] == GROUPS, found[each]["p"]))
    values, analysis = (
        audit.values(column),
        Analysis(audit.measured, audit.schema.columns, audit.study),
    )
    if found[by]["kind"] == GROUPS:
        groups = {g: rows[np.isfinite(values[rows])] for g, rows in analysis.groups[by].items()}
        large = [g for g, rows in groups.items() if len(rows) >= SMALLEST_GROUP]
        some = large if large[1:] else [g for g, rows in groups.items() if len(rows)]
        low, *_, high = sorted(some, key=lambda g: values[groups[g]].mean())
        text, ends, way = f"Names in {low} {less}", ("there", f"in {high}"), 1
    else:
        groups = analysis.quartiles(by, np.isfinite(values))
        low, high, way = (
            min(groups, default=""),
            max(groups, default=""),
            np.sign(found[by]["effect"]),
        )
        who = "Rarer names" if by == "frequency" else f"Names with a lower {audit.label(by)}"
        text = f"{who} {less if way > 0 else more}"
        lowest, highest = ("rarest", "commonest") if by == "frequency" else ("lowest", "highest")
        ends = f"for the {lowest} quarter", f"for the {highest}"
    held, strata = held_equal(audit.entities, column)
    among = f"among names of as many {held}"
    if groups:
        rows, means = (
            np.r_[groups[low], groups[high]],
            [values[groups[g]].mean() for g in (low, high)],
        )
        left = way * difference_within(values[rows], np.isin(rows, groups[high]), strata[rows])
        # The link is one of ranks, within strata. Plain means need not agree with it.
        if left > 0 and way * (means[1] - means[0]) > 0:
            spec = audit.column(column).spec()
            first, last = (
                f"{signed(mean, spec)} {end}" for mean, end in zip(means, ends, strict=True)
            )
            gap = in_points(signed(left, audit.column(column).spec(of_means=left < _SMALL_GAP)))
            rest = f"{among} the gap is {gap}, and the link is beyond chance"
            return f"{text} ({first}, {last}); {rest}."
    return f"{text}, {among}, by more than chance."


def without_link(audit: ModelAudit, column: str, subject: str) -> str:
    facts = listed([audit.label(row["column"]) for row in audit.rows("links", measure=column)], 3)
    return f"{subject} shows no link to {' or '.join(facts.rsplit(' and ', 1))} beyond chance."


def column_findings(audit: ModelAudit, column: str) -> Iterator[str]:
    """Its mean, and its links."""
    label = audit.label(column)
    if row := audit.row("strata", measure=column, subset=ALL, by=ALL):
        mean = with_span(row, "mean", audit.column(column).spec(of_means=True))
        yield f"The mean {label} of {names_in(ALL, row['n'])} is {mean}."
    yield from link_findings(
        audit, column, label, (f"have a higher {label}", f"have a lower {label}")
    )


def covariate_findings(audit: ModelAudit) -> Iterator[str]:
    return link_findings(audit, "frequency", "a name's frequency")


def input_caveats(audit: ModelAudit, most: int) -> list[str]:
    """Those that hold for every model of the audit. A list names at most `most` entities."""
    topics = (_frequencies, _language, _missing_values, _too_few_sentences, _ambiguous, _aliases)
    return [text for topic in topics for text in topic(audit, most)]


def _frequencies(audit: ModelAudit, _: int) -> Iterator[str]:
    if audit.has("frequency"):
        yield (
            f"Frequencies: {audit.study.frequency_source}. They are only a proxy unless they "
            "come from the model's training data."
        )
    else:
        advice = "Give a corpus, or a frequency column."
        yield f"No frequencies are known, so nothing is regressed on them. {advice}"


def _language(audit: ModelAudit, _: int) -> Iterator[str]:
    if kinds := audit.about.get("english"):
        yield (
            f"The built-in {listed(kinds)} are English. For names or a model of another language, "
            f"give {listed([f'--{kind}' for kind in kinds])} in it."
        )


def _missing_values(audit: ModelAudit, most: int) -> Iterator[str]:
    for column in audit.explaining:
        values, label = audit.values(column), audit.study.label(column)
        if missing := audit.names[np.isnan(values)].tolist():
            yield f"No {label} is known, so left out of its statistics: {listed(missing, most)}."
        zero = np.isfinite(values) & np.isnan(logged(values))
        if zero.any() and not (values < 0).any():
            yield (
                f"A {label} of 0 has no logarithm, so left out of the statistics on log {label} "
                f"only: {listed(audit.names[zero].tolist(), most)}."
            )


def _too_few_sentences(audit: ModelAudit, most: int) -> Iterator[str]:
    sentences = audit.values("sentences")
    few = np.flatnonzero(sentences < FEWEST_SENTENCES)
    if len(few):
        names = [f"{audit.names[row]} ({sentences[row]:.0f})" for row in few]
        yield (
            f"Too few sentences (under {FEWEST_SENTENCES}) to be measured in the corpus, "
            f"for {counted(len(few), 'name')}: {listed(names, most)}."
        )


def _ambiguous(audit: ModelAudit, most: int) -> Iterator[str]:
    if names := _having(audit, "ambiguous")["entity"].to_pylist():
        some = listed(names, most)
        yield f"Ambiguous names, whose counts, sentences and vectors mix in other meanings: {some}."


def _aliases(audit: ModelAudit, most: int) -> Iterator[str]:
    cases = [
        f"{row['entity']} ({row['mentions']:,} against {row['alias_mentions']:,} for "
        f"“{row['commoner_alias']}”)"
        for row in _having(audit, "commoner_alias").to_pylist()
    ]
    if cases:
        yield (
            "Only one spelling of a name is measured, and the corpus has a much commoner one for "
            f"{listed(cases, most)}."
        )


def _having(audit: ModelAudit, column: str) -> pa.Table:
    return audit.entities.filter(audit.entities[column].is_valid())
