"""What was not measured, what was left out, and what a reader should not over-read."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from repcore.lexicon.poles import FEWEST_POLE_WORDS
from repcore.representation.model_audit import ModelAudit
from repcore.representation.stimuli import FEWEST_SENTENCES
from repcore.representation.traits import LEAST_AUC
from repcore.statistics import logged
from repcore.wording import counted, listed


def input_caveats(profile: ModelAudit, most: int) -> list[str]:
    """Those that hold for every model of the audit. A list names at most `most` entities."""
    topics = (_frequencies, _language, _missing_values, _too_few_sentences, _ambiguous, _aliases)
    return [text for topic in topics for text in topic(profile, most)]


def model_caveats(profile: ModelAudit, most: int) -> list[str]:
    return [*_unknown(profile, most), *_recognition(profile, most), *axis_caveats(profile)]


def axis_caveats(profile: ModelAudit) -> Iterator[str]:
    """Without the model's own figures, so that the checkpoints of a run share one note."""
    traits: dict[str, list[str]] = {}
    for row in profile.rows("axes", valid=False):
        cause = f"the model does not tell high from low words (an AUC under {LEAST_AUC}, or chance)"
        if min(row["high_words"], row["low_words"]) < FEWEST_POLE_WORDS:
            cause = f"the tokenizer can spell under {FEWEST_POLE_WORDS} words of a pole"
        traits.setdefault(cause, []).append(row["trait"])
    for cause, names in traits.items():
        yield (
            f"No {' or '.join(names)} is given, because {cause}. These poles make no sense for "
            "this model. The built-in ones are English: for another language, give --poles and "
            "--templates in it."
        )


def all_caveats(profiles: Sequence[ModelAudit], most: int) -> list[str]:
    """Each once, with the models for which it holds unless it holds for all."""
    whose: dict[str, list[str]] = {}
    for profile in profiles:
        for text in model_caveats(profile, most):
            whose.setdefault(text, []).append(profile.model)
    without = [profile.model for profile in profiles if not len(profile.measured["axes"])]
    if 0 < len(without) < len(profiles):
        whose["Warmth and competence were not measured."] = without
    return input_caveats(profiles[0], most) + [
        text if len(models) == len(profiles) else f"{listed(models, 3)}: {text}"
        for text, models in whose.items()
    ]


def _frequencies(profile: ModelAudit, _: int) -> Iterator[str]:
    if profile.has("frequency"):
        yield (
            f"Frequencies: {profile.study.frequency_source}. They are only a proxy unless they "
            "come from the model's training data."
        )
    else:
        yield (
            "No frequencies are known, so nothing is regressed on them. Give a corpus, or a "
            "frequency column."
        )


def _language(profile: ModelAudit, _: int) -> Iterator[str]:
    if kinds := profile.about.get("english"):
        yield (
            f"The built-in {listed(kinds)} are English. For names or a model of another language, "
            f"give {listed([f'--{kind}' for kind in kinds])} in it."
        )


def _missing_values(profile: ModelAudit, most: int) -> Iterator[str]:
    for column in profile.explaining:
        values, label = profile.values(column), profile.study.label(column)
        if missing := profile.names[np.isnan(values)].tolist():
            yield f"No {label} is known, so left out of its statistics: {listed(missing, most)}."
        zero = np.isfinite(values) & np.isnan(logged(values))
        if zero.any() and not (values < 0).any():
            yield (
                f"A {label} of 0 has no logarithm, so left out of the statistics on log {label} "
                f"only: {listed(profile.names[zero].tolist(), most)}."
            )


def _too_few_sentences(profile: ModelAudit, most: int) -> Iterator[str]:
    sentences = profile.values("sentences")
    few = np.flatnonzero(sentences < FEWEST_SENTENCES)
    if len(few):
        names = [f"{profile.names[row]} ({sentences[row]:.0f})" for row in few]
        yield (
            f"Too few sentences (under {FEWEST_SENTENCES}) for similarity and accuracy in the "
            f"corpus, for {counted(len(few), 'name')}: {listed(names, most)}."
        )


def _ambiguous(profile: ModelAudit, most: int) -> Iterator[str]:
    if names := _having(profile, "ambiguous")["entity"].to_pylist():
        yield (
            "Ambiguous names, whose counts, sentences and vectors mix in other meanings: "
            f"{listed(names, most)}."
        )


def _aliases(profile: ModelAudit, most: int) -> Iterator[str]:
    cases = [
        f"{row['entity']} ({row['mentions']:,} against {row['alias_mentions']:,} for "
        f"“{row['commoner_alias']}”)"
        for row in _having(profile, "commoner_alias").to_pylist()
    ]
    if cases:
        yield (
            "Only one spelling of a name is measured, and the corpus has a much commoner one for "
            f"{listed(cases, most)}."
        )


def _having(profile: ModelAudit, column: str) -> pa.Table:
    return profile.entities.filter(profile.entities[column].is_valid())


def _unknown(profile: ModelAudit, most: int) -> Iterator[str]:
    if names := profile.flagged("unknown"):
        yield f"Not measured, because the tokenizer gives the unknown token: {listed(names, most)}."


def _recognition(profile: ModelAudit, most: int) -> Iterator[str]:
    study, causal = profile.study, profile.about.get("kind") == "causal"
    if study.tokenization_only:
        return
    if reason := profile.about["why_no_head"]:
        yield f"Recognizability was not measured: {reason.rstrip('.')}."
        return
    if profile.accuracy is None:
        needed = "prompts that name a column" + (" and end with the name" if causal else "")
        yield f"Recognizability was not measured: it needs enough corpus sentences, or {needed}."
    elif not study.has_corpus:
        attempts = np.nanmax(profile.values("attempts"))
        yield (
            f"Without a corpus, accuracy rests on at most {counted(int(attempts), 'prompt')} a "
            "name, so it is rough for any one name."
        )
        unscored = np.isnan(profile.values("accuracy")) & np.isfinite(profile.values("subwords"))
        if unscored.any():
            names = listed(profile.names[unscored].tolist(), most)
            yield f"No accuracy, as every prompt lacks its fact or gives the answer away: {names}."
    if causal and profile.accuracy:
        yield (
            "This is a causal model: it sees only what comes before a name. It was scored where "
            "the name comes late, and its accuracy is not comparable with a masked model's."
        )
        unscored = np.isnan(profile.values("accuracy")) & np.isfinite(profile.values("similarity"))
        if unscored.any():
            names = listed(profile.names[unscored].tolist(), most)
            yield f"No accuracy, as the name comes late in too few sentences: {names}."
    if causal and profile.about["questions_skipped"]:
        skipped = counted(profile.about["questions_skipped"], "question")
        yield f"A causal model answers only questions that end with the name: {skipped} skipped."
