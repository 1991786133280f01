"""Failures, what is recognised as finished, and the files that travel."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tiny_sweeps import TINY, Here, domino, save_images, sweep

import shortcutlab as sl
from shortcutlab.sweeps import dispatch, work


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    monkeypatch.setattr("shortcutlab.sweeps.report._FIGURES", ())
    monkeypatch.setattr("shortcutlab.sweeps.report.write_page", lambda *_, **__: None)


def cached(result):
    return [row.cached for row in result.rows]


class Elsewhere(Here):
    """A worker that cannot see the folder ``mine``."""

    def call(self, function, *arguments):
        Path("mine").rename("hidden")
        try:
            return function(*arguments)
        finally:
            Path("hidden").rename("mine")


def test_a_failed_run_is_a_row_and_stops_no_other():
    Path("bad.py").write_text("import sys\ndef rule(x): 1 / 0\ndef leave(x): sys.exit(3)")
    variants = [
        {"label": "raises", "task.core": "bad.py:rule:3"},
        {"label": "exits", "task.core": "bad.py:leave:3"},
        {"label": "not built", "task.core": "parity:x"},
        {"label": "no file", "task.core": "absent.py:rule:3"},
        {"label": "diverges", "training.learning_rate": 1e9},
        {"label": "fine"},
    ]
    table = sweep(over={"variant": variants}, out="out").table
    assert table["status"].tolist() == ["failed"] * 5 + ["done"]
    causes = (
        "division by zero",
        "SystemExit: 3 (bad.py, line 3)",
        "whole number",
        "absent.py",
        "diverged",
    )
    assert all(cause in error for cause, error in zip(causes, table["error"], strict=False))
    assert table["core_correlation"].notna().tolist() == [False] * 5 + [True]
    pd.testing.assert_frame_equal(sl.load_sweep("out").table, table)
    assert cached(sweep(over={"variant": variants}, out="out")) == [False] * 4 + [True] * 2


def test_nothing_starts_or_is_written_if_any_combination_is_invalid():
    executor = Here()
    with pytest.raises(sl.InputError, match="strength = 7"):
        sweep(over={"task.strength": [0.5, 7]}, executor=executor, out="out")
    with pytest.raises(sl.InputError, match=r"no .*absent\.npz"):
        sweep(domino("absent.npz"), seeds=2, executor=executor, out="out")
    assert executor.calls == 0
    assert not Path("out").exists()


def test_more_seeds_and_values_reuse_finished_runs():
    sweep(seeds=2, out="out")
    executor, renamed = Here(), {**TINY, "name": "other"}
    wider = sweep(renamed, over={"task.noise": [1, 2]}, seeds=3, executor=executor, out="out")
    assert cached(wider) == [True, True, False, False, False, False]
    assert executor.calls == 4
    pd.testing.assert_frame_equal(wider.table, sweep(over={"task.noise": [1, 2]}, seeds=3).table)
    assert cached(sweep(seeds=1, out="out", overwrite=True)) == [False]


def test_two_names_for_one_run_cost_one():
    executor = Here()
    result = sweep(over={"task.strength": [None, 0.9]}, executor=executor)
    assert (executor.calls, result.table["status"].tolist()) == (1, ["done", "done"])


def test_data_is_known_by_its_content_and_not_its_place():
    save_images("a.npz")
    first = sweep(domino("a.npz"), seeds=1, out="out")
    shutil.copy("a.npz", "b.npz")
    assert cached(sweep(domino("b.npz"), seeds=1, out="out")) == [True]
    save_images("a.npz", seed=1)
    changed = sweep(domino("a.npz"), seeds=1, out="out")
    assert cached(changed) == [False]
    assert changed.table["loss"][0] != first.table["loss"][0]


def test_an_edit_to_a_users_code_or_to_what_it_imports_makes_a_new_run():
    Path("helper.py").write_text("INPUT = 0")
    Path("f.py").write_text("import helper\ndef rule(x): return x[:, helper.INPUT]")
    options = {"seeds": 1, "settings": {"task.core": "f:rule:2"}, "out": "out"}
    first = sweep(**options)
    assert cached(sweep(**options)) == [True]
    Path("helper.py").write_text("INPUT = 1")
    second = sweep(**options)
    assert second.table["status"][0] == "done"
    assert second.table["loss"][0] != first.table["loss"][0]


def test_a_run_whose_file_changed_under_it_is_not_kept():
    Path("f.py").write_text(
        "def rule(x):\n    open(__file__, 'a').write('#')\n    return x[:, 0]\n"
    )
    with ThreadPoolExecutor(1) as pool:
        result = sweep(seeds=1, settings={"task.core": "f:rule:2"}, executor=pool, out="out")
    assert "changed while runs were using it" in result.table["error"][0]


def test_data_and_code_reach_a_worker_without_the_disk():
    save_images("mine/images.npz")
    Path("mine/sizes.py").write_text("WIDTH = 4")
    Path("mine/nets.py").write_text(
        "from torch import nn\nfrom sizes import WIDTH\n"
        "def net(**_):\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(72, WIDTH), nn.Linear(WIDTH, 2))\n"
    )
    experiment = {**domino("mine/images.npz"), "model": {"kind": "mine/nets.py:net"}}
    result = sweep(experiment, seeds=1, executor=Elsewhere(), out="out")
    assert result.table["error"].dropna().tolist() == []
    again = sl.run(result.run(0).specification)
    pd.testing.assert_frame_equal(result.run(0).history, again.history)


def test_a_users_method_reaches_a_worker_without_the_disk():
    Path("mine").mkdir()
    Path("mine/own.py").write_text(
        "from shortcutlab.methods.balancing import Erm\nclass Own(Erm):\n    extra: int = 0\n"
    )
    methods = ["erm", {"name": "mine/own.py:Own", "extra": 2}]
    result = sweep(over={"method": methods}, executor=Elsewhere())
    assert result.table["method"][1] == "mine/own.py:Own, extra 2"
    assert result.table["loss"][0] == result.table["loss"][1]
    assert result.run(1).method["name"] == f"{Path('mine/own.py').resolve()}:Own"


def test_the_images_that_a_table_lists_travel_and_count():
    Path("mine/pictures").mkdir(parents=True)
    for row in range(80):
        Image.new("L", (4, 4), 3 * row).save(f"mine/pictures/{row}.png")
    rows = np.arange(80)
    listing = {"file": [f"{row}.png" for row in rows], "label": rows % 2, "attribute": rows // 40}
    pd.DataFrame(listing).to_csv("mine/rows.csv", index=False)
    task = {"kind": "table", "data": "mine/rows.csv", "root": "mine/pictures", "image": "file"}
    experiment = {**domino(""), "task": {**task, "size": 4}}
    result = sweep(experiment, seeds=1, executor=Elsewhere(), out="out")
    assert result.table["error"].dropna().tolist() == []
    Image.new("L", (4, 4), 255).save("mine/pictures/0.png")
    assert cached(sweep(experiment, seeds=1, out="out")) == [False]


def test_data_past_the_limit_is_read_where_it_lies(monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_SENT_BYTES", 100)
    save_images("a.npz")
    with pytest.warns(UserWarning, match="same paths"):
        assert sweep(domino("a.npz"), seeds=1).counts == {"done": 1}


def test_threads_of_one_process_change_no_result():
    import torch

    Path("nets.py").write_text(
        "from torch import nn\n"
        "def net(**_): return nn.Sequential(nn.Linear(5, 9), nn.Dropout(), nn.Linear(9, 2))"
    )
    experiment = {**TINY, "model": {"kind": "nets:net"}, "training": {"steps": 40}}
    threads = torch.get_num_threads()
    with ThreadPoolExecutor(3) as pool:
        table = sweep(experiment, seeds=3, executor=pool).table
    assert set(table["status"]) == {"done"}
    pd.testing.assert_frame_equal(table, sweep(experiment, seeds=3).table, check_exact=True)
    assert torch.get_num_threads() == threads


def test_a_worker_of_another_release_is_refused(monkeypatch):
    monkeypatch.setattr(work, "own_digest", lambda: "other")
    assert "Install the same" in sweep(seeds=1).table["error"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jobs": 2, "executor": Here()}, "Give one of them"),
        ({"jobs": 0}, "at least 1"),
        ({"executor": 4}, "must be a concurrent"),
        ({"scheduler": 8786}, "must be an address"),
        ({"overwrite": True}, "no effect"),
        ({"metric": "core"}, "metric cannot be"),
        ({"baseline": "jtt"}, "baseline cannot be"),
        ({"over": {"seed": [1]}}, "given twice"),
        ({"over": {"status": [{"label": "a"}]}}, "of its own"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.sweep(TINY, seeds=1, **options)
