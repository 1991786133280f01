"""Each remedy of group-free on a task that needs it, and on tasks that only look as if they did."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shortcutlab as sl
from shortcutlab.learners.choose import make_learner
from shortcutlab.learners.settings import ModelSettings, TrainingSettings
from shortcutlab.methods.group_free.subnetworks import InputSpace
from shortcutlab.runs import legacy
from shortcutlab.runs.loading import read_config
from shortcutlab.runs.runner import Runner
from shortcutlab.runs.store import write_run
from shortcutlab.runs.summary import summarise
from shortcutlab.stats.linear import Head
from shortcutlab.sweeps.summary import actions
from shortcutlab.sweeps.tuning import Search
from shortcutlab.tasks import BooleanTask
from shortcutlab.tasks.batches import Batch

QUIET = {"probes.include": [], "probes.count": 1}
STAIRCASES = {
    "task": {"core": "staircase:9", "spurious": "staircase:7", "noise": 4, "samples": 6000},
    "training": {"steps": 40_000},
}
ROTATED, NOISY = {"task.rotate": True}, {"task.label_noise": 0.05}
REMOVED = "took out directions of the inputs that the label did not need"


def run(experiment, method="group-free", **settings):
    return sl.run(experiment, settings=QUIET | {"method": method} | settings)


def core(result):
    return result.final["core_correlation"]


def assert_same_weights(one, other):
    for name, array in other.weights.items():
        assert_array_equal(one.weights[name], array)


def table(x, y, steps):
    attribute = np.arange(len(y)) % 2
    frame = pd.DataFrame(x).add_prefix("x_").assign(label=y.astype(int), attribute=attribute)
    frame.to_parquet("rows.parquet")
    task = {"kind": "table", "data": "rows.parquet", "features": "x_*"}
    return {"task": task, "training": {"steps": steps}}


@pytest.mark.parametrize("harder", [ROTATED, NOISY])
def test_it_takes_out_a_shortcut_that_has_no_inputs_of_its_own_or_wrong_labels(harder):
    plain, free = run(STAIRCASES, "erm", **harder), run(STAIRCASES, **harder)
    assert free.method["notes"]["remedy"] == REMOVED
    assert core(free) > core(plain) + 0.1
    assert abs(free.final["spurious_correlation"]) < plain.final["spurious_correlation"] / 2
    assert f"It {REMOVED}." in " ".join(summarise(free))


def test_the_stored_weights_are_of_an_ordinary_mlp_on_the_task_s_own_inputs():
    free = run(STAIRCASES, **NOISY)
    assert free.method["notes"]["remedy"] == REMOVED
    weights, rows = free.weights, BooleanTask("staircase:9", "staircase:7", noise=4).sample(20_000)
    hidden = np.maximum(rows.inputs() @ weights["hidden.0.weight"].T + weights["hidden.0.bias"], 0)
    logits = hidden @ weights["head.weight"].T + weights["head.bias"]
    accuracy = np.mean(logits.argmax(axis=1) == rows.y)
    assert accuracy == pytest.approx(free.final["training_weighted_accuracy"], abs=0.01)


def test_it_takes_nothing_out_of_a_network_that_has_learned_little():
    late = {"task.core": "parity:6", "task.strength": 0.5, "task.label_noise": 0.1}
    for seed in (106, 107):  # Their early units fall into two sides by chance.
        free = run("finite-parity", seed=seed, **ROTATED, **late, **{"training.steps": 30_000})
        assert "remedy" not in free.method["notes"]
        assert core(free) > 0.95


@pytest.mark.parametrize("stop", [9_000, 35_000])
def test_it_resumes_among_its_later_networks_bit_for_bit(stop, at_steps):
    def interrupt(*_):
        raise KeyboardInterrupt

    settings = QUIET | ROTATED | {"method": "group-free"}
    whole = sl.run(STAIRCASES, settings=settings)
    with pytest.raises(KeyboardInterrupt), at_steps(lambda step: step >= stop and interrupt()):
        sl.run(STAIRCASES, settings=settings, out="out")
    assert_same_weights(sl.run(STAIRCASES, settings=settings, out="out"), whole)


def test_a_sufficient_set_gives_what_sufficient_inputs_gives():
    brief = {"training.steps": 4000}
    pruned, free = run(STAIRCASES, "sufficient-inputs", **brief), run(STAIRCASES, **brief)
    assert free.method["notes"]["kept_inputs"] == [*range(9)]
    assert_same_weights(free, pruned)
    searched = pruned.method["notes"]["search_steps"]
    assert pruned.method["discarded_steps"] == [[0, searched]]
    assert pruned.first_step("core_correlation", threshold=-1) > searched


@pytest.mark.parametrize("weight", [0.3, 1])
def test_two_real_features_are_both_kept_though_each_has_its_own_units(weight):
    x = np.random.default_rng(0).normal(size=(10_000, 8))
    experiment = table(x, x[:, 0] * x[:, 1] + weight * x[:, 2] * x[:, 3] > 0, steps=8000)
    free = run(experiment)
    assert free.method["notes"]["subnetwork_separation"] > 0.9
    assert "remedy" not in free.method["notes"]
    assert_same_weights(free, run(experiment, "erm"))


def test_wrong_labels_are_not_taken_for_a_minority():
    noisy = {"task.core": "parity:3", "task.strength": 0.5, "task.label_noise": 0.1}
    settings = ROTATED | noisy | {"training.steps": 3000}
    free = run(STAIRCASES, **settings)
    assert free.method["notes"]["fallback"] == "plain training: it found no shortcut"
    assert free.validation["remedied"] is False
    assert_same_weights(free, run(STAIRCASES, "erm", **settings))


def test_with_few_rows_in_many_dimensions_it_imitates_a_repaired_linear_model():
    plain, free = run("gaussian", "erm"), run("gaussian")
    assert "imitated" in free.method["notes"]["remedy"]
    assert 100 <= free.method["notes"]["most_shifted_input"] < 200
    assert free.final["worst_group_accuracy"] > plain.final["worst_group_accuracy"] + 0.2


def test_on_images_it_balances_the_groups_of_an_early_network_s_embeddings():
    pytest.importorskip("torch")
    task = {"kind": "coloured", "core": {"data": "digits", "classes": [3, 8]}, "samples": 4000}
    experiment = {"task": task | {"background": True}, "model": {"width": 16, "depth": 2}}
    plain, free = (
        run(experiment, each, **{"training.steps": 200}) for each in ("erm", "group-free")
    )
    assert free.method["notes"]["remedy"] == "balanced the groups that it found in the embeddings"
    assert free.method["notes"]["jaccard"] > 0.9
    assert core(free) > core(plain) + 0.2


@pytest.mark.parametrize("tail", ["laplace", "student", "normal"])
def test_the_tail_of_a_real_feature_is_no_minority(tail):
    rng = np.random.default_rng(1)
    y, x = rng.integers(2, size=10_000), rng.normal(size=(10_000, 6))
    tails = {"laplace": rng.laplace(size=10_000), "student": rng.standard_t(3, 10_000)}
    x[:, 0] = tails.get(tail, x[:, 0])
    x[:, :2] += np.outer(2 * y - 1, [0.5 if tail == "normal" else 1.5, 0.6])
    assert "remedy" not in run(table(x, y, steps=1000)).method["notes"]


def test_nor_is_a_tail_that_is_spread_over_many_inputs():
    rng = np.random.default_rng(3)  # These rows pass every other check.
    y, x = rng.integers(2, size=10_000), rng.normal(size=(10_000, 64))
    x[:, 0] = rng.laplace(size=10_000)
    x[:, :3] += np.outer(y, [4, 1, 1])
    x = x @ np.linalg.qr(rng.normal(size=(64, 64)))[0]
    assert "remedy" not in run(table(x, y, steps=500)).method["notes"]


def test_a_remedy_that_costs_accuracy_says_so_and_is_scored_by_the_user_s_rule():
    free = run("gaussian", {"name": "group-free", "selection": "worst-group"})
    assert "lowered average validation accuracy" in free.method["warnings"][0]
    assert free.validation["group_labels"] > 0
    assert free.validation["remedied"] is True
    assert free.validation_score == pytest.approx(free.final["worst_group_accuracy"], abs=0.03)


@pytest.mark.parametrize(("remedied", "winner"), [(0, 5), (1, 5), (2, 1), (6, 5)])
def test_tuning_trusts_a_remedy_only_if_enough_trials_found_one(remedied, winner):
    def trial(number):
        kind = {"remedied": number < remedied}
        return SimpleNamespace(number=number, validation_score=number / 10, validation=kind)

    assert Search({}, trials=list(map(trial, range(6)))).best.number == winner


@pytest.mark.parametrize("note", ["remedy", "fallback"])
def test_a_stored_run_that_has_only_its_notes_says_whether_it_was_remedied(note):
    stored = sl.Run(
        name="old", status="done", backend="torch", specification={}, task={}, versions={}
    )
    stored.method = {"name": "group-free", "notes": {note: "something"}}
    stored.validation = {"score": 0.5, "rule": "own"}
    write_run(stored, Path())
    assert sl.load_run(".").validation["remedied"] is (note == "remedy")


def test_a_core_feature_that_comes_after_the_last_look_gets_a_new_head():
    late = {"task.core": "parity:6", "task.spurious": "parity:1", "task.strength": 0.95}
    settings = ROTATED | late | {"task.samples": 20_000, "training.steps": 3000}
    plain, free = run(STAIRCASES, "erm", **settings), run(STAIRCASES, **settings)
    assert free.method["notes"]["remedy"] == "refitted the head on inferred groups"
    assert_array_equal(free.weights["hidden.0.weight"], plain.weights["hidden.0.weight"])
    assert core(free) > core(plain) + 0.2


def test_mapped_inputs_train_alike_in_pytorch():
    pytest.importorskip("torch")
    task, rng = BooleanTask("parity:2", "parity:1", samples=640), np.random.default_rng(0)
    matrix, batch, trained = rng.normal(size=(3, 3)), Batch(task.train.x, task.train.y), []
    for backend in ("compiled", "torch"):
        settings = ModelSettings.parse({}), TrainingSettings(steps=10, backend=backend)
        learner = make_learner(task, *settings, seed=0, input_map=matrix)
        learner.advance(batch)
        trained.append(learner.weights()["hidden.0.weight"])
    assert_allclose(*trained, atol=1e-4)


class Units:
    def __init__(self, first):
        self.first = first

    def hidden_weights(self):
        return [self.first]

    def head(self):
        return Head(np.outer([1, -1], np.ones(len(self.first))), np.zeros(2))


def test_a_split_and_its_projection_do_not_depend_on_how_the_inputs_were_mixed():
    rng = np.random.default_rng(0)
    sources, y = rng.normal(size=(50_000, 7)), rng.integers(2, size=50_000)
    mixing = rng.normal(size=(7, 7))
    reads = rng.normal(size=(40, 7)) * np.repeat(
        [[1, 1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 1, 0, 0]], 20, 0
    )
    space = InputSpace(sources @ mixing, y)
    separation, sides = space.split(Units(reads @ np.linalg.inv(mixing).T))
    assert separation > 0.99
    two = min(sides, key=lambda side: side.shape[1])
    kept = mixing @ space.without(two) @ np.linalg.inv(mixing)
    assert_allclose(kept, np.diag([1, 1, 1, 0, 0, 1, 1]), atol=0.03)
    assert space.split(Units(rng.normal(size=(40, 7)))).separation < 0.5


def test_a_sweep_names_the_column_that_was_balanced_and_shows_what_that_cost():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=6000)
    scanner = np.where(rng.random(6000) < 0.5, y, 1 - y)
    markers = {f"x_marker{j}": y + rng.normal(size=6000) for j in range(3)}
    columns = {"x_scanner": scanner + 0.1 * rng.normal(size=6000), **markers}
    pd.DataFrame({**columns, "label": y, "attribute": scanner}).to_parquet("rows.parquet")
    task = {"kind": "table", "data": "rows.parquet", "features": "x_*"}
    over = {"method": ["erm", "group-free"], "task.strength": [0.5, 0.9]}
    experiment = {"task": task, "training": {"steps": 300}, "sweep": over}
    result = sl.sweep(experiment, settings=QUIET, jobs=1)
    fell_back, balanced = sorted(actions(result), key=len)
    assert (
        fell_back == "In 1 of 2 runs, group-free fell back on plain training: it found no shortcut."
    )
    assert balanced.endswith("the groups differ most in the column x_scanner.")
    assert "**Average accuracy**" in result.comparison()
    assert re.search(r"Training: 2,\d+ to 3,\d+ rows", result.comparison())


def test_what_the_first_release_stored_under_its_other_name_is_recognised():
    old, new = (
        Runner(read_config(STAIRCASES).changed({"method": name}).check())
        for name in ("sufficient-inputs", "group-free")
    )
    assert legacy.fingerprint(new, old.run.specification) == legacy.fingerprint(old)
    assert legacy.fingerprint(new) != legacy.fingerprint(old)
