import numpy as np
import pytest

from repcore.measures.distinctiveness import cohesion
from repcore.measures.distinctiveness.cohesion import Cohesion, Partition


def test_a_table_of_cosines_gives_the_p_value_of_shuffling_in_every_trial(monkeypatch):
    trials = np.random.default_rng(0).normal(0.3, 1, (3, 30, 8)).astype(np.float32)
    trials /= np.linalg.norm(trials, axis=2, keepdims=True)
    partition = Partition("all", "kind", {"a": np.arange(11), "b": np.arange(13, 30)}, ("a", "b"))

    def contrast():
        tally = Cohesion(partition, 30, seed=0, threads=1)
        for units in trials:
            tally.add(units)
        return next(tally.contrasts())

    from_table = contrast()
    monkeypatch.setattr(cohesion, "_MOST_IN_A_TABLE", 0)
    assert contrast() == pytest.approx(from_table)
    assert 0.01 < from_table["p"] < 0.99
