import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import shortcutlab as sl
from shortcutlab.moments import inputs
from shortcutlab.moments.clones import CLONE_KINDS
from shortcutlab.moments.grafts import GRAFT_KINDS
from shortcutlab.probes import CloneProbe, GraftProbe, statistics

# The classes differ in the mean of column 0, and in the correlation of columns 1 and 2.
_rng = np.random.default_rng(0)
Y = (np.arange(600) % 3 == 0).astype(int)
_shared = _rng.uniform(-1, 1, 600)
X = np.stack([4 * Y + _rng.random(600), _shared, (2 * Y - 1) * _shared], axis=1).astype("f4")


class Rule(torch.nn.Module):
    def __init__(self, feature):
        super().__init__()
        self.feature, self.head = feature, torch.nn.Linear(1, 1)
        self.head.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.zeros(1)})

    def forward(self, x):
        return self.head(self.feature(x)[:, None])


BY_MEAN, BY_COVARIANCE = Rule(lambda x: x[:, 0] - 2.5), Rule(lambda x: x[:, 1] * x[:, 2])


def make(kind, **options):
    if kind in CLONE_KINDS:
        return CloneProbe(X[:400], Y[:400], kind=kind, **options)
    return GraftProbe(X[:400], Y[:400], test=(X[400:], Y[400:]), kind=kind, **options)


@pytest.mark.parametrize("kind", [*CLONE_KINDS, *GRAFT_KINDS])
def test_a_probe_tells_which_statistics_a_rule_reads(kind):
    probe, name = make(kind), f"{kind.replace('-', '_')}_accuracy"
    assert probe(BY_MEAN)[name] > 0.95
    if "gaussian" in kind:
        assert probe(BY_COVARIANCE)[name] > 0.9
    elif kind in CLONE_KINDS:
        assert_allclose(probe(BY_COVARIANCE)[name], 0.5, atol=0.05)
    else:  # The rows keep their own class's correlation.
        assert probe(BY_COVARIANCE)[name] < 0.2


def test_every_class_weighs_the_same():
    probe = make("quantile")
    assert np.bincount(probe.y).tolist() == [66, 134]
    assert probe(Rule(lambda x: x[:, 0] * 0 + 1)) == {"quantile_accuracy": 0.5}


def test_grafts_of_every_kind_share_their_rows_and_never_keep_the_class():
    x, y = np.random.default_rng(0).random((50, 2)), np.arange(50) % 5
    first, *others = (GraftProbe(x, y, test=(x, y), kind=kind, rows=15) for kind in GRAFT_KINDS)
    assert (first.y != y[first.origins]).all()
    assert np.bincount(first.y).tolist() == [3] * 5
    for other in others:
        assert_array_equal([other.y, other.origins], [first.y, first.origins])


def test_a_transport_of_many_wide_rows_is_fitted_on_as_many_as_its_limit_allows(monkeypatch):
    monkeypatch.setattr(inputs, "MAX_ENTRIES", 20**2)
    monkeypatch.setattr(statistics, "_WIDEST_MAP", 20)
    y = np.arange(100) % 2
    x = np.random.default_rng(0).random((100, 30)) + 5 * y[:, None]
    probe = GraftProbe(x, y, test=(x, y), kind="gaussian-transport")
    assert_allclose(probe.x.mean(axis=1), 0.5 + 5 * probe.y, atol=0.4)


def test_bytes_are_scaled_as_the_network_takes_them():
    x = np.random.default_rng(0).integers(256, size=(20, 1, 4, 4), dtype=np.uint8)
    probe = CloneProbe(torch.from_numpy(x), torch.arange(20) % 2, kind="maximum-entropy")
    assert probe.x.shape == (2000, 1, 4, 4)
    assert_allclose([probe.x.min(), probe.x.max()], [0, 1], atol=0.01)


def test_they_run_in_a_tracker():
    probes = [make("gaussian"), make("mean-shift")]
    attribute = np.arange(600) % 2
    tracker = sl.Tracker(
        BY_COVARIANCE, torch.from_numpy(X), y=Y, attribute=attribute, probes=probes
    )
    final = tracker.finish().final
    assert final.items() >= (probes[0](BY_COVARIANCE) | probes[1](BY_COVARIANCE)).items()


def test_a_run_does_not_take_one_probes_results_for_anothers():
    task, brief = sl.tasks.ArrayTask((X, Y)), {"training.steps": 2}
    sl.run(task=task, settings=brief, probes=[make("gaussian")], out="run")
    with pytest.raises(sl.InputError, match="other settings"):
        sl.run(task=task, settings=brief, probes=[make("gaussian", seed=1)], out="run")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CloneProbe(X, Y.astype(str)), "position of its class"),
        (lambda: CloneProbe(X, Y + 1)(BY_MEAN), "only 2 classes"),
        (lambda: CloneProbe(X, Y)(lambda x: x), "scores a PyTorch module, not a function"),
        (lambda: GraftProbe(X, Y, test=X), "must be a pair"),
        (lambda: GraftProbe(X, Y, test=(X, Y + 1)), "of each tested"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(sl.InputError, match=message):
        call()
