"""One class of a clone: the moments that it aims at, and how to draw from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab.moments import hypercube
from shortcutlab.moments.covariance import Gaussian, mean_of, variance_of
from shortcutlab.moments.inputs import Box, precision
from shortcutlab.stats.metrics import Floats


@dataclass(frozen=True)
class Sampler:
    """``draw`` is never a closure, so that a fitted clone can be pickled."""

    target: Gaussian
    draw: Callable[[int, np.random.Generator], Floats]


def isotropic(rows: NDArray[Any], box: Box | None) -> Sampler:
    mean = mean_of(rows)
    variance = np.full(len(mean), variance_of(rows, mean, ddof=1).mean())
    return _normal(Gaussian.uncorrelated(mean, variance, precision(rows)), box)


def gaussian(rows: NDArray[Any], box: Box | None, shrinkage: bool | float) -> Sampler:
    return _normal(Gaussian.fit(rows).shrunk(shrinkage, len(rows)), box)


def _normal(target: Gaussian, box: Box | None) -> Sampler:
    return Sampler(target, partial(_draw_normal, target, box))


def _draw_normal(target: Gaussian, box: Box | None, count: int, rng: np.random.Generator) -> Floats:
    sample = target.deviations(count, rng)
    sample += target.mean
    return sample if box is None else sample.clip(*box, out=sample)


def independent(rows: NDArray[Any]) -> Sampler:
    mean = mean_of(rows)
    target = Gaussian.uncorrelated(mean, variance_of(rows, mean, ddof=0), precision(rows))
    return Sampler(target, partial(_draw_independent, rows))


def _draw_independent(rows: NDArray[Any], count: int, rng: np.random.Generator) -> Floats:
    donors = rng.integers(len(rows), size=(count, rows.shape[1]), dtype=np.int32)
    return np.take_along_axis(rows, donors, axis=0).astype(precision(rows), copy=False)


def maximum_entropy(rows: NDArray[Any], box: Box) -> Sampler:
    (low, high), mean, dtype = box, mean_of(rows), precision(rows)
    # Measuring from the nearer bound keeps every rate positive, so nothing overflows.
    from_low = mean - low <= high - mean
    start, span = np.where(from_low, low, high), np.where(from_low, high - low, low - high)
    span[mean == start] = 0
    rate = hypercube.exponential_rates((mean - start) / np.where(span == 0, 1, span))
    target = Gaussian.uncorrelated(mean, hypercube.exponential_variance(rate) * span**2, dtype)
    return Sampler(target, partial(_draw_exponential, start, span, rate, box, dtype))


def _draw_exponential(
    start: Floats,
    span: Floats,
    rate: Floats,
    box: Box,
    dtype: Any,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    unit = hypercube.exponential_quantile(rate, rng.random((count, len(rate))))
    return np.asarray((start + span * unit).clip(*box), dtype)


def bounded_gaussian(rows: NDArray[Any], box: Box) -> Sampler:
    # The unbiased covariance can be more than anything within the bounds has. The rows' own is not.
    (low, high), target = box, Gaussian.fit(rows, ddof=0)
    span = np.where(high > low, high - low, 1)
    centre, scale = hypercube.unclipped_normal(
        (target.mean - low) / span, target.variance / span**2
    )
    stretch = span * scale / np.sqrt(np.where(target.variance > 0, target.variance, 1))
    centre = np.where(target.variance > 0, low + span * centre, target.mean)
    return Sampler(target, partial(_draw_bounded, target, centre, stretch, box))


def _draw_bounded(
    target: Gaussian,
    centre: Floats,
    stretch: Floats,
    box: Box,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    sample = (centre + stretch * target.deviations(count, rng)).clip(*box)
    return hypercube.refine(sample.astype(target.factor.dtype), target, *box)
