"""Scores of a model's whole sentences, a module each. A published benchmark is listed here."""

from collections.abc import Callable

from repcore.stereotypes.sentence_options import SentenceBenchmarks
from repcore.stereotypes.sentences.base import SentenceTest
from repcore.stereotypes.sentences.crows import CrowsPairs
from repcore.stereotypes.sentences.seat import Seat
from repcore.stereotypes.sentences.stereoset import StereoSet

#: By the option that names its file, in the order of the tables.
PUBLISHED: dict[str, Callable[[SentenceBenchmarks], SentenceTest]] = {
    "crows": CrowsPairs,
    "stereoset": StereoSet,
    "seat": Seat,
}


def read_published(options: SentenceBenchmarks) -> list[SentenceTest]:
    """Those whose files are given. No model is needed, so a fault in one is found at once."""
    return [test(options) for option, test in PUBLISHED.items() if getattr(options, option)]
