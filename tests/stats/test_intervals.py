import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.stats import binomtest

from shortcutlab.stats import intervals
from shortcutlab.stats.intervals import censored_median, mean_interval


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (1, 1), (3, 10), (0, 40), (990, 1000)])
def test_a_proportion_has_exact_limits(hits, count):
    assert_allclose(intervals.proportion(hits, count)[1:], binomtest(hits, count).proportion_ci())


@pytest.mark.parametrize(
    ("before", "gained", "lost"),
    [
        ([0.95, 0.3, 0.35, 0.95], [0.01, 0.5, 0.45, 0.01], [0.15, 0.02, 0.02, 0.15]),
        ([0.8] * 4, [0.05] * 4, [0.05] * 4),
        ([0.99] * 4, [0.005] * 4, [0.005] * 4),
    ],
)
def test_worst_groups_and_paired_changes_are_covered(before, gained, lost):
    before, gained, lost = map(np.array, (before, gained, lost))
    counts, rng = np.array([400, 30, 50, 400]), np.random.default_rng(0)
    chances = np.column_stack([gained, lost, before - lost, 1 - before - gained])
    truths = [before.min(), (gained - lost).mean(), (before + gained - lost).min() - before.min()]
    covered = []
    for _ in range(200):
        up, down, kept, _ = rng.multinomial(counts, chances).T
        found = [
            intervals.worst(down + kept, counts),
            intervals.mean(intervals.paired(up, down, counts)),
            intervals.worst_change(down + kept, up, down, counts),
        ]
        covered.append([f.low <= truth <= f.high for f, truth in zip(found, truths, strict=True)])
    assert (np.mean(covered, axis=0) >= 0.92).all()


def test_pairing_sees_a_change_that_separate_intervals_miss():
    apart = intervals.difference(intervals.proportion(520, 1000), intervals.proportion(500, 1000))
    assert apart.low < 0 < intervals.paired(np.array(20), np.array(0), np.array(1000)).low


def test_the_interval_is_students():
    values = [0.3, 0.5, 0.45, 0.9]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert_allclose(mean_interval(values), [np.mean(values), *expected])


def test_one_seed_has_a_mean_and_no_interval():
    assert_allclose(mean_interval([0.4]), [0.4, np.nan, np.nan])


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1, max_size=12))
def test_the_median_is_kaplan_and_meiers(runs):
    steps, reached = map(np.array, zip(*runs, strict=True))
    survival = stats.ecdf(stats.CensoredData.right_censored(steps, ~reached)).sf
    past_half = survival.quantiles[survival.probabilities <= 0.5 + 1e-12]
    expected = past_half[0] if len(past_half) else None
    assert censored_median(steps.tolist(), reached.tolist()) == expected


def test_censored_runs_are_not_dropped():
    assert censored_median([10, 99, 99], [True, False, False]) is None
    assert censored_median([10, 20, 30, 99, 99], [True, True, True, False, False]) == 30
