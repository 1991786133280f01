import numpy as np
import pytest
from numpy.testing import assert_allclose

from shortcutlab.methods import heads
from shortcutlab.methods.heads.finetune import afr_weights
from shortcutlab.stats import lasso
from shortcutlab.stats.linear import Head, fit_decoder


def draw(seed, rows=2000, strength=0.95):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    attribute = np.where(rng.random(rows) < strength, y, 1 - y)
    x = (
        rng.normal(size=(rows, 6))
        + np.outer(y, 2 * np.eye(6)[0])
        + np.outer(attribute, 5 * np.eye(6)[1])
    )
    x[:, 5] = 3  # A dead unit.
    return heads.Selection(x, y, 2 * y + attribute)


def fit(name, data, selection, start):
    x, y, cells = data
    if name in ("afr", "self_finetune"):
        return getattr(heads, name)(x, y, start, selection=selection)
    rng = np.random.default_rng(0)
    return getattr(heads, name)(x, y, cells, classes=2, rng=rng, selection=selection)


NAMES = ["dfr", "balanced_retrain", "afr", "self_finetune"]


@pytest.mark.parametrize("name", NAMES)
def test_each_method_lifts_the_worst_group(name):
    start = fit_decoder(*draw(0)[:2])
    head = fit(name, draw(1), draw(2, strength=0.5), start)
    before, after = draw(3, rows=8000, strength=0.5).scores([start, head])
    assert before < 0.4
    assert after > 0.7


@pytest.mark.parametrize("name", NAMES)
def test_the_scale_of_a_unit_changes_no_prediction(name):
    data, selection = draw(1, rows=600), draw(2, rows=600, strength=0.5)
    start, factors = fit_decoder(*data[:2]), 2.0 ** np.arange(-9, 9, 3)
    plain = fit(name, data, selection, start)
    data, selection = (
        each._replace(embeddings=each.embeddings * factors) for each in (data, selection)
    )
    scaled = fit(name, data, selection, Head(start.weight / factors, start.bias))
    assert_allclose((scaled.weight * factors)[:, :5], plain.weight[:, :5], atol=1e-3)


def test_dfr_tunes_on_halves_and_refits_on_all(monkeypatch):
    sizes = []

    class Counting(lasso.Lasso):
        def __init__(self, x, *rest):
            sizes.append(len(x))
            super().__init__(x, *rest)

    monkeypatch.setattr(lasso, "Lasso", Counting)
    cells = np.repeat(np.arange(4), [467, 466, 133, 133])
    rng = np.random.default_rng(0)
    head = heads.dfr(rng.normal(size=(len(cells), 3)), cells // 2, cells, classes=2, rng=rng)
    assert sizes == [4 * 66] + [4 * 133] * 20
    assert head.settings["rows_per_group"] == 133


def test_selection_is_by_the_worst_cell_and_ties_go_to_the_first():
    selection = heads.Selection(
        np.array([[1.0], [2], [3], [4]]), np.array([0, 1, 1, 1]), np.array([0, 7, 7, 7])
    )
    cuts = [Head(np.array([[0.0], [1]]), np.array([0, -cut])) for cut in (0, 2.5, 2.6)]
    assert_allclose(selection.scores(cuts), [0, 2 / 3, 2 / 3])
    assert selection.best(cuts) == 1


def test_afr_weights_follow_the_formula():
    expected = np.exp(-2 * np.array([0.9, 0.2, 0.5])) / [2, 2, 1]
    weights = afr_weights(np.array([0.9, 0.2, 0.5]), np.array([0, 0, 1]), 2)
    assert_allclose(weights, expected / expected.sum())


def test_folds_share_every_cell_evenly():
    cells = np.repeat([0, 1, 3], [11, 2, 7])
    folds = heads.stratified_folds(cells, 3, np.random.default_rng(0))
    for cell in (0, 1, 3):
        assert np.ptp(np.bincount(folds[cells == cell], minlength=3)) <= 1
