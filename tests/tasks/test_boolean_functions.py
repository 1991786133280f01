import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from shortcutlab import InputError, tasks
from shortcutlab.tasks.boolean.bits import PackedSigns
from shortcutlab.tasks.boolean.notation import parse_function
from shortcutlab.theory import cube

BY_HAND = {
    "parity:5": np.prod,
    "parity:4": np.prod,
    "majority:5": sum,
    "majority:4": sum,
    "staircase:5": lambda x: sum(np.prod(x[: k + 1]) for k in range(5)),
    "staircase:4": lambda x: sum(np.prod(x[: k + 1]) for k in range(4)),
    "polynomial:x1 - 2*x2*x4 + 1.5 x3x1 - .5": lambda x: (
        x[0] - 2 * x[1] * x[3] + 1.5 * x[2] * x[0] - 0.5
    ),
    "polynomial:0.1*x1 + 0.2*x2 - 0.3*x3": lambda x: x[0] + 2 * x[1] - 3 * x[2],
    "polynomial:x1*x1*x2": lambda x: x[1],
    "table:0100": lambda x: 1 if (x[0], x[1]) == (1, -1) else -1,
}


@pytest.mark.parametrize("name", BY_HAND)
def test_values_and_bias_match_the_definition(name):
    function = parse_function(name)
    points = list(itertools.product([-1, 1], repeat=function.degree))
    expected = [1 if BY_HAND[name](point) >= 0 else -1 for point in points]
    assert function(points).tolist() == expected
    assert function.positive_share == expected.count(1) / len(points)


def test_the_degree_14_staircase_is_biased():
    assert tasks.staircase(14).positive_share == pytest.approx((1 + 0.20947265625) / 2)


@pytest.mark.parametrize("name", ["random:6,seed={}", "polynomial:6,order=3,seed={}"])
def test_random_functions_follow_their_seed(name):
    first, again, other = (parse_function(name.format(seed))(cube(6)) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


@given(
    st.sampled_from(["parity", "staircase", "majority"]), st.integers(23, 200) | st.integers(1, 12)
)
def test_drawn_inputs_have_their_label(family, degree):
    function, rng = parse_function(f"{family}:{degree}"), np.random.default_rng(degree)
    labels = rng.integers(2, size=300)
    drawn = PackedSigns(function.draw(labels, rng), degree)
    assert_array_equal(function(drawn), 2 * labels - 1)


@pytest.mark.parametrize("name", ["parity:4", "staircase:4", "random:4"])
@pytest.mark.parametrize("how", ["draw", "_draw_by_rejection"])
@pytest.mark.parametrize("label", [0, 1])
def test_drawn_inputs_are_uniform_within_a_label(name, how, label):
    function = parse_function(name)
    drawn = getattr(function, how)(np.full(20_000, label), np.random.default_rng(0))
    counts = np.bincount(drawn[:, 0].astype(int), minlength=16)
    assert chisquare(counts[function(cube(4)) == 2 * label - 1]).pvalue > 1e-4


@pytest.mark.parametrize(
    "rule", [lambda x: x[:, 1], lambda x: x[:, 1] > 0, lambda x: (x[:, 1] + 1) / 2]
)
def test_a_users_function_may_answer_in_signs_bools_or_bits(rule):
    assert_array_equal(tasks.BooleanFunction(rule, 3)(cube(3)), cube(3)[:, 1])


def test_a_users_function_is_found_in_a_file(tmp_path):
    (tmp_path / "mine.py").write_text("def top(x):\n    return x.max(axis=1)\n")
    assert parse_function("mine:top:3").positive_share == 7 / 8


def test_a_wide_function_needs_its_true_share():
    def first(x):
        return x[:, 0]

    assert tasks.BooleanFunction(first, 40, positive_share=0.5).positive_share == 0.5
    with pytest.raises(InputError, match="limit of 22"):
        tasks.BooleanFunction(first, 40)
    with pytest.raises(InputError, match=r"not on 0\.7"):
        tasks.BooleanFunction(first, 40, positive_share=0.7)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda x: np.ones(len(x)), "constant"),
        (lambda x: x.sum(axis=1), "must return -1 and"),
        (lambda x: x[0], "one value for each row"),
        (lambda x: x[:, 9], "IndexError"),
    ],
)
def test_a_faulty_function_is_refused(rule, cause):
    with pytest.raises(InputError, match=cause):
        tasks.BooleanFunction(rule, 3)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("party:4", "Did you mean 'parity'"),
        ("parity", "degree"),
        ("parity:0", "at least 1"),
        ("parity:100000", "limit of 4,096"),
        ("random:40", "limit of 22"),
        ("parity:3,seed=1", "no option 'seed'"),
        ("table:011", "2, 4, 8"),
        ("table:1111", "constant"),
        ("polynomial:x1+5", "constant"),
        ("polynomial:x1+y2", r"term '\+y2'"),
        ("polynomial:x0", "at least 1"),
    ],
)
def test_a_faulty_name_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        parse_function(name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("parity:" + "9" * 5000, "more than 1,000 digits"),
        ("polynomial:x" + "9" * 5000, "more than 1,000 digits"),
        (f"polynomial:{'9' * 308}x1+{'9' * 308}x2-{'9' * 308}x3", "too large to add up"),
        ("random:4,seed=1,seed=2", "an option twice"),
    ],
    ids=["degree", "input", "coefficients", "option"],
)
def test_odd_notation_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_function(text)
