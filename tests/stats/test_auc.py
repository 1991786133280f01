import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from shortcutlab.stats.auc import auc_by_cell, auc_change

STUDIES = 400


def test_areas_are_those_of_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    y, cells = rng.random(500) < 0.3, rng.integers(3, size=500)
    scores = (y + rng.normal(size=500)).round()
    y[cells == 2] = False
    found = auc_by_cell(scores, y, cells, 4).value
    assert found[:2] == pytest.approx(
        [roc_auc_score(y[cells == c], scores[cells == c]) for c in (0, 1)]
    )
    assert np.isnan(found[2:]).all()


def studies(rng, rows_each, subjects_each):
    """One study in each cell. A subject has one label, and 80% of the noise in common."""
    subjects = np.repeat(np.arange(STUDIES * subjects_each), rows_each)
    shared = rng.normal(size=STUDIES * subjects_each)[subjects]
    noise = np.sqrt(0.8) * shared + np.sqrt(0.2) * rng.normal(size=len(subjects))
    return subjects % 3 == 0, noise, subjects // subjects_each, subjects if rows_each > 1 else None


def covered(found, truth):
    return ((found.low <= truth) & (truth <= found.high)).mean()


@pytest.mark.parametrize("rows_each", [1, 10])
@pytest.mark.parametrize("lead", [0, 1, 3])
def test_intervals_cover_the_truth(rows_each, lead):
    rng = np.random.default_rng(0)
    y, noise, cells, subjects = studies(rng, rows_each, 60)
    scores, other = lead * y + noise, (lead + 0.3) * y + 0.8 * noise + 0.6 * rng.normal(size=len(y))
    truth = norm.cdf(np.array([lead, lead + 0.3]) / np.sqrt(2))
    area = auc_by_cell(scores, y, cells, STUDIES, subjects)
    assert covered(area, truth[0]) > 0.93
    assert (area.high - area.low).mean() < 0.36
    assert covered(auc_change(scores, other, y, cells, STUDIES, subjects), np.diff(truth)) > 0.93


def test_ignoring_subjects_would_not_cover():
    y, noise, cells, _ = studies(np.random.default_rng(0), 10, 60)
    assert covered(auc_by_cell(noise, y, cells, STUDIES), 0.5) < 0.7
