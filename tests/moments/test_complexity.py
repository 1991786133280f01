import numpy as np
import pytest

from shortcutlab._core.errors import InputError
from shortcutlab.moments import complexity_profile

SIGNS = np.random.default_rng(0).choice([-1, 1], size=(800, 6))


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_parity_has_the_order_of_its_degree(degree):
    found = complexity_profile(SIGNS, SIGNS[:, :degree].prod(axis=1)).label
    levels = [found.means, found.covariances, found.beyond]
    assert found.order == degree
    assert min(levels[degree - 1 :]) > 0.99
    assert all(level < 0.5 + 2 * found.margin for level in levels[: degree - 1])


def test_a_shortcut_does_not_lend_the_label_its_low_order():
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], size=(3000, 3))
    y = x[:, 0] * x[:, 1]
    x[:, 2] = np.where(rng.random(3000) < 0.9, y, -y)
    assert complexity_profile(x[:400], y[:400]).label.means > 0.8
    profile = complexity_profile(x, y, np.where(x[:, 2] > 0, "land", "water"))
    assert profile.label.means < 0.65
    assert (profile.label.order, profile.attribute.order, profile.simpler_shortcut) == (2, 1, True)


def test_wide_noise_is_not_predictable_however_well_it_is_memorised():
    rng = np.random.default_rng(0)
    profile = complexity_profile(rng.normal(size=(240, 12, 12)), np.arange(240) % 3)
    assert not profile.label.predictable
    assert (profile.label.chance, profile.label.order, profile.attribute) == (1 / 3, 3, None)


def test_the_held_out_rows_are_the_ones_scored():
    held_out = np.arange(800) >= 600
    y = np.where(held_out, -SIGNS[:, 0], SIGNS[:, 0])
    assert complexity_profile(SIGNS, y, held_out=held_out).label.means == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attribute": SIGNS[:, 0]}, "one has 0"),
        ({"attribute": np.zeros(800)}, "attribute has only one value"),
        ({"held_out": [1, 2]}, "must be a mask"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        complexity_profile(SIGNS, SIGNS[:, 0], **options)


def test_a_large_offset_hides_nothing():
    assert complexity_profile(SIGNS[:80] + 1e9, SIGNS[:80, 0]).label.means == 1
