import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from shortcutlab.stats.lasso import Lasso
from shortcutlab.stats.linear import Head
from shortcutlab.stats.metrics import cross_entropy, log_softmax


def problem(classes, rows=300, units=20):
    rng = np.random.default_rng(classes)
    y = rng.integers(classes, size=rows)
    hidden = rng.normal(size=(rows, 6)) + 1.5 * np.eye(6)[y]
    x = np.maximum(hidden @ rng.normal(size=(6, units)) + rng.normal(size=(rows, units)), 0)
    return (x - x.mean(axis=0)) / x.std(axis=0), y, rng.uniform(0.5, 2, rows)


def objective(head, x, y, weights, c):
    return abs(head.weight).sum() + c * weights @ cross_entropy(head.logits(x), y)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("c", [1, 0.05])
def test_the_optimum_is_scikit_learns(classes, c):
    x, y, weights = problem(classes)
    peer = LogisticRegression(
        C=c, l1_ratio=1, solver="saga", tol=1e-7, max_iter=9999, random_state=0
    )
    if peer.get_params().get("penalty") == "l2":  # Before scikit-learn 1.8.
        peer.set_params(penalty="elasticnet")
    theirs = Head.from_estimator(peer.fit(x, y, sample_weight=weights), classes)
    ours = Lasso(x, y, classes, weights).fit(c)
    assert objective(ours, x, y, weights, c) == pytest.approx(
        objective(theirs, x, y, weights, c), rel=1e-5
    )
    probabilities = [np.exp(log_softmax(head.logits(x))) for head in (ours, theirs)]
    assert_allclose(*probabilities, atol=5e-3)


def test_more_units_than_rows_meet_the_optimality_conditions():
    x, y, _ = problem(2, rows=80, units=400)
    head = Lasso(x, y, 2).fit(1.0)
    weight = head.weight[1] - head.weight[0]
    slope = (np.exp(log_softmax(head.logits(x)))[:, 1] - y) @ x
    assert 0 < np.count_nonzero(weight) < 80
    assert_allclose(slope[weight != 0], -np.sign(weight[weight != 0]), atol=0.02)
    assert abs(slope).max() < 1.02


def test_the_start_does_not_change_the_optimum():
    x, y, _ = problem(2)
    lasso = Lasso(x, y, 2)
    warm = lasso.fit(0.1, start=lasso.fit(1.0))
    assert_allclose(warm.weight, lasso.fit(0.1).weight, atol=5e-3)


@pytest.mark.parametrize("present", [[0, 3], [1], [0, 1, 3]])
def test_an_absent_class_is_never_predicted(present):
    x, y, _ = problem(len(present))
    head = Lasso(x, np.array(present)[y], 4).fit(1.0)
    assert set(head.predict(x)) == set(present)
