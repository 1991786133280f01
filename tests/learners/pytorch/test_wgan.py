import numpy as np
import torch
from numpy.testing import assert_array_equal

from shortcutlab.learners.pytorch.wgan import WGAN


def test_it_learns_a_shape_that_no_gaussian_has():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 500)
    ring = np.stack([np.cos(angle), np.sin(angle)], axis=1)

    def share_in_the_hole(steps):
        drawn = WGAN(ring, steps=steps, seed=0).draw(2000, np.random.default_rng(0))
        return np.mean(np.linalg.norm(drawn, axis=1) < 0.6)

    assert share_in_the_hole(300) < share_in_the_hole(1) - 0.05  # Five standard errors.


def test_it_keeps_shape_and_range_and_leaves_the_global_generator_alone():
    rows = np.random.default_rng(0).uniform(10, 20, (2, 1, 3, 3)).astype("f4")
    rows[:, 0, 0] = 7
    before = torch.get_rng_state()
    first, second = (
        WGAN(rows, steps=3, seed=1).draw(9, np.random.default_rng(0)) for _ in range(2)
    )
    assert torch.equal(before, torch.get_rng_state())
    assert_array_equal(first, second)
    assert first.shape == (9, 1, 3, 3)
    assert ((first >= rows.min(axis=0)) & (first <= rows.max(axis=0))).all()
