import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from tiny_sweeps import Here

import shortcutlab as sl
from shortcutlab._core.folders import ResultFolder
from shortcutlab.ordering.api import plan
from shortcutlab.ordering.datasets import CloneDatasets
from shortcutlab.ordering.results import departure
from shortcutlab.ordering.store import FORMAT
from shortcutlab.ordering.summary import kept_by_clones, summarise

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


def stored(out="out", overwrite=False, **orders):
    settings = BRIEF | {f"orders.{key}": value for key, value in orders.items()}
    return sl.orders("digits", settings=settings, out=out, overwrite=overwrite)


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
        (1, [], "needed no more than class means and average variances to the end"),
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
    result = stored(None, seeds=2)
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
        datasets = CloneDatasets(task, settings, {}, seed=0)
        made.append([datasets.task("gaussian", 0).train.x, *(p.x for p in datasets.probes)])
    for first, second in zip(*made, strict=True):
        assert_array_equal(first, second)


def after_steps(count, error):
    """Return a function that raises once training has reported so many times."""
    calls = itertools.count(1)

    def watch(_):
        if next(calls) > count:
            raise error

    return watch


def test_a_stopped_study_resumes_and_more_seeds_reuse_its_runs(at_steps):
    with pytest.raises(KeyboardInterrupt), at_steps(after_steps(5, KeyboardInterrupt)):
        stored()
    assert "unfinished, with results of 1 runs" in sl.report("out").read_text()
    (first,) = sl.load_orders("out").runs
    resumed = stored(seeds=2)
    assert resumed.runs[0] == first
    pd.testing.assert_frame_equal(resumed.curves, stored(None, seeds=2).curves)
    pd.testing.assert_frame_equal(sl.load_orders("out").curves, resumed.curves)
    assert not Path("out/orders-cache").exists()


@pytest.mark.usefixtures("no_reports")
def test_a_stop_under_overwrite_keeps_the_old_results_and_resumes(at_steps, caplog):
    caplog.set_level("INFO")
    first = stored()
    with pytest.raises(KeyboardInterrupt), at_steps(after_steps(5, KeyboardInterrupt)):
        stored(overwrite=True, train_on=["isotropic"])
    assert "Without --overwrite, the same command resumes from out." in caplog.text
    pd.testing.assert_frame_equal(sl.load_orders("out").curves, first.curves)
    assert sl.load_run("out/orders-runs/gaussian.0").status == "done"
    stored(train_on=["isotropic"])
    assert list(sl.load_orders("out").departures) == ["isotropic"]
    assert sl.load_run("out/orders-runs/isotropic.0").status == "done"


def test_a_failure_frees_the_folder_unless_a_run_is_worth_keeping(at_steps):
    with pytest.raises(RuntimeError), at_steps(after_steps(0, RuntimeError)):
        stored(train_on=["isotropic"])
    with pytest.raises(RuntimeError), at_steps(after_steps(5, RuntimeError)):
        stored()
    assert [run["trained_on"] for run in sl.load_orders("out").runs] == ["real"]

    shutil.rmtree("out/orders-runs")  # As someone short of disk might.
    with pytest.raises(RuntimeError), at_steps(after_steps(0, RuntimeError)):
        stored()
    assert len(sl.load_orders("out").curves)


def test_a_folder_has_one_writer():
    with ResultFolder("out", FORMAT).locked(), ThreadPoolExecutor(1) as other:
        assert "Another process" in str(other.submit(stored).exception())


@pytest.mark.usefixtures("no_reports")
def test_runs_without_their_settings_are_not_taken_for_ours():
    stored()
    Path("out/orders.json").unlink()
    with pytest.raises(sl.InputError, match="already holds orders-runs"):
        sl.orders("digits", settings=BRIEF | {"model.width": 3}, out="out")


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize("workers", [{"jobs": 2}, {"executor": Here()}], ids=["jobs", "executor"])
def test_workers_give_the_curves_of_this_process(workers):
    settings = BRIEF | {"orders.seeds": 2, "orders.train_on": ["gaussian", "wgan"]}
    settings |= {"orders.wgan_steps": 2, "task.size": 16}
    here = sl.orders("digits", settings=settings)
    there = sl.orders("digits", settings=settings, out="out", **workers)
    pd.testing.assert_frame_equal(there.curves, here.curves)
    assert sl.load_run("out/orders-runs/wgan.1").weights


