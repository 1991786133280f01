import copy
import json
import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from auditing.simulated import embedded
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import shortcutlab as sl
from shortcutlab.runs.summary import summarise

Y, ATTRIBUTE, X = (torch.tensor(values) for values in embedded(rows=400).values())
X = X.float()
ROWS = TensorDataset(X, Y, ATTRIBUTE)


class Jittered(TensorDataset):
    """Draws from every global generator, as augmentations do."""

    def __getitem__(self, row):
        x, *rest = super().__getitem__(row)
        jitter = random.random() + np.random.random() + torch.rand(())  # noqa: NPY002
        return x + jitter / 100, *rest


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("shortcutlab.runs.report.draw_report", lambda *_: None)


def new_model():
    return nn.Sequential(
        nn.Linear(8, 12),
        nn.BatchNorm1d(12),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Dropout(),
        nn.Linear(12, 2),
    )


def leaning():
    model = nn.Linear(8, 2, bias=False)
    model.weight.data = torch.outer(torch.tensor([-1.0, 1]), torch.eye(8)[1])
    return model


def train(*, tracked):
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    torch.manual_seed(0)
    model = new_model()
    model[4].eval()
    generator = torch.Generator().manual_seed(0)
    loader = DataLoader(Jittered(X, Y, ATTRIBUTE), 50, shuffle=True, generator=generator)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    tracker = sl.Tracker(model, loader, every=5) if tracked else None
    for x, y, _ in (batch for _ in range(2) for batch in loader):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        if tracker:
            tracker.step()  # Even between the gradient and its use.
        optimizer.step()
    return model, tracker


def test_training_ends_in_the_same_weights_and_modes():
    (plain, _), (watched, tracker) = train(tracked=False), train(tracked=True)
    history = tracker.finish().history
    torch.testing.assert_close(watched.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert [part.training for part in watched] == [part.training for part in plain]
    assert history["step"].tolist() == [0, 5, 10, 15, 16]
    assert history["loss"].iloc[-1] < history["loss"].iloc[0]


def test_it_returns_plain_numbers_that_agree_with_an_audit():
    model, training = new_model(), {(0, 0): 9, (0, 1): 1, (1, 0): 2, (1, 1): 5}
    metrics = sl.Tracker(model, ROWS, training_groups=training).observe()
    found = sl.audit(model, ROWS, training_groups=training)
    assert json.loads(json.dumps(metrics)) == metrics
    for name in ("core_correlation", "spurious_correlation", "training_weighted_accuracy"):
        assert metrics[name] == pytest.approx(getattr(found, name))
    unweighted = sl.Tracker(model, ROWS).observe()
    assert "training_weighted_accuracy" not in unweighted
    assert unweighted["accuracy"] == pytest.approx(found.accuracy)


def test_it_writes_a_run_folder_with_the_usual_report(cli):
    with sl.Tracker(leaning(), ROWS, out="mine", probes=[lambda _: {"own": 7}]) as tracker:
        assert sl.load_run("mine").status == "running"
        for _ in range(30):
            tracker.step()
    run = sl.load_run("mine")
    assert (run.status, run.final["own"]) == ("done", 7)
    assert run.history["step"].tolist() == [0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 30]
    page = Path(cli("report", "mine", "--json").json["path"]).read_text("utf-8")
    assert "Worst-group accuracy is" in page
    with pytest.raises(sl.InputError, match="already holds"):
        sl.Tracker(leaning(), ROWS, out="mine")
    with pytest.raises(sl.InputError, match="needs an attribute"):
        sl.Tracker(leaning(), TensorDataset(X, Y), out="mine", overwrite=True)
    assert sl.load_run("mine").status == "done"


def test_names_of_any_order_are_paired_and_three_values_are_not():
    names = np.array(["zebra", "ant"])
    options = {"y": names[Y], "classes": names}
    run = sl.Tracker(
        leaning(), X, attribute=np.array(["grass", "hill"])[ATTRIBUTE], **options
    ).finish()
    assert run.final["spurious_correlation"] > 0.95
    assert run.task["attribute_names"] == ["hill", "grass"]
    three = sl.Tracker(leaning(), X, attribute=np.arange(400) % 3, **options).observe()
    assert "spurious_correlation" not in three


def test_batches_that_come_once_are_kept():
    tracker = sl.Tracker(leaning(), iter(DataLoader(ROWS, 64, shuffle=True)))
    assert tracker.step()["spurious_correlation"] > 0.95


def test_a_diverged_model_does_not_stop_the_loop():
    model = leaning()
    tracker = sl.Tracker(model, ROWS)
    model.weight.data[:] = torch.nan
    with pytest.warns(UserWarning, match="not finite"):
        assert tracker.step() == {}
    assert tracker.finish().status == "diverged"
    with pytest.raises(sl.InputError, match="finished"):
        tracker.step()


def test_an_interrupted_loop_keeps_its_history(undrawn):
    def loop():
        with sl.Tracker(leaning(), ROWS, out="mine") as tracker:
            tracker.observe(40)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loop()
    run = sl.load_run("mine")
    assert (run.status, run.history["step"].tolist()) == ("interrupted", [0, 40])


def test_checkpoints_give_the_history_of_the_loop():
    folder, models = Path("saved"), {step: new_model() for step in (2, 10, 30, 100)}
    (folder / "checkpoint-100").mkdir(parents=True)
    weights = {step: model.state_dict() for step, model in models.items()}
    torch.save(weights[2], folder / "resnet50_2.pth")
    torch.save({"epoch": 1, "model_state_dict": weights[10]}, folder / "step10-loss0.35.pt")
    wrapped = {f"module.{name}": value for name, value in weights[30].items()}
    torch.save({"state_dict": wrapped}, folder / "epoch=1-step=30.ckpt")
    safetensors.torch.save_file(weights[100], folder / "checkpoint-100" / "model.safetensors")
    torch.save(weights[2], folder / "best.pt")
    model = new_model()
    before = copy.deepcopy(model.state_dict())
    with pytest.warns(UserWarning, match="Skipped best.pt"):
        run = sl.Tracker.replay(model, ROWS, folder)
    expected = [sl.Tracker(each, ROWS, start=step).observe() for step, each in models.items()]
    assert run.history.to_dict("records") == expected
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no numbered checkpoints"),
        ({"1.pt": nn.Linear(8, 2)}, "never unpickled"),
        ({"1.pt": nn.Linear(9, 2, bias=False).state_dict()}, "does not fit"),
        ({"1.pt": torch.ones(2)}, "no state dict"),
        ({"1.safetensors": {}}, "damaged"),
        ({"a1.pt": {}, "b1.pt": {}}, "both seem to be step 1"),
    ],
)
def test_bad_checkpoints_name_the_cause(files, cause):
    for name, content in files.items():
        torch.save(content, name)
    with pytest.raises(sl.InputError, match=cause):
        sl.Tracker.replay(leaning(), ROWS, ".")


