import shutil
from pathlib import Path

import numpy as np
import own_code
import pytest
from own_code import FILE

import shortcutlab as sl
from shortcutlab.runs.api import check_run
from shortcutlab.runs.key import run_key


def experiment(name, **settings):
    return {"task": {"kind": f"{FILE}:{name}", **settings}}


def test_declared_signs_get_the_compiled_learner_and_the_boolean_probes():
    run = sl.run(experiment("Signs", strength=0.5), settings={"training.steps": 1000})
    assert (run.backend, run.history["step"][1]) == ("compiled", 100)
    assert run.final["core_correlation"] == 1
    assert run.final["core_margin"] == pytest.approx(run.traces["fourier"][-1, 0], rel=0.05)
    assert sl.run(task=own_code.Signs()).steps == 300


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("sampled", {"strenght": 1}, "task.strenght is not a setting. Did you mean 'strength'"),
        ("sampled", {"strength": "high"}, "task.strength should be a valid number"),
        ("sampled", {"seed": 1}, "task.seed is not a setting"),
        ("arrays", {}, "task.data is missing"),
        ("sampeld", {}, "Did you mean 'sampled'"),
        ("FILE", {}, "must name a class or a function"),
        ("TaskSettings", {}, "needs a method build"),
        ("unseeded", {}, "Use only the rng"),
        ("Fixed", {"fault": "labels"}, "y from -1 to 1"),
        ("Fixed", {"fault": "floats"}, "integers as y"),
        ("Fixed", {"fault": "shape"}, r"shape \(2,\), not \(3,\)"),
        ("Fixed", {"fault": "nan"}, "NaN"),
        ("Fixed", {"fault": "empty"}, "`train` has no rows"),
        ("Fixed", {"fault": "overlap"}, "`evaluation` and `train` share rows"),
        ("Fixed", {"fault": "tuple"}, "must be Examples"),
        ("Fixed", {"fault": "none"}, "no training rows"),
        ("Fixed", {"fault": "names"}, "needs `class_names`"),
        ("Fixed", {"fault": "signs"}, "other than rows of ±1"),
        ("Fixed", {"fault": "blocks"}, "each of 3 inputs"),
        ("Fixed", {"fault": "raises"}, r"KeyError: 'oops' \(own_code.py, line"),
    ],
)
def test_a_malformed_task_is_refused_with_its_cause(name, settings, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.run(experiment(name, **settings))


def test_an_object_whose_sets_overlap_still_runs_with_a_warning(caplog):
    check_run({}, {}, own_code.Fixed(0, "overlap"))
    assert "share rows" in caplog.text


def test_files_lie_beside_the_experiment_and_count_by_content():
    Path("lab").mkdir()
    shutil.copy(FILE, "lab/mine.py")
    Path("lab/e.toml").write_text(
        '[task]\nkind = "mine:arrays"\ndata = "rows"\n'
        '[probes]\ninclude = ["mine.py:Confidence"]\noptions.Confidence.scale = "scale"'
    )
    keys = set()
    for name, text in [
        ("rows", "1"),
        ("scale", "1"),
        ("rows", "2"),
        ("scale", "2"),
        ("mine.py", "#"),
    ]:
        with Path("lab", name).open("a") as file:
            file.write(text)
        keys.add(run_key(check_run("lab/e.toml", {})).digest)
    assert len(keys) == 5


def test_the_default_digest_follows_the_content():
    task = own_code.Fixed(0)
    before = task.digest()
    task.train.x[-1, -1] += 1
    assert task.digest() != before
    assert own_code.Signs(0.8).digest() != own_code.Signs(0.81).digest()


def test_a_sampled_task_is_scored_on_equal_groups_even_at_strength_one():
    task = own_code.sampled(strength=1, classes=["a", "b", "c"])
    rows = task.draw(100, np.random.default_rng(0))
    assert (rows.y == rows.attribute).all()
    assert len(set(np.bincount(3 * task.evaluation.y + task.evaluation.attribute))) == 1
