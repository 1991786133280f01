import numpy as np
import pytest

import shortcutlab as sl
from shortcutlab.findings import units


@pytest.mark.parametrize(("mixing", "shared"), [(0, 0), (1, 1)])
def test_units_are_shared_only_if_they_mix_the_features(mixing, shared):
    signs = {"task.core": "parity:1", "task.spurious": "parity:1", "task.noise": 0}
    run = sl.run("parity", settings={**signs, "model.width": 2, "training.steps": 1})
    run.weights["hidden.0.weight"] = np.array([[1, mixing], [-mixing, 1]], np.float32)
    run.weights["hidden.0.bias"] = np.full(2, 5, np.float32)
    reading = units.shared_units(run)
    assert reading["shared_share"] == shared
    assert reading["core_cost"] == pytest.approx(shared, abs=0.05)
