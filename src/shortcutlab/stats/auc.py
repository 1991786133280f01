"""The area under the ROC curve, with intervals that allow for subjects.

The variance of an area is that of DeLong, DeLong and Clarke-Pearson (1988), summed within subjects
as by Obuchowski (1997). As in Korn and Graubard (1998), a variance becomes an effective number of
rows, and the limits are the exact ones of a proportion of that many.
"""

import numpy as np

from shortcutlab.stats.intervals import ALPHA, Array, Interval, difference, proportion
from shortcutlab.stats.metrics import Codes, Floats


def auc_by_cell(
    scores: Floats, positive: Array, cells: Codes, count: int, subjects: Codes | None = None
) -> Interval:
    """Return the AUC in each of ``count`` cells; NaN where either class has no row.

    >>> scores, positive = np.array([0.1, 0.4, 0.35, 0.8]), np.array([0, 0, 1, 1]) == 1
    >>> auc_by_cell(scores, positive, np.zeros(4, int), 1).value.tolist()
    [0.75]
    """
    area, influence = auc_influence(scores, positive, cells, count)
    sides = [_units(cells, count, subjects, side) for side in (positive, ~positive)]
    # Few units understate the variance of a high area, so they count for no more than at chance.
    most = 3 * sides[0] * sides[1] / (sides[0] + sides[1]).clip(1)
    variance = _variance(influence, cells, count, subjects)
    return _limits(area, variance, np.minimum(*sides), most, subjects is not None)


def auc_influence(
    scores: Floats, positive: Array, cells: Codes, count: int
) -> tuple[Floats, Floats]:
    """Return each cell's AUC, and each row's influence on it. Ties count as a half."""
    levels, rank = np.unique(scores, return_inverse=True)
    ties, tie = (np.arange(len(levels)), rank)
    if count > 1:
        ties, tie = np.unique(cells * len(levels) + rank, return_inverse=True)
    cell = ties // len(levels)

    def share_below(side: Array) -> tuple[Floats, Array]:
        here, total = np.bincount(tie, side), np.bincount(cells, side, count)
        below = np.cumsum(here) - here / 2 - (np.cumsum(total) - total)[cell]
        return (below / total.clip(1)[cell])[tie], total

    (of_negatives, negatives), (of_positives, positives) = map(share_below, (~positive, positive))
    placement = np.where(positive, of_negatives, 1 - of_positives)
    area = np.bincount(cells, placement * positive, count) / positives.clip(1)
    influence = (placement - area[cells]) / np.where(positive, positives[cells], negatives[cells])
    return np.where((positives > 0) & (negatives > 0), area, np.nan), influence


def auc_change(
    first: Floats, second: Floats, positive: Array, cells: Codes, count: int, subjects: Codes | None
) -> Interval:
    """Return the second AUC minus the first, for two scores of the same rows."""
    old, new = (auc_influence(each, positive, cells, count)[1] for each in (first, second))
    a, b, apart = (_variance(each, cells, count, subjects) for each in (old, new, new - old))
    together = ((a + b - apart) / (2 * np.sqrt(a * b)).clip(1e-300)).clip(-1, 1 - 1e-12)
    before, after = (auc_by_cell(s, positive, cells, count, subjects) for s in (first, second))
    return difference(after, before, together)


def _units(cells: Codes, count: int, subjects: Codes | None, among: Array) -> Array:
    """Count each cell's independent units: its subjects, or else its rows."""
    cells = cells[among]
    if subjects is not None:
        cells = np.unique(subjects[among] * count + cells) % count
    return np.bincount(cells, minlength=count)


def _variance(influence: Floats, cells: Codes, count: int, subjects: Codes | None) -> Floats:
    if subjects is not None:
        units, unit = np.unique(subjects * count + cells, return_inverse=True)
        influence, cells = np.asarray(np.bincount(unit, influence), float), units % count
    return np.asarray(np.bincount(cells, influence**2, count), float)


def _limits(value: Floats, variance: Floats, units: Array, most: Array, few: bool) -> Interval:
    """With ``few``, the variance is estimated from the subjects, so Student's t widens it."""
    from scipy.special import ndtri, stdtrit

    known = np.nan_to_num(value).clip(0, 1)
    rows = known * (1 - known) / variance.clip(1e-300) * (units - 1) / units.clip(1)
    if few:
        rows *= (ndtri(ALPHA / 2) / stdtrit((units - 1).clip(1), ALPHA / 2)) ** 2
    rows = np.where((variance > 1e-20) & (units > 1), np.minimum(rows, most), units)
    return Interval(value, *proportion(known * rows, rows)[1:])
