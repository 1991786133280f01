"""Fourier analysis on the Boolean cube.

A function of n signs is given by its 2ⁿ values. In position ``i``, input ``j`` is +1 if bit ``j``
of ``i`` is set, and −1 otherwise. A set of inputs is numbered by its bits in the same way.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError, check_count
from shortcutlab.theory.limits import MAX_ENUMERATED


def cube(inputs: int, rows: slice = slice(None)) -> NDArray[np.int8]:
    """Return every point of {−1, +1}ⁿ in order, or a slice of them, one per row.

    At most 2²² points are returned, so more than 22 inputs need a slice.

    >>> cube(2).tolist()
    [[-1, -1], [1, -1], [-1, 1], [1, 1]]
    """
    inputs = check_count("inputs", inputs, most=MAX_ENUMERATED if rows == slice(None) else 62)
    chosen = range(2**inputs)[rows]
    check_count("The number of points", len(chosen), most=2**MAX_ENUMERATED)
    positions = (chosen.start + chosen.step * np.arange(len(chosen))).astype("<u8")
    bits = np.unpackbits(
        positions.view(np.uint8).reshape(-1, 8), axis=1, count=inputs, bitorder="little"
    )
    return np.asarray(2 * bits.view(np.int8) - 1)


def walsh_hadamard(values: ArrayLike) -> NDArray[np.float64]:
    """Return E[f(x) ∏_{j∈S} x_j] for every set S, from the values of f on `cube`, in O(n 2ⁿ).

    >>> x = cube(2)
    >>> walsh_hadamard(3 + x[:, 0] * x[:, 1]).tolist()
    [3.0, 0.0, 0.0, 1.0]
    """
    result = np.array(values, dtype=np.float64)
    if result.ndim != 1 or result.size.bit_count() != 1:
        raise InputError(f"A function on a cube has 2ⁿ values in a row, not shape {result.shape}.")
    for bit in range(result.size.bit_length() - 1):
        pairs = result.reshape(-1, 2, 2**bit)
        minus, plus = pairs[:, 0], pairs[:, 1]
        pairs[:, 0], pairs[:, 1] = (plus + minus) / 2, (plus - minus) / 2
    return result


def signs_on_a_cube(name: str, values: ArrayLike) -> NDArray[np.float64]:
    """Return ``values`` as an array, if they are a Boolean function's on a `cube`."""
    table = np.asarray(values, dtype=np.float64)
    if table.ndim != 1 or table.size.bit_count() != 1 or not (np.abs(table) == 1).all():
        raise InputError(f"{name} must be the 2ⁿ values, each -1 or +1, of a function on a cube.")
    return table
