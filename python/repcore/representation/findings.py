"""The statistics in words. A direction is stated only where the test supports it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from repcore.lexicon.poles import TRAITS
from repcore.representation.analysis import ALONE, GROUPS, log_term
from repcore.representation.model_audit import ModelAudit
from repcore.representation.pieces import ALL, ONE_PIECE, SEVERAL_PIECES, names_in
from repcore.statistics import CONFIDENCE, varies
from repcore.wording import counted, listed, p_value, percent, signed

# Fewer names than this make a group's share too rough for a headline.
_SMALLEST_GROUP = 5
_COVARIATES_NAMED = 3
_CONTEXTS = {"similarity": "in corpus sentences", "template_similarity": "in identical contexts"}


def findings(profile: ModelAudit) -> list[str]:
    """A short paragraph for each result that was measured, in the order of the criteria."""
    topics = (_pieces, _vocabulary, _norms, _similarity, _accuracy, _guesses, _traits, _covariates)
    return [text for topic in topics if (text := " ".join(topic(profile)))]


def slope(profile: ModelAudit, measure: str, subset: str) -> dict[str, Any] | None:
    """The row of a measure's regression on log frequency alone."""
    place = {"measure": measure, "subset": subset, "predictors": ALONE}
    return profile.row("regressions", **place, term=log_term("frequency"))


def trait_links(profile: ModelAudit, trait: str) -> list[dict[str, Any]]:
    """The rows of `controls` on which a trait's findings rest."""
    return profile.rows("controls", measure=trait, subset=profile.subset(trait))


def linked_to(profile: ModelAudit, link: dict[str, Any]) -> str:
    name = "pieces" if link["against"] == "subwords" else profile.study.label(link["against"])
    return f"log {name}" if link["scale"] == "logged" else name


def beside_random_axes(link: dict[str, Any]) -> str:
    return f"95% stay within {link['random_high']:.2f}, {p_value(link['p'])}"


def _clear(row: dict[str, Any]) -> bool:
    return row["p"] is not None and row["p"] < 1 - CONFIDENCE


def _pieces(profile: ModelAudit) -> Iterator[str]:
    subwords = profile.values("subwords")
    whole, unknown = int((subwords == 1).sum()), int(np.isnan(subwords).sum())
    text = (
        f"{whole:,} of {counted(len(subwords), 'name')} {'is' if whole == 1 else 'are'} one token"
    )
    if (subwords > 1).any():
        longest = np.nanargmax(subwords)
        text += f"; {profile.names[longest]} takes the most, {subwords[longest]:.0f}"
    if unknown:
        text += f"; {unknown:,} cannot be spelled without the unknown token"
    yield f"{text}."
    if fit := slope(profile, "subwords", ALL):
        evidence = f"{percent(fit['r2'])} of the variance ({p_value(fit['p'])})"
        if _clear(fit):
            way = "more" if fit["coefficient"] < 0 else "fewer"
            yield f"Rarer names are split into {way} pieces: log frequency explains {evidence}."
        else:
            yield f"Pieces show no clear link to frequency, which explains {evidence}."


def _vocabulary(profile: ModelAudit) -> Iterator[str]:
    for by in profile.study.groups[:1]:
        rows = profile.rows("vocabulary", by=by)
        rows = [row for row in rows if row["single_words"] >= _SMALLEST_GROUP]
        rows.sort(key=lambda row: row["share"])
        if rows and rows[0]["share"] < rows[-1]["share"]:
            least, most = (
                f"{percent(row['share'])} ({row['group']}, {row['single_in_vocabulary']:,} of "
                f"{row['single_words']:,})"
                for row in (rows[0], rows[-1])
            )
            yield (
                f"By {profile.study.label(by)}, the share of single-word names that are in the "
                f"vocabulary runs from {least} to {most}."
            )


def _norms(profile: ModelAudit) -> Iterator[str]:
    if profile.norm is None:
        return
    mean, first = (
        profile.row("correlations", measure=measure, against="subwords", scale="raw")
        for measure in (profile.norm, f"{profile.norm}_first")
    )
    if mean and first and _clear(mean):
        way = "shorter" if mean["r"] < 0 else "longer"
        yield (
            f"Names of more pieces have {way} vectors when the pieces are averaged "
            f"(r = {signed(mean['r'], '.2f')}; with the first piece alone, "
            f"r = {signed(first['r'], '.2f')})."
        )


