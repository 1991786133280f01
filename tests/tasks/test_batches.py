import numpy as np
import pytest
from numpy.testing import assert_array_equal

from shortcutlab.tasks import BooleanTask, Examples
from shortcutlab.tasks.batches import EpochSampler, default_sampler


@pytest.mark.parametrize("samples", [None, 1000, 20_000])
def test_rows_do_not_depend_on_how_they_are_asked_for(samples):
    task = BooleanTask("staircase:6", "parity:2", noise=70, samples=samples)
    whole = default_sampler(task, seed=3).batch(0, 50_000)
    feed = default_sampler(task, seed=3)
    for start, count in [(40_000, 10_000), (0, 1), (16_000, 5000)]:
        part = feed.batch(start, count)
        assert_array_equal(part.x, whole.x[start : start + count])
        assert_array_equal(part.y, whole.y[start : start + count])


def test_each_pass_has_every_row_once_in_a_new_order():
    rows = np.arange(7000)
    passes = EpochSampler(Examples(rows, rows, rows), seed=0).batch(0, 5 * 7000).y.reshape(5, -1)
    assert (np.sort(passes) == rows).all()
    assert len(np.unique(passes, axis=0)) == 5
