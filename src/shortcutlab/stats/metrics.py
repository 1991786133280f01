"""Accuracy, loss and correlation by group, on plain arrays.

Labels and attributes are codes 0…K−1 and 0…A−1. A group is a (label, attribute) pair, and a table
of groups has shape (K, A).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]


def group_counts(y: Codes, attribute: Codes, shape: tuple[int, int]) -> NDArray[np.intp]:
    """Return the number of rows in each group."""
    return np.bincount(_groups(y, attribute, shape), minlength=shape[0] * shape[1]).reshape(shape)


def group_means(values: NDArray[Any], y: Codes, attribute: Codes, shape: tuple[int, int]) -> Floats:
    """Return the mean of ``values`` in each group; NaN marks an empty group."""
    groups = _groups(y, attribute, shape)
    sums = np.bincount(groups, weights=values, minlength=shape[0] * shape[1]).reshape(shape)
    counts = group_counts(y, attribute, shape)
    return np.asarray(np.divide(sums, counts, out=np.full(shape, np.nan), where=counts > 0))


def mix(means: Floats, masses: NDArray[Any] | None = None) -> float:
    """Average a table of group means by ``masses`` (default equal), leaving out empty groups."""
    present = ~np.isnan(means)
    weights = np.ones(means.shape) if masses is None else masses
    return float(np.average(means[present], weights=weights[present]))


def correlation(agreement: float) -> float:
    """Return P(agree) − P(disagree), the paper's correlation for any number of classes.

    With K classes, guessing scores 2/K − 1, which is 0 only for two.
    """
    return 2 * agreement - 1


def log_softmax(logits: Floats) -> Floats:
    """Return the log-probabilities of logits of shape (rows, classes), in float64."""
    # NumPy reduces a short last axis ten times slower than a short first one.
    shifted = np.array(logits.T, np.float64, order="C")
    shifted -= shifted.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0))).T


def cross_entropy(logits: Floats, y: Codes) -> Floats:
    """Return each row's cross-entropy in nats."""
    return -log_softmax(logits)[np.arange(len(y)), y]


def balanced_rows(cells: Codes, rng: np.random.Generator, *, most: int | None = None) -> Codes:
    """Draw equally many rows of each cell that occurs, without replacement.

    The result has shape (rows per cell, cells), so any slice of it is balanced too. Each cell gives
    as many rows as the smallest has, or ``most`` if that is fewer.
    """
    order = shuffled_by_cell(cells, rng)
    _, starts, counts = np.unique(cells[order], return_index=True, return_counts=True)
    each = counts.min() if most is None else min(counts.min(), most)
    return np.asarray(order[starts + np.arange(each)[:, None]])


def first_of_each(cells: Codes, each: int | Codes, rng: np.random.Generator) -> Codes:
    """Draw up to ``each`` rows of every cell, or ``each[cell]``, and return them in order."""
    order = shuffled_by_cell(cells, rng)
    ranks = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return np.sort(order[ranks < (each[cells[order]] if isinstance(each, np.ndarray) else each)])


def shuffled_by_cell(cells: Codes, rng: np.random.Generator) -> Codes:
    """Return every row number, sorted by cell and shuffled within each."""
    order = rng.permutation(len(cells))
    return order[np.argsort(cells[order], kind="stable")]


def _groups(y: Codes, attribute: Codes, shape: tuple[int, int]) -> Codes:
    return y.astype(np.intp) * shape[1] + attribute
