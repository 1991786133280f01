import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import expit

from shortcutlab import InputError, tasks, theory
from shortcutlab.theory import cube

STRENGTHS = st.floats(0.01, 0.99)
SEEDS = st.integers(0, 1000)


def parity(degree):
    return cube(degree).prod(axis=1)


@pytest.mark.parametrize("n", range(1, 10))
def test_closed_forms_match_the_transform(n):
    terms = [np.flatnonzero(row > 0) for row in cube(n)]
    majority = [theory.majority_coefficient(n, len(term)) for term in terms]
    staircase = [theory.staircase_coefficient(n, term) for term in terms]
    assert_allclose(majority, theory.walsh_hadamard(tasks.majority(n)(cube(n))), atol=1e-14)
    assert_allclose(staircase, theory.walsh_hadamard(tasks.staircase(n)(cube(n))), atol=1e-14)


def test_majority_of_1001_inputs_keeps_its_whole_weight():
    sizes = [abs(theory.majority_coefficient(1001, k)) for k in range(1, 1002, 2)]
    logs = [math.log(math.comb(1001, 2 * j + 1)) + 2 * math.log(s) for j, s in enumerate(sizes)]
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-10)
    assert sizes == sizes[::-1]


@given(SEEDS, STRENGTHS, st.sampled_from(["conditional", "label-first"]))
def test_label_coefficients_match_enumeration(seed, strength, law):
    core, spurious = (tasks.random_polynomial(n, seed=seed) for n in (3, 2))
    masses = tasks.BooleanTask(core, spurious, strength=strength, law=law).group_masses
    x = cube(6)
    y = core(x[:, :3])
    groups = 2 * (y > 0) + (spurious(x[:, 3:5]) > 0)
    expected = 64 * theory.walsh_hadamard(y * (masses.ravel() / np.bincount(groups))[groups])
    tables = core(cube(3)), spurious(cube(2))
    terms = (np.flatnonzero(row > 0) for row in x)
    ours = [theory.label_coefficient(*tables, term, strength=strength, law=law) for term in terms]
    assert_allclose(ours, expected, atol=1e-12)


@given(
    st.tuples(st.integers(1, 5), st.integers(1, 4), st.integers(0, 3)),
    STRENGTHS,
    st.sampled_from([-0.5, 0, 0.25]),
    SEEDS,
)
def test_the_initial_gradient_matches_enumeration(sizes, strength, bias, seed):
    c, s, _ = sizes
    w = np.random.default_rng(seed).choice([-1, 1], sum(sizes))
    common = {"strength": strength, "bias": bias, "output_weight": -2}
    assert_allclose(
        theory.initial_gradient(w, core_degree=c, spurious_degree=s, **common),
        theory.neuron_gradient(w, core=parity(c), spurious=parity(s), **common),
        atol=1e-12,
    )


@given(STRENGTHS, SEEDS)
def test_a_learned_shortcut_slows_every_gradient_alike(strength, seed):
    w = np.random.default_rng(seed).normal(size=7)
    features = {"core": parity(4), "spurious": parity(2), "bias": 0.1}
    logit = theory.bayes_spurious_logit(strength=strength)[1]
    slowed = theory.neuron_gradient(w, **features, strength=strength, spurious_margin=logit)
    free = theory.neuron_gradient(w, **features, strength=0.5)
    assert_allclose(slowed, theory.slow_down(strength=strength) * free, atol=1e-12)


def test_a_neuron_is_dead_to_the_core_when_the_condition_holds():
    rng, features = np.random.default_rng(0), {"core": parity(3), "spurious": parity(2)}
    pulled = {True: [], False: []}
    for w in rng.normal(size=(200, 7)) * [0.2, 0.2, 0.2, 1, 1, 0.1, 1]:
        gradient = theory.neuron_gradient(
            w[:6], **features, bias=w[6], strength=0.9, core_margin=1, spurious_margin=2
        )
        dead = theory.is_dead_to_core(w[:6], spurious_inputs=[3, 4], bias=w[6])
        pulled[dead].append(np.abs(gradient[:3]).max())
    # The condition is sufficient, not necessary: a gate may ignore some one core input.
    assert max(pulled[True]) < 1e-14 < np.median(pulled[False])


@pytest.mark.parametrize("strength", [1e-6, 0.3, 0.5, 0.9, 0.999999])
@pytest.mark.parametrize("core_margin", [0, 0.5, 15, 200])
def test_the_optimal_margin_is_the_root_of_the_gradient(strength, core_margin):
    def pulls(margin):
        return strength * expit(-core_margin - margin), (1 - strength) * expit(margin - core_margin)

    root = brentq(lambda margin: np.subtract(*np.log(pulls(margin))), -30, 30, xtol=1e-13)
    arguments = {"strength": strength, "core_margin": core_margin}
    assert theory.optimal_spurious_margin(**arguments) == pytest.approx(root, abs=1e-8)
    assert theory.slow_down(**arguments) == pytest.approx(sum(pulls(root)) / expit(-core_margin))


def test_the_limits_of_the_margins():
    assert theory.optimal_spurious_margin(strength=0.9, core_margin=np.inf) == pytest.approx(
        np.log(3)
    )
    assert theory.slow_down(strength=0.9, core_margin=1e6) == pytest.approx(0.6)
    assert theory.optimal_spurious_margin(strength=1, core_margin=2) == np.inf
    assert theory.slow_down(strength=1) == theory.spurious_only_loss(strength=1) == 0


@pytest.mark.parametrize("degree", range(1, 11))
def test_relus_compute_parity(degree):
    assert_array_equal(theory.relu_parity(degree)(cube(degree)), parity(degree))


@pytest.mark.parametrize("samples", [None, 5000])
def test_layerwise_training_reaches_the_bayes_logit_of_the_spurious_feature(samples):
    sizes = {"core_degree": 6, "spurious_degree": 2, "noise": 3}
    x = cube(11)
    margins = theory.train_layerwise(**sizes, strength=0.9, samples=samples)(x)
    assert_array_equal(np.sign(margins), x[:, 6] * x[:, 7])
    assert np.abs(margins).mean() == pytest.approx(np.log(9), abs=0.1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: theory.majority_coefficient(5, 6), "degree"),
        (lambda: theory.staircase_coefficient(3, [3]), "input"),
        (lambda: theory.label_coefficient([1, 1], [-1, 1], [0], strength=0.9), "constant"),
        (lambda: theory.label_coefficient([0, 1], [-1, 1], [0], strength=0.9), r"-1 or \+1"),
        (lambda: theory.slow_down(strength=2), "strength"),
        (lambda: theory.slow_down(strength=0.9, core_margin=-1), "core_margin"),
        (
            lambda: theory.initial_gradient([1, 2], core_degree=1, spurious_degree=1, strength=1),
            "weights",
        ),
        (
            lambda: theory.train_layerwise(core_degree=5, spurious_degree=2, noise=3, strength=0.9),
            "even",
        ),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
