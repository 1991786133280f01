import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import entropy

from shortcutlab.stats import inference
from shortcutlab.stats.metrics import cross_entropy

RNG = np.random.default_rng(0)
LOGITS, OTHER, Y = RNG.normal(size=(200, 3)), RNG.normal(size=(200, 3)), RNG.integers(3, size=200)


def test_environments_split_by_the_derivative_of_the_loss_in_the_scale():
    rises = cross_entropy(LOGITS * (1 + 1e-6), Y) > cross_entropy(LOGITS, Y)
    assert_array_equal(inference.environments(LOGITS, Y), rises)


def test_disagreement_is_the_divergence_from_the_early_network():
    expected = entropy(softmax(LOGITS, axis=1), softmax(OTHER, axis=1), axis=1)
    assert_allclose(inference.disagreement(LOGITS, OTHER), expected)


def test_clusters_find_their_number_and_a_constant_network_finds_none():
    sizes = [100, 40, 10]
    logits = np.repeat(6 * np.eye(3), sizes, axis=0) + RNG.normal(size=(150, 3)) / 10
    found = inference.clusters(logits, np.zeros(150, int), RNG, most=5)
    assert_array_equal(found.sizes, np.repeat(sizes, sizes))
    assert_array_equal(found.minority, found.sizes == 10)
    assert not inference.clusters(np.zeros((200, 3)), Y, RNG).minority.any()


def test_below_half_strength_the_minority_is_the_agreeing_rows():
    y, attribute = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    masses = np.array([[0.05, 0.45], [0.45, 0.05]])
    assert inference.true_minority(y, attribute, masses, aligned=True).tolist() == [1, 0, 0, 1]
