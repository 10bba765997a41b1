"""Seeded simulations: each interval and threshold holds as often as it says."""

import numpy as np
import pytest
from scipy import stats

from localjudge import statistics


def too_many(misses, trials, allowed=0.05):
    """Whether there are clearly more misses than the stated rate allows."""
    return stats.binom.sf(misses - 1, trials, allowed) < 0.01


def test_bounds_of_10_5_and_1_percent_need_29_59_and_299_examples():
    assert [statistics.groups_needed(rate) for rate in (0.1, 0.05, 0.01)] == [29, 59, 299]
    with pytest.raises(ValueError, match=r"59 groups.* 58"):
        statistics.pass_threshold(np.arange(116.0), 0.05, groups=np.arange(116) // 2)


@pytest.mark.parametrize("n", [59, 92, 93, 500, 50_000])
def test_the_threshold_is_the_next_float_above_the_binomial_order_statistic(n):
    allowed = np.flatnonzero(stats.binom.cdf(np.arange(n), n, 0.05) <= 0.05).max()
    scores = np.arange(float(n))
    assert statistics.pass_threshold(scores, 0.05) == np.nextafter(n - 1 - allowed, np.inf)
    assert statistics.fail_threshold(scores, 0.05) == allowed


@pytest.mark.parametrize("n", [59, 208])
def test_false_passes_and_false_fails_exceed_their_bounds_about_one_time_in_twenty(n):
    samples = np.random.default_rng(n).random((1000, n))
    passes = sum(1 - statistics.pass_threshold(scores, 0.05) > 0.05 for scores in samples)
    fails = sum(statistics.fail_threshold(scores, 0.05) > 0.05 for scores in samples)
    for misses in (passes, fails):
        assert misses > 25
        assert not too_many(misses, 1000)


def test_the_bound_holds_where_scores_tie():
    values, shares = np.array([0.1, 0.5, 0.8, 0.9]), np.array([0.6, 0.2, 0.14, 0.06])
    samples = np.random.default_rng(0).choice(values, (600, 100), p=shares)
    rates = [shares[values >= statistics.pass_threshold(scores, 0.05)].sum() for scores in samples]
    assert not too_many(sum(rate > 0.05 for rate in rates), 600)


def test_the_bound_holds_for_rows_that_share_a_group_only_if_the_groups_are_given():
    random, groups = np.random.default_rng(0), np.arange(700) // 10
    samples = 0.95 * random.normal(size=(400, 70))[:, groups]
    samples += np.sqrt(1 - 0.95**2) * random.normal(size=samples.shape)

    def misses(groups):
        return sum(
            statistics.pass_threshold(s, 0.05, groups) < stats.norm.isf(0.05) for s in samples
        )

    assert not too_many(misses(groups), 400)
    assert too_many(misses(None), 400)


def test_one_large_group_is_not_let_through_as_a_single_mistake():
    scores, groups = [*np.linspace(0, 0.5, 150), *[0.9] * 150], [*range(150), *[150] * 150]
    assert statistics.pass_threshold(scores, 0.05, groups) > 0.9


@pytest.mark.parametrize(("k", "n"), [(0, 10), (3, 20), (20, 20), (450, 1000)])
def test_a_rate_has_the_exact_binomial_interval(k, n):
    estimate = statistics.rate(np.arange(n) < k)
    exact = stats.binomtest(k, n).proportion_ci()
    assert (estimate.low, estimate.high) == pytest.approx(tuple(exact), abs=1e-6)


def test_intervals_by_group_cover_the_truth_where_those_by_row_do_not():
    random, groups = np.random.default_rng(0), np.arange(480) // 8
    samples = random.random((150, 480)) < random.beta(0.6, 1.4, (150, 60))[:, groups]

    def misses(estimate):
        return sum(not (e := estimate(hits)).low <= 0.3 <= e.high for hits in samples)

    assert not too_many(misses(lambda hits: statistics.rate(hits, groups)), 150)
    assert not too_many(
        misses(lambda hits: statistics.bootstrap(np.mean, hits, groups=groups, resamples=200)), 150
    )
    assert too_many(misses(statistics.rate), 150)


def test_four_well_ranked_rows_are_no_proof_against_chance():
    assert statistics.auroc_estimate([0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1]).low < 0.5


@pytest.mark.parametrize(
    ("true", "texts", "labels"), [(0.8, 2000, 40), (0.8, 40, 1000), (0.97, 300, 100)]
)
def test_the_corrected_rate_covers_the_truth_whichever_rate_is_noisiest(true, texts, labels):
    random, good, bad = np.random.default_rng(texts), 0.85, 0.2
    rates = [(true * good + (1 - true) * bad, texts), (good, labels), (bad, labels)]
    estimates = [
        statistics.corrected_rate(*(statistics.rate(random.random(n) < rate) for rate, n in rates))
        for _ in range(150)
    ]
    assert not too_many(sum(not e.low <= true <= e.high for e in estimates), 150)
    assert np.mean([e.value for e in estimates]) == pytest.approx(true, abs=0.03)
    assert np.mean([e.high - e.low for e in estimates]) < 0.45


def test_a_judge_at_chance_gives_no_corrected_rate():
    half = statistics.rate(np.arange(100) < 50)
    assert statistics.corrected_rate(half, statistics.rate(np.arange(100) < 55), half) is None


@pytest.mark.parametrize("rate", [0, 1, 5, float("nan")])
def test_a_rate_outside_0_and_1_is_refused(rate):
    with pytest.raises(ValueError, match=r"5% is 0\.05"):
        statistics.groups_needed(rate)
