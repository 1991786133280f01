"""Distributions held to the unit hypercube: the numerical work behind two clones and a graft."""

from collections.abc import Callable

import numpy as np

from shortcutlab.moments.covariance import Gaussian
from shortcutlab.stats.metrics import Floats

_SMALL_RATE = 1e-2  # Below this the closed forms cancel, and their series are exact to 1e-13.
_MAX_REFINEMENTS = 300


def exponential_rates(mean: Floats) -> Floats:
    """Return b ≥ 0 for which the density ∝ exp(−bx) on [0, 1] has each ``mean`` ≤ ½."""
    mean = np.maximum(mean, 1e-150)
    return _bisect(lambda rate: mean - _exponential_mean(rate), np.zeros_like(mean), 1 / mean, 60)


def _exponential_mean(rate: Floats) -> Floats:
    large = np.maximum(rate, _SMALL_RATE)
    small = np.minimum(rate, _SMALL_RATE)
    closed = 1 / large + np.exp(-large) / np.expm1(-large)
    return np.where(rate < _SMALL_RATE, 1 / 2 - small / 12 + small**3 / 720, closed)


def exponential_variance(rate: Floats) -> Floats:
    large = np.maximum(rate, _SMALL_RATE)
    small = np.minimum(rate, _SMALL_RATE)
    closed = 1 / large**2 - np.exp(-large) / np.expm1(-large) ** 2
    return np.asarray(np.where(rate < _SMALL_RATE, 1 / 12 - small**2 / 240, closed))


def exponential_quantile(rate: Floats, chance: Floats) -> Floats:
    rate = np.maximum(rate, 1e-30)  # log1p and expm1 then give back the uniform draw itself.
    return np.asarray(-np.log1p(chance * np.expm1(-rate)) / rate)


def unclipped_normal(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Return the centre and scale of normals with these moments once clipped to [0, 1].

    A solution always exists, since clipping a very wide normal gives a coin, and nothing on
    [0, 1] with the same mean varies more.
    """

    def centre_for(scale: Floats) -> Floats:
        def excess(centre: Floats) -> Floats:
            return _clipped_moments(centre, scale, mean)[0]

        reach = 9 * scale
        return _bisect(excess, mean - reach, mean + reach, 32)

    def excess_variance(log_scale: Floats) -> Floats:
        scale = np.exp(log_scale)
        return _clipped_moments(centre_for(scale), scale, mean)[1] - variance

    narrowest = np.log(np.maximum(variance, 1e-200)) / 2  # Clipping never adds variance.
    scale = np.exp(_bisect(excess_variance, narrowest, narrowest + 16, 18))
    return np.where(variance > 0, centre_for(scale), mean), np.where(variance > 0, scale, 0)


def _clipped_moments(centre: Floats, scale: Floats, about: Floats) -> tuple[Floats, Floats]:
    """Return E[x − about] and E[(x − about)²] for x a normal clipped to [0, 1]."""
    from scipy.special import ndtr

    low, high = np.clip(-centre / scale, -30, 30), np.clip((1 - centre) / scale, -30, 30)
    below, above = ndtr(low), ndtr(-high)
    inside, offset = 1 - below - above, centre - about
    at_low, at_high = (np.exp(-(end**2) / 2) / np.sqrt(2 * np.pi) for end in (low, high))
    first, second = at_low - at_high, inside + low * at_low - high * at_high
    mean = -about * below + (1 - about) * above + offset * inside + scale * first
    square = about**2 * below + (1 - about) ** 2 * above + offset**2 * inside
    return mean, square + 2 * offset * scale * first + scale**2 * second


def refine(rows: Floats, target: Gaussian, low: Floats, high: Floats) -> Floats:
    """Move rows within their bounds until their covariance is as near as sampling allows.

    Clipping weakens correlations. Projected gradient descent with momentum on ‖C − S‖²
    restores them, and stops once the error is that of as many unclipped draws: going further
    would fit the sample to the leading directions and make it less random than a Gaussian's.
    """
    unit = target.squared_norm**0.25  # In this unit ‖S‖ = 1, so one step size suits all data.
    if len(rows) < 2 or unit == 0:
        return rows
    count, goal = len(rows), (target.sampling_error(len(rows)) / unit**2) ** 2
    factor, deviation = target.factor / unit, np.sqrt(target.variance) / unit
    floor, ceiling = (((end - target.mean) / unit).astype(rows.dtype) for end in (low, high))
    current = previous = ((rows - target.mean) / unit).astype(rows.dtype)
    for step in range(_MAX_REFINEMENTS):
        centred = current - current.mean(axis=0)
        own = np.linalg.multi_dot([centred, centred.T, centred]) / count
        wanted = np.linalg.multi_dot([centred, factor.T, factor])
        error = 1 + np.sum(centred * (own - 2 * wanted), dtype=np.float64) / count
        if error <= goal or goal > 0.5:  # So few rows say nothing about their covariance.
            break
        moved = centred - 0.4 * (own - wanted) + step / (step + 8) * (current - previous)
        moved = moved.clip(floor, ceiling)
        # Left alone, the descent would make up for a weak correlation with too much variance.
        spread = moved.std(axis=0)
        moved *= deviation / np.where(spread > 0, spread, 1)
        moved = moved.clip(floor, ceiling)
        moved += mean_shift(moved, np.zeros(len(low)), floor, ceiling)
        previous, current = current, moved.clip(floor, ceiling)
    return rows if step == 0 else (current * unit + target.mean).clip(low, high).astype(rows.dtype)


def mean_shift(rows: Floats, mean: Floats, low: Floats, high: Floats) -> Floats:
    """Return c for which clip(rows + c) has ``mean``, one number a column.

    The clipped mean is piecewise linear in c and flattens away from zero, so Newton's method
    from zero never overshoots, and ends on the root.
    """
    shift = np.zeros(rows.shape[1])
    tolerance = 4 * np.finfo(rows.dtype).eps * np.maximum(np.abs(low), np.abs(high))
    active = np.arange(rows.shape[1])
    for _ in range(100):
        moved = np.clip(rows[:, active] + shift[active], low[active], high[active])
        gap = mean[active] - moved.mean(axis=0)
        free = np.where(gap > 0, moved < high[active], moved > low[active]).mean(axis=0)
        shift[active] += np.divide(gap, free, out=np.zeros_like(gap), where=free > 0)
        active = active[(np.abs(gap) > tolerance[active]) & (free > 0)]
        if not len(active):
            break
    return shift.astype(rows.dtype)


def _bisect(rising: Callable[[Floats], Floats], low: Floats, high: Floats, halvings: int) -> Floats:
    """Return the root of each coordinate of an increasing function."""
    for _ in range(halvings):
        middle = (low + high) / 2
        past = rising(middle) > 0
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return (low + high) / 2
