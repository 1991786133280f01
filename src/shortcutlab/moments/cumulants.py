"""Moments and cumulants of any order, as joint tensors or along directions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shortcutlab._core.errors import InputError, check_count
from shortcutlab.moments import inputs
from shortcutlab.moments.covariance import mean_of
from shortcutlab.stats.metrics import Floats

MAX_ORDER = 64  # The most axes that a NumPy array can have.

Statistic = Callable[[Floats, Floats, int], Floats]


def moment(
    x: ArrayLike,
    order: int,
    *,
    weights: ArrayLike | None = None,
    directions: ArrayLike | None = None,
) -> Floats:
    """Return the raw moment E[xⁱxʲ⋯] of the rows. Arguments and shapes are those of `cumulant`.

    >>> float(moment([1, 2, 3], order=2, weights=[1, 0, 1]))
    5.0
    """
    return _measure(_moment, x, order, weights, directions)


def cumulant(
    x: ArrayLike,
    order: int,
    *,
    weights: ArrayLike | None = None,
    directions: ArrayLike | None = None,
) -> Floats:
    """Return the joint cumulant κ(xⁱ, xʲ, …) of the empirical distribution of the rows.

    Order 1 is the mean and order 2 the covariance, divided by n. Every higher order vanishes for a
    Gaussian.

    Args:
        x: Shape (rows, ...), with D numbers a row.
        order: The number of indices.
        weights: Each row's probability, up to a common factor.
        directions: Shape (directions, ...), or one direction in the shape of a row. Gives the
            cumulant of v·x for each v, which is κ[v, …, v], and forms no tensor.

    Returns:
        A symmetric tensor of shape (D,) × order, of at most 2²⁶ entries; a number if ``x`` has one
        axis; or a number for each direction.

    >>> cumulant([[0, 0], [0, 1], [3, 1]], order=3)[0].round(3)
    array([[ 2.   ,  0.333],
           [ 0.333, -0.111]])
    >>> cumulant([[0, 0], [0, 1], [3, 1]], order=3, directions=[[1, 0]])
    array([2.])
    """
    return _measure(_cumulant, x, order, weights, directions)


def k_statistic(x: ArrayLike, order: int, *, directions: ArrayLike | None = None) -> Floats:
    """Return Fisher's unbiased estimate of the population's cumulant, for orders 1 to 4.

    Shapes are those of `cumulant`. With central moments m of n rows, k₂ = n m₂/(n−1),
    k₃ = n² m₃/((n−1)(n−2)) and k₄ = n² ((n+1) m₄ − 3(n−1) m₂²)/((n−1)(n−2)(n−3)).

    >>> float(k_statistic([0, 0, 3], order=3))
    9.0
    """
    if check_count("order", order, least=1) > 4:
        raise InputError(f"k-statistics go up to order 4, not {order}. Use cumulant beyond that.")
    return _measure(_k_statistic, inputs.as_rows("x", x, least=order), order, None, directions)


def moments_to_cumulants(moments: Sequence[ArrayLike]) -> list[Floats]:
    """Turn raw moments of orders 1, 2, … into cumulants of the same orders.

    The items are numbers, or symmetric tensors of shapes (D,), (D, D), … The result is the sum
    over set partitions π of (−1)^(|π|−1) (|π|−1)! ∏ E[∏ xⁱ], found by a recursion that does not
    list them.

    >>> [float(value) for value in moments_to_cumulants([1, 2, 5, 15])]  # Poisson
    [1.0, 1.0, 1.0, 1.0]
    """
    return _to_cumulants(_as_series("moments", moments))


def cumulants_to_moments(cumulants: Sequence[ArrayLike]) -> list[Floats]:
    """Undo `moments_to_cumulants`: sum over set partitions the product of each block's cumulant.

    >>> [float(value) for value in cumulants_to_moments([0, 1, 0, 0, 0, 0])]  # Standard normal
    [0.0, 1.0, 0.0, 3.0, 0.0, 15.0]
    """
    series = _as_series("cumulants", cumulants)
    moments: list[Floats] = []
    for order, tensor in enumerate(series, start=1):
        moments.append(tensor + _from_lower_orders(series, moments, order))
    return moments


def as_probabilities(weights: ArrayLike | None, count: int) -> Floats:
    if weights is None:
        return np.full(count, 1 / count)
    array = inputs.as_rows("weights", weights).astype(np.float64)
    if array.shape != (count,) or array.min() < 0 or array.sum() == 0:
        raise InputError(
            f"weights must be {count:,} numbers, one a row, none negative and not all zero."
        )
    return np.asarray(array / array.sum())


def _measure(
    statistic: Statistic,
    x: ArrayLike,
    order: int,
    weights: ArrayLike | None,
    directions: ArrayLike | None,
) -> Floats:
    order = check_count("order", order, least=1, most=MAX_ORDER)
    array = inputs.as_rows("x", x)
    rows, chances = inputs.flat(array), as_probabilities(weights, len(array))
    if directions is None:
        remedy = "Measure it along a few directions with directions=, or pick fewer columns."
        inputs.check_entries(f"A tensor of order {order}", rows.shape[1], order, remedy)
        values = array if array.ndim == 1 else rows
        return statistic(values.astype(np.float64), chances, order)[()]
    vectors = inputs.as_rows("directions", directions).astype(np.float64)
    single = vectors.shape in (array.shape[1:], rows.shape[1:])
    vectors = inputs.flat(vectors[None] if single else vectors)
    if vectors.shape[1] != rows.shape[1]:
        raise InputError(
            f"Each direction needs {rows.shape[1]:,} numbers, as a row of x has, "
            f"not {vectors.shape[1]:,}."
        )
    projected = np.concatenate([rows[block] @ vectors.T for block in inputs.blocks(*rows.shape)])
    along = np.array([statistic(column, chances, order) for column in projected.T])
    return along[0] if single else along


def _moment(values: Floats, chances: Floats, order: int) -> Floats:
    if values.ndim == 1:
        return np.asarray(chances @ values**order)
    # Half of the indices on each side make the sum over rows one matrix product.
    width, left, right = values.shape[1], order // 2, order - order // 2
    total = np.zeros((width**left, width**right))
    for block in inputs.blocks(len(values), width**right):
        weighted = _powers(values[block], left) * chances[block, None]
        total += weighted.T @ _powers(values[block], right)
    return total.reshape((width,) * order)


def _powers(rows: Floats, order: int) -> Floats:
    """Return each row's outer power, flat."""
    product = np.ones((len(rows), 1))
    for _ in range(order):
        product = (product[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)
    return product


def _cumulant(values: Floats, chances: Floats, order: int) -> Floats:
    if order == 1:
        return _moment(values, chances, 1)
    # A shift changes no higher cumulant, and raw moments far from zero would cancel badly.
    centred = values - mean_of(values)
    centred -= chances @ centred
    if order <= 3:
        return _moment(centred, chances, order)
    higher = [_moment(centred, chances, lower) for lower in range(2, order + 1)]
    return _to_cumulants([np.zeros(values.shape[1:]), *higher])[-1]


def _k_statistic(values: Floats, chances: Floats, order: int) -> Floats:
    n = len(values)
    estimate = _cumulant(values, chances, order)
    if order == 4:  # (n+1) m₄ − 3(n−1) m₂², written with κ₄ = m₄ − 3 m₂².
        second = _cumulant(values, chances, 2)
        estimate = ((n + 1) * estimate + 6 * _symmetric(np.multiply.outer(second, second))) / n
    return np.asarray(estimate * (n**order / math.perm(n, order)))


def _to_cumulants(moments: list[Floats]) -> list[Floats]:
    cumulants: list[Floats] = []
    for order, tensor in enumerate(moments, start=1):
        cumulants.append(tensor - _from_lower_orders(cumulants, moments, order))
    return cumulants


def _from_lower_orders(cumulants: list[Floats], moments: list[Floats], order: int) -> Any:
    """Return μₙ − κₙ, grouping partitions by the size of the block that holds the first index."""
    total: Any = 0.0
    for size in range(1, order):
        first, rest = cumulants[size - 1], moments[order - size - 1]
        if first.any() and rest.any():
            total += np.multiply.outer(float(math.comb(order - 1, size - 1)) * first, rest)
    return _symmetric(np.asarray(total))


def _symmetric(tensor: Floats) -> Floats:
    """Average over all n! orders of the axes with n²/2 swaps, taking in one axis at a time."""
    for last in range(1, tensor.ndim):
        total = tensor.copy()
        for axis in range(last):
            total += tensor.swapaxes(axis, last)
        tensor = total / (last + 1)
    return tensor


def _as_series(name: str, items: Sequence[ArrayLike]) -> list[Floats]:
    try:
        series: list[Floats] = [np.asarray(item, np.float64) for item in items]
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a list of numbers or of tensors: {error}") from error
    for order, tensor in enumerate(series, start=1):
        shape = series[0].shape[:1] * order
        if tensor.shape != shape or not np.isfinite(tensor).all():
            raise InputError(
                f"{name} lists the orders from 1 up, so item {order} must be finite with shape "
                f"{shape}. It has shape {tensor.shape}."
            )
    return series
