"""The optimal transport map between the Gaussians fitted to two sets of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab.moments.covariance import mean_of, root, scatter, shrink
from shortcutlab.moments.inputs import check_entries
from shortcutlab.stats.metrics import Floats

_WIDEST_SVD = 1024  # Past this an eigendecomposition, three times as fast, is worth its rounding.


def transport(
    x: NDArray[Any], source: NDArray[Any], target: NDArray[Any], shrinkage: bool | float
) -> Floats:
    """Return m_t + A(x − m_s) for flat rows, in float64."""
    width, spanned = x.shape[1], len(source) + len(target)
    remedy = "Use fewer rows of source and target, at most 8,192 together, or smaller inputs."
    check_entries("A transport map", min(width, spanned), 2, remedy)
    source_mean, target_mean = mean_of(source), mean_of(target)
    centred = x - source_mean
    if spanned >= width:
        source_root, _ = _root(scatter(source, source_mean), len(source), width, shrinkage)
        target_root, _ = _root(scatter(target, target_mean), len(target), width, shrinkage)
        return target_mean + _recolour(centred, source_root, target_root)

    # Outside the span of the rows, both covariances are multiples of the identity.
    basis, coordinates = np.linalg.qr(np.vstack([source - source_mean, target - target_mean]).T)
    (source_root, source_floor), (target_root, target_floor) = (
        _root(part @ part.T, part.shape[1], width, shrinkage)
        for part in np.hsplit(coordinates, [len(source)])
    )
    inside = centred @ basis
    stretch = (target_floor / source_floor) ** 0.5 if source_floor else 0.0
    moved = _recolour(inside, source_root, target_root) - stretch * inside
    return np.asarray(target_mean + moved @ basis.T + stretch * centred)


def _root(matrix: Floats, count: int, width: int, shrinkage: bool | float) -> tuple[Floats, float]:
    """Return a root of a scatter matrix's covariance, and the variance that shrinkage added."""
    matrix /= count - 1
    added = shrink(matrix, shrinkage, count, width)
    return root(matrix), added


def _recolour(centred: Floats, source_root: Floats, target_root: Floats) -> Floats:
    """Whiten by one root, rotate, and colour by the other.

    Any rotation gives the target's covariance. The one that moves rows least is the polar factor
    of F_s F_tᵀ (Procrustes). Unlike R⁻¹ √(R S_t R) R⁻¹ with a pseudo-inverse, this also reaches
    directions in which only the target varies.
    """
    from scipy import linalg

    if not len(source_root) or not len(target_root):
        return np.zeros_like(centred)
    white = _whiten(centred, source_root)
    cross = source_root @ target_root.T
    if min(cross.shape) > _WIDEST_SVD:
        squares, left = linalg.eigh((cross @ cross.T).T, driver="evd", overwrite_a=True)
        kept = squares > 4 * np.finfo(np.float64).eps * squares[-1]
        # Under a full source, only directions of negligible variance can be lost to rounding.
        if len(source_root) == centred.shape[1] or kept.sum() >= min(cross.shape):
            left = left[:, kept] / squares[kept] ** 0.25
            return np.asarray(np.linalg.multi_dot([white, left, left.T, cross, target_root]))
    left, _, right = np.linalg.svd(cross, full_matrices=False)
    return np.asarray(np.linalg.multi_dot([white, left, right, target_root]))


def _whiten(centred: Floats, factor: Floats) -> Floats:
    """Return z for which z F is nearest to each row."""
    from scipy import linalg

    if len(factor) == factor.shape[1]:
        # A full root is a triangle with shuffled columns: sort them by their last non-zero row.
        order = np.argsort(-(factor[::-1] != 0).argmax(axis=0))
        upper, right = factor.take(order, axis=1), centred.take(order, axis=1)
        return np.asarray(linalg.solve_triangular(upper, right.T, trans="T").T)
    projected, upper = linalg.qr_multiply(factor.T, centred, mode="right")
    return np.asarray(linalg.solve_triangular(upper, projected.T).T)
