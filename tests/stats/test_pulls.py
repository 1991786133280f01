import numpy as np
import pytest

from shortcutlab.stats.comparison import Comparison, Sample, Sides
from shortcutlab.stats.pulls import find_pulls


def guesses(rng, y, classes, accuracy=0.9):
    return np.where(rng.random(len(y)) < accuracy, y, rng.integers(classes, size=len(y)))


@pytest.mark.parametrize("scored", [False, True])
def test_subtracting_wrong_labels_recovers_the_means_by_true_label(scored):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=200_000)
    side = (rng.random(len(truth)) < np.where(truth == 0, 0.9, 0.2)) * 1
    y = (truth + (rng.random(len(truth)) < 0.06) * rng.integers(1, 3, size=len(truth))) % 3
    scores = 3 * np.eye(3)[truth] + rng.normal(size=(len(y), 3)) + np.outer(side, [1, 0, 0])

    def means(labels, noise):
        sample = Sample(labels, scores.argmax(axis=1), 3, scores, label_noise=noise)
        return Comparison(Sides(sample, side), 0.001, scored=scored).by_label(0.001)

    true, corrected = means(truth, 0).value, means(y, 0.06)
    assert ((corrected.low <= true) & (true <= corrected.high)).all()
    assert abs(corrected.value - true).max() < abs(means(y, 0).value - true).max() / 5


def test_weights_give_both_sides_the_same_controls():
    rng = np.random.default_rng(0)
    y, side = rng.integers(2, size=(2, 6000))
    size, kind = rng.normal(size=6000) + side, rng.binomial(3, 0.3 + 0.3 * side)
    sides = Sides(Sample(y, y, 2, controls=[(size, True), (kind, False)]), side)
    for values, within in ((size, 0.01), (kind == 2, 0.001)):
        means = np.bincount(sides.cells, sides.weights * values).reshape(2, 2) / sides.totals
        np.testing.assert_allclose(*means, atol=within)


def test_errors_that_go_to_one_class_of_ten_are_a_pull():
    rng = np.random.default_rng(0)
    y, mark = rng.integers(10, size=3000), rng.integers(2, size=3000)
    guess = np.where(mark & (rng.random(3000) < 0.06), 3, guesses(rng, y, 10))
    pull = find_pulls(Sample(y, guess, 10), [mark])[0].pull
    assert (pull.sign, pull.value, pull.towards) == ("pulled", 1, 3)


def test_a_middle_grade_of_hardness_is_no_pull_though_the_labels_have_different_grades():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=20_000)
    grade = np.where(rng.random(20_000) < 0.7, 2 * y, rng.integers(3, size=20_000))
    guess = guesses(rng, y, 2, accuracy=0.9 - 0.3 * grade)
    assert find_pulls(Sample(y, guess, 2), [grade])[0].pull.sign == "harder"


def test_the_bound_covers_a_change_in_one_label():
    covered = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        y, mark = rng.integers(5, size=10_000), rng.integers(2, size=10_000)
        guess = np.where(rng.random(10_000) < 0.8 - 0.1 * mark * (y == 1), y, (y + 1) % 5)
        covered.append(find_pulls(Sample(y, guess, 5), [mark])[0].bounds.max() >= 0.1)
    assert np.mean(covered) >= 0.93
