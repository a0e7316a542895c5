"""Recognition, on made-up models whose knowledge is known."""

import zlib

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import mannwhitneyu

from repcore.measures.recognition import Recognition, scores
from repcore.models.base import Model
from repcore.representation.stimuli import CONTEXTS, Stimuli

NAMES = [f"N{number}" for number in range(40)]


class Knowing(Model):
    """A text starts with the number of the name that it is about, which gains `knowledge`."""

    def __init__(self, knowledge, prior=0, pieces=1, seed=0):
        self.knowledge, self.prior, self.counts = (
            np.resize(v, 40) for v in (knowledge, prior, pieces)
        )
        self.seed, self.seen = seed, []

    def piece_counts(self, names):
        return self.counts[: len(names)]

    def score_of(self, before, name):
        noise = np.random.default_rng([zlib.crc32(before.encode()), self.seed]).normal(size=40)
        return (
            noise[name] + self.prior[name] + self.knowledge[name] * (int(before.split()[0]) == name)
        )

    def substitute(self, spans, names, level_on, description):
        found = []
        for row in spans.to_pylist():
            self.seen.append(before := row["text"][: row["start"]])
            found.append(self.score_of(before, np.array(row["names"])))
        return np.concatenate(found)


def contexts(each, names=NAMES, before="{entity} clue {trial} of "):
    rows = []
    for entity, name in enumerate(names):
        for trial in range(each):
            start = len(text := before.format(entity=entity, trial=trial))
            rows.append((entity, trial, text + name, start, start + len(name)))
    return pa.table(list(zip(*rows, strict=True)), schema=CONTEXTS)


def measure(model, names=NAMES, **stimuli):
    return Recognition().run(model, Stimuli(names, **stimuli), [])


def test_it_is_the_share_of_pairs_that_mann_and_whitney_count():
    model, sentences = Knowing([0, 1, 3]), contexts(10, NAMES[:3])
    found = measure(model, NAMES[:3], sentences=sentences).columns["recognition"]
    befores = [row["text"][: row["start"]] for row in sentences.to_pylist()]
    for name in range(3):
        every = np.array([model.score_of(before, name) for before in befores])
        own = sentences["entity"].to_numpy() == name
        assert found[name] == pytest.approx(mannwhitneyu(every[own], every[~own]).statistic / 200)


def test_chance_is_a_half_whatever_the_prior_and_the_pieces_and_intervals_cover_it():
    def run(seed):
        model = Knowing(0, np.linspace(-9, 0, 40), [1, 3], seed)
        return measure(model, sentences=contexts(20), seed=seed).columns

    runs = [run(seed) for seed in range(8)]
    values, low, high = (
        np.array([r[f"recognition{end}"] for r in runs]) for end in ("", "_low", "_high")
    )
    for some in (values[:, ::2], values[:, 1::2], values[:, :20], values[:, 20:]):
        assert some.mean() == pytest.approx(0.5, abs=0.02)
    assert 0.92 <= np.mean((low <= 0.5) & (high >= 0.5)) <= 0.99


def test_accuracy_without_the_prior_is_blind_to_it():
    even, skewed = (
        measure(Knowing(2, prior), sentences=contexts(20)).columns["accuracy_without_prior"]
        for prior in (0, np.linspace(-4, 0, 40))
    )
    assert 0.3 < even.mean() < 0.6
    assert skewed == pytest.approx(even)


def test_prompts_on_one_fact_count_once():
    facts = [["capital"], ["capital"], ["capital"], ["city"]]
    found = measure(Knowing(1), prompts=contexts(4), prompt_facts=facts).columns
    assert set(found["recognition_attempts"]) == {2}
    np.testing.assert_array_equal(found["recognition"], found["prompt_recognition"])


def test_a_context_that_two_names_share_is_no_foil_for_either():
    table = contexts(1, NAMES[:3]).to_pylist()
    table[1] |= {"text": table[0]["text"].replace("N0", "N1")}
    prompts = pa.Table.from_pylist(table, CONTEXTS)
    found = measure(Knowing(50), NAMES[:3], prompts=prompts, prompt_facts=[["a"]])
    assert found.columns["recognition"][[0, 2]].tolist() == [1, 1]


def test_an_article_does_not_give_a_name_away():
    model, prompts = Knowing(1), contexts(1, NAMES[:3], "{entity} is in the ")
    measure(model, NAMES[:3], prompts=prompts, prompt_facts=[["a"]], articles=["the"])
    assert {before[2:] for before in model.seen} == {"is in "}
    bathe = contexts(1, NAMES[:1], "0 we bathe ")
    assert scores.without_articles(bathe, ["the"]) == bathe


def test_the_examples_are_real_mistakes_on_the_least_known_names():
    model = Knowing([0] * 3 + [9] * 37)
    rows = measure(model, sentences=contexts(10)).tables["mistakes"].to_pylist()
    assert rows
    assert {row["entity"] for row in rows} <= {*NAMES[:3]}
    for row in rows:
        assert NAMES[model.score_of(row["before"], np.arange(40)).argmax()] == row["preferred"]


def test_one_name_has_no_others_to_be_told_from():
    assert measure(Knowing(1), NAMES[:1], sentences=contexts(10, NAMES[:1])).columns == {}
