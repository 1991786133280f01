"""The validation rows and group labels that a method gets, and the score that a run stores."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shortcutlab as sl
from shortcutlab.methods import Method
from shortcutlab.methods.registry import METHODS
from shortcutlab.runs.loading import read_config
from shortcutlab.sweeps import spaces, tuning
from shortcutlab.tasks import BooleanTask, Examples, TableTask
from shortcutlab.tasks.variants.limited import LimitedTask

TASK = {"core": "parity:3", "spurious": "parity:1", "noise": 2, "samples": 300}
SMALL = {"training.steps": 60, "model.width": 16, "probes.count": 1, "probes.include": []}
FEW = {"task.validation_rows": 600, "task.validation_group_labels": 200}


def run(method="erm", settings=None, **options):
    return sl.run({"task": TASK}, method=method, settings=SMALL | (settings or {}), **options)


def correct(result, rows):
    w1, b1, w2, b2 = result.weights.values()
    return (np.maximum(rows.inputs() @ w1.T + b1, 0) @ w2.T + b2).argmax(axis=1) == rows.y


def test_a_run_stores_the_score_of_the_network_that_it_returns():
    task, plain = BooleanTask(**TASK), run(out="run")
    score = pytest.approx(correct(plain, task.validation()).mean())
    assert plain.validation == {
        "score": score,
        "rule": "accuracy",
        "rows": 10_000,
        "group_labels": 0,
    }
    assert sl.load_run("run").validation_score == plain.validation_score
    robust, rows = run("group-dro"), task.validation(balanced=True)
    groups = 2 * rows.y + rows.attribute
    worst = min(correct(robust, rows)[groups == group].mean() for group in range(4))
    assert robust.validation_score == pytest.approx(worst)
    assert (robust.validation["group_labels"], robust.validation["smallest_group"]) == (
        10_000,
        2500,
    )


@pytest.mark.parametrize("method", ["llr", "dfr"])
def test_a_head_is_not_scored_on_the_rows_that_it_fitted(method):
    rng = np.random.default_rng(0)
    y, attribute, split = *rng.integers(2, size=(2, 300)), ["train", "validation", "test"] * 100
    task = TableTask(rng.normal(size=(300, 200)).astype(np.float32), y, attribute, split=split)
    result = sl.run(task=task, method=method, settings=SMALL | {"model.width": 200})
    assert result.validation_score < 0.6  # The labels are noise, which a head can memorise.


@pytest.mark.parametrize("method", ["dfr", "jtt", "self-ce"])
def test_a_method_reads_no_more_group_labels_than_it_is_given(method, monkeypatch):
    usual = run(method, FEW)
    assert usual.validation["rows"] == 600
    assert 80 < usual.validation["group_labels"] <= 200
    assert usual.validation["smallest_group"] < 20
    sample = LimitedTask._sample

    def scrambled(*arguments):
        rows = sample(*arguments)
        return Examples(rows.x, rows.y, rows.attribute ^ (np.arange(600) >= 200))

    monkeypatch.setattr(LimitedTask, "_sample", scrambled)
    blind = run(method, FEW)
    assert blind.validation == usual.validation
    assert_array_equal(blind.weights["head.weight"], usual.weights["head.weight"])


@pytest.mark.parametrize("rows", [50, 12_000])
def test_the_number_of_validation_rows_changes_no_training(rows):
    limited = run(settings={"task.validation_rows": rows})
    assert limited.validation["rows"] == rows
    assert limited.history.equals(run().history)


def test_more_rows_or_labels_than_there_are_is_refused():
    with pytest.raises(sl.InputError, match="only 600 validation rows"):
        run(settings=FEW | {"task.validation_group_labels": 601})
    task = TableTask(np.eye(40, dtype=np.float32), np.arange(40) % 2, np.arange(40) // 20)
    with pytest.raises(sl.InputError, match="holds out only"):
        sl.run(task=task, settings=SMALL | {"task.validation_rows": 600})


@pytest.mark.parametrize(
    ("method", "rows"),
    [
        *((name, "training") for name in ("group-dro", "group-balance", "irm")),
        *((name, "labelled validation") for name in ("dfr", "llr", "afr", "lff", "self-ce")),
    ],
)
def test_an_empty_group_is_reported(method, rows, caplog):
    result = run(method, {"task.strength": 1.0} | ({} if rows == "training" else FEW))
    (warning,) = result.method["warnings"]
    assert warning.startswith(f"The {rows} rows lack 2 of the 4 groups")
    assert warning in caplog.text
    assert "warnings" not in run(method).method


def test_select_without_a_rule_is_reported():
    class Own(Method):
        def fit(self, context):
            return context.train(context.new_learner(), select=True)

    assert "select=True chose no checkpoint" in run(Own()).method["warnings"][0]
    selected = run(Own(selection="accuracy")).method
    assert "selected_step" in selected["notes"]
    assert "warnings" not in selected | run().method


@pytest.mark.parametrize("name", METHODS)
def test_every_point_of_a_built_in_search_space_is_a_valid_setting(name):
    experiment = read_config({"task": TASK, "method": {"name": name}}).check()
    for settings in spaces.draw(spaces.default_space(experiment), experiment, 32):
        assert tuning.with_settings(experiment, settings).method.name == name


class ForgetsToSelect(Method):
    selection: str = "worst-group"

    def fit(self, context):
        return context.train(context.new_learner())


def test_a_rule_that_chose_nothing_is_warned_of():
    settings = {"training.steps": 50, "probes.count": 1, "probes.include": []}
    forgot = sl.run("finite-parity", settings=settings, method=ForgetsToSelect())
    assert "selected no checkpoint" in forgot.method["warnings"][0]
    selects = sl.run("finite-parity", settings=settings | {"method.selection": "worst-group"})
    assert "warnings" not in selects.method
