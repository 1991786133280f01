"""What a release stored is recognised as finished, and what it left unfinished resumes."""

import shutil
import sys
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from release import stored
from release.surface import HERE, pinned

import shortcutlab as sl

pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def _copied(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "own_code", raising=False)  # Other tests have one too.
    shutil.copytree(HERE / "60f9dfa/stored", tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("name", stored.RUNS)
def test_a_finished_run_is_not_repeated(name):
    seconds = sl.load_run(f"done/{name}").seconds
    for _ in range(2):
        run = stored.RUNS[name](out=f"done/{name}")
        assert (run.status, run.seconds) == ("done", seconds)


@pytest.mark.parametrize("name", stored.RUNS)
def test_an_interrupted_run_resumes(name, capsys):
    steps = sl.load_run(f"stopped/{name}").steps
    run = stored.RUNS[name](out=f"stopped/{name}", progress=True)
    assert f"Resuming from step {steps} " in capsys.readouterr().err
    assert_frame_equal(run.history, sl.load_run(f"done/{name}").history, atol=0.01)


def test_the_same_command_finds_its_default_folder(cli):
    folder = Path("runs", pinned("folders")["compiled"])
    seconds = sl.load_run(shutil.copytree("done/compiled", folder)).seconds
    flags = [part for key, value in stored.SMALL.items() for part in ("--set", f"{key}={value}")]
    assert Path(cli("run", "parity", *flags, "--json").json["directory"]) == folder.resolve()
    assert sl.load_run(folder).seconds == seconds


@pytest.mark.parametrize("name", stored.SWEEPS)
def test_a_finished_sweep_is_not_repeated(name):
    result = stored.SWEEPS[name](out=f"sweeps/{name}")
    assert {(row.status, row.cached) for row in result.rows} == {("done", True)}


def test_finished_orders_are_not_repeated():
    runs = sl.load_orders("done/orders").runs
    assert stored.orders(out="done/orders").runs == runs


def test_interrupted_orders_resume():
    (first,) = sl.load_orders("stopped/orders").runs
    result = stored.orders(out="stopped/orders")
    assert (result.status, result.runs[0]) == ("done", first)
    assert_frame_equal(result.curves, sl.load_orders("done/orders").curves, atol=0.02)
