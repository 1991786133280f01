import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from shortcutlab.stats.seeds import censored_median, mean_interval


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
