import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import shortcutlab as sl
from shortcutlab.runs.summary import summarise
from shortcutlab.tasks import ColouredTask, ImageSet, ImageSource


def figures(directory):
    return sorted(path.name for path in (directory / "figures").iterdir())


def test_a_boolean_report_stands_alone_with_its_figures(tmp_path):
    settings = {"task.core": "staircase:5", "task.spurious": "parity:2", "training.steps": 3000}
    sl.run("parity", settings=settings | {"probes.count": 5}, out="run")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    names = ["curves", "fourier", "margins", "neurons", "weights"]
    assert figures(tmp_path / "run") == [f"{n}.{kind}" for n in names for kind in ("pdf", "png")]
    assert re.findall(r'src="(.{22})', page) == ["data:image/png;base64,"] * 5
    assert "http" not in re.sub(r"base64,[^\"]*|http-equiv", "", page)
    assert b"/Type3" not in (tmp_path / "run/figures/curves.pdf").read_bytes()


def test_a_users_names_stay_text(tmp_path):
    pytest.importorskip("torch")
    names = ["<script>alert(1)</script>", r"$\frac$ 猫"]
    x = np.random.default_rng(0).random((60, 6, 6))
    task = ColouredTask(ImageSource(ImageSet.from_arrays(x, np.arange(60) % 2, names)))
    settings = {"name": "<img src=x>", "training.steps": 2}
    sl.run(task=task, settings=settings, probes=[lambda _: {"=1+1": 2}], out="run")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "<img src=x" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert "samples.png" in figures(tmp_path / "run")
    assert "'=1+1" in pd.read_csv("run/history.csv").columns


def made_up(accuracy, **history):
    task = {"class_names": ["cat", "dog"], "attribute_names": ["grass", "snow"]}
    task |= {"group_masses": np.full((2, 2), 0.25), "evaluation_counts": np.full((2, 2), 90)}
    return sl.Run(
        name="made up",
        status="done",
        backend="torch",
        specification={"probes": {"threshold": 0.9}},
        task=task,
        versions={},
        history=pd.DataFrame({"step": [0, 10, 1000], **history}),
        traces={"group_accuracy": np.array([accuracy])},
    )


def test_the_summary_follows_the_numbers():
    run = made_up(
        [[1, 0.2], [0.3, 1]],
        core_correlation=[0, 0.6, 0.1],
        spurious_correlation=[0, 0.9, 0.85],
        decoded_core=[0, 0.5, 0.7],
    )
    spurious, core, held, worst = summarise(run)
    assert "learned by step 10 " in spurious
    assert "did not reach a correlation of 0.9 in 1,000 steps; it peaked at 0.60 at step 10" in core
    assert "knows more of the core feature than it uses" in held
    assert worst == "Worst-group accuracy is 0.20 (label cat, attribute snow)."


def test_a_constant_predictor_is_called_so():
    run = made_up([[0, 0], [1, 1]], core_correlation=[0, 0, 0])
    assert summarise(run)[-1] == "The network predicts dog for every input."


def test_drawing_writes_no_font(tmp_path):
    code = "from shortcutlab.reports.style import *\nwith style(): new_figure(height=1)"
    environment = {**os.environ, "MPLCONFIGDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert list(tmp_path.glob("*.json"))  # Matplotlib's own list of fonts.
    assert not list(tmp_path.glob("*.ttf"))
