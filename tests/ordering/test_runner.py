import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import shortcutlab as sl
from shortcutlab._core.claims import held
from shortcutlab.ordering.api import plan
from shortcutlab.ordering.datasets import CloneDatasets
from shortcutlab.ordering.results import departure
from shortcutlab.ordering.summary import summarise

BRIEF = {
    "task.classes": [3, 8],
    "training.steps": 12,
    "probes.count": 4,
    "orders.seeds": 1,
    "orders.rows": 20,
    "orders.profile": False,
    "orders.train_on": ["gaussian"],
    "orders.test_on": ["independent"],
}


def brief(**orders):
    return plan("digits", BRIEF | {f"orders.{key}": value for key, value in orders.items()})


@pytest.mark.parametrize(
    ("gap", "step"),
    [
        ([0, 0, 0.1, 0.2], 2),
        ([0, 0.1, 0, 0], None),
        ([0, 0, 0, 0.03], None),
        ([0, 0, 0, 0.1], 3),
        ([0, -0.1, 0.1, 0.1], 2),
        ([0, -0.1, -0.1, -0.1], 1),
    ],
)
def test_a_curve_has_left_once_it_stays_away(gap, step):
    assert departure(pd.Series(gap), 0.02) == step


@pytest.mark.parametrize(
    ("degree", "left", "sentence"),
    [
        (1, [], "needed no more than class means to the end"),
        (2, ["isotropic"], "means and covariances to the end"),
        (3, ["isotropic", "gaussian"], "relied on more than means and covariances"),
    ],
)
def test_a_parity_is_learned_from_just_the_clones_that_keep_its_order(degree, left, sentence):
    task = {"core": f"parity:{degree}", "spurious": "parity:1", "strength": 0.5}
    orders = {"seeds": 1, "test_on": [], "profile": False}
    training = {"steps": 150, "learning_rate": 0.3}
    tables = {"task": task, "training": training, "probes": {"count": 8}, "orders": orders}
    result = sl.orders(tables)
    assert result.curve().iloc[-1, 0] == 1
    assert [name for name, found in result.departures.items() if found["step"]] == left
    assert sentence in summarise(result)[0]
    assert set(result.curves["tested_on"]) == {"real", "balanced"}


def test_the_runs_of_a_seed_start_alike_and_the_real_one_is_an_ordinary_run():
    result = brief(seeds=2).in_folder(Path("out"))
    assert_array_equal(result.curve("gaussian").loc[0], result.curve().loc[0])
    assert not result.curve()[0].equals(result.curve()[1])
    run = sl.run(result.specification)
    assert_array_equal(result.curve()[0], run.history["training_weighted_accuracy"])


def test_no_clone_sees_the_held_out_rows():
    x, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    settings = brief(test_on=["gaussian", "maximum-entropy"]).settings
    made = []
    for shift in (0, 9):
        task = sl.tasks.ArrayTask((x, y), test=(x + shift, y))
        datasets = CloneDatasets(task, settings, {}, seed=0, cache=Path(str(shift)), notify=print)
        made.append([datasets.task("gaussian", 0, "").train.x, *(p.x for p in datasets.probes)])
    for first, second in zip(*made, strict=True):
        assert_array_equal(first, second)


def test_a_stopped_study_resumes_and_more_seeds_reuse_its_runs():
    def stop(step, _):
        if step > 15:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        brief().in_folder(Path("out"), progress=stop)
    assert "unfinished, with results of 1 runs" in sl.report("out").read_text()
    steps = []
    resumed = brief(seeds=2).in_folder(Path("out"), progress=lambda step, _: steps.append(step))
    assert min(steps) > 12
    pd.testing.assert_frame_equal(resumed.curves, brief(seeds=2).in_folder(Path("whole")).curves)
    pd.testing.assert_frame_equal(sl.load_orders("out").curves, resumed.curves)
    assert not Path("out/orders-cache").exists()


def test_a_stop_under_overwrite_says_to_leave_it_out_and_keeps_no_old_report():
    def stop(*_):
        raise KeyboardInterrupt

    Path("out").mkdir()
    Path("out/report.html").write_text("of earlier results")
    said = []
    with pytest.raises(KeyboardInterrupt):
        brief().in_folder(Path("out"), overwrite=True, progress=stop, notify=said.append)
    assert "Without --overwrite, the same command resumes" in said[-1]
    assert not Path("out/report.html").exists()


def test_a_failure_frees_the_folder_unless_a_run_is_worth_keeping():
    def failing_after(last):
        def progress(step, _):
            if step > last:
                raise RuntimeError("broken")

        return progress

    with pytest.raises(RuntimeError, match="broken"):
        brief(train_on=["isotropic"]).in_folder(Path("out"), progress=failing_after(-1))
    with pytest.raises(RuntimeError, match="broken"):
        brief().in_folder(Path("out"), progress=failing_after(15))
    assert [run["trained_on"] for run in sl.load_orders("out").runs] == ["real"]
    shutil.rmtree("out/orders-runs")  # As someone short of disk might.
    with pytest.raises(RuntimeError, match="broken"):
        brief().in_folder(Path("out"), progress=failing_after(-1))
    assert len(sl.load_orders("out").curves)


