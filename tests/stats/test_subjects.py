import numpy as np
import pytest
from scipy.special import ndtr

from shortcutlab.auditing.inputs import read_rows
from shortcutlab.auditing.partitions import Partition, accuracies, changes
from shortcutlab.stats.groups import stratified_folds
from shortcutlab.stats.subjects import effective_rows

DESIGNS = {
    "ten rows each": lambda rng: np.full(100, 10),
    "few": lambda rng: np.full(8, 100),
    "uneven": lambda rng: np.ceil(rng.lognormal(1.5, 1.5, 60)).astype(int),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("within", [False, True])
def test_intervals_cover_the_truth_when_a_subjects_rows_are_alike(design, within):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        sizes = DESIGNS[design](rng)
        who = np.repeat(np.arange(len(sizes)), sizes)
        cell = rng.integers(4, size=len(who)) if within else who % 4
        before, after = (
            rng.normal(size=len(sizes))[who] + rng.normal(size=len(who)) < 1 for _ in range(2)
        )
        rows = read_rows(cell // 2, cell % 2, None, None, subjects=who)
        levels = accuracies([Partition.of(rows, rows.attributes[0])], before)
        moves = changes(before, after, cell, who)
        covered.append(
            [low <= ndtr(0.5**0.5) <= high for _, low, high in levels.values()]
            + [low <= 0 <= high for _, low, high in moves.values()]
        )
    assert np.mean(covered, axis=0).min() >= 0.92


def test_rows_are_worth_their_number_unless_subjects_make_them_alike():
    values, cells = np.random.default_rng(0).random(5000) < 0.8, np.zeros(5000, int)
    assert effective_rows(values, cells, 1, np.arange(5000)) == pytest.approx(5000)
    assert effective_rows(values, cells, 1, np.arange(5000) // 10) > 4000
    assert effective_rows(values, cells, 1, cells) == pytest.approx(1)
    # With no error at all, nothing shows that a subject's rows are independent.
    assert effective_rows(values | True, cells, 1, np.arange(5000) // 10) == pytest.approx(500)


def test_folds_keep_subjects_whole_and_spread_a_rare_cell():
    who = np.arange(1000) // 10 * 3
    cells = ((who < 30) & (np.arange(1000) % 10 == 0)).astype(int)
    folds = stratified_folds(cells, 5, np.random.default_rng(0), who)
    assert (np.ptp(folds.reshape(100, 10), axis=1) == 0).all()
    assert np.bincount(folds, cells).tolist() == [2] * 5
    assert np.bincount(folds).tolist() == [200] * 5
