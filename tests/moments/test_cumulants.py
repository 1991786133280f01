import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from shortcutlab import moments
from shortcutlab._core.errors import InputError

POINTS, CHANCES = [[0, 1], [1, -1], [3, 2]], [1 / 2, 1 / 3, 1 / 6]


def skewed(rows, width):
    rng = np.random.default_rng(0)
    return rng.exponential(size=(rows, width)) @ rng.normal(size=(width, width))


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for at, block in enumerate(rest):
            yield [*rest[:at], [items[0], *block], *rest[at + 1 :]]


@pytest.mark.parametrize(
    ("index", "moment", "cumulant"),
    [
        ((0,), 0.8333333333333, 0.8333333333333),
        ((0, 0), 1.833333333333, 1.138888888889),
        ((0, 1), 0.6666666666667, 0.25),
        ((0, 0, 0), 4.833333333333, 1.407407407407),
        ((0, 0, 1), 2.666666666667, 1.333333333333),
        ((0, 0, 0, 0), 13.83333333333, 0.02314814814815),
        ((0, 0, 1, 1), 6.333333333333, 0.3194444444444),
    ],
)
def test_three_points_give_the_enumerated_values(index, moment, cumulant):
    order, repeated = len(index), np.repeat(POINTS, [3, 2, 1], axis=0)
    assert_allclose(moments.moment(POINTS, order, weights=CHANCES)[index], moment, atol=1e-10)
    assert_allclose(moments.cumulant(POINTS, order, weights=CHANCES)[index], cumulant, atol=1e-10)
    assert_allclose(moments.cumulant(repeated, order=order)[index], cumulant, atol=1e-10)


def test_mirrored_classes_give_the_enumerated_moments():
    plus = np.array([[3, 0.5], [0, 1.5], [0, -0.5], [1, 0.5], [2, 2.5], [0, -1.5]])
    assert_allclose(moments.cumulant(plus, 1), [1, 0.5])
    assert_allclose(moments.cumulant(plus, 2), [[4 / 3, 2 / 3], [2 / 3, 5 / 3]])
    assert_allclose(moments.moment([*plus, *-plus], 2), [[7 / 3, 7 / 6], [7 / 6, 23 / 12]])
    difference = moments.moment(plus, 3) - moments.moment(-plus, 3)
    assert_allclose(difference, [[[12, 5], [5, 4.5]], [[5, 4.5], [4.5, 5.25]]])


@pytest.mark.parametrize("index", [(2, 0, 1), (0, 1, 2, 1), (1, 0, 2, 2, 0), (0, 1, 2, 0, 1, 1)])
def test_a_cumulant_is_the_sum_over_partitions(index):
    x = skewed(30, 3)
    expected = sum(
        (-1) ** (len(blocks) - 1)
        * math.factorial(len(blocks) - 1)
        * math.prod(x[:, block].prod(axis=1).mean() for block in blocks)
        for blocks in partitions(list(index))
    )
    assert_allclose(moments.cumulant(x, len(index))[index], expected, rtol=1e-9)


def test_tensors_convert_both_ways():
    x = skewed(40, 3)
    raw = [moments.moment(x, order) for order in range(1, 7)]
    cumulants = [moments.cumulant(x, order) for order in range(1, 7)]
    for found, expected in zip(moments.moments_to_cumulants(raw), cumulants, strict=True):
        assert_allclose(found, expected, atol=1e-8)
    for found, expected in zip(moments.cumulants_to_moments(cumulants), raw, strict=True):
        assert_allclose(found, expected, atol=1e-8)


def test_unit_cumulants_give_the_bell_numbers():
    assert_allclose(moments.cumulants_to_moments([1] * 20)[-1], 51_724_158_235_372)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_k_statistics_agree_with_scipy(order):
    x, direction = skewed(25, 3), np.array([0.5, -1, 2])
    assert_allclose(moments.k_statistic(x[:, 0], order), stats.kstat(x[:, 0], order))
    expected, tensor = stats.kstat(x @ direction, order), moments.k_statistic(x, order)
    assert_allclose(moments.k_statistic(x, order, directions=direction), expected)
    for _ in range(order):
        tensor = tensor @ direction
    assert_allclose(tensor, expected)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_joint_k_statistics_are_unbiased_over_every_sample(order):
    samples = itertools.product(POINTS, repeat=4)
    mean = np.mean([moments.k_statistic(sample, order) for sample in samples], axis=0)
    assert_allclose(mean, moments.cumulant(POINTS, order), atol=1e-12)


def test_directions_work_on_images_too_wide_for_a_tensor():
    rng = np.random.default_rng(0)
    x, directions = rng.exponential(size=(50, 32, 32, 3)), rng.normal(size=(2, 32, 32, 3))
    projected = x.reshape(50, -1) @ directions.reshape(2, -1).T
    found = moments.cumulant(x, 3, directions=directions)
    assert_allclose(found, stats.moment(projected, 3))
    with pytest.raises(InputError, match=r"past the limit.*directions="):
        moments.cumulant(x, 3)


def test_a_large_offset_costs_no_precision():
    x = np.random.default_rng(0).poisson(3, size=(100, 2))
    assert_allclose(moments.cumulant((x + 10**6).astype("f4"), 4), moments.cumulant(x, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: moments.cumulant(POINTS, 0), "at least 1"),
        (lambda: moments.cumulant([[1, 2], [np.nan, 1]], 2), "Row 1 of x"),
        (lambda: moments.cumulant(["a"], 2), "real numbers"),
        (lambda: moments.cumulant(POINTS, 2, weights=[1, -1, 1]), "none negative"),
        (lambda: moments.cumulant(POINTS, 2, directions=[[1, 2, 3]]), "needs 2 numbers"),
        (lambda: moments.k_statistic(POINTS, 4), "at least 4 rows"),
        (lambda: moments.k_statistic(range(9), 5), "up to order 4"),
        (lambda: moments.moments_to_cumulants([[0, 0], [1, 1]]), r"shape \(2, 2\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
