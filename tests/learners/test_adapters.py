"""A model of another library needs only an adapter and its line in the table."""

import copy
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from auditing.simulated import embedded
from numpy.testing import assert_array_equal

import shortcutlab as sl
from shortcutlab.learners import adapters
from shortcutlab.learners.base import Outputs
from shortcutlab.stats.linear import Head

Y, PLACE, X = embedded(rows=400).values()


class Linear:
    def __init__(self):
        self.head = Head(X[:2] * 0, X[:2, 0] * 0)
        self.head.weight[1, :2] = 1


class LinearAdapter:
    library, head_name, fork_rng = "numpy", "head", nullcontext
    classes, takes_bias = None, True

    def __init__(self, model, *, head):
        self.model = model

    def outputs(self, x):
        return Outputs(self.model.head.logits(x), x)

    def head(self):
        return self.model.head

    def run(self, data, y, attribute, *, repeatable):
        return adapters.ModelPass(self.outputs(data), y, attribute, lambda: self.outputs(data))

    def copy(self):
        return copy.deepcopy(self)

    def replace_head(self, head):
        self.model.head = head


@pytest.fixture
def model(monkeypatch):
    library = SimpleNamespace(Linear=Linear, Adapter=LinearAdapter)
    monkeypatch.setitem(sys.modules, "other_library", library)
    monkeypatch.setitem(adapters._ADAPTERS, ("other_library", "Linear"), "other_library:Adapter")
    return Linear()


def test_it_is_audited_as_its_arrays_are(model):
    expected = sl.audit(y=Y, attribute=PLACE, predictions=model.head.logits(X), embeddings=X)
    assert sl.audit(model, X, y=Y, attribute=PLACE).to_dict() == expected.to_dict()


def test_a_copy_of_it_is_repaired(model):
    fix = sl.repair(model, X, y=Y, attribute=PLACE)
    assert_array_equal(fix.apply(model).head.weight, fix.weight)
    assert_array_equal(model.head.weight, Linear().head.weight)


def test_it_is_tracked(model):
    tracker = sl.Tracker(model, X, y=Y, attribute=PLACE, every=1)
    model.head.weight[:] *= -1
    tracker.step()
    before, after = tracker.finish().history["core_correlation"]
    assert before > 0.1
    assert after == pytest.approx(-before)
