import logging
import sys
from collections import namedtuple

import pytest
import safetensors.torch
import torch
from auditing.simulated import embedded
from numpy.testing import assert_allclose
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import shortcutlab as sl
from shortcutlab.auditing import models
from shortcutlab.learners.pytorch import adapter

Y, ATTRIBUTE, X = (torch.tensor(values) for values in embedded(rows=200).values())
X = X.float()


class Net(nn.Module):
    """A body and two heads, joined by a function."""

    def __init__(self, join=lambda net, x: net.head(net.body(x))):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.body = nn.Sequential(nn.Linear(8, 6), nn.Tanh())
            self.head, self.other = nn.Linear(6, 2), nn.Linear(6, 2)
        self.join = join

    def forward(self, x):
        return self.join(self, x)


def read(model, data=X, head=None):
    return models.run(model, data, Y, ATTRIBUTE, head)[1].outputs


def compiled(module):
    module = torch.compile(module, backend="eager")
    module(X[:128])  # What is compiled already ignores later hooks.
    return module


def parallel(module):
    """With one device or none it would not split a batch, so it is made to."""

    class Split(nn.DataParallel):
        def forward(self, x):
            return torch.cat([self.module(part) for part in x.chunk(2)])

    return Split(module)


@pytest.fixture
def distributed(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = torch.distributed.FileStore(str(tmp_path / "store"), 1)
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield nn.parallel.DistributedDataParallel
    torch.distributed.destroy_process_group()


@pytest.mark.parametrize("kind", ["compiled", "parallel", "distributed", "nested"])
def test_a_wrapped_model_is_read_and_repaired_as_the_plain_one(kind, request):
    wrap = {"compiled": compiled, "parallel": parallel, "nested": lambda m: compiled(parallel(m))}
    plain = Net()
    with torch.no_grad():
        wrapped = (wrap.get(kind) or request.getfixturevalue(kind))(plain)
    assert_allclose(read(wrapped).embeddings, plain.body(X).detach(), atol=1e-6)
    fix = sl.repair(wrapped, X, y=Y, attribute=ATTRIBUTE)
    assert fix.settings["layer"] == "head"
    for model in (plain, wrapped):
        repaired = fix.apply(model, classes=[0, 1])  # Random weights may be far below chance.
        assert_allclose(repaired(X).detach(), fix.logits(plain.body(X)), atol=1e-4)
    if kind == "parallel":
        assert "forward" not in vars(wrapped)


def test_a_wrapped_part_is_read_too_and_its_full_name_still_serves():
    plain = Net()
    model = nn.Sequential(parallel(plain))
    for head in (None, "0.head", "0.module.head"):
        assert_allclose(read(model, head=head).embeddings, plain.body(X).detach(), atol=1e-6)


def _tokens(net, x):
    return net.body(torch.stack([x, -x, 2 * x], dim=1))


def _two_heads(net, x):
    hidden = net.body(x)
    return net.head(hidden), net.other(-hidden)


@pytest.mark.parametrize(
    ("join", "expected"),
    [
        (_two_heads, lambda net: net.body(X)),
        (lambda net, x: net.head(net.body(x)) / 7 + torch.tensor([0, 3]), lambda net: net.body(X)),
        (lambda net, x: net.head(_tokens(net, x))[:, 1], lambda net: net.body(-X)),
        (lambda net, x: net.head(_tokens(net, x)).mean(1), lambda net: _tokens(net, X).mean(1)),
    ],
)
def test_the_embeddings_are_those_that_give_the_logits(join, expected):
    assert_allclose(read(Net(join)).embeddings, expected(Net()).detach(), atol=1e-6)


@pytest.mark.parametrize(
    ("join", "head", "cause"),
    [
        (lambda net, x: net.head(net.body(x)) + net.other(net.body(-x)), None, "cannot be told"),
        (lambda net, x: net.head(_tokens(net, x)).amax(1), None, "cannot be told"),
        (lambda net, x: net.body(x)[:, :2] ** 2, None, "cannot be told"),
        (lambda net, x: net.head(_tokens(net, x)), None, "one label a row"),
        (lambda net, x: torch.cat([net.head(net.body(p)) for p in x.chunk(2)]), "head", "128 rows"),
    ],
)
def test_a_model_whose_embeddings_cannot_be_told_is_refused(join, head, cause):
    with pytest.raises(sl.InputError, match=cause):
        read(Net(join), head=head)


def test_a_head_that_only_resembles_the_true_one_is_not_taken_for_it():
    def twins(join):
        net = Net(lambda net, x: join(net.head(net.body(x)), net.other(2 * net.body(x))))
        net.other.load_state_dict(net.head.state_dict())
        return net

    second = twins(lambda first, other: (first.div(3).softmax(1), other))
    assert_allclose(read(second).embeddings, second.body(X).detach(), atol=1e-6)
    with pytest.raises(sl.InputError, match="cannot be told"):
        read(twins(lambda first, other: first + other / 2))


def test_an_offset_after_the_head_would_outlast_a_repair_and_is_refused():
    model = Net(lambda net, x: net.head(net.body(x)) + torch.tensor([0, 0.06]))
    with torch.no_grad():
        margins = model.head(model.body(X)).diff()
        model.head.bias[1] -= margins.median()
        assert 0.9 < (model(X).argmax(1) == model.head(model.body(X)).argmax(1)).float().mean() < 1
    with pytest.raises(sl.InputError, match="not those of its layer"):
        sl.repair(model, X, y=Y, attribute=ATTRIBUTE)


def test_a_named_tuple_takes_the_models_precision():
    Pair = namedtuple("Pair", ["left", "right"])
    model = Net(lambda net, x: net.head(net.body(x.left + x.right)))
    data = [(Pair(x.double(), x.double()), 0) for x in X]
    assert_allclose(read(model, data).embeddings, model.body(2 * X).detach(), atol=1e-6)


def test_a_distributed_sampler_is_read_whole():
    data = TensorDataset(X, Y)
    loader = DataLoader(data, 32, sampler=DistributedSampler(data, 4, 1))
    assert_allclose(read(Net(), loader).logits, read(Net()).logits, atol=1e-6)


def test_weights_that_are_tied_and_stored_once_are_replayed():
    saved, fresh = Net(), Net()
    for model in (saved, fresh):
        model.other.weight = model.head.weight
    nn.init.ones_(saved.head.weight[0])
    safetensors.torch.save_model(saved, "weights.safetensors")
    given = {"y": Y, "attribute": ATTRIBUTE}
    run = sl.Tracker.replay(compiled(fresh), X, {0: "weights.safetensors"}, **given)
    assert run.history.equals(sl.Tracker(saved, X, **given).finish().history)


def test_a_users_own_module_called_datasets_is_not_mistaken(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", torch.utils.data)
    assert read(Net(), TensorDataset(X, Y)).logits.shape == (200, 2)


def test_a_long_pass_reports_its_progress(monkeypatch, caplog):
    monkeypatch.setattr(adapter, "_QUIET_SECONDS", 0)
    with caplog.at_level(logging.DEBUG, "shortcutlab.progress"):
        read(Net(), TensorDataset(X, Y))
    assert caplog.messages == ["row 128/200", "row 200/200"]