@pytest.mark.usefixtures("no_reports")
def test_a_task_and_a_model_of_the_caller_reach_local_processes():
    from torch import nn

    task = sl.tasks.ArrayTask(sl.tasks.ImageSource("digits", [3, 8]))
    objects = {"task": task, "model": nn.Sequential(nn.Flatten(), nn.Linear(64, 2))}
    settings = {key: BRIEF[key] for key in BRIEF if key != "task.classes"}
    there, here = (sl.orders(settings=settings, **objects, jobs=jobs) for jobs in (1, None))
    pd.testing.assert_frame_equal(there.curves, here.curves)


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
    stored()
    Path("out/notes.txt").write_text("mine")
    with pytest.raises(sl.InputError, match="other settings"):
        stored(train_on=["isotropic"])
    stored(train_on=["isotropic"], overwrite=True)
    assert sorted(path.name for path in Path("out/orders-runs").iterdir()) == [
        "isotropic.0",
        "real.0",
    ]
    assert Path("out/notes.txt").read_text() == "mine"
    Path("theirs").mkdir()
    Path("theirs/curves.csv").write_text("mine")
    with pytest.raises(sl.InputError, match=r"already holds curves\.csv"):
        stored("theirs")


def test_clipping_is_reported_in_the_match():
    plain, clipped = (stored(None, train_on=["isotropic"], clip=clip) for clip in (False, True))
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
    result = study.in_memory(None)
    assert result.departures["swapped"]["final"] < 0.2 < 0.8 < result.departures["wgan"]["final"]
    assert result.peaks["swapped"]["final"] < 0.2 < 0.8 < result.peaks["wgan"]["final"]


@pytest.mark.usefixtures("no_reports")
def test_the_runs_of_one_kind_of_wgan_are_not_taken_for_those_of_the_other():
    wgan = {"train_on": ["wgan"], "wgan_steps": 2}
    first = stored(**wgan)
    assert stored(**wgan, wgan_kind="mlp").runs == first.runs
    with pytest.raises(sl.InputError, match="other settings"):
        stored(**wgan, wgan_kind="convolutional")
    second = stored(**wgan, wgan_kind="convolutional", overwrite=True)
    assert not np.allclose(first.samples["training/wgan"], second.samples["training/wgan"])
    assert "convolutional" in kept_by_clones(second)["wgan"]


def test_experiments_share_a_convolutional_wgan_only_if_it_would_be_the_same():
    def generators_after(changes):
        wgan = {"train_on": ["wgan"], "wgan_kind": "convolutional", "wgan_steps": 2}
        study = plan("digits", BRIEF | {f"orders.{key}": wgan[key] for key in wgan} | changes)
        study.shared = Path("shared")
        study.datasets().drawn("wgan", 0)
        return len(list(study.shared.iterdir()))

    changes = [{}, {"model.width": 3}, {"orders.wgan_steps": 3}, {"seed": 1}, {"task.samples": 50}]
    assert [generators_after(each) for each in changes] == [1, 1, 2, 3, 4]


def test_a_convolutional_wgan_needs_images():
    orders = {"train_on": ["wgan"], "wgan_kind": "convolutional"}
    with pytest.raises(sl.InputError, match="needs images"):
        plan("parity", {"orders": orders})


def test_only_a_clone_of_the_means_alone_is_called_first_order():
    result = stored(None, test_on=["independent", "isotropic"])
    assert "first-order" not in " ".join(summarise(result))
    assert "first-order" in " ".join(summarise(stored(None, test_on=["maximum-entropy"])))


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
        ({"wgan_kind": "convolutional"}, "wgan_kind has no effect"),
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
