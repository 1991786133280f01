"""Covariances in factored form, which stay exact when singular and small when data are wide."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import check_fraction
from shortcutlab.moments.inputs import blocks, precision
from shortcutlab.stats.metrics import Floats


@dataclass(frozen=True)
class Gaussian:
    """A mean, and the covariance FᵀF + diag(d) for a ``factor`` F and a ``diagonal`` d."""

    mean: Floats
    factor: Floats
    diagonal: Floats

    @classmethod
    def fit(cls, rows: NDArray[Any], *, ddof: int = 1) -> "Gaussian":
        count, width = rows.shape
        mean = mean_of(rows)
        if count <= 1.5 * width:  # Up to here, using the centred rows costs less than factorising.
            factor = np.empty(rows.shape, precision(rows))
            for block in blocks(count, width):
                factor[block] = (rows[block] - mean) / np.sqrt(count - ddof)
        else:
            factor = root(scatter(rows, mean) / (count - ddof)).astype(precision(rows))
        return cls(mean, factor, np.zeros(width))

    @classmethod
    def uncorrelated(cls, mean: Floats, variance: Floats, dtype: Any) -> "Gaussian":
        return cls(mean, np.empty((0, len(mean)), dtype), variance)

    def shrunk(self, shrinkage: bool | float, count: int) -> "Gaussian":
        if shrinkage is False:
            return self
        trace, width = float(self.variance.sum()), len(self.mean)
        share = _shrinkage_share(shrinkage, trace, self.squared_norm, count, width)
        diagonal = (1 - share) * self.diagonal + share * trace / width
        return Gaussian(self.mean, self.factor * (1 - share) ** 0.5, diagonal)

    @cached_property
    def variance(self) -> Floats:
        return np.asarray(_column_squares(self.factor) + self.diagonal)

    @cached_property
    def squared_norm(self) -> float:
        return self.inner(self)

    def inner(self, other: "Gaussian") -> float:
        """Return the Frobenius product of the two covariances, without forming either."""
        mine, theirs = _column_squares(self.factor), _column_squares(other.factor)
        # No entry of the product exceeds this. Float32 is twice as fast, where it has the range.
        largest = np.sqrt(mine.sum()) * np.sqrt(theirs.sum())
        dtype = None if 1e-25 < largest < 1e35 else np.float64
        across = float(_column_squares(np.matmul(self.factor, other.factor.T, dtype=dtype)).sum())
        return across + float(self.diagonal @ (theirs + other.diagonal) + mine @ other.diagonal)

    def sampling_error(self, count: int) -> float:
        """Return the root mean square Frobenius error of the covariance of ``count`` draws."""
        return float(np.sqrt((self.variance.sum() ** 2 + self.squared_norm) / max(count - 1, 1)))

    def deviations(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw rows of mean zero."""
        dtype: Any = self.factor.dtype
        rank, width = self.factor.shape
        rows = np.empty((count, width), dtype)
        for block in blocks(count, max(rank, width)):
            size = block.stop - block.start
            np.matmul(rng.standard_normal((size, rank), dtype), self.factor, out=rows[block])
            if self.diagonal.any():
                noise = rng.standard_normal((size, width), dtype)
                rows[block] += noise * np.sqrt(self.diagonal).astype(dtype)
        return rows


def mean_of(rows: NDArray[Any]) -> Floats:
    """Return column means in float64, exact for constant columns so that they get no variance."""
    return np.asarray(rows.mean(axis=0, dtype=np.float64).clip(rows.min(axis=0), rows.max(axis=0)))


def variance_of(rows: NDArray[Any], mean: Floats, *, ddof: int) -> Floats:
    squares = sum(_column_squares(rows[block] - mean) for block in blocks(*rows.shape))
    return np.asarray(squares / (len(rows) - ddof))


def scatter(rows: NDArray[Any], mean: Floats) -> Floats:
    """Return Σ (x − mean)(x − mean)ᵀ in float64. Centring first keeps a large mean harmless."""
    total = np.zeros((len(mean), len(mean)))
    for block in blocks(*rows.shape):
        centred = rows[block] - mean
        total += centred.T @ centred
    return total


def root(covariance: Floats) -> Floats:
    """Return F of shape (rank, dimensions) with FᵀF = ``covariance``, by pivoted Cholesky.

    The rank is judged on the correlations, so a column in small units is not taken for zero.
    """
    from scipy.linalg.lapack import dpstrf

    deviation = np.sqrt(np.diag(covariance))
    unit = np.where(deviation > 0, deviation, 1)
    correlation = covariance / unit / unit[:, None]
    noise = 16 * len(unit) * np.finfo(np.float64).eps
    lower, pivots, rank, _ = dpstrf(correlation.T, tol=noise, lower=True, overwrite_a=True)
    return np.asarray(np.triu(lower.T[:rank]).take(np.argsort(pivots), axis=1) * deviation)


def check_shrinkage(shrinkage: bool | float) -> bool | float:
    if isinstance(shrinkage, bool | np.bool_):
        return bool(shrinkage)
    return check_fraction("shrinkage", shrinkage)


def _shrinkage_share(
    shrinkage: bool | float, trace: float, squared_norm: float, count: int, width: int
) -> float:
    """Return s for the estimate (1 − s) S + s (tr S / D) I.

    ``True`` picks s = (tr² S / n) / (‖S‖² − tr² S / D), at most 1, which minimises the Frobenius
    error when n and D are both large.
    """
    if shrinkage is not True:
        return float(shrinkage)
    anisotropy = squared_norm - trace**2 / width
    return min(1.0, trace**2 / count / anisotropy) if anisotropy > 0 else 1.0


def shrink(matrix: Floats, shrinkage: bool | float, count: int, width: int) -> float:
    """Shrink a covariance of ``width`` dimensions in place, and return the variance added."""
    trace = float(np.trace(matrix))
    share = _shrinkage_share(shrinkage, trace, float(np.vdot(matrix, matrix)), count, width)
    matrix *= 1 - share
    matrix[np.diag_indices(len(matrix))] += share * trace / width
    return share * trace / width


def _column_squares(matrix: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64))
