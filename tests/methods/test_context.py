"""A user's own method, with the slips that people make in one."""

import numpy as np
import pytest

import shortcutlab as sl
from shortcutlab.methods import Method

TINY = {"training.steps": 10, "probes.count": 1, "probes.include": [], "task.samples": 50}


def method_that(prepare, labels="none"):
    class Own(Method):
        @property
        def labels_for_fitting(self):
            return labels

        def fit(self, context):
            prepare(context)
            return context.train(context.new_learner())

    return Own()


def test_any_note_reaches_the_folder_and_the_report(tmp_path):
    notes = {"rows": np.int64(7), "shares": np.ones(2, np.float32), "seen": {3}}
    method = method_that(lambda context: context.notes.update(notes))
    run = sl.run("parity", method=method, settings=TINY, out="run")
    assert run.method["notes"] == {"rows": 7, "shares": [1, 1], "seen": "{3}"}
    assert sl.load_run("run").method == run.method
    assert "rows = 7" in (tmp_path / "run/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (
            method_that(lambda context: context.record_minority(np.arange(50))),
            "a bool for each of 50",
        ),
        (method_that(lambda context: context.record_minority([True])), "a bool for each of 50"),
        (
            method_that(lambda context: context.train(context.new_learner(), steps=2.5)),
            "whole number",
        ),
        (method_that(lambda context: None, labels="train"), "Did you mean 'training'"),
    ],
)
def test_a_slip_is_named(method, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.run("parity", method=method, settings=TINY)


def test_a_first_stage_that_blows_up_on_its_last_update_has_diverged():
    run = sl.run("parity", method="spare", settings=TINY | {"training.learning_rate": 1e30})
    assert (run.status, run.steps) == ("diverged", 1)


def test_a_class_missing_from_training_is_not_taken_for_divergence():
    run = sl.run("parity", method="llr-training", settings=TINY | {"task.samples": 1})
    assert (run.status, run.final["mean_group_accuracy"]) == ("done", 0.5)