def test_a_folder_has_one_writer():
    with held(Path("out")), pytest.raises(sl.InputError, match="Another process"):
        brief().in_folder(Path("out"))


def test_more_test_rows_than_can_be_drawn_are_refused_at_once():
    with pytest.raises(sl.InputError, match=r"orders\.rows is 1,000,000, but at most 671,088"):
        plan("digits", BRIEF | {"task.size": 40, "orders.rows": 1_000_000})


def test_a_curve_that_was_not_measured_is_named():
    result = sl.load_orders(Path(__file__).parents[1] / "samples" / "orders-1")
    with pytest.raises(sl.InputError, match="Did you mean 'gaussian'"):
        result.curve("gausian")
    with pytest.raises(sl.InputError, match="tested_on cannot be 'gaussian'"):
        result.curve("gaussian", "gaussian")


def test_nothing_is_replaced_unasked():
    brief().in_folder(Path("out"))
    Path("out/notes.txt").write_text("mine")
    with pytest.raises(sl.InputError, match="other settings"):
        brief(train_on=["isotropic"]).in_folder(Path("out"))
    brief(train_on=["isotropic"]).in_folder(Path("out"), overwrite=True)
    assert sorted(path.name for path in Path("out/orders-runs").iterdir()) == [
        "isotropic.0",
        "real.0",
    ]
    assert Path("out/notes.txt").read_text() == "mine"
    Path("theirs").mkdir()
    Path("theirs/curves.csv").write_text("mine")
    with pytest.raises(sl.InputError, match=r"already holds curves\.csv"):
        brief().in_folder(Path("theirs"))


def test_clipping_is_reported_in_the_match():
    plain, clipped = (
        brief(train_on=["isotropic"], clip=clip).in_folder(Path(str(clip)))
        for clip in (False, True)
    )
    assert (
        plain.samples["training/isotropic"].min() < clipped.samples["training/isotropic"].min() == 0
    )
    assert clipped.matches[0]["mean"] > 2 * plain.matches[0]["mean"]


def test_a_wgan_and_the_users_own_parts_serve_as_clones():
    digits = sl.tasks.read_images("digits", size=16)
    for part in (0, 1):  # Laid out as CIFAR-5m is, with the two classes' labels swapped.
        swapped = np.select([digits.y == 3, digits.y == 8], [8, 3], digits.y)
        np.savez(f"part{part}.npz", X=digits.x[part::2], Y=swapped[part::2])
    images = {"swapped": ["part0.npz", "part1.npz"]}
    names = ["wgan", "swapped"]
    study = brief(images=images, train_on=names, test_on=names, wgan_steps=3)
    result = study.in_folder(Path("out"))
    assert result.departures["swapped"]["final"] < 0.2 < 0.8 < result.departures["wgan"]["final"]
    assert result.peaks["swapped"]["final"] < 0.2 < 0.8 < result.peaks["wgan"]["final"]


def test_numbered_images_go_with_named_classes_by_position():
    x, y = np.random.default_rng(0).integers(256, size=(40, 4, 4, 3), dtype="u1"), np.arange(40) % 2
    np.savez("named.npz", x=x, y=y, class_names=["cat", "dog"])
    np.savez("numbered.npz", X=x, Y=y)
    np.savez("grey.npz", X=x[..., 0], Y=y)
    changes = {**BRIEF, "task.data": "named.npz", "task.classes": None, "orders.train_on": None}
    study = plan("digits", {**changes, "orders.images.mine": "numbered.npz"})
    assert study.settings.train_on == ["isotropic", "gaussian", "mine"]
    assert_array_equal(study._own["mine"].y, y)
    with pytest.raises(sl.InputError, match=r"have shape \(4, 4, 1\)"):
        plan("digits", {**changes, "orders.images.mine": "grey.npz"})


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ({"train_on": ["gausian"]}, "Did you mean 'gaussian'"),
        ({"train_on": ["quantile"]}, "train_on cannot be 'quantile'"),
        ({"train_on": [], "test_on": []}, "both empty"),
        ({"test_on": "[gaussian, gaussian]"}, "lists 'gaussian' twice"),
        ({"wgan_steps": 5}, "wgan_steps has no effect"),
        ({"clip": True, "train_on": []}, "clip has no effect"),
        ({"images": {"../up": "a.npz"}}, "cannot be called"),
        ({"images": {"mine": "a.npz"}}, "images.mine has no effect"),
        ({"seed": 1}, "Did you mean 'seeds'"),
    ],
)
def test_bad_settings_are_named(orders, message):
    with pytest.raises(sl.InputError, match=message):
        brief(**orders)


def test_the_first_format_still_reads_and_draws():
    shutil.copytree(Path(__file__).parents[1] / "samples" / "orders-1", "old")
    result = sl.load_orders("old")
    assert (result.status, result.curve().shape, result.profile.attribute.order) == (
        "done",
        (5, 2),
        1,
    )
    assert "Complexity profile" in sl.report("old").read_text()
