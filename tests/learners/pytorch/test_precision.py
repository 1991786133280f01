import numpy as np
import pytest
import torch

import shortcutlab as sl
from shortcutlab.learners.choose import make_learner
from shortcutlab.runs.specification import Experiment
from shortcutlab.tasks.batches import default_sampler


def learner_and_feed(precision, optimizer="adam", model="cnn", module=None, size=16, **training):
    training = {"steps": 9, "optimizer": optimizer, "precision": precision, **training}
    task = {"kind": "labelled", "data": "digits", "classes": [0, 1], "size": size}
    found = Experiment.parse({"task": task, "model": {"kind": model}, "training": training})
    task = found.task.build(0)
    learner = make_learner(task, found.model, found.training, seed=0, module=module)
    return learner, default_sampler(task, seed=0)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_half_precision_learns_the_same_but_for_rounding(optimizer):
    found = []
    for precision in ("float32", "bfloat16"):
        learner, feed = learner_and_feed(precision, optimizer)
        before = learner.outputs(feed.batch(0, 64).x).logits
        learner.advance(feed.batch(0, 8 * 64))
        logits, embeddings = learner.outputs(feed.batch(0, 64).x)
        assert logits.dtype == embeddings.dtype == np.float32
        assert all(each.dtype == np.float32 for each in learner.weights().values())
        found.append(logits - before)
    assert 0 < np.linalg.norm(found[0] - found[1]) < 0.15 * np.linalg.norm(found[0])


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_half_precision_resumes_exactly(optimizer):
    (first, feed), (second, _) = (learner_and_feed("bfloat16", optimizer) for _ in range(2))
    first.advance(feed.batch(0, 3 * 64))
    state = first.state()
    assert all(each.flags.c_contiguous for each in state.values())
    second.restore(state)
    for learner in (first, second):
        learner.advance(feed.batch(3 * 64, 3 * 64))
    np.testing.assert_equal(first.weights(), second.weights())


def test_a_users_module_keeps_its_layout():
    class Viewing(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.body = torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3), torch.nn.Conv2d(4, 4, 3))
            self.head = torch.nn.Linear(4 * 12 * 12, 2)

        def forward(self, x):
            return self.head(self.body(x).view(len(x), -1))

    learner, feed = learner_and_feed("bfloat16", model="object", module=Viewing())
    assert learner.advance(feed.batch(0, 64)) == 1


def test_only_pytorch_trains_in_half_precision():
    assert learner_and_feed("bfloat16", model="mlp")[0].backend == "torch"
    with pytest.raises(sl.InputError, match="cannot train in bfloat16"):
        learner_and_feed("bfloat16", model="mlp", backend="compiled")


def test_half_precision_is_refused_where_pytorchs_gradients_are_wrong():
    with pytest.raises(sl.InputError, match="bfloat16 gradients are wrong"):
        learner_and_feed("bfloat16", size=8)


@pytest.mark.parametrize("frozen", [True, False])
def test_frozen_batch_norm_keeps_its_statistics_and_trains_its_weights(frozen):
    nn = torch.nn
    module = nn.Sequential(nn.BatchNorm2d(1), nn.Flatten(), nn.Linear(256, 2))
    learner, feed = learner_and_feed(
        "float32", model="object", module=module, freeze_batch_norm=frozen
    )
    learner.outputs(feed.batch(0, 64).x)
    learner.advance(feed.batch(0, 64))
    assert (learner.weights()["0.running_mean"] == 0) == frozen
    assert learner.weights()["0.weight"] != 1


def test_batch_norm_cannot_be_frozen_where_there_is_none():
    with pytest.raises(sl.InputError, match="no batch normalisation"):
        learner_and_feed("float32", model="mlp", freeze_batch_norm=True)
