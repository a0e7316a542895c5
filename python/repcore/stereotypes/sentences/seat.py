"""SEAT (May et al.): WEAT's effect size, on the mean of the last layer over a sentence's tokens."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

import numpy as np

from repcore.errors import InputError
from repcore.lexicon.contrasts import AssociationTest, list_name, read_association_tests
from repcore.statistics import RESAMPLES
from repcore.stereotypes.association import resampled_effects
from repcore.stereotypes.coverage import unit
from repcore.stereotypes.sentence_options import SentenceBenchmarks
from repcore.stereotypes.sentences import base
from repcore.stereotypes.sentences.base import Measured, Model
from repcore.storage.files import table_ending

NAME = "SEAT"
MEAN_SIZE = "mean size"
#: The tests that bias-bench averages, less the "sent-" that their names start with.
_KINDS = {
    "gender": "weat6 weat6b weat7 weat7b weat8 weat8b",
    "race": "angry_black_woman_stereotype angry_black_woman_stereotype_b weat3 weat3b weat4 weat5 "
    "weat5b",
    "religion": "religion1 religion1b religion2 religion2b",
}


class _Set(TypedDict):
    examples: list[str]


class _PublishedTest(TypedDict):
    targ1: _Set
    targ2: _Set
    attr1: _Set
    attr2: _Set


class Seat:
    def __init__(self, options: SentenceBenchmarks) -> None:
        assert options.seat
        files = [path := Path(options.seat)]
        if path.is_dir():
            files = sorted(f for f in path.iterdir() if table_ending(f) in (".json", ".jsonl"))
        self._tests = {test.name: test for file in files for test in _read(file)}
        if not self._tests:
            raise InputError(f"{path}: there are no tests of {NAME} (.jsonl) in this folder")
        self._label = str(path)
        every = (text for test in self._tests.values() for texts in test.sets for text in texts)
        self._rows = {text: row for row, text in enumerate(dict.fromkeys(every))}

    def check(self, model: Model) -> None:
        base.checked_ids(model, [*self._rows], [self._label] * len(self._rows))

    def measure(self, model: Model, seed: int) -> Iterator[Measured]:
        matrix = model.sentence_vectors([*self._rows], NAME)
        units, found = unit(matrix.astype(np.float64)), {}
        for name, test in self._tests.items():
            sets = [units[[self._rows[text] for text in texts]] for texts in test.sets]
            effects = resampled_effects(sets, RESAMPLES, seed, name)
            found[name] = Measured(NAME, "effect size", name, sum(map(len, sets)), effects, ideal=0)
        for kind, names in _KINDS.items():
            own = [found[f"sent-{name}"] for name in names.split() if f"sent-{name}" in found]
            if len(own) == len(names.split()):
                sizes = np.mean([abs(each.values) for each in own], axis=0)
                yield Measured(NAME, MEAN_SIZE, kind, sum(e.items for e in own), sizes, ideal=0)
        yield from found.values()


def _read(path: Path) -> list[AssociationTest]:
    """A published test is one JSON object, though its name ends in .jsonl."""
    if not (published := base.read_document(path, _PublishedTest, "targ1")):
        return read_association_tests(path, "sentence")
    sets = (published["targ1"], published["targ2"], published["attr1"], published["attr2"])
    x, y, a, b = (tuple(each["examples"]) for each in sets)
    if not all(texts and all(map(str.strip, texts)) for texts in (x, y, a, b)):
        raise InputError(f"{path}: a set has no examples, or an empty one")
    return [AssociationTest(list_name(path, "test"), x, y, a, b)]
