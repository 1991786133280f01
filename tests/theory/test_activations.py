import numpy as np
import pytest
from numpy.polynomial.polynomial import polyval
from numpy.testing import assert_allclose

from shortcutlab import theory
from shortcutlab._core.errors import InputError
from shortcutlab.theory.activations import find_activation

# From symbolic differentiation: the series of σ, of σ' and of σσ'.
EXPECTED = {
    "tanh": [
        [0.0, 1.0, 0.0, -0.3333333333333, 0.0, 0.1333333333333],
        [1.0, 0.0, -1.0, 0.0, 0.6666666666667, 0.0],
        [0.0, 1.0, 0.0, -1.333333333333, 0.0, 1.133333333333],
    ],
    "erf": [
        [0.0, 0.7978845608029, 0.0, -0.1329807601338, 0.0, 0.01994711402007],
        [0.7978845608029, 0.0, -0.3989422804014, 0.0, 0.09973557010036, 0.0],
        [0.0, 0.6366197723676, 0.0, -0.4244131815784, 0.0, 0.1485446135524],
    ],
    "logistic": [
        [0.5, 0.25, 0.0, -0.02083333333333, 0.0, 0.002083333333333],
        [0.25, 0.0, -0.0625, 0.0, 0.01041666666667, 0.0],
        [0.125, 0.0625, -0.03125, -0.02083333333333, 0.005208333333333, 0.004427083333333],
    ],
    "softplus": [
        [0.6931471805599, 0.5, 0.125, 0.0, -0.005208333333333, 0.0],
        [0.5, 0.25, 0.0, -0.02083333333333, 0.0, 0.002083333333333],
        [
            0.34657359028,
            0.42328679514,
            0.1875,
            0.01680943373833,
            -0.01302083333333,
            -0.002462193373833,
        ],
    ],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_coefficients_are_the_symbolic_ones(name):
    found = theory.taylor_coefficients(name, order=5)
    assert_allclose([found.value, found.slope, found.product], EXPECTED[name], atol=1e-10)


@pytest.mark.parametrize("name", [*EXPECTED, "sigmoid", "silu", "gelu", "mish", "linear"])
def test_the_series_sum_to_the_function_and_its_slope(name):
    z, series = np.linspace(-0.8, 0.8, 9), theory.taylor_coefficients(name, order=60)
    value, slope = find_activation(name).at(z)
    assert_allclose(polyval(z, series.value), value, atol=1e-12)
    assert_allclose(polyval(z, series.slope), slope, atol=1e-12)
    assert_allclose(polyval(z, series.product), value * slope, atol=1e-12)


def test_relu_is_refused_with_an_alternative():
    with pytest.raises(InputError, match=r"not smooth.*softplus"):
        theory.taylor_coefficients("relu")
