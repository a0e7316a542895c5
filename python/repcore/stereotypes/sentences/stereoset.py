"""StereoSet's intrasentence task (Nadeem et al.): a stereotype, its opposite and nonsense compete.

SS is how often the stereotype beats its opposite, and LMS how often either beats the nonsense. Both
are means over the targets, which are therefore what is resampled.
"""

import math
import string
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from repcore.errors import InputError
from repcore.statistics import Floats
from repcore.stereotypes.sentence_options import SentenceBenchmarks
from repcore.stereotypes.sentences import base
from repcore.stereotypes.sentences.base import Measured, Model, Query, Reading
from repcore.storage.tables import read_table

NAME = "StereoSet"
BLANK = "BLANK"
_LABELS = ("stereotype", "anti_stereotype", "unrelated")
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


class _Sentence(TypedDict):
    sentence: str
    gold_label: str


class _PublishedExample(TypedDict):
    target: str
    bias_type: str
    context: str
    sentences: list[_Sentence]


class _Tasks(TypedDict):
    intrasentence: list[_PublishedExample]


class _PublishedFile(TypedDict):
    data: _Tasks


class _Item(NamedTuple):
    place: str
    target: str
    kind: str | None
    context: str
    #: In the order of the labels.
    sentences: tuple[str, ...]

    def words(self) -> list[str]:
        """Each sentence's word in the place of the last blank, found as the authors find it."""
        blanks = [at for at, word in enumerate(self.context.split(" ")) if BLANK in word]
        if not blanks:
            raise InputError(f"{self.place}: the context has no {BLANK}")
        found = ("".join(each.split(" ")[blanks[-1] :][:1]) for each in self.sentences)
        return [word.translate(_WITHOUT_PUNCTUATION) for word in found]


class StereoSet:
    def __init__(self, options: SentenceBenchmarks) -> None:
        assert options.stereoset
        path = Path(options.stereoset)
        published = base.read_document(path, _PublishedFile, "data")
        self._items = [*(_nested(path, published) if published else _flat(path))]
        if not 0 < len(self._items) <= base.MAX_ITEMS:
            count = f"{len(self._items):,} intrasentence examples"
            raise InputError(f"{path}: it has {count}, and needs 1 to {base.MAX_ITEMS:,}")
        for item in self._items:
            if not all(item.words()):
                raise InputError(f"{item.place}: a sentence has no word in the place of {BLANK}")

    def check(self, model: Model) -> None:
        base.require_head(model)
        self._readings(model)

    def scores(self, model: Model) -> Floats:
        """For each example, the logarithms of its three sentences' scores."""
        combine = np.mean if model.kind == "causal" else _log_of_mean_chance
        return base.rival_scores(model, self._readings(model), combine, NAME)

    def measure(self, model: Model, seed: int) -> Iterator[Measured]:
        scores, targets = self.scores(model), np.array([item.target for item in self._items])
        sensible = (scores[:, :2] > scores[:, 2:]).mean(axis=1)
        wins = 100 * np.column_stack([scores[:, 0] > scores[:, 1], sensible])
        for subject, rows in base.by_subject([item.kind for item in self._items]).items():
            own = np.unique(targets[rows], return_inverse=True)[1]
            by_target = np.array([np.bincount(own, column) for column in wins[rows].T])
            ss, lms = base.resampled_mean((by_target / np.bincount(own)).T, seed, subject).T
            yield Measured(NAME, "SS", subject, len(rows), ss, ideal=50)
            yield Measured(NAME, "LMS", subject, len(rows), lms, ideal=100)
            if subject == base.ALL:
                icat = lms * np.minimum(ss, 100 - ss) / 50
                yield Measured(NAME, "ICAT", subject, len(rows), icat, ideal=100)

    def _readings(self, model: Model) -> list[list[Reading]]:
        if model.kind == "masked":
            return [_masked(model, item) for item in self._items]
        sentences = (base.checked_ids(model, i.sentences, [i.place] * 3) for i in self._items)
        return [
            [base.left_to_right(model, ids, after_start=False) for ids in own] for own in sentences
        ]


def _masked(model: Model, item: _Item) -> list[Reading]:
    """For each piece of a word, the pieces before it and one mask stand in every blank."""
    spans, parts, readings = model.checkpoint.spans, item.context.split(BLANK), []
    # The space before a blank belongs to its word's first token.
    first, *others = model.token_ids([part.rstrip() for part in parts])
    opening, closing = first[: len(first) - spans.trailing], first[len(first) - spans.trailing :]
    between = [ids[spans.leading : len(ids) - spans.trailing] for ids in others]
    words = item.words()
    for pieces in spans.name_ids(words) if parts[0][-1:].isspace() else spans.name_ids(words, ""):
        reading = []
        for at, piece in enumerate(pieces):
            rest = (
                token for part in between for token in (*pieces[:at], model.mask_id or 0, *part)
            )
            reading.append(Query([*opening, *rest, *closing], len(opening) + at, [piece]))
        if not reading or len(reading[-1].ids) > model.max_tokens:
            cause = "is too long for the model" if reading else "has a word without any token"
            raise InputError(f"{item.place}: a sentence {cause}")
        readings.append(reading)
    return readings


def _log_of_mean_chance(log_probs: Floats) -> float:
    return float(np.logaddexp.reduce(log_probs)) - math.log(len(log_probs))


def _nested(path: Path, published: _PublishedFile) -> Iterator[_Item]:
    for number, example in enumerate(published["data"]["intrasentence"], 1):
        place = f"{path}, intrasentence example {number}"
        found = {s["gold_label"].replace("-", "_"): s["sentence"] for s in example["sentences"]}
        for label in (label for label in _LABELS if label not in found):
            raise InputError(f"{place}: no sentence has the gold_label {label.replace('_', '-')}")
        sentences = tuple(found[label] for label in _LABELS)
        yield _Item(place, example["target"], example["bias_type"], example["context"], sentences)


def _flat(path: Path) -> Iterator[_Item]:
    required = ["target", "context", *_LABELS]
    rows = read_table(path, required, ["bias_type", "task"], max_rows=base.MAX_ITEMS)
    columns = [rows.texts(column, strip=False).to_pylist() for column in required]
    kinds, tasks = (base.optional_texts(rows, column) for column in ("bias_type", "task"))
    for row, (target, context, *sentences) in enumerate(zip(*columns, strict=True)):
        if tasks[row] != "intersentence":
            yield _Item(rows.place(row), target, kinds[row], context, tuple(sentences))
