import copy

import numpy as np
import pytest
import torch
from auditing.simulated import embedded
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    RandomSampler,
    SubsetRandomSampler,
    TensorDataset,
)

from shortcutlab._core.errors import InputError
from shortcutlab.auditing.audit import audit
from shortcutlab.auditing.repair import repair

Y, ATTRIBUTE, X = (torch.tensor(values) for values in embedded(rows=600).values())
X = X.float()


def leaning_model(outputs=2, *after, bias=True):
    model = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, outputs, bias=bias), *after)
    for parameter in model[2].parameters():
        nn.init.zeros_(parameter)
    nn.init.ones_(model[2].weight[min(outputs - 1, 1), :2])
    return model


def predicted(model):
    output = model.eval()(X)
    return (output[:, 0] > 0.5 if output.shape[1] == 1 else output.argmax(dim=1)).long().numpy()


FORMS = {
    "dataset": (TensorDataset(X, Y, ATTRIBUTE), {}),
    "shuffled loader": (
        DataLoader(TensorDataset(X, Y), 77, shuffle=True, drop_last=True),
        {"attribute": ATTRIBUTE},
    ),
    "shuffled batch sampler": (
        DataLoader(TensorDataset(X, Y), batch_sampler=BatchSampler(RandomSampler(X), 77, True)),
        {"attribute": ATTRIBUTE},
    ),
    "own batches": (
        DataLoader(TensorDataset(X, Y), batch_sampler=np.arange(600).reshape(-1, 6).T.tolist()),
        {"attribute": ATTRIBUTE},
    ),
    "own sampler": (
        DataLoader(TensorDataset(X, Y), 77, sampler=DistributedSampler(X, 1, 0)),
        {"attribute": ATTRIBUTE},
    ),
    "lists": (X.tolist(), {"y": Y, "attribute": ATTRIBUTE}),
    "mappings with an image": ([{"image": x} for x in X], {"y": Y, "attribute": ATTRIBUTE}),
    "tensor": (X, {"y": Y, "attribute": ATTRIBUTE}),
    "array": (X.double().numpy(), {"y": Y, "attribute": ATTRIBUTE}),
    "batches": (list(DataLoader(TensorDataset(X, Y, ATTRIBUTE), 100)), {}),
    "mappings": (
        [{"x": x, "label": y, "attribute": a} for x, y, a in zip(X, Y, ATTRIBUTE, strict=True)],
        {},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_data_gives_the_audit_of_the_arrays_and_disturbs_nothing(form):
    model, (data, extra) = leaning_model(), FORMS[form]
    weights, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    found = audit(model, data, **extra)
    assert model.training
    assert torch.equal(torch.get_rng_state(), random)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    expected = audit(y=Y, attribute=ATTRIBUTE, predictions=predicted(model))
    assert found.groups.equals(expected.groups)
    assert found.verdict == "relies_repairable"


def test_a_loader_keeps_its_subset():
    loader = DataLoader(TensorDataset(X, Y, ATTRIBUTE), 50, sampler=SubsetRandomSampler(range(200)))
    assert audit(leaning_model(), loader).rows == 200


@pytest.mark.parametrize(
    "model",
    [
        leaning_model(),
        leaning_model(2, nn.LogSoftmax(dim=1), bias=False),
        leaning_model(1, nn.Sigmoid()),
        leaning_model(5),
    ],
)
def test_the_repair_goes_into_a_copy_of_the_model(model):
    before = predicted(model)
    fix = repair(model, TensorDataset(X, Y, ATTRIBUTE))
    doubts = ["missing_classes"] if model[2].out_features > 2 else []
    assert (fix.baseline, fix.helped, fix.doubts) == ("model", not doubts, doubts)
    assert fix.before["accuracy"] == np.mean(before == Y.numpy())
    assert_array_equal(predicted(fix.apply(model)), fix.predict(model[0](X)))
    assert_array_equal(predicted(model), before)


def test_named_classes_keep_their_outputs():
    model, names = leaning_model().eval(), np.array(["zebra", "ant"])
    fix = repair(model, X, y=names[Y], attribute=ATTRIBUTE, classes=names)
    assert fix.before["accuracy"] > 0.85
    assert_array_equal(names[predicted(fix.apply(model))], fix.predict(model[0](X)))


def test_a_repair_of_arrays_goes_into_a_model_too():
    fix = repair(y=Y, attribute=ATTRIBUTE, embeddings=X)
    assert_allclose(fix.apply(nn.Linear(8, 2))(X).detach(), fix.logits(X), atol=1e-5)
    with pytest.raises(InputError, match="reads 8 units"):
        fix.apply(nn.Linear(9, 2))


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((Y, ATTRIBUTE), {}, "give arrays by name"),
        ((leaning_model(),), {}, "needs data"),
        ((leaning_model(), X), {}, "y is missing"),
        ((leaning_model(), []), {}, "no rows"),
        ((leaning_model(), TensorDataset(X, Y, Y, Y)), {}, "4 parts"),
        ((leaning_model(), X), {"embeddings": X}, "not both"),
        ((leaning_model(), X), {"head": "fc"}, "no submodule"),
        (
            (nn.Sequential(nn.Linear(8, 3), nn.Linear(3, 2)), X),
            {"y": Y, "head": "0"},
            "not those of",
        ),
    ],
)
def test_bad_input_names_the_cause(arguments, options, cause):
    with pytest.raises(InputError, match=cause):
        repair(*arguments, **options)


def test_inputs_of_the_wrong_width_are_named():
    with pytest.raises(InputError, match=r"cannot take a batch of shape \(128, 7\)"):
        audit(leaning_model(), X[:, :7], y=Y, attribute=ATTRIBUTE)


def test_a_last_batch_of_one_row_is_named_where_the_model_cannot_normalise_it():
    model = nn.Sequential(nn.BatchNorm1d(8, track_running_stats=False), nn.Linear(8, 2))
    with pytest.raises(InputError, match=r"batch of one row\. The last batch"):
        audit(model, X[:129], y=Y[:129], attribute=ATTRIBUTE[:129])


def test_one_column_of_scores_does_not_settle_the_order_of_two_outputs():
    names, model = np.array(["ant", "zebra"]), nn.Linear(8, 2)
    scores = -X[:, :2].sum(dim=1)
    fix = repair(y=names[Y], attribute=ATTRIBUTE, embeddings=X, scores=scores, classes=names[::-1])
    with pytest.raises(InputError, match="which of the model's outputs"):
        fix.apply(model)
    assert_array_equal(names[predicted(fix.apply(model, classes=names))], fix.predict(X))
