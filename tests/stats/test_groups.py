import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from shortcutlab.stats import groups

RNG = np.random.default_rng(0)
Y, ATTRIBUTE = RNG.integers(30, size=500, dtype=np.uint8), RNG.integers(20, size=500)
VALUES = RNG.random(500)


def test_groups_are_numbered_as_a_flattened_table_even_from_small_integers():
    expected = np.ravel_multi_index((Y, ATTRIBUTE), (30, 25))
    assert_array_equal(groups.group_numbers(Y, ATTRIBUTE, 25), expected)


def test_numbers_counts_and_means_agree_with_pandas():
    by_group = pd.Series(VALUES).groupby([Y, ATTRIBUTE])
    numbers = groups.occurring_groups(Y, ATTRIBUTE)
    assert_array_equal(numbers, by_group.ngroup())
    assert_array_equal(groups.group_counts(Y, ATTRIBUTE, (30, 20)), pd.crosstab(Y, ATTRIBUTE))
    assert_allclose(groups.group_means(VALUES, Y, ATTRIBUTE, (30, 20)), by_group.mean().unstack())
    assert_allclose(groups.lowest_mean(VALUES, numbers), by_group.mean().min())
    assert_allclose(groups.cell_means(VALUES[:, None], numbers)[:, 0], by_group.transform("mean"))
