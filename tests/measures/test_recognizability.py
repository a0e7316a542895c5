import numpy as np
import pyarrow as pa
import pytest

from repcore.measures.recognizability import tally

NAMES = ["Peru", "Chad", "Togo"]


def tallied(rows, fewest=2):
    """Each row is the hidden name, the name that was said, and whether that was right."""
    hidden, said, correct = zip(*rows, strict=True)
    outcomes = pa.table(
        {
            "correct": pa.array(correct, pa.bool_()),
            "predicted": pa.array(
                [NAMES.index(name) if name else None for name in said], pa.int32()
            ),
            "log_prob": [-1.0 if right else -3.0 for right in correct],
        }
    )
    return tally(np.array([NAMES.index(name) for name in hidden]), outcomes, NAMES, fewest)


def test_guesses_are_weighted_as_if_all_had_equally_many_sentences():
    columns = tallied(
        [("Peru", "Peru", True)] * 3
        + [("Peru", None, False), ("Chad", "Peru", False), ("Chad", "Togo", False)]
    )
    assert columns["predicted"].tolist() == [3 + 2, 0, 2]
    assert columns["accuracy"] == pytest.approx([0.75, 0, np.nan], nan_ok=True)
    assert columns["log_prob"] == pytest.approx([-1.5, -3, np.nan], nan_ok=True)
    assert columns["mistaken_for"] == [[], ["Peru", "Togo"], None]
    assert columns["accuracy_low"][1] == 0 < columns["accuracy_high"][1] < 1


def test_a_context_that_could_not_be_scored_is_no_miss():
    columns = tallied(
        [("Peru", "Peru", True)] * 2
        + [("Peru", None, None), ("Chad", "Peru", False), ("Chad", None, None)]
    )
    assert columns["accuracy"] == pytest.approx([1, np.nan, np.nan], nan_ok=True)
    assert columns["predicted"].tolist() == [2, 0, 0]


def test_a_right_answer_goes_to_the_hidden_name_when_the_model_has_one_spelling_for_two():
    assert tallied([("Chad", "Peru", True)] * 2)["predicted"].tolist() == [0, 2, 0]
