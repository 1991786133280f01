"""Cluster-robust intervals, for rows that share a subject such as a patient or an author.

A mean's variance is estimated from the subjects' totals, and expressed as the number of independent
rows that would be as precise. That number takes the place of the count in an exact interval, which
is Korn and Graubard's method for clustered samples.
"""

from typing import Any

import numpy as np

from shortcutlab.stats.intervals import ALPHA, Array
from shortcutlab.stats.metrics import Codes, Floats


class SubjectTotals:
    """Each subject's total contribution to the error of each cell's mean of ``values``.

    ``cells`` are numbered below ``size``. The means are weighted if there are ``weights``.
    """

    def __init__(
        self, values: Array, cells: Codes, size: int, subjects: Codes, weights: Floats | None = None
    ) -> None:
        from scipy.sparse import csr_array

        weights = np.ones(len(cells)) if weights is None else weights
        shares = weights / np.bincount(cells, weights, size).clip(1e-300)[cells]
        errors = shares * (values - np.bincount(cells, shares * values, size)[cells])
        errors[abs(errors) < 1e-9 * shares] = 0  # Rounding must not pass for variation.
        shape = size, int(subjects.max(initial=0)) + 1
        totals = csr_array((errors + 1j * shares, (cells, subjects)), shape=shape)
        self._size, self._subject = size, totals.indices
        self._cell = np.repeat(np.arange(size), np.diff(totals.indptr))
        self._share = totals.data.imag
        # A subject draws the mean towards itself, which hides part of its error.
        self._error = totals.data.real / np.sqrt((1 - self._share).clip(1e-12))
        self._row_shares = np.bincount(cells, shares**2, size)
        self._row_errors = np.bincount(cells, errors**2, size)
        self._variance = np.bincount(cells, errors**2 / shares.clip(1e-300), size)

    def effective_rows(self, alpha: float = ALPHA) -> Floats:
        """Return each cell's effective sample size, between its subjects and its rows.

        Rows that hardly vary cannot show that they are independent, so the design effect has a
        prior, with the weight of one row, that a subject's rows are all alike.
        """
        rows = _ratio(1, self._row_shares)
        concentration = self._by_cell(self._share**2)
        most = concentration * rows
        one_row = self._row_shares**2 * np.maximum(self._variance, 1)
        design_effect = _ratio(
            self._by_cell(self._error**2) + most * one_row, self._row_errors + one_row
        )
        freedom = _ratio(concentration**2, self._by_cell(self._share**4)) - 1
        return _ratio(rows, np.minimum(design_effect * _student(freedom, alpha) ** 2, most).clip(1))

    def errors(self) -> Floats:
        """Return the standard error of each cell's mean."""
        return np.sqrt(self._by_cell(self._error**2))

    def widening(self, coefficients: Array, alpha: float = ALPHA) -> float:
        """Return how much wider the interval of a weighted sum of the cells' means must be.

        It is 1 if no subject has rows in two cells, and never less.
        """
        parts = coefficients[self._cell] * self._error
        if (apart := np.square(parts).sum()) == 0:
            return 1.0
        together = np.square(np.bincount(self._subject, parts)).sum()
        at_worst = np.square(np.bincount(self._subject, abs(parts))).sum()
        sizes = np.bincount(self._subject, abs(coefficients[self._cell]) * self._share)
        few = _student(np.square(sizes).sum() ** 2 / (sizes**4).sum() - 1, alpha)
        return float(np.sqrt(max(min(together * few**2, at_worst) / apart, 1)))

    def _by_cell(self, values: Floats) -> Array:
        return np.bincount(self._cell, values, self._size)


def effective_rows(values: Array, cells: Codes, size: int, subjects: Codes | None) -> Floats:
    """Return the effective sample size of each cell's mean of ``values``.

    >>> effective_rows(np.repeat([0, 1], 50), np.zeros(100, int), 1, np.arange(100) // 10).round(6)
    array([10.])
    """
    if subjects is None:
        return np.bincount(cells, minlength=size).astype(float)
    return SubjectTotals(values, cells, size, subjects).effective_rows()


def widening(values: Array, cells: Codes, weights: Array, subjects: Codes | None) -> float:
    """Return the factor for the interval of a mean of cells that share subjects."""
    if subjects is None:
        return 1.0
    return SubjectTotals(values, cells, len(weights), subjects).widening(weights)


def _student(freedom: Any, alpha: float) -> Floats:
    """Return how many times as wide an interval is when its variance is an estimate."""
    from scipy.special import ndtri, stdtrit

    return np.asarray(stdtrit(np.maximum(freedom, 0.5), alpha / 2) / ndtri(alpha / 2))


def _ratio(above: Any, below: Array) -> Floats:
    return np.asarray(np.divide(above, below, out=np.zeros(len(below)), where=below > 0))
