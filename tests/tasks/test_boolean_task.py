import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom

from shortcutlab import InputError
from shortcutlab.stats.groups import group_counts
from shortcutlab.tasks import BooleanTask
from shortcutlab.theory import cube

FAMILIES = st.sampled_from(["parity", "staircase", "majority", "random"])
SMALL = st.builds("{}:{}".format, FAMILIES, st.integers(1, 5))
WIDE = st.builds("{}:{}".format, st.sampled_from(["parity", "staircase"]), st.integers(23, 90))
LAWS = st.sampled_from(["conditional", "label-first"])
STRENGTHS = st.sampled_from([0.0, 0.3, 0.5, 0.9, 0.99, 1.0])


@pytest.mark.parametrize(
    ("core", "spurious", "strength", "law", "masses"),
    [  # By enumeration, in the order (+,+), (+,-), (-,+), (-,-).
        (4, 3, 0.9, "conditional", [0.61875, 0.06875, 0.03125, 0.28125]),
        (3, 2, 0.9, "conditional", [0.675, 0.025, 0.075, 0.225]),
        (3, 2, 0.9, "label-first", [0.45, 0.05, 0.05, 0.45]),
        (4, 2, 0.9, "conditional", [0.78157894737, 0.04230769231, 0.05769230769, 0.11842105263]),
        (4, 2, 0.9, "label-first", [0.61875, 0.06875, 0.03125, 0.28125]),
        (4, 2, 0.5, "conditional", [0.43421052632, 0.21153846154, 0.28846153846, 0.06578947368]),
        (4, 2, 0.5, "label-first", [0.34375, 0.34375, 0.15625, 0.15625]),
    ],
)
def test_group_masses_of_biased_staircases(core, spurious, strength, law, masses):
    task = BooleanTask(f"staircase:{core}", f"staircase:{spurious}", strength=strength, law=law)
    assert_allclose(task.group_masses.ravel()[::-1], masses, atol=1e-10)


@given(SMALL, SMALL, STRENGTHS)
def test_conditional_masses_match_the_definition_on_the_whole_cube(core, spurious, strength):
    task = BooleanTask(core, spurious, strength=strength)
    x = cube(task.inputs)
    y, a = task.core(x[:, : task.core.degree]) > 0, task.spurious(x[:, task.core.degree :]) > 0
    density = np.where(y == a, strength / (y == a).sum(), (1 - strength) / (y != a).sum())
    assert_allclose(task.group_masses.ravel(), np.bincount(2 * y + a, density), atol=1e-12)


@given(SMALL | WIDE, SMALL | WIDE, st.integers(0, 70), STRENGTHS, LAWS)
def test_samples_follow_the_functions_and_the_exact_masses(core, spurious, noise, strength, law):
    task = BooleanTask(core, spurious, noise=noise, strength=strength, law=law)
    rows = 20_000
    sample = task.sample(rows)
    assert_array_equal(task.core(sample.x[:, task.input_blocks == 0]), 2 * sample.y - 1)
    assert_array_equal(task.spurious(sample.x[:, task.input_blocks == 1]), 2 * sample.attribute - 1)
    low, high = binom.interval(1 - 1e-6, rows, task.group_masses)
    counts = group_counts(sample.y, sample.attribute, (2, 2))
    assert ((low <= counts) & (counts <= high)).all()
    assert (np.abs(sample.x[:, task.input_blocks == 2].mean(axis=0)) < 5.5 / rows**0.5).all()


@pytest.mark.parametrize("count", [0, 1, 63, 10_000])
def test_exactly_the_rows_asked_for(count):
    sample = BooleanTask("parity:3", "parity:2", noise=1).sample(count)
    assert (sample.x.shape, sample.x.dtype, len(sample.y)) == ((count, 6), np.float32, count)


def test_a_finite_training_set_is_fixed_by_the_seed():
    first, again, other = (
        BooleanTask("parity:9", "parity:2", samples=1001, seed=seed).train for seed in (1, 1, 2)
    )
    assert len(first) == 1001
    assert_array_equal(first.inputs(), again.inputs())
    assert (first.inputs() != other.inputs()).any()


def test_a_pytorch_loader_gives_every_row_once():
    torch = pytest.importorskip("torch")
    train = BooleanTask("parity:3", "parity:2", samples=150).train
    batches = list(torch.utils.data.DataLoader(train.dataset(), batch_size=64))
    x, y, attribute = map(torch.cat, zip(*batches, strict=True))
    assert_array_equal(x, train.inputs())
    assert_array_equal(y, train.y)
    assert_array_equal(attribute, train.attribute)
    assert sum(1 for _ in train.dataset()) == 150


def test_evaluation_has_every_group_even_at_full_strength():
    evaluation = BooleanTask("table:00000001", "parity:2", strength=1).evaluation
    assert_array_equal(group_counts(evaluation.y, evaluation.attribute, (2, 2)), 2000)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"strength": 1.2}, "strength must be a number from 0 to 1"),
        ({"strength": float("nan")}, "strength"),
        ({"law": "label_first"}, "Did you mean 'label-first'"),
        ({"noise": 5000}, "limit of 4,096"),
        ({"samples": 10**12}, "limit of 50,000,000"),
        ({"core": np.prod}, "BooleanFunction"),
    ],
)
def test_bad_arguments_are_named(change, cause):
    with pytest.raises(InputError, match=cause):
        BooleanTask(**{"core": "parity:3", "spurious": "parity:2", **change})
