import numpy as np
import pytest
from numpy.testing import assert_allclose

from shortcutlab import theory
from shortcutlab._core.errors import InputError

PLUS = np.array([[3, 0.5], [0, 1.5], [0, -0.5], [1, 0.5], [2, 2.5], [0, -1.5]])
X, Y = np.vstack([PLUS, -PLUS]), np.repeat([1, -1], 6)

# By enumeration, at w = (0.2, −0.1): orders 0 to 3, then the exact gradient.
GRADIENTS = {
    "tanh": [
        [-1.414213562373, -0.7071067811865],
        [-1.064213562373, -0.6654401145199],
        [-0.9493087104303, -0.6398074937019],
        [-1.005892043764, -0.649043604813],
        [-1.009422977336, -0.6496831608305],
    ],
    "logistic": [
        [-0.3535533905933, -0.1767766952966],
        [-0.3316783905933, -0.17417252863],
        [-0.3244968373468, -0.1725704898288],
        [-0.3253809519302, -0.172714804065],
        [-0.3255196656321, -0.1727387037308],
    ],
}


@pytest.mark.parametrize("activation", GRADIENTS)
@pytest.mark.parametrize("y", [Y, Y > 0])
def test_gradients_are_the_enumerated_ones(activation, y):
    found = [
        theory.perceptron_gradient([0.2, -0.1], X, y, activation=activation, order=order)
        for order in (0, 1, 2, 3, None)
    ]
    assert_allclose(found, GRADIENTS[activation], atol=1e-10)


def test_order_zero_grows_along_the_difference_of_the_means():
    flow = theory.perceptron_flow(X, Y, [0, 1, 1e9], order=0, start=[1, 1])
    assert_allclose(flow.w, 1 + np.outer(flow.times, [2, 1]) / 2**0.5)
    assert flow.diverged_at is None


def test_on_gaussian_classes_the_exact_flow_stops_at_the_discriminant():
    data = theory.Rectangles()
    nodes, masses = np.polynomial.hermite_e.hermegauss(120)
    grid = np.indices((120, 120)).reshape(2, -1).T
    plus = data.centre + nodes[grid] * data.half_widths / 3**0.5
    x, y = np.vstack([plus, -plus]), np.repeat([1, -1], len(plus))
    weights = np.tile(masses[grid].prod(axis=1), 2)
    assert_allclose(
        data.angle(theory.perceptron_flow(x, y, 1e5, weights=weights).w), 6.483, atol=0.01
    )
    found = theory.reference_classifiers(x, y, weights=weights)
    assert_allclose(found["corrected"], found["discriminant"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.perceptron_gradient([1], X, Y), r"shape \(2,\)"),
        (lambda: theory.perceptron_gradient([1, 1], X, Y + 1), "two classes"),
        (lambda: theory.perceptron_flow(X, Y, [2, 1]), "rising"),
        (lambda: theory.reference_classifiers(PLUS, Y[:6]), "both classes"),
        (lambda: theory.reference_classifiers([*PLUS, *PLUS], Y), "do not differ"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
