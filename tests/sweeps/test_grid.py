from pathlib import Path

import numpy as np
import pytest
from tiny_sweeps import TINY, TINY_TOML

from shortcutlab import InputError
from shortcutlab.runs.loading import parse_overrides
from shortcutlab.sweeps.api import read_grid


def grid(sweep, *overrides, **options):
    Path("e.toml").write_text(f"{TINY_TOML}\n[sweep]\n{sweep}")
    return read_grid("e.toml", parse_overrides(overrides), **options)


def pairs(found):
    return [(p.experiment.task.strength, p.experiment.seed) for p in found.points]


@pytest.mark.parametrize("key", ['"task.strength"', "task.strength"])
def test_the_grid_is_the_product_of_its_lists(key):
    found = grid(f"{key} = [0.5, 0.9]\nseed = [3, 4]")
    assert pairs(found) == [(0.5, 3), (0.5, 4), (0.9, 3), (0.9, 4)]
    assert found.points[1].settings == {"task.strength": 0.5, "seed": 4}


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("sweep.task.strength=[0.7]", [(0.7, 3), (0.7, 4)]),
        ('sweep."task.strength"=[0.7]', [(0.7, 3), (0.7, 4)]),
        ("seed=8", [(0.5, 8), (0.6, 8)]),
        ("sweep.task.strength=none", [(0.9, 3), (0.9, 4)]),
    ],
)
def test_an_override_replaces_narrows_or_removes_a_list(override, expected):
    assert pairs(grid('"task.strength" = [0.5, 0.6]\nseed = [3, 4]', override)) == expected


def test_lists_from_python_may_be_any_sequence():
    found = read_grid(TINY, {}, over={"task.strength": np.array([0.5, 0.75])}, seeds=range(7, 8))
    assert pairs(found) == [(0.5, 7), (0.75, 7)]
    assert pairs(read_grid(TINY, {}, seeds=np.int64(2))) == [(0.9, 0), (0.9, 1)]


def test_a_table_changes_only_its_keys_unless_it_names_a_kind():
    found = grid('model = [{ depth = 2 }, { kind = "mlp" }]')
    assert [(p.experiment.model.width, p.experiment.model.depth) for p in found.points] == [
        (16, 2),
        (100, 1),
    ]


def test_a_key_is_set_within_a_swept_table_whichever_comes_first():
    found = grid('"model.width" = [5]\nmodel = [{ kind = "mlp" }]')
    assert found.points[0].experiment.model.width == 5


def test_labelled_changes_go_together():
    text = """level = [
        { label = "easy", task.strength = 0.5, "training.steps" = 7 },
        { label = "hard", task = { noise = 9 } },
    ]"""
    easy, hard = (point.experiment for point in grid(text).points)
    assert (easy.task.strength, easy.task.noise, easy.training.steps) == (0.5, 1, 7)
    assert (hard.task.strength, hard.task.noise, hard.task.core) == (0.9, 9, "parity:3")
    assert [point.settings for point in grid(text, "level=hard").points] == [{"level": "hard"}]


def test_none_restores_a_default():
    found = grid('"task.samples" = ["none", 50]', "task.noise=2")
    assert [point.experiment.task.samples for point in found.points] == [None, 50]


def test_paths_start_at_the_file_or_for_an_override_at_the_caller():
    Path("sub").mkdir()
    Path("sub/e.toml").write_text(f'{TINY_TOML}\n[sweep]\n"task.core" = ["f.py:rule:3"]')
    inside = read_grid("sub/e.toml", {}).points[0].experiment.task.core
    outside = read_grid("sub/e.toml", {"sweep.task.core": ["f.py:rule:3"]}).points[0].experiment
    assert inside.startswith(str(Path("sub/f.py").resolve()))
    assert outside.task.core.startswith(str(Path("f.py").resolve()))


@pytest.mark.parametrize(
    ("sweep", "overrides", "message"),
    [
        ("", [], "nothing to sweep"),
        ("", ["task.noise=[1, 2]"], "set sweep.task.noise"),
        ("seed = []", [], "one or more values"),
        ("seed = 3", [], "should be a list"),
        ("seed = [1, 1]", [], "lists 1 twice"),
        ("sede = [1]", [], "Did you mean 'seed'"),
        ('name = ["a"]', [], "no effect"),
        ('"task.strenght" = [0.5]', [], "Did you mean 'strength'"),
        ('seed = [0]\n"task.strength" = [0.5, 2]', [], "With seed = 0, task.strength = 2: task"),
        ('method = ["erm", "nonesuch"]', [], "With method = nonesuch"),
        ('"task.noise" = [1]\nv = [{ label = "a", task.noise = 2 }]', [], "both set task.noise"),
        ('model = [{ kind = "mlp" }]', ["model.width=3"], "has no effect"),
        ("seed = [0]", ["sweep.sead=none"], "not swept"),
        ('v = [{ label = "a" }]', ["v=b"], "cannot be 'b'"),
        (f"seed = {[*range(400)]}\ntask.noise = {[*range(400)]}", [], "160,000, past the limit"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_grid_is_refused(sweep, overrides, message):
    with pytest.raises(InputError, match=message):
        grid(sweep, *overrides)


def test_the_presets_are_valid_throughout():
    table6 = read_grid("table6", {}, seeds=1)
    hard = read_grid("hard-staircase", {}, seeds=1).points[0].experiment
    rows = [(p.experiment.method.name, p.experiment.task.strength) for p in table6.points]
    methods = "erm", "self-ce", "self-kl", "jtt", "spare", "llr"
    assert rows == [("erm", 0.5), *((name, 0.9) for name in methods)]
    assert table6.points[1].experiment.task == hard.task
    ladder = read_grid("ladder", {})
    assert [a.key for a in ladder.axes if a.sets_difficulty] == ["task.spurious", "task.strength"]
