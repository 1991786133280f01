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


MISLEADING = """
import numpy as np
from shortcutlab.tasks import Examples, Task
def repeated():
    rng = np.random.default_rng(0)
    return np.tile(rng.normal(size=(100, 5)), (10, 1)), np.tile(rng.integers(2, size=100), 10)
class Crossed(Task):
    class_names, attribute_names = ("cat", "dog"), ("grass", "sofa")
    def draw(self, count, rng):
        y = rng.integers(2, size=count)
        return Examples(rng.normal(size=(count, 3)), y, y ^ (rng.random(count) < 0.9))
def rare():
    y, attribute = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [500, 100, 10, 500], axis=1)
    return np.random.default_rng(0).normal(size=(len(y), 2)) + 3 * np.c_[y, attribute], y, attribute
"""


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("repeated", "100% of the evaluation rows have an input that is also trained on"),
        ("Crossed", "Class 'cat' mostly has the attribute 'sofa'"),
    ],
)
def test_a_task_that_would_mislead_is_warned_of(name, warning, caplog):
    Path("odd.py").write_text(MISLEADING)
    check_run({"task": {"kind": f"odd:{name}"}}, {}).task.build(0)
    assert warning in caplog.text


def test_nothing_is_concluded_from_a_handful_of_rows():
    pytest.importorskip("torch")
    from shortcutlab.ordering import summary as orders_summary
    from shortcutlab.runs.summary import summarise

    Path("odd.py").write_text(MISLEADING)
    brief = {"task": {"kind": "odd:rare"}, "training": {"steps": 2}, "probes": {"count": 1}}
    assert "says little: the rarest group has 2 held-out rows" in " ".join(summarise(sl.run(brief)))
    result = sl.orders({**brief, "orders": {"seeds": 1, "train_on": [], "test_on": ["isotropic"]}})
    assert not result.profile.simpler_shortcut
    assert "too few held-out rows" in orders_summary.summarise(result)[-1]
