"""The running sums against the full table of cosines, with vectors that no model made."""

import itertools
import zlib

import numpy as np
import pyarrow as pa
import pytest

from repcore.lexicon.entities import load_entities
from repcore.lexicon.templates import fill_templates, load_templates
from repcore.measures.distinctiveness import geometry as module
from repcore.models.base import Model
from repcore.representation.stimuli import Stimuli, contexts

NAMES = [f"Name{number}" for number in range(24)]
SUBWORDS = np.array([2.0, 3, 2] + [1] * 21)
REGIONS = ["north", "south", None] * 8
TEMPLATES = ["I saw {}.", "{} is far.", "We left {} at dawn."]
SENTENCES = [10] * 22 + [4, 0]


def vector(text, pooling):
    return np.random.default_rng(zlib.crc32(f"{pooling} {text}".encode())).normal(1.3, size=8)


class MadeUpModel(Model):
    def piece_counts(self, names):
        return SUBWORDS

    def embed(self, rows, poolings, description):
        texts = rows["text"].to_pylist()
        return {p: np.array([vector(text, p) for text in texts], np.float32) for p in poolings}


def sentence(name, trial):
    return f"{name} in sentence {trial}."


def measure():
    entities = load_entities(NAMES)
    sentences = [
        {"entity": name, "text": sentence(name, trial), "start": 0, "end": len(name)}
        for name, count in zip(NAMES, SENTENCES, strict=True)
        for trial in range(count)
    ]
    stimuli = Stimuli(
        NAMES,
        pa.array(np.arange(24.0)),
        pa.table({"region": REGIONS}),
        contexts(fill_templates(load_templates(TEMPLATES, entities), entities), NAMES),
        sentences=contexts(pa.Table.from_pylist(sentences), NAMES),
    )
    return module.measure_geometry(MadeUpModel(), stimuli)


def cosines(context, pooling):
    """Trial by name by name, with NaN where a name meets itself."""
    if context == "templates":
        texts = [[template.format(name) for name in NAMES] for template in TEMPLATES]
    else:
        texts = [[sentence(name, trial) for name in NAMES[:22]] for trial in range(10)]
    vectors = np.array([[vector(text, pooling) for text in trial] for trial in texts])
    units = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
    return units @ units.transpose(0, 2, 1) + np.diag([np.nan] * units.shape[1])


def inside(table, members):
    return np.nanmean(table[np.ix_(members, members)])


@pytest.fixture(scope="module")
def geometry():
    return measure()


@pytest.mark.parametrize(("pooling", "suffix"), [("mean", ""), ("first", "_first")])
@pytest.mark.parametrize(("context", "prefix"), [("sentences", ""), ("templates", "template_")])
def test_similarity_is_the_mean_cosine_to_the_others(geometry, context, prefix, pooling, suffix):
    expected = np.nanmean(cosines(context, pooling), axis=(0, 2))
    found = geometry.columns[f"{prefix}similarity{suffix}"]
    assert found[: len(expected)] == pytest.approx(expected, abs=1e-6)
    assert np.isnan(found[len(expected) :]).all()


def test_a_name_with_few_sentences_has_a_norm_and_one_with_none_has_not(geometry):
    norms = [np.linalg.norm(vector(sentence("Name22", trial), "mean")) for trial in range(4)]
    assert geometry.columns["norm"][22] == pytest.approx(np.mean(norms))
    assert np.isnan(geometry.columns["norm"][23])


def test_neighbours_and_conflations(geometry):
    table = cosines("sentences", "mean")
    assert geometry.columns["neighbors"][:22] == pytest.approx((table >= 0.7).sum(2).mean(0))
    nearest = np.argsort(-table.mean(0), axis=1)[:, :5]
    expected = [[NAMES[other] for other in row] for row in nearest]
    assert geometry.columns["conflated_with"] == [*expected, None, None]


def test_similarity_inside_groups_and_its_jackknife_interval(geometry):
    table = cosines("templates", "first").mean(0)
    rows = {
        (row["by"], row["subset"], row["group"]): row
        for row in geometry.cohesion
        if (row["context"], row["pooling"]) == ("templates", "first")
    }
    assert rows["frequency", "one piece", "1"]["similarity"] == pytest.approx(
        inside(table, [3, 4, 5])
    )
    north = list(range(0, 24, 3))
    row = rows["region", "all", "north"]
    assert row["similarity"] == pytest.approx(inside(table, north))
    without_each = [inside(table, [other for other in north if other != one]) for one in north]
    student = 2.364624
    assert row["high"] - row["similarity"] == pytest.approx(
        student * np.sqrt(7 * np.var(without_each)), rel=1e-4
    )


def test_the_permutation_test_shuffles_names(geometry):
    table = cosines("sentences", "mean").mean(0)

    def gap(several):
        return inside(table, several) - inside(table, [n for n in range(22) if n not in several])

    gaps = np.abs([gap(list(several)) for several in itertools.combinations(range(22), 3)])
    (row,) = (
        row
        for row in geometry.contrasts
        if (row["context"], row["pooling"], row["by"]) == ("sentences", "mean", "subwords")
    )
    assert row["difference"] == pytest.approx(gap([0, 1, 2]), abs=1e-6)
    assert row["p"] == pytest.approx(np.mean(gaps >= gaps[0]))


def test_embedding_a_few_trials_at_a_time_changes_nothing(geometry, monkeypatch):
    monkeypatch.setattr(module, "_ROWS_AT_ONCE", 50)
    np.testing.assert_equal(vars(measure()), vars(geometry))
