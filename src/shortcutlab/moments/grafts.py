"""Grafts: real rows of one class, edited to carry another class's statistics."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError, check_choice, check_count
from shortcutlab._core.randomness import stream
from shortcutlab.moments import inputs
from shortcutlab.moments.covariance import check_shrinkage, mean_of
from shortcutlab.moments.hypercube import mean_shift
from shortcutlab.moments.inputs import Bounds
from shortcutlab.moments.transport import transport
from shortcutlab.stats.metrics import Floats

GRAFT_KINDS = ("mean-shift", "quantile", "gaussian-transport")


def graft(
    x: ArrayLike,
    *,
    source: ArrayLike,
    target: ArrayLike,
    kind: str = "gaussian-transport",
    seed: int = 0,
    bounds: Bounds | None = None,
    shrinkage: bool | float = False,
) -> Floats:
    """Apply to ``x`` the smallest edit that gives ``source`` some statistics of ``target``.

    The edit is fitted on ``source`` and ``target``, training rows of two classes, and ``x`` may be
    held-out rows of the first. All three have shape (rows, ...). After Belrose et al. (2024).

    Args:
        kind: What is carried over.
            ``"mean-shift"``: the mean. Gives clip(x + c), with c chosen to allow for the clipping.
            ``"quantile"``: each coordinate's distribution. A value goes to the target's value of
            the same rank.
            ``"gaussian-transport"``: the mean and covariance. Gives m_t + A(x − m_s) with
            A = R⁻¹ √(R S_t R) R⁻¹ and R = √S_s. A singular source can fill only as many of the
            target's directions as it has itself, and drops whatever of ``x`` lies outside them.
        seed: Breaks ties in rank for ``"quantile"``, so that a blank background does not all go
            to the target's lowest value.
        bounds: ``(low, high)``, as for `Clone`. ``"mean-shift"`` always has bounds, and
            ``"gaussian-transport"`` is clipped only if they are given.
        shrinkage: For ``"gaussian-transport"``, as in `ClassMoments.covariance`. Use it when rows
            are fewer than dimensions.

    >>> graft([[1.0], [2.0]], source=[[0.0], [2.0]], target=[[10.0], [16.0]])
    array([[13.],
           [16.]])
    """
    check_choice("kind", kind, GRAFT_KINDS)
    seed, shrinkage = check_count("seed", seed), check_shrinkage(shrinkage)
    if shrinkage and kind != "gaussian-transport":
        raise InputError(f"shrinkage applies to the kind 'gaussian-transport', not {kind!r}.")
    if bounds is not None and kind == "quantile":
        raise InputError("A quantile graft reuses the target's values, so it takes no bounds.")
    least = 2 if kind == "gaussian-transport" else 1
    array = inputs.as_rows("x", x, least=0)
    source = inputs.as_rows("source", source, least=least)
    target = inputs.as_rows("target", target, least=least)
    inputs.check_same_shape("source", source, array.shape[1:], "x")
    inputs.check_same_shape("target", target, array.shape[1:], "x")
    bounded = bounds is not None or kind == "mean-shift"
    box = inputs.as_box(bounds, source, target) if bounded else None
    dtype = inputs.precision(array)
    if not len(array):
        return array.astype(dtype)

    rows, source, target = inputs.flat(array), inputs.flat(source), inputs.flat(target)
    if kind == "quantile":
        moved = _match_ranks(rows, source, target, stream(seed, "graft"))
    elif kind == "gaussian-transport":
        moved = transport(rows, source, target, shrinkage)
    else:
        assert box is not None
        moved = rows + mean_shift(source.astype(np.float64), mean_of(target), *box)
    return (moved if box is None else moved.clip(*box)).astype(dtype).reshape(array.shape)


def _match_ranks(
    rows: NDArray[Any], source: NDArray[Any], target: NDArray[Any], rng: np.random.Generator
) -> Floats:
    moved = np.empty(rows.shape)
    for column, values in enumerate(rows.T):
        ranked, donors = np.sort(source[:, column]), np.sort(target[:, column])
        first, last = np.searchsorted(ranked, values), np.searchsorted(ranked, values, "right")
        share = (first + rng.random(len(values)) * (last - first)) / len(ranked)
        moved[:, column] = donors[np.minimum(share * len(donors), len(donors) - 1).astype(np.intp)]
    return moved