def test_with_probes_it_tracks_plain_labelled_data():
    clones = sl.probes.CloneProbe(X.numpy(), Y.numpy(), kind="gaussian")
    model = leaning()
    run = sl.Tracker(model, TensorDataset(X, Y), probes=[clones], out="plain").finish()
    assert run.final.items() >= clones(model).items()
    assert run.final["accuracy"] == pytest.approx((model(X).argmax(1) == Y).double().mean().item())
    assert not [name for name in run.final if "spurious" in name]
    assert Path("plain/report.html").is_file()


def test_decoders_are_scored_on_other_subjects():
    subject = np.arange(160).repeat(8)
    x = torch.tensor(np.random.default_rng(0).normal(size=(160, 200))[subject]).float()
    given = {"y": subject % 2, "attribute": subject // 2 % 2}
    model = nn.Linear(200, 2)
    assert sl.Tracker(model, x, **given).finish().final["decoded_core"] > 0.9
    apart = sl.Tracker(model, x, **given, subjects=subject).finish()
    assert abs(apart.final["decoded_core"]) < 0.3
    with pytest.warns(UserWarning, match="too few subjects"):
        sl.Tracker(model, x, **given, subjects=subject % 4)


@pytest.mark.parametrize("lean", [0, 0.5])
def test_the_summary_opens_with_a_group_that_the_model_fails(lean, tmp_path):
    model = nn.Linear(8, 2, bias=False)
    model.weight.data = torch.outer(torch.tensor([-1.0, 1]), torch.tensor([1, lean, *[0] * 6]))
    rows = [torch.tensor(values) for values in embedded(strength=0).values()]
    run = sl.Tracker(model, rows[2].float(), y=rows[0], attribute=rows[1], out=tmp_path).finish()
    first, second, *_ = summarise(run)
    worst = f"right on {run.final['worst_group_accuracy']:.0%} of the rows"
    assert (worst in first) == ("partly follow the spurious" in second) == bool(lean)
    assert ("summary warning" in (tmp_path / "report.html").read_text()) == bool(lean)


def test_the_summary_says_when_it_had_to_guess_which_value_goes_with_a_label():
    y, site = np.random.default_rng(0).integers(3, size=(2, 1800))
    x = torch.eye(3)[np.where(np.arange(1800) % 2, y, (site + 1) % 3)]
    model = nn.Linear(3, 3, bias=False)
    model.weight.data = torch.eye(3)

    def summary(**options):
        return " ".join(summarise(sl.Tracker(model, x, y=y, attribute=site, **options).finish()))

    assert "pairs attribute and label as 0 with 0, 1 with 1, 2 with 2" in summary()
    known = {
        (label, value): 8 if label == (value + 1) % 3 else 1 for label, value in np.ndindex(3, 3)
    }
    assert "pairs attribute" not in summary(training_groups=known)
