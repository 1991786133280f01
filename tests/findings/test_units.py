import numpy as np
import pytest

import shortcutlab as sl
from shortcutlab.findings import units
from shortcutlab.tasks import Examples


@pytest.mark.parametrize(("mixing", "shared"), [(0, 0), (1, 1)])
def test_units_are_shared_only_if_they_mix_the_features(mixing, shared):
    signs = {"task.core": "parity:1", "task.spurious": "parity:1", "task.noise": 0}
    run = sl.run("parity", settings={**signs, "model.width": 2, "training.steps": 1})
    run.weights["hidden.0.weight"] = np.array([[1, mixing], [-mixing, 1]], np.float32)
    run.weights["hidden.0.bias"] = np.full(2, 5, np.float32)
    reading = units.shared_units(run, units.PRINTED["domino"])
    assert reading["sparse_share"] == shared
    assert reading["chance_share"] == pytest.approx(1 if mixing else 1 / 3)


@pytest.mark.parametrize("mixing", [0, 1])
def test_the_largest_weights_overlap_and_matter_only_if_units_mix_the_features(mixing):
    rng = np.random.default_rng(0)
    y, attribute = rng.integers(2, size=(2, 1000))
    signs = 2.0 * np.column_stack([y, attribute]) - 1
    embeddings = 0.1 * rng.normal(size=(1000, 200))
    embeddings[:, :4] += np.tile(signs @ [[1, mixing], [-mixing, 1]], 2)
    embeddings[:, 4:8] += (1 - mixing) * np.tile(signs, 2)
    rows = np.arange(1000)
    held = Examples(embeddings, y, attribute)
    found = units.largest_weights(embeddings, held, rows[:500], rows[500:], units.PRINTED["domino"])
    assert found["shared_share_half"] == mixing
    assert (found["shared_share"] > 0.3) == mixing
    assert (found["core_cost"] > 0.3) == (found["spurious_cost"] > 0.3) == mixing


def test_the_papers_own_overlap_is_near_that_of_chance():
    paper = units.PRINTED["waterbirds"]
    assert paper.shared_share == 6 / 201
    assert paper.share_by_chance == pytest.approx(4.75 / 202.25, rel=0.01)


def test_units_that_never_vary_are_no_part_of_the_overlap_by_chance():
    rng = np.random.default_rng(0)
    y, attribute = rng.integers(2, size=(2, 1000))
    embeddings = np.column_stack([y, attribute, np.zeros((1000, 8))])
    found = units.sparse_heads(embeddings, Examples(embeddings, y, attribute), 0)
    assert found == {"sparse_share": 0, "chance_share": pytest.approx(1 / 3)}
