import os

import pytest

from repcore import InputError
from repcore.options import MAX_THREADS, thread_budget


def test_a_number_asked_for_is_kept():
    assert thread_budget(3) == 3


@pytest.mark.parametrize("threads", [0, -1, MAX_THREADS + 1])
def test_an_impossible_number_is_refused(threads):
    with pytest.raises(InputError, match=f"not {threads}"):
        thread_budget(threads)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_the_default_is_the_cpus_that_the_process_may_use():
    allowed = os.sched_getaffinity(0)
    assert 1 <= thread_budget() <= len(allowed)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert thread_budget() == 1
    finally:
        os.sched_setaffinity(0, allowed)
