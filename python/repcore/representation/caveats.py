"""What an audit's inputs left out, and what a reader should not over-read in them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from repcore.representation.model_audit import ModelAudit
from repcore.representation.stimuli import FEWEST_SENTENCES
from repcore.statistics import logged
from repcore.wording import counted, listed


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
        yield (
            "No frequencies are known, so nothing is regressed on them. Give a corpus, or a "
            "frequency column."
        )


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
        yield (
            "Ambiguous names, whose counts, sentences and vectors mix in other meanings: "
            f"{listed(names, most)}."
        )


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
