"""Verdicts on values that are means of a sample of contexts."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from repcore.representation.guarantees import judge
from repcore.representation.readings import changes
from repcore.representation.requirements import read_requirements
from repcore.representation.samples import Samples
from repcore.statistics import regression, share_interval


@pytest.fixture
def sampled(audit_of):
    """Makes an audit from a matrix of each name's right and wrong answers."""

    def make(correct, **columns):
        names, each = correct.shape
        samples = Samples(np.repeat(np.arange(names), each), correct.ravel() * 1.0, np.ones(names))
        low, high = share_interval(correct.sum(axis=1), each)
        columns |= {"accuracy_low": low, "accuracy_high": high, "attempts": [each] * names}
        audited = audit_of(subwords=np.ones(names), accuracy=samples.means, **columns)
        table = samples.table("accuracy", audited.names.tolist())
        return replace(audited, measured=audited.measured | {"accuracy_by_context": table})

    return make


def right(shares, each):
    return np.arange(each) < np.round(np.array(shares) * each)[:, None]


def verdict(audited, stated, baseline=None):
    [guarantee] = read_requirements(stated, audited.schema.columns.values()).guarantees
    return judge(guarantee, audited, baseline)


def test_kept_broken_and_undecided(sampled):
    audited = sampled(right([0.2, 0.5, 0.9], 100))
    kept, broken, unsure = (verdict(audited, {"min_accuracy": each}) for each in (0.1, 0.45, 0.17))
    assert (kept.status, kept.passed) == ("kept", True)
    assert (broken.status, broken.failing, broken.undecided) == ("broken", ["Name0"], ["Name1"])
    assert (unsure.status, unsure.passed, unsure.failing) == ("undecided", False, [])
    assert f"About {unsure.more_sentences} more sentences a name" in unsure.reason


@pytest.mark.parametrize(
    "stated",
    [
        {"min_accuracy": 0.26},
        {"min_accuracy": 0.35},
        {"min_accuracy": 0.42, "of": "mean"},
        {"max_gap": 0.25, "by": "region"},
        {"max_gap": 0.15, "by": "region"},
    ],
)
def test_about_as_many_more_sentences_as_it_says_do_settle_it(sampled, stated):
    def at(each):
        return verdict(sampled(right([0.3, 0.3, 0.5, 0.5], each), region=[*"aabb"]), stated)

    more = at(100).more_sentences
    assert at(100 + more // 2).status == "undecided" != at(100 + more * 3 // 2).status


def test_names_that_are_all_just_at_the_limit_seldom_break_it(sampled):
    random = np.random.default_rng(0)
    audits = (sampled(random.random((50, 100)) < 0.3) for _ in range(100))
    statuses = [verdict(each, {"min_accuracy": 0.3}).status for each in audits]
    assert statuses.count("broken") <= 5
    assert "kept" not in statuses


def test_a_fall_is_paired_by_context(sampled):
    before = right([0.5] * 20, 100)
    after = before.copy()
    after[:, [0, 1, 99]] ^= True
    old, new = sampled(before), sampled(after)
    found = changes(new, old, old.column("accuracy"))
    expected = stats.ttest_rel(after[0] * 1.0, before[0] * 1.0).confidence_interval()
    assert (found.low[0], found.high[0]) == pytest.approx(expected, abs=1e-4)
    assert verdict(new, {"max_fall": 0.05}, old).passed
    assert verdict(old, {"max_fall": 0}, old).passed


def test_one_flipped_prompt_is_no_verdict(sampled):
    before = right([0.6] * 50, 5)
    after = before.copy()
    after[7, 0] = False
    found = verdict(sampled(after), {"max_fall": 0.1}, sampled(before))
    assert (found.status, found.undecided) == ("undecided", ["Name7"])


def test_an_accuracy_of_nothing_everywhere_has_no_gap_that_counts(sampled):
    found = verdict(sampled(right([0] * 8, 100), gdp=range(8)), {"max_gap": 0.15, "by": "gdp"})
    assert (found.value, found.passed) == (0, False)
    assert "floor" in found.reason


def test_a_slopes_robust_interval_covers_where_the_spread_grows():
    random, covered = np.random.default_rng(0), []
    for _ in range(1000):
        x = random.exponential(size=150)
        slope = regression(x + x * random.normal(size=150), {"x": x}).terms[1]
        covered.append([slope[f"{kind}low"] < 1 < slope[f"{kind}high"] for kind in ("", "robust_")])
    usual, robust = np.mean(covered, axis=0)
    assert usual < 0.8 < 0.9 < robust
