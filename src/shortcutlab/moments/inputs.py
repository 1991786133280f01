"""Checks at the door: rows, labels, bounds and sizes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.stats.metrics import Floats

MAX_ENTRIES = 2**26  # Half a gigabyte of float64: a covariance of 8,192 dimensions.
_BLOCK_ENTRIES = 2**23

Bounds = tuple[ArrayLike, ArrayLike]
Box = tuple[Floats, Floats]


def as_rows(name: str, values: ArrayLike, *, least: int = 1) -> NDArray[Any]:
    """Return finite numbers with rows along the first axis, copying nothing that is one."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype.name}.")
    if array.ndim == 0 or 0 in array.shape[1:]:
        raise InputError(f"{name} must have shape (rows, ...), not {array.shape}.")
    if len(array) < least:
        rows = "one row" if least == 1 else f"{least} rows"
        raise InputError(f"{name} needs at least {rows}, and has {len(array)}.")
    if array.size and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        row = np.argmin(np.isfinite(flat(array)).all(axis=1))
        raise InputError(f"Row {row} of {name} holds NaN or infinity. Drop it or fill it in.")
    return array


def flat(array: NDArray[Any]) -> NDArray[Any]:
    return array.reshape(len(array), int(np.prod(array.shape[1:])))


def precision(array: NDArray[Any]) -> type[np.floating[Any]]:
    """Return the type of the samples made from ``array``."""
    return np.float64 if array.dtype.kind == "f" and array.dtype.itemsize >= 8 else np.float32


def check_same_shape(name: str, array: NDArray[Any], shape: tuple[int, ...], other: str) -> None:
    if array.shape[1:] != shape:
        raise InputError(
            f"Rows of {name} have shape {array.shape[1:]}, but rows of {other} have {shape}."
        )


def rows_by_class(
    y: ArrayLike, count: int | None = None, *, name: str = "y"
) -> dict[Any, NDArray[np.intp]]:
    """Return the positions of each label, labels ascending."""
    try:
        labels = np.asarray(y)
    except ValueError:
        raise InputError(f"{name} must hold one label a row, but holds lists.") from None
    if labels.ndim != 1 or count not in (None, len(labels)):
        wanted = "one label a row" if count is None else f"one label for each of {count:,} rows"
        raise InputError(f"{name} must hold {wanted}, but has shape {labels.shape}.")
    try:
        if (labels != labels).any():
            raise TypeError
        classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    except TypeError:
        raise InputError(f"{name} has missing labels, or mixes text with numbers.") from None
    positions = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    return dict(zip(classes.tolist(), positions, strict=False))


def check_two_rows(label: object, count: int) -> None:
    if count < 2:
        raise InputError(
            f"Class {label!r} has only one row, and its spread cannot be measured from fewer "
            "than two. Add rows to it, or leave it out."
        )


def as_box(bounds: Bounds | None, *arrays: NDArray[Any]) -> Box:
    """Return the lowest and highest value of each coordinate, flat, and check ``arrays`` obey them.

    Without ``bounds``: [0, 1] if the data lie there, [0, 255] for bytes, or else the data's range.
    """
    arrays = tuple(array for array in arrays if len(array))
    if bounds is None:
        bounds = _usual_range(arrays)
    shape = arrays[0].shape[1:]
    try:
        low, high = (np.broadcast_to(np.asarray(end, np.float64), shape).ravel() for end in bounds)
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be (low, high), each a number or an array of shape {shape}."
        ) from None
    if not (np.isfinite(low) & np.isfinite(high) & (low <= high)).all():
        raise InputError("bounds must be finite, with the lower one first.")
    for array in arrays:
        rows, dtype = flat(array), precision(array)  # 0.1 in float32 lies above 0.1 in float64.
        least, most = rows.min(axis=0).astype(dtype), rows.max(axis=0).astype(dtype)
        if (least < low.astype(dtype)).any() or (most > high.astype(dtype)).any():
            raise InputError(
                f"The data run from {rows.min():g} to {rows.max():g}, which is outside the bounds. "
                "Widen the bounds, or leave them out."
            )
    return low, high


def _usual_range(arrays: tuple[NDArray[Any], ...]) -> tuple[float, float]:
    low = min(float(array.min()) for array in arrays)
    high = max(float(array.max()) for array in arrays)
    if low >= 0 and high <= 1:
        return 0, 1
    return (0, 255) if all(array.dtype == np.uint8 for array in arrays) else (low, high)


def check_entries(what: str, dimensions: int, order: int, remedy: str) -> None:
    if dimensions**order > MAX_ENTRIES:
        raise InputError(
            f"{what} in {dimensions:,} dimensions has {dimensions:,}^{order} entries, past the "
            f"limit of {MAX_ENTRIES:,}. {remedy}"
        )


def blocks(count: int, width: int) -> Iterator[slice]:
    """Cut ``count`` rows of ``width`` numbers into slices that keep temporaries small."""
    size = max(1, _BLOCK_ENTRIES // max(1, width))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
