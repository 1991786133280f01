"""Intervals over seeds, and times that may be censored."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

CONFIDENCE = 0.95


def half_width(deviation: ArrayLike, count: ArrayLike) -> NDArray[Any]:
    """Return half of Student's interval for a mean; NaN for fewer than two values."""
    from scipy.special import stdtrit

    count = np.where(np.asarray(count) > 1, count, np.nan)
    return np.asarray(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * deviation / np.sqrt(count))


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
