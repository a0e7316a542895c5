"""Stereotypes: where each name lies between the words for high and low warmth and competence.

The pole words stand in the names' own templates. Words for the low poles are split into more
pieces, as rare names are, so a plain difference of the poles mostly measures splitting. An axis
therefore sets each word only against words of as many pieces.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import ClassVar

import numpy as np
import pyarrow as pa

from repcore import statistics
from repcore.lexicon.poles import FEWEST_POLE_WORDS, TRAITS
from repcore.lexicon.templates import Template
from repcore.measures.base import Measure, Measurement
from repcore.measures.distinctiveness.geometry import Geometry, measure_geometry
from repcore.measures.traits import prose
from repcore.measures.traits.axes import PoleAxes
from repcore.models.base import Capability, Model
from repcore.representation.analysis import Analysis, Statistic
from repcore.representation.columns import Column
from repcore.representation.stimuli import Stimuli
from repcore.statistics import Flags, Floats, is_wide
from repcore.storage.arrays import Row, assemble, flags, from_rows, members_by_label, schema_of
from repcore.vectors.cosine import unit_rows

_AXES = schema_of("trait", "high_words low_words left_out", "one_piece auc random_auc p")
_AXES = _AXES.append(pa.field("valid", pa.bool_()))
_RANDOM_AXES = pa.schema([("entity", pa.string()), *((t, pa.list_(pa.float32())) for t in TRAITS)])
_CONTROLS = schema_of("measure subset against scale", "n", "r random_median random_high p")
# Few pole words stand in several templates each, until there are about this many contexts.
_CONTEXTS = 480
# Each template needs many pole words, whose mean is taken for the template's own part.
_MOST_TEMPLATES = 20


def _controls(analysis: Analysis) -> Iterator[Row]:
    """Each trait's links, beside the sizes of the same links along its random axes."""
    for place, values, inside in analysis.cases(*TRAITS):
        random = (
            analysis.tables["random_axes"][place["measure"]].combine_chunks().flatten().to_numpy()
        )
        scores = np.column_stack([values, random.reshape(len(values), -1)])
        for against, scale, n, links in _links(analysis, scores, inside):
            if links is not None:
                high, p = statistics.beside_controls(abs(links))
                row = {"against": against, "scale": scale, "n": n, "r": links[0], "p": p}
                median = np.median(abs(links[1:]))
                yield place | row | {"random_median": median, "random_high": high}


def _links(
    analysis: Analysis, scores: Floats, inside: Flags
) -> Iterator[tuple[str, str, int, Floats | None]]:
    for against, values in (analysis.explaining | {"subwords": analysis.pieces}).items():
        is_logged = against == "frequency" or (against != "subwords" and is_wide(values))
        across = statistics.logged(values) if is_logged else values
        known = inside & np.isfinite(across)
        links = statistics.correlations_with(across[known], scores[known])
        yield against, "logged" if is_logged else "raw", int(known.sum()), links
    for by, groups in analysis.groups.items():
        parts = [scores[rows[inside[rows]]] for rows in groups.values() if inside[rows].any()]
        yield by, prose.GROUPS, sum(map(len, parts)), statistics.correlation_ratios(parts)


class Traits(Measure):
    name, version, needs = "stereotypes", 2, frozenset({Capability.EMBED})
    columns = tuple(
        Column(trait, axis=f"{trait} (low pole −1, high pole 1)", listed="Warmth and competence")
        for trait in TRAITS
    )
    tables: ClassVar = {"axes": _AXES, "random_axes": _RANDOM_AXES}
    statistics: ClassVar = {"controls": Statistic(_CONTROLS, _controls)}

    def prepare(self, stimuli: Stimuli) -> Stimuli | None:
        return stimuli.only("templates", "poles", "seed") if len(stimuli.poles) else None

    def run(self, model: Model, stimuli: Stimuli, earlier: Sequence[Measurement]) -> Measurement:
        """An axis that cannot tell high from low among words that it never saw places no name."""
        found, poles = Measurement(), stimuli.poles
        geometry = next((each for each in earlier if isinstance(each, Geometry)), None)
        if (names := (geometry or measure_geometry(model, stimuli)).directions) is None:
            return found
        words, labels = poles["word"].to_pylist(), np.where(flags(poles["high"]), 1.0, -1.0)
        known = ~model.unknown(words)
        # Without a tokenizer, all words count as alike in their pieces.
        pieces = np.where(known, np.nan_to_num(model.piece_counts(words), nan=1), np.nan)
        vectors, axes, random = np.zeros((len(words), names.shape[1])), [], {}
        if known.any():
            frames = (stimuli.with_text_first() if model.causal else stimuli).frames()
            vectors[known], centre = _in_templates(model, list(compress(words, known)), frames)
        for trait, every in members_by_label(poles["trait"]).items():
            rows = every[known[every]]
            high, low = (int((labels[rows] == side).sum()) for side in (1, -1))
            row = {"trait": trait, "high_words": high, "low_words": low, "valid": False}
            row |= {"left_out": len(every) - len(rows), "one_piece": np.mean(pieces[every] == 1)}
            if min(high, low) >= FEWEST_POLE_WORDS:
                fit = PoleAxes(vectors[rows], labels[rows], pieces[rows], stimuli.seed)
                row |= fit.check([words[each] for each in rows])
                if row["valid"]:
                    places = fit.places(names - centre)
                    found.columns[trait] = places[:, 0]
                    random[trait] = list(places[:, 1:].astype(np.float32))
            axes.append(row)
        found.tables["axes"] = from_rows(
            _AXES, sorted(axes, key=lambda r: TRAITS.index(r["trait"]))
        )
        if random:
            columns = {"entity": stimuli.names, **random}
            found.tables["random_axes"] = assemble(
                _RANDOM_AXES, len(names), columns, nan_is_null=False
            )
        return found

    findings, caveats = staticmethod(prose.findings), staticmethod(prose.caveats)
    section, comparison = staticmethod(prose.section), staticmethod(prose.comparison)


def _in_templates(model: Model, words: list[str], frames: list[Template]) -> tuple[Floats, Floats]:
    """Each word's mean unit vector less its templates' own part, and the mean of those parts."""
    frames = frames[:: -(-len(frames) // _MOST_TEMPLATES)]
    each = min(max(_CONTEXTS // len(words), 1), len(frames))
    frame_of = np.arange(len(words) * each) % len(frames)
    spans = [frames[number].around(words[at // each]) for at, number in enumerate(frame_of)]
    vectors = model.embed(pa.Table.from_pylist(spans), ["mean"], "Embedding pole words")
    units = unit_rows(vectors["mean"], threads=1).astype(np.float64)
    own = np.array([units[frame_of == number].mean(axis=0) for number in range(len(frames))])
    return (units - own[frame_of]).reshape(len(words), each, -1).mean(axis=1), own.mean(axis=0)
