import numpy as np
import pytest
from numpy.testing import assert_allclose

from shortcutlab._core.errors import InputError
from shortcutlab.theory import Rectangles

DATA = Rectangles()
SOLID = Rectangles(centre=(0.55, 1, -0.6), half_widths=(0.5, 2, 1))


@pytest.mark.parametrize(
    ("name", "angle", "error"),
    [
        ("naive", 61.18920625703, 0.174375),
        ("discriminant", 6.483073692897, 0.004454545454545),
        ("corrected", 3.92897961637, 0.0006351648351648),
        ("oracle", 0, 0),
    ],
)
def test_the_four_classifiers(name, angle, error):
    w = DATA.classifiers()[name]
    assert_allclose([DATA.angle(w), DATA.error(w)], [angle, error], atol=1e-7)


def test_the_exact_flow_turns_towards_the_oracle():
    expected = {
        0.001: 61.17405480693,
        0.1: 59.4538674337,
        1: 44.80628052695,
        3: 29.27326183029,
        10: 15.68418581708,
        86.85216885031: 6.483073692897,  # The discriminant.
        100: 6.152701765573,
        338.7879878724: 3.92897961637,  # The corrected classifier.
        1e3: 2.651308193843,
        1e4: 1.209706028919,
        1e5: 0.6533482889919,
        1e6: 0.4264335584665,
    }
    assert_allclose(DATA.angle(DATA.flow(list(expected)).w), list(expected.values()), atol=1e-6)


@pytest.mark.parametrize(
    ("order", "w"), [(1, [1.734908831165, 0.1971487308139]), (2, [1.039432847593, 0.1181173690448])]
)
def test_low_orders_settle_on_the_discriminant(order, w):
    settled = DATA.flow([1e4], order=order).w[0]
    assert_allclose([*settled, DATA.angle(settled)], [*w, 6.4830736929], atol=1e-6)


def test_order_three_blows_up_and_says_when():
    flow = DATA.flow([1, 2], order=3)
    assert_allclose(flow.diverged_at, 1.24, atol=0.005)
    assert np.isnan(flow.w).all(axis=1).tolist() == [False, True]
    assert np.isnan(DATA.flow([5], order=3).w).all()


def test_in_three_dimensions_the_flow_passes_the_classifiers_in_order():
    w = SOLID.flow(np.geomspace(0.001, 2000, 2000)).w
    cosines = (
        w @ np.transpose(list(SOLID.classifiers().values())) / np.linalg.norm(w, axis=1)[:, None]
    )
    assert (np.diff(cosines.argmax(axis=0)) > 0).all()
    assert_allclose(np.degrees(np.arccos(cosines.max(axis=0)))[1:3], [0.45, 0.10], atol=0.02)


@pytest.mark.parametrize("w", [(1, 1, 1), (0.2, 0, -3), (-1, 1e-12, 2)])
def test_the_exact_error_is_that_of_a_large_sample(w):
    x, y = SOLID.sample(100_000)
    assert_allclose(SOLID.error(w), np.mean(np.sign(x @ w) != y), atol=0.006)


def test_classes_that_overlap_are_refused():
    with pytest.raises(InputError, match="must separate"):
        Rectangles(centre=(0.1, 1))


def test_a_long_series_that_converges_follows_the_exact_flow_and_is_not_called_a_blow_up():
    truncated = DATA.flow([5], activation="erf", order=40)
    assert truncated.diverged_at is None
    assert_allclose(truncated.w, DATA.flow([5], activation="erf").w, rtol=1e-6)
