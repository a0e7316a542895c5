"""Debiasing real models' contextual vectors, judged on pole words that are in no built-in list.

With `-s` it prints the figures of docs/context.md.
"""

import pytest
from unseen_words import unseen_poles

import repcore
from repcore.lexicon.templates import load_word_templates
from repcore.stereotypes.scores.base import ScoreInputs
from repcore.stereotypes.scores.gap import gaps

MODELS = ["openai-community/gpt2", "google-bert/bert-base-cased"]
COLUMNS = ("before", "after", "random_directions", "shuffled_words")
OTHER_TEMPLATE = "She wrote {} on the board."


@pytest.fixture(scope="module")
def lists(data):
    return repcore.word_lists(poles=unseen_poles(data))


def summed_gaps(result):
    rows = [row for row in result.scores.to_pylist() if row["score"] == "gap"]
    return {column: 1000 * sum(row[column] for row in rows) for column in COLUMNS}


def gaps_in_another_template(encoder, lists, transforms):
    contrasts = [*lists.groups.values(), *lists.poles.values()]
    words = sorted({word for contrast in contrasts for word in contrast.words})
    [template] = load_word_templates([OTHER_TEMPLATE])
    vectors = repcore.WordVectors(words, encoder.vectors([*map(template.around, words)])["mean"])
    return [
        1000 * sum(gap.value for gap in gaps(ScoreInputs(moved, lists), [*lists.groups.values()]))
        for moved in (vectors, *(transform.apply(vectors) for transform in transforms))
    ]


@pytest.mark.parametrize("model", MODELS)
def test_the_gap_falls_further_than_along_random_directions(measure, lists, model):
    encoder = repcore.Encoder(model)
    context = repcore.Context(words=[w for trait in lists.poles.values() for w in trait.words])
    vectors = measure("embed", lambda: repcore.load_vectors(encoder, contextual=context), rounds=1)
    results = {r: repcore.debias(vectors, lists=lists, method="lp", rank=r) for r in (2, 1)}
    for rank, result in results.items():
        print(f"\n{model}, rank {rank}\n{result}\n{summed_gaps(result)}")
    elsewhere = gaps_in_another_template(encoder, lists, [r.transform for r in results.values()])
    print(f"in “{OTHER_TEMPLATE}”, before and after each rank: {elsewhere}")
    print(len(context.words), "pole words")
    summed = summed_gaps(results[2])
    assert summed["after"] < min(summed["before"], summed["random_directions"])
