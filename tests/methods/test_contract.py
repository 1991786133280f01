"""What every method must do, whatever it is for."""

import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shortcutlab as sl
from shortcutlab._core.folders import ResultFolder
from shortcutlab.methods.registry import METHODS, ON_EVERY_BACKEND
from shortcutlab.runs.loading import read_config
from shortcutlab.runs.runner import Runner
from shortcutlab.runs.store import FORMAT
from shortcutlab.tasks import BooleanTask, Examples

STEPS = 1500
SMALL = {"training.steps": STEPS, "model.width": 24, "probes.count": 2, "probes.include": []}
TASK = {"core": "parity:3", "spurious": "parity:1", "noise": 2, "strength": 0.9}
PLAIN = [
    "erm",
    "class-balance",
    "llr-training",
    "xrm",
    "sufficient-inputs",
    "group-free",
    "spectral-decoupling",
]
NEEDS = dict.fromkeys(METHODS, ("none", "validation")) | dict.fromkeys(PLAIN, ("none", "none"))
NEEDS |= dict.fromkeys(["group-balance", "group-dro", "irm"], ("training", "validation"))
NEEDS |= dict.fromkeys(["llr", "dfr"], ("validation", "validation"))

pytestmark = pytest.mark.parametrize("name", METHODS)


@pytest.fixture(autouse=True)
def _backend(name):
    if name not in ON_EVERY_BACKEND:
        pytest.importorskip("torch")


def steps_of(name):
    """Fewer steps for the methods whose loss is in Python."""
    return STEPS // 10 if name in ("spectral-decoupling", "irm", "cnc") else STEPS


class Scrambled(BooleanTask):
    """The same task, with noise for the parts named: a method that reads them ends elsewhere."""

    def __init__(self, *parts):
        super().__init__(**TASK, samples=800)
        self._parts = parts
        if "training" in parts:
            self.train = self._scramble(self.train)
        if "evaluation" in parts:
            self.evaluation = Examples(-self.evaluation.x, *self._noise(2, len(self.evaluation)))

    def validation(self, *, balanced=False):
        rows = super().validation(balanced=balanced and "validation" not in self._parts)
        rows = rows.take(slice(400))
        return self._scramble(rows) if "validation" in self._parts else rows

    def _scramble(self, rows):
        return Examples(rows.x, rows.y, self._noise(len(rows)))

    def _noise(self, *shape):
        return np.random.default_rng(0).integers(2, size=shape)


def runner(name, task, **changes):
    settings = {"method.name": name, "task.kind": "object", "training.optimizer": "sgd"}
    settings["training.steps"] = steps_of(name)
    return Runner(read_config({}).changed(SMALL | settings | changes).check(), task=task)


def assert_same_weights(run, expected):
    for key, array in expected.weights.items():
        assert_array_equal(run.weights[key], array)


def test_it_uses_only_the_labels_that_it_records_and_never_the_test_data(name):
    run = runner(name, Scrambled()).in_memory()
    fitting, selection = NEEDS[name]
    assert (run.status, run.backend, run.steps) == (
        "done",
        "compiled" if name in ON_EVERY_BACKEND else "torch",
        steps_of(name),
    )
    assert run.method["labels_for_fitting"] == fitting
    assert run.method["labels_for_selection"] == selection
    unread = ["evaluation"]
    unread += ["training"] * (fitting != "training") + ["validation"] * (selection == "none")
    assert_same_weights(runner(name, Scrambled(*unread)).in_memory(), run)


def test_its_last_row_is_of_the_network_that_it_returns(name):
    task = Scrambled()
    run = runner(name, task).in_memory()
    w1, b1, w2, b2 = run.weights.values()
    predicted = (np.maximum(task.evaluation.x @ w1.T + b1, 0) @ w2.T + b2).argmax(axis=1)
    assert run.final["step"] == steps_of(name)
    assert run.final["mean_group_accuracy"] == pytest.approx(
        np.mean(predicted == task.evaluation.y)
    )


def test_it_resumes_in_any_stage_bit_for_bit(name, tmp_path, at_steps):
    rates = {"training.schedule": "cosine", "training.warmup": 60}
    stops = [steps_of(name) * share // 30 for share in (1, 4, 20)]
    changes = {"probes.count": 23, "probes.spacing": "even", **rates}

    def interrupt(step):
        if stops and step > stops[0]:
            stops.pop(0)
            signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt), at_steps(interrupt):
            runner(name, Scrambled(), **changes).in_folder(ResultFolder(tmp_path, FORMAT))
    signal.signal(signal.SIGINT, usual)
    resumed = runner(name, Scrambled(), **changes).in_folder(ResultFolder(tmp_path, FORMAT))
    unbroken = runner(name, Scrambled(), **rates).in_memory()
    assert_same_weights(resumed, unbroken)
    assert resumed.method == unbroken.method


def test_it_runs_online(name, monkeypatch):
    monkeypatch.setattr("shortcutlab.methods.context.ONLINE_ROWS", 2000)
    run = sl.run(
        {"task": TASK}, settings=SMALL | {"method.name": name, "training.steps": steps_of(name)}
    )
    assert (run.status, run.steps) == ("done", steps_of(name))


def test_it_runs_on_images_of_three_classes(name):
    pytest.importorskip("torch")
    task = {"kind": "coloured", "strength": 0.8, "core": {"data": "digits", "classes": [3, 5, 8]}}
    settings = {"training.steps": 60, "training.learning_rate": 0.003, "training.batch_size": 32}
    settings |= {"model.kind": "mlp", "method.name": name, "training.backend": "torch"}
    settings |= {"method.first_stage": 0.9} if name == "xrm" else {}
    run = sl.run({"task": task}, settings=SMALL | settings)
    assert (run.status, run.backend, run.steps) == ("done", "torch", 60)


def test_it_reports_divergence(name):
    assert (
        runner(name, Scrambled(), **{"training.learning_rate": 1e6}).in_memory().status
        == "diverged"
    )


def test_it_refuses_a_setting_that_it_would_ignore(name):
    with pytest.raises(sl.InputError, match=r"method\.patience is not a setting"):
        runner(name, Scrambled(), **{"method.patience": 3})
