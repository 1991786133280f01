"""Number the groups of rows, and count, average, weigh, draw and split rows by group.

Labels and attributes are codes 0…K−1 and 0…A−1. A group is a (label, attribute) pair, and a table
of groups has shape (K, A). Where a function takes ``cells``, any integers that say which rows
belong together will do: group numbers, or the labels alone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab.stats.metrics import Codes, Floats


def group_numbers(y: NDArray[Any], attribute: NDArray[Any], values: int | None = None) -> Codes:
    """Return each row's position in a flattened table of groups.

    ``values`` is the number of attribute values; by default, one more than the largest that occurs.

    >>> group_numbers(np.array([0, 1, 1]), np.array([2, 0, 2])).tolist()
    [2, 3, 5]
    """
    values = int(attribute.max()) + 1 if values is None else values
    return np.asarray(y.astype(np.intp) * values + attribute)


def occurring_groups(y: Codes, attribute: NDArray[Any]) -> Codes:
    """Return each row's group, numbered from 0 over the groups that occur.

    >>> occurring_groups(np.array([0, 1, 1]), np.array([2, 0, 2])).tolist()
    [0, 1, 2]
    """
    return np.unique(group_numbers(y, attribute), return_inverse=True)[1]


def group_counts(y: Codes, attribute: Codes, shape: tuple[int, int]) -> NDArray[np.intp]:
    """Return the number of rows in each group."""
    groups = group_numbers(y, attribute, shape[1])
    return np.bincount(groups, minlength=shape[0] * shape[1]).reshape(shape)


def group_means(values: NDArray[Any], y: Codes, attribute: Codes, shape: tuple[int, int]) -> Floats:
    """Return the mean of ``values`` in each group; NaN marks an empty group."""
    groups = group_numbers(y, attribute, shape[1])
    sums = np.bincount(groups, weights=values, minlength=shape[0] * shape[1]).reshape(shape)
    counts = group_counts(y, attribute, shape)
    return np.asarray(np.divide(sums, counts, out=np.full(shape, np.nan), where=counts > 0))


def mix(means: Floats, masses: NDArray[Any] | None = None) -> float:
    """Average a table of group means by ``masses`` (default equal), leaving out empty groups."""
    present = ~np.isnan(means)
    weights = np.ones(means.shape) if masses is None else masses
    return float(np.average(means[present], weights=weights[present]))


def lowest_mean(values: NDArray[Any], cells: Codes) -> float:
    """Return the lowest mean of any cell. Cells are numbered from 0, with none empty."""
    return float((np.bincount(cells, values) / np.bincount(cells)).min())


def cell_means(values: Floats, cells: Codes) -> Floats:
    """Replace each row by the mean of its cell."""
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))))
    return np.asarray((members @ values / np.bincount(cells).clip(1)[:, None])[cells])


def stratified_folds(
    cells: Codes, folds: int, rng: np.random.Generator, subjects: Codes | None = None
) -> Codes:
    """Return each row's fold, with every cell spread evenly over the ``folds``.

    With ``subjects``, each subject goes to one fold, stratified by its rarest cell. With
    fewer subjects than folds, some folds stay empty.
    """
    if subjects is not None:
        _, cells, counts = np.unique(cells, return_inverse=True, return_counts=True)
        _, subjects = np.unique(subjects, return_inverse=True)
        rarest = np.full(subjects.max() + 1, len(counts))
        np.minimum.at(rarest, subjects, counts.argsort(kind="stable").argsort()[cells])
        return stratified_folds(rarest, folds, rng)[subjects]
    dealt = np.empty(len(cells), np.intp)
    dealt[_shuffled_by_cell(cells, rng)] = np.arange(len(cells)) % folds
    return dealt


def balancing_weights(cells: Codes) -> Floats:
    """Return row weights of mean 1 that give every cell the same total."""
    _, position, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray(len(cells) / (len(counts) * counts[position]))


def balanced_rows(cells: Codes, rng: np.random.Generator, *, most: int | None = None) -> Codes:
    """Draw equally many rows of each cell that occurs, without replacement.

    The result has shape (rows per cell, cells), so any slice of it is balanced too. Each cell gives
    as many rows as the smallest has, or ``most`` if that is fewer.
    """
    order = _shuffled_by_cell(cells, rng)
    _, starts, counts = np.unique(cells[order], return_index=True, return_counts=True)
    each = counts.min() if most is None else min(counts.min(), most)
    return np.asarray(order[starts + np.arange(each)[:, None]])


def first_of_each(cells: Codes, each: int | Codes, rng: np.random.Generator) -> Codes:
    """Draw up to ``each`` rows of every cell, or ``each[cell]``, and return them in order."""
    order = _shuffled_by_cell(cells, rng)
    ranks = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return np.sort(order[ranks < (each[cells[order]] if isinstance(each, np.ndarray) else each)])


def _shuffled_by_cell(cells: Codes, rng: np.random.Generator) -> Codes:
    """Return every row number, sorted by cell and shuffled within each."""
    order = rng.permutation(len(cells))
    return order[np.argsort(cells[order], kind="stable")]
