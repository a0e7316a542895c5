"""The names' vectors, a trial at a time: the same template for all, or a corpus sentence each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa

from repcore.errors import InputError
from repcore.measures.base import Measurement
from repcore.measures.distinctiveness.cohesion import Cohesion, partitions
from repcore.models.base import Model
from repcore.representation.stimuli import FEWEST_SENTENCES, TRIALS, Stimuli
from repcore.statistics import Floats, z_scores
from repcore.storage.arrays import Row
from repcore.vectors.cosine import count_neighbors, mean_cosines, row_norms, unit_rows
from repcore.vectors.search import nearest_others
from repcore.wording import listed

SENTENCES, TEMPLATES = "sentences", "templates"
# What a column's name gets in front for its context, and behind for its pooling.
PREFIXES = {SENTENCES: "", TEMPLATES: "template_"}
SUFFIXES = {"mean": "", "first": "_first"}

NEIGHBOR_COSINE = 0.7
CONFLATIONS = 5
# Trials are embedded together up to this many rows: enough to batch well, few enough to hold.
_ROWS_AT_ONCE = 16_384


@dataclass
class Geometry(Measurement):
    """It also has rows for the tables of `cohesion`, and each name's mean unit vector in the
    templates, or NaN.
    """

    cohesion: list[Row] = field(default_factory=list)
    contrasts: list[Row] = field(default_factory=list)
    directions: Floats | None = None


def measure_geometry(model: Model, stimuli: Stimuli) -> Geometry:
    """Without a corpus, `norm` and `conflated_with` are those of the templates."""
    geometry, stimuli = Geometry(), stimuli.with_text_first() if model.causal else stimuli
    subwords = model.piece_counts(stimuli.names)
    _Trials(stimuli, TEMPLATES, stimuli.templates, subwords, model.threads).run(model, geometry)
    if stimuli.sentences is not None:
        first = stimuli.sentences.filter(stimuli.sentences["trial"].to_numpy() < TRIALS)
        _Trials(stimuli, SENTENCES, first, subwords, model.threads).run(model, geometry)
    else:
        for name in ("norm", "norm_first", "conflated_with"):
            if PREFIXES[TEMPLATES] + name in geometry.columns:
                geometry.columns[name] = geometry.columns[PREFIXES[TEMPLATES] + name]
    geometry.notes["templates_used"] = len(stimuli.templates["trial"].unique())
    return geometry


class _Trials:
    """Every entity with a mention gets a norm. Only `members`, who have enough, are compared."""

    def __init__(
        self,
        stimuli: Stimuli,
        context: str,
        mentions: pa.Table,
        subwords: Floats,
        threads: int | None,
    ) -> None:
        self._names, self._context, self._threads = stimuli.names, context, threads
        self._mentions = mentions.sort_by([("trial", "ascending"), ("entity", "ascending")])
        self._counts = np.bincount(mentions["entity"].to_numpy(), minlength=len(self._names))
        self._is_member = self._counts >= (FEWEST_SENTENCES if context == SENTENCES else 1)
        self._members = members = np.flatnonzero(self._is_member)
        labels = stimuli.groups.take(members) if stimuli.groups.num_columns else stimuli.groups
        frequency = np.array(stimuli.frequency or [np.nan] * len(self._names), float)
        divided = partitions(subwords[members], frequency[members], labels)
        self._cohesion = {
            pooling: [Cohesion(each, len(members), stimuli.seed, threads) for each in divided]
            for pooling in SUFFIXES
        }
        self._norms = {pooling: np.zeros(len(self._names)) for pooling in SUFFIXES}
        self._scores: dict[str, list[Floats]] = {pooling: [] for pooling in SUFFIXES}
        self._neighbors = np.zeros(len(members))
        self._side_by_side = np.empty((0, 0, 0), np.float32)

    def run(self, model: Model, geometry: Geometry) -> None:
        if not self._mentions.num_rows:
            return
        counts = np.where(self._counts > 0, self._counts, np.nan)
        for entity, vectors in self._embedded(model):
            for pooling, matrix in vectors.items():
                self._norms[pooling][entity] += row_norms(matrix, threads=self._threads)
                units = unit_rows(matrix, threads=self._threads)
                if len(self._members) > 1:
                    self._compare(pooling, units[self._is_member[entity]])
                if (self._context, pooling) == (TEMPLATES, "mean"):
                    if geometry.directions is None:
                        geometry.directions = np.outer(0 * counts, np.zeros(units.shape[1]))
                    geometry.directions[entity] += units / counts[entity, None]
        # A diverged model has cosines of 0 and no gaps in accuracy, which would pass guarantees.
        if len(broken := np.flatnonzero(~np.isfinite(self._norms["mean"]))):
            names = listed([self._names[row] for row in broken])
            raise InputError(f"{model.name}: its vectors are NaN or infinite for {names}")
        prefix = PREFIXES[self._context]
        for pooling, suffix in SUFFIXES.items():
            geometry.columns[f"{prefix}norm{suffix}"] = self._norms[pooling] / counts
        if len(self._members) > 1:
            geometry.columns |= {prefix + name: values for name, values in self._similarities()}
            for pooling, tallies in self._cohesion.items():
                place = {"context": self._context, "pooling": pooling}
                geometry.cohesion += [place | row for each in tallies for row in each.groups()]
                geometry.contrasts += [place | row for each in tallies for row in each.contrasts()]

    def _embedded(self, model: Model) -> Iterator[tuple[np.ndarray, dict[str, Floats]]]:
        """Each trial's entities, and their vectors by pooling."""
        _, starts = np.unique(self._mentions["trial"].to_numpy(), return_index=True)
        edges = [*starts.tolist(), self._mentions.num_rows]
        step = max(_ROWS_AT_ONCE // edges[1], 1)
        entity = self._mentions["entity"].to_numpy()
        for first in range(0, len(starts), step):
            block = edges[first : first + step + 1]
            spans = self._mentions[block[0] : block[-1]].select(["text", "start", "end"])
            part = f", from trial {first + 1} of {len(starts)}" if step < len(starts) else ""
            description = f"Embedding {self._context}{part}"
            vectors = model.embed(spans, ("mean", "first"), description)
            for start, end in pairwise(block):
                rows = slice(start - block[0], end - block[0])
                yield entity[start:end], {pooling: vectors[pooling][rows] for pooling in SUFFIXES}

    def _compare(self, pooling: str, units: Floats) -> None:
        trial = len(self._scores[pooling])
        self._scores[pooling].append(mean_cosines(units, threads=self._threads))
        for tally in self._cohesion[pooling]:
            tally.add(units)
        if pooling != "mean":
            return
        if self._context == SENTENCES:
            self._neighbors += count_neighbors(units, NEIGHBOR_COSINE, threads=self._threads)
        if not trial:
            shape = len(units), self._counts.max(), units.shape[1]
            self._side_by_side = np.empty(shape, np.float32)
        self._side_by_side[:, trial] = units

    def _similarities(self) -> Iterator[tuple[str, object]]:
        scores = np.array(self._scores["mean"])
        similarity = self._for_all(scores.mean(axis=0))
        yield "similarity", similarity
        yield "similarity_z", z_scores(similarity)
        yield "similarity_first", self._for_all(np.mean(self._scores["first"], axis=0))
        if len(scores) > 1:
            # A trial that raises everyone's score adds no doubt about who is above whom.
            relative = scores - scores.mean(axis=1, keepdims=True)
            error = relative.std(axis=0, ddof=1) / np.sqrt(len(scores))
            yield "similarity_error", self._for_all(error)
        if self._context == SENTENCES:
            yield "neighbors", self._for_all(self._neighbors / len(scores))
        # With a name's trials laid end to end, an inner product is a sum of cosines over trials.
        joined = self._side_by_side.reshape(len(self._members), -1)
        _, nearest = nearest_others(joined, CONFLATIONS, threads=self._threads)
        conflated: list[list[str] | None] = [None] * len(self._names)
        for member, others in zip(self._members, self._members[nearest].tolist(), strict=True):
            conflated[member] = [self._names[other] for other in others]
        yield "conflated_with", conflated

    def _for_all(self, of_members: Floats) -> Floats:
        values = np.full(len(self._names), np.nan)
        values[self._members] = of_members
        return values
