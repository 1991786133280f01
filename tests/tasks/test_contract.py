"""What every kind of task must do, ours or a user's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from own_code import FILE
from PIL import Image

from shortcutlab.runs.api import check_run
from shortcutlab.runs.key import run_key
from shortcutlab.stats.groups import group_counts
from shortcutlab.tasks.checks import check_task
from shortcutlab.tasks.kinds import TASK_KINDS

DIGITS = {"data": "digits", "classes": [3, 8]}
OWN = {
    "sampled": {"classes": 3},
    "arrays": {"data": "rows.npz"},
    "FromFile": {"data": "rows.npz"},
    "Plain": {},
    "Signs": {},
    "Fixed": {},
}
TABLES = {
    "boolean": {"core": "parity:4", "spurious": "parity:2", "noise": 40, "samples": 300},
    "domino": {"core": DIGITS, "spurious": DIGITS | {"classes": [0, 1]}},
    "coloured": {"core": DIGITS},
    "benchmark": {"layout": "waterbirds", "data": "birds", "size": 4},
    "table": {"data": "rows.csv", "features": "x*"},
    "labelled": {"data": "rows.npz"},
    **{f"{FILE}:{name}": table for name, table in OWN.items()},
}
READS = {"rows.npz": "rows.npz", "rows.csv": "rows.csv", "birds": "birds/0.png"}

pytestmark = pytest.mark.filterwarnings("ignore:This copy of")


@pytest.fixture(
    params=[*TASK_KINDS, *(f"{FILE}:{name}" for name in OWN)], ids=lambda k: k.split(":")[-1]
)
def experiment(request):
    row, table = np.arange(80), TABLES[request.param]
    x, y, attribute = np.random.default_rng(0).normal(size=(80, 2)), row % 2, row // 2 % 2
    np.savez("rows.npz", x=x, y=y, attribute=attribute)
    pd.DataFrame({"x0": x[:, 0], "x1": x[:, 1], "label": y, "attribute": attribute}).to_csv(
        "rows.csv"
    )
    if request.param == "benchmark":
        Path("birds").mkdir()
        for n in row:
            Image.new("RGB", (4, 4), (n, 0, 0)).save(f"birds/{n}.png")
        listed = {"img_filename": [f"{n}.png" for n in row], "y": y, "place": attribute}
        pd.DataFrame(listed | {"split": row // 4 % 2 * 2}).to_csv("birds/metadata.csv")
    return check_run({"task": {"kind": request.param, **table}}, {})


def sets_of(task):
    train = task.draw(20_000, np.random.default_rng(0)) if task.train is None else task.train
    has_validation = type(task).__name__ != "Fixed"
    return [train, task.evaluation, *([task.validation()] if has_validation else [])]


def test_shapes_ranges_and_masses(experiment):
    task = experiment.task.build(0)
    check_task(task)
    assert task.description
    for rows in (sets := sets_of(task)):
        assert rows.inputs().shape == (len(rows), *task.input_shape)
        assert rows.inputs().dtype == np.float32
        assert set(rows.y) == set(range(len(task.class_names)))
        assert set(rows.attribute) <= set(range(len(task.attribute_names)))
    shares = group_counts(sets[0].y, sets[0].attribute, task.group_shape) / len(sets[0])
    assert_allclose(shares, task.group_masses, atol=4 * (0.5 / len(sets[0])) ** 0.5)
    assert_allclose([task.group_masses.sum(), task.reference_masses.sum()], 1)
    fit, score = task.decoder_rows()
    assert len(fit)
    assert not set(fit) & set(score)


def test_no_input_is_in_two_sets(experiment):
    if experiment.task.kind.endswith("Signs"):
        pytest.skip("Independent draws from 64 inputs must repeat")
    sets = [{x.tobytes() for x in rows.inputs()} for rows in sets_of(experiment.task.build(0))]
    assert len(set.union(*sets)) == sum(map(len, sets))


def test_the_seed_decides_the_rows_and_the_digest(experiment):
    first, again, other = (experiment.task.build(seed) for seed in (1, 1, 2))
    for one, two in zip(sets_of(first), sets_of(again), strict=True):
        for part in ("x", "y", "attribute"):
            assert_array_equal(getattr(one, part), getattr(two, part))
    assert first.digest() == again.digest() != other.digest()


def test_its_files_are_declared_and_its_defaults_apply(experiment):
    read = READS.get(TABLES[experiment.task.kind].get("data"))
    files = [path for each in run_key(experiment).data for path in each.stamps]
    assert Path(read).resolve() in files if read else not files
    table = experiment.as_table()
    for name, defaults in experiment.task.defaults.items():
        assert table[name].items() >= defaults.items()
    assert check_run(table, {}).as_table() == table
