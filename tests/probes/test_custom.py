import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import own_code
import pytest
from own_code import FILE

import shortcutlab as sl

SMALL = {"task": {"core": "parity:3", "spurious": "parity:1"}, "training": {"steps": 50}}
NORM, CONFIDENCE = f"{FILE}:head_norm", f"{FILE}:Confidence"


def with_probes(*include, **options):
    return SMALL | {"probes": {"count": 2, "include": list(include), "options": options}}


def page(folder):
    return Path(folder, "report.html").read_text(encoding="utf-8")


def test_a_probe_joins_the_default_ones_with_its_options_and_changes_no_other_number():
    plain = sl.run(SMALL, settings={"probes.count": 2}).history
    run = sl.run(
        with_probes("default", NORM, CONFIDENCE, head_norm={"power": 2}, Confidence={"rows": 7})
    )
    assert run.history.drop(columns=["head_norm", "confidence"]).equals(plain)
    assert run.final["head_norm"] == pytest.approx((run.weights["head.weight"] ** 2).sum())
    assert run.traces["gaps"].shape == (3, 7)


@pytest.mark.parametrize(
    ("experiment", "cause"),
    [
        (with_probes("decodng"), "Did you mean 'decoding'"),
        (with_probes(NORM, head_norm={"powr": 2}), "head_norm.powr is not a setting. Did you"),
        (with_probes(NORM, head_nrom={"power": 2}), "Did you mean 'head_norm'"),
        (with_probes(NORM, NORM), "two probes of one name"),
        (with_probes(f"{FILE}:FILE"), "must be a function or a class"),
        (with_probes(f"{FILE}:Plain"), "needs a method __call__"),
        (with_probes(f"{FILE}:blobs"), "probes.options.blobs.rng is missing"),
    ],
)
def test_a_wrong_probe_is_refused(experiment, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.run(experiment)


def test_a_figure_survives_a_redraw_that_runs_no_code_of_the_folders():
    shutil.copy(FILE, "mine.py")
    sl.run(with_probes("mine:Confidence"), out="run")
    first, picture = page("run"), Path("run/figures/probe-Confidence.png").read_bytes()
    assert "Gaps &lt;b&gt;between" in first
    assert "figures/metrics.png" in first
    Path("mine.py").write_text("open('ran', 'w').close()")
    sl.report("run")
    assert page("run") == first
    assert Path("run/figures/probe-Confidence.png").read_bytes() == picture
    assert not Path("ran").exists()


def test_a_figure_that_raises_costs_neither_the_run_nor_its_report():
    experiment = with_probes(CONFIDENCE, Confidence={"fails": True})
    run = sl.run(experiment, probes=[lambda _: {"errors_jaccard": 0}], out="run")
    assert run.status == "done"
    assert "The figure of Confidence failed: KeyError" in page("run")
    assert "The figure minority failed" in page("run")
    assert "figures/curves.png" in page("run")


def test_a_tracker_plots_a_users_metric_and_figure():
    torch = pytest.importorskip("torch")
    task = own_code.Fixed(0)
    rows, probes = task.evaluation, [own_code.Confidence(task)]
    data = {"y": rows.y, "attribute": rows.attribute}
    sl.Tracker(torch.nn.Linear(3, 2), rows.inputs(), **data, probes=probes, out="run").finish()
    assert "figures/metrics.png" in page("run")
    assert "figures/probe-Confidence.png" in page("run")


def test_a_sweep_ranks_by_a_users_metric_only_if_it_is_reported():
    options = {"over": {"probes.options.head_norm.power": [1.0, 0.0]}, "jobs": 1}
    board = sl.sweep(with_probes(NORM), metric="head_norm", **options).leaderboard()
    assert board.set_index("entry")["mean"]["power 0.0"] == 1
    with pytest.raises(sl.InputError, match="Did you mean 'head_norm'"):
        sl.sweep(with_probes(NORM), metric="head_nrom", **options)
    with pytest.raises(sl.InputError, match="metric cannot be 'loss'"):
        sl.sweep(with_probes(NORM), metric="loss", **options)


def test_orders_takes_a_users_task_and_probe_to_a_cluster(cluster, no_reports):
    pytest.importorskip("torch")
    experiment = with_probes(CONFIDENCE, Confidence={"rows": 3}) | {
        "task": {"kind": f"{FILE}:Plain"},
        "orders": {"seeds": 1, "train_on": ["gaussian"], "test_on": [], "profile": False},
    }
    assert sl.orders(experiment, scheduler=cluster.address, out="out").status == "done"
    runs = [sl.load_run(path.parent) for path in Path("out").rglob("run.json")]
    assert sorted(np.shape(run.traces.get("gaps")) for run in runs) == [(), (3, 3)]


def test_matplotlib_loads_only_to_draw():
    code = "import sys, shortcutlab.runs.api; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
