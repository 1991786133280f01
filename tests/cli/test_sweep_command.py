from pathlib import Path

import pytest
from tiny_sweeps import TINY_TOML


@pytest.fixture(autouse=True)
def _experiment():
    Path("e.toml").write_text(f'{TINY_TOML}\n[sweep]\n"task.core" = ["parity:3", "parity:x"]')


def test_a_sweep_then_the_same_again_then_a_report_of_one_run(cli):
    first = cli("sweep", "e.toml", "--seeds", "5-6", "--jobs", "1", "--json")
    runs = first.json["runs"]
    assert runs[1]["settings"] == {"task.core": "parity:3", "seed": 6}
    assert [(run["status"], run["cached"]) for run in runs] == (
        [("done", False)] * 2 + [("failed", False)] * 2
    )
    assert -1 <= runs[0]["final"]["core_correlation"] <= 1
    assert "whole number" in runs[2]["error"]
    assert "and 1 other failed" in first.err

    second = cli("sweep", "e.toml", "--seeds", "5-6", "--set", "task.core=parity:3")
    assert "2 of 2 runs are already in" in second.err
    assert "Core correlation" in second.out
    assert f"Report: {Path('runs/e-sweep/report.html')}" in second.out
    assert Path(cli("report", runs[0]["directory"], "--json").json["path"]).is_file()


def test_it_exits_with_1_if_every_run_fails(cli):
    outcome = cli("sweep", "e.toml", "--set", "task.core=parity:x", "--out", "out")
    assert (outcome.code, outcome.out.splitlines()[0]) == (1, "e: 0 of 1 run done, 1 failed.")
    assert "whole number" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--jobs", "2", "--scheduler", "tcp://127.0.0.1:0"], "Give one of them"),
        (["--seeds", "9-3"], "takes a count"),
        (["--seeds", "0"], "at least 1"),
        (["--seeds", "0-99999999999"], "past the limit"),
        (["--out", "e.toml"], "is a file"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, message):
    outcome = cli("sweep", "e.toml", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert not Path("runs").exists()
