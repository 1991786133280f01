"""Confidence intervals over rows and over seeds, and the median of times that may be censored.

An interval for accuracies starts from exact (Clopper–Pearson) limits for single proportions, which
hold for a group of one row and for an accuracy of 1. Sums of them follow Zou, Huang and Zhang, "A
note on confidence interval estimation for a linear function of binomial proportions" (2009). A mean
over seeds has Student's interval. Nothing is resampled, so no interval depends on a random draw or
on the order of the rows.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

ALPHA = 0.05
_WORST_CANDIDATES = 20

Array = NDArray[Any]


class Interval(NamedTuple):
    """A value and its limits: numbers, or arrays of one shape."""

    value: Any
    low: Any
    high: Any

    def at(self, index: Any) -> "Interval":
        return Interval(self.value[index], self.low[index], self.high[index])

    def widened(self, factor: Any, least: float = 0, most: float = 1) -> "Interval":
        """Return the limits moved ``factor`` times as far out, within ``least`` and ``most``."""
        low = self.low - (factor - 1) * (self.value - self.low)
        high = self.high + (factor - 1) * (self.high - self.value)
        return Interval(self.value, np.maximum(low, least), np.minimum(high, most))

    def as_correlation(self) -> "Interval":
        return Interval(*(2 * part - 1 for part in self))

    def to_dict(self) -> dict[str, Any]:
        return {"value": float(self.value), "interval": [float(self.low), float(self.high)]}


def proportion(hits: Any, counts: Any, alpha: float = ALPHA) -> Interval:
    """Return hits / counts with exact limits. No rows give 0, within [0, 1].

    The counts may be fractions, as effective numbers of rows are.

    >>> [round(float(part), 3) for part in proportion(1, 1)]
    [1.0, 0.025, 1.0]
    """
    from scipy.special import betaincinv

    hits, counts = np.broadcast_arrays(hits, counts)
    # The quantile is slow, and a large table repeats few pairs.
    pairs, position = np.unique(hits + 1j * counts, return_inverse=True)
    k, n = pairs.real, pairs.imag
    low = np.where(k > 0, betaincinv(k.clip(1e-9), n - k + 1, alpha / 2), 0)
    high = np.where(k < n, betaincinv(k + 1, (n - k).clip(1e-9), 1 - alpha / 2), 1)
    return Interval(k / n.clip(1e-9), low, high).at(position.reshape(hits.shape))


def mean(parts: Interval, weights: Array | None = None) -> Interval:
    """Return the weighted mean, along the first axis, of independent estimates."""
    weights = np.ones(len(parts.value)) if weights is None else weights
    shares = (weights / weights.sum()).reshape(-1, *[1] * (parts.value.ndim - 1))
    value = (shares * parts.value).sum(axis=0)
    below = np.linalg.norm(shares * (parts.value - parts.low), axis=0)
    above = np.linalg.norm(shares * (parts.high - parts.value), axis=0)
    return Interval(value, value - below, value + above)


def average(estimates: list[Interval], weights: Any = None) -> Interval:
    """Return the mean of estimates that may share rows, taken as perfectly correlated."""
    return Interval(*np.average(np.array(estimates, dtype=float), axis=0, weights=weights))


def difference(first: Interval, second: Interval, correlation: Any = 0) -> Interval:
    """Return ``first − second``, given the correlation of their errors."""

    def reach(a: Array, b: Array) -> Array:
        return np.asarray(np.sqrt(a**2 + b**2 - 2 * correlation * a * b))

    value = first.value - second.value
    below = reach(first.value - first.low, second.high - second.value)
    above = reach(first.high - first.value, second.value - second.low)
    return Interval(value, np.maximum(value - below, -1), np.minimum(value + above, 1))


def worst(hits: Array, counts: Array) -> Interval:
    """Return the lowest accuracy of several groups.

    The lowest of many noisy accuracies is too low, so the upper limit allows for their number. The
    lower limit need not: it holds whenever that of the truly worst group does.
    """
    each, jointly = proportion(hits, counts), proportion(hits, counts, ALPHA / len(counts))
    return Interval(each.value.min(), each.low.min(), jointly.high.min())


def paired(gained: Array, lost: Array, counts: Array, alpha: float = ALPHA) -> Interval:
    """Return the change in accuracy from the rows that turned right and those that turned wrong."""
    up, down = proportion(gained, counts, alpha), proportion(lost, counts, alpha)
    odds = up.value * down.value / ((1 - up.value) * (1 - down.value)).clip(1e-12)
    return difference(up, down, -np.sqrt(odds.clip(0, 1)))


def worst_change(before: Array, gained: Array, lost: Array, counts: Array) -> Interval:
    """Return the change in worst-group accuracy, from each group's hits ``before`` and its changes.

    The change is max over h of min over g of (after_g − before_h), so it is bounded by limits for
    those differences, which are paired where g = h. Either limit picks the best of as many bounds
    as there are groups, so has Bonferroni's correction. Overlapping groups count as independent.
    """
    alpha = ALPHA / len(counts)
    after = (before + gained - lost).clip(0, counts)  # Fractions may round past either end.
    old, new = proportion(before, counts, alpha), proportion(after, counts, alpha)
    within = paired(gained, lost, counts, alpha)
    lows, highs = [], []
    for group in np.argsort(old.high)[:_WORST_CANDIDATES]:
        bounds = difference(new, old.at(group)).low
        bounds[group] = within.low[group]
        lows.append(bounds.min())
    for group in np.argsort(new.high)[:_WORST_CANDIDATES]:
        bounds = difference(new.at(group), old).high
        bounds[group] = within.high[group]
        highs.append(bounds.max())
    return Interval(new.value.min() - old.value.min(), max(lows), min(highs))


def half_width(deviation: ArrayLike, count: ArrayLike) -> NDArray[Any]:
    """Return half of Student's interval for a mean; NaN for fewer than two values."""
    from scipy.special import stdtrit

    count = np.where(np.asarray(count) > 1, count, np.nan)
    return np.asarray(stdtrit(count - 1, 1 - ALPHA / 2) * deviation / np.sqrt(count))


def mean_interval(values: Sequence[float]) -> tuple[float, float, float]:
    """Return the mean, and the ends of its 95% interval.

    >>> [round(value, 2) for value in mean_interval([1, 2, 3])]
    [2.0, -0.48, 4.48]
    """
    if len(values) < 2:
        return float(values[0]) if values else math.nan, math.nan, math.nan
    mean, half = float(np.mean(values)), float(half_width(np.std(values, ddof=1), len(values)))
    return mean, mean - half, mean + half


def censored_median(steps: Sequence[int], reached: Sequence[bool]) -> int | None:
    """Return the first step by which Kaplan and Meier's estimate says that half have arrived.

    It is exact in whole numbers, as rounding would decide the common case of precisely half.

    >>> censored_median([10, 30, 99, 99], [True, True, False, False])
    30
    """
    waiting, out_of = 1, 1
    in_order = sorted(zip(steps, reached, strict=True), key=lambda run: (run[0], not run[1]))
    for position, (step, arrived) in enumerate(in_order):
        if arrived:
            at_risk = len(steps) - position
            waiting, out_of = waiting * (at_risk - 1), out_of * at_risk
            if 2 * waiting <= out_of:
                return step
    return None
