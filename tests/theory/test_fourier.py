import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from shortcutlab import InputError
from shortcutlab.tasks import majority, staircase
from shortcutlab.theory import cube, walsh_hadamard


@given(st.integers(1, 6), st.integers(0, 99))
def test_the_transform_is_the_mean_product_with_each_character(inputs, seed):
    x, values = cube(inputs), np.random.default_rng(seed).normal(size=2**inputs)
    expected = [np.mean(values * x[:, members > 0].prod(axis=1)) for members in x]
    assert_allclose(walsh_hadamard(values), expected, atol=1e-12)


def test_known_coefficients():
    prefixes = 2 ** np.arange(1, 8) - 1
    assert_allclose(walsh_hadamard(staircase(7)(cube(7)))[prefixes], 0.3125)
    assert_allclose(
        walsh_hadamard(majority(5)(cube(5)))[prefixes[:5]], [0.375, 0, -0.125, 0, 0.375]
    )


def test_values_must_fill_a_cube():
    with pytest.raises(InputError, match="2ⁿ values"):
        walsh_hadamard([1, 2, 3])