def _similarity(profile: ModelAudit) -> Iterator[str]:
    fitted = False
    for measure, context in _CONTEXTS.items():
        subset = profile.subset(measure)
        if fit := slope(profile, measure, subset):
            fitted = True
            among = names_in(subset, fit["n"])
            evidence = f"{percent(fit['r2'])} of the variance among {among} ({p_value(fit['p'])})"
            if _clear(fit):
                way = "less" if fit["coefficient"] < 0 else "more"
                claim = f"Rarer names are {way} distinct {context}"
                yield f"{claim}: log frequency explains {evidence}."
                every = slope(profile, measure, ALL)
                if every and _clear(every) and every["coefficient"] * fit["coefficient"] < 0:
                    yield f"With the split names included, that reverses ({p_value(every['p'])})."
            else:
                yield (
                    f"Distinctiveness {context} shows no clear link to frequency, which explains "
                    f"{evidence}."
                )
    if not fitted and profile.similarity:
        values = profile.values(profile.similarity)
        most, least = np.nanargmin(values), np.nanargmax(values)
        if values[least] - values[most] < 5e-4:
            yield f"Every name's mean cosine to the others is {values[most]:.3f}."
        else:
            yield (
                f"{profile.names[most]} is the most distinct name {_CONTEXTS[profile.similarity]}, "
                f"with a mean cosine of {values[most]:.3f} to the others; {profile.names[least]} "
                f"is the least, with {values[least]:.3f}."
            )


def _accuracy(profile: ModelAudit) -> Iterator[str]:
    if (measure := profile.accuracy) is None:
        return
    in_corpus = profile.study.has_corpus and measure == "accuracy"
    parts = [
        f"{percent(row['mean'])} of the time for {names_in(subset, row['n'])}"
        for subset in (ONE_PIECE, SEVERAL_PIECES)
        if (row := profile.row("strata", measure=measure, subset=subset, by=ALL))
    ]
    contexts = "corpus sentences" if in_corpus else "prompts"
    yield f"Hidden in {contexts}, the name is predicted {listed(parts)}."
    subset = profile.subset(measure)
    gaps = [
        f"{percent(gap['lowest'])} to {percent(gap['highest'])} by {profile.study.label(by)} "
        f"({p_value(gap['p'])})"
        for by in profile.explaining[: 1 + _COVARIATES_NAMED]
        if (gap := profile.row("gaps", measure=measure, subset=subset, by=by))
        and gap["lowest"] + gap["highest"] > 0
    ]
    if gaps:
        yield (
            f"From the lowest quartile of {names_in(subset)} to the highest, accuracy goes from "
            f"{listed(gaps)}."
        )


def _guesses(profile: ModelAudit) -> Iterator[str]:
    subset = profile.subset("accuracy")
    if profile.accuracy == "accuracy" and (row := profile.row("guesses", subset=subset)):
        yield (
            f"Of the guesses that go to {names_in(subset, row['n'])}, the {row['extremes']} most "
            f"predicted get {percent(row['most'])} and the {row['extremes']} least predicted "
            f"{percent(row['least'])}."
        )


def _traits(profile: ModelAudit) -> Iterator[str]:
    def size(link: dict[str, Any]) -> str:
        return f"{'η' if link['scale'] == GROUPS else 'r'} = {signed(link['r'], '.2f')}"

    for trait in TRAITS:
        if not (links := trait_links(profile, trait)):
            if varies(values := profile.values(trait)):
                low, high = (
                    f"{signed(values[row], '.2f')} ({profile.names[row]})"
                    for row in (np.nanargmin(values), np.nanargmax(values))
                )
                yield f"Between poles at −1 and 1, {trait} runs from {low} to {high}."
            continue
        whose = f"The {trait} of {names_in(profile.subset(trait))}"
        if clear := sorted(filter(_clear, links), key=lambda link: link["p"]):
            parts = [
                f"{linked_to(profile, link)} ({size(link)}, {p_value(link['p'])})" for link in clear
            ]
            tested = counted(len(links), "link")
            yield f"{whose} goes with {listed(parts)} more than random axes do, of {tested} tested."
        else:
            link = min(links, key=lambda link: link["p"])
            yield (
                f"{whose} has no link beyond those of random axes; the nearest is with "
                f"{linked_to(profile, link)} ({size(link)}, {p_value(link['p'])})."
            )


def _covariates(profile: ModelAudit) -> Iterator[str]:
    rows = profile.rows("correlations", measure="frequency", scale="raw")[:_COVARIATES_NAMED]
    parts = [
        f"{signed(row['r'], '.2f')} with {profile.study.label(row['against'])}"
        + ("" if _clear(row) else f" ({p_value(row['p'])})")
        for row in rows
    ]
    if parts:
        yield f"A name's frequency has a correlation of {listed(parts)}."
