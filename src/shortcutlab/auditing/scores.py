"""Read a model's scores, whether probabilities, log-probabilities or logits."""

import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.readers.containers import as_matrix
from shortcutlab.stats.metrics import Codes, Floats, log_softmax

_TINY = 1e-30  # Stands for a probability of 0, so that its logarithm is finite.


class Scores(NamedTuple):
    """Finite log-probabilities with a column for each output, and the output that each row gets."""

    logs: Floats
    chosen: Codes | None  # None where the scores have no natural threshold, and none was given.
    warning: str | None = None


def read_scores(array: NDArray[Any], threshold: float | None, name: str) -> Scores:
    """Read a column for each output, or the second output's alone.

    ``threshold`` is on the scale of a single column. With two columns it is a probability.
    """
    if threshold is not None and not (
        isinstance(threshold, numbers.Real) and np.isfinite(threshold)
    ):
        raise InputError(f"threshold must be a finite number, not {threshold!r}.")
    if array.ndim == 1 or array.shape[1:] == (1,):
        return _one_column(array.reshape(-1), threshold, name)
    matrix = _finite(array, name)
    if matrix.min() >= 0 and np.allclose(matrix.sum(axis=1), 1, atol=1e-2):
        given, logs = matrix, log_softmax(np.log(matrix.clip(_TINY)))
    else:
        given, logs = None, log_softmax(matrix)
    if threshold is None:
        return Scores(logs, matrix.argmax(axis=1))
    if matrix.shape[1] != 2:
        raise InputError(f"A threshold needs two classes, but {name} has {matrix.shape[1]:,}.")
    _check_probability(threshold)
    second = np.exp(logs[:, 1]) if given is None else given[:, 1]
    return Scores(logs, (second >= second.dtype.type(threshold)).astype(np.intp))


def class_of_output(columns: Codes, outputs: int) -> Codes:
    """Return the class of each output, or −1 for none. ``columns[k]`` is the output of class k."""
    classes = np.full(outputs, -1)
    classes[columns] = np.arange(len(columns))
    return classes


def without_zeros(logs: Floats) -> Floats | None:
    """Return log-probabilities that can be averaged, or None if they are only of 0 and 1.

    A probability of 0, from a forest or from rounding, becomes half of its column's least other.
    """
    zero = abs(logs - np.log(_TINY)) < 1e-3
    if not zero.any():
        return logs
    if (zero | (logs > -1e-9)).all():
        return None
    least = logs.min(axis=0, where=~zero, initial=0)
    return np.where(zero, least - logs.dtype.type(np.log(2)), logs)


def _one_column(column: NDArray[Any], threshold: float | None, name: str) -> Scores:
    values = _finite(column[:, None], name)[:, 0]
    if column.dtype == np.float64:  # Near 1, single precision would tie probabilities.
        values = np.where(np.isfinite(column), column, values)
    warning, natural = None, None
    exact = values.astype(np.float64)
    if values.min() >= 0 and values.max() <= 1:
        if threshold is not None:
            _check_probability(threshold)
        odds, natural = np.log(exact.clip(_TINY)) - np.log((1 - exact).clip(_TINY)), 0.5
    elif values.max() <= 0:
        odds, natural = exact - np.log((-np.expm1(exact)).clip(_TINY)), np.log(0.5)
        if threshold is None:
            warning = (
                f"{name} is never above 0, so it was read as a log-probability. If it is a logit, "
                "give a threshold of 0."
            )
    elif values.min() < 0:
        odds, natural = exact, 0.0
    else:  # Points on a scale of the user's own, of which only the order is known.
        middle = np.median(exact) if threshold is None else threshold
        odds = (exact - middle) / (exact.std() or 1)
    logs = -np.logaddexp(0, np.column_stack([odds, -odds]))
    if threshold is not None:
        if threshold > 0 and values.max() <= 0 and values.min() < 0:
            raise InputError(
                f"{name} is never above 0, so no row reaches the threshold {threshold:g}. Give the "
                "threshold on the scale of the scores."
            )
        return Scores(logs, (values >= values.dtype.type(threshold)).astype(np.intp))
    return Scores(logs, None if natural is None else (exact > natural).astype(np.intp), warning)


def _finite(array: NDArray[Any], name: str) -> Floats:
    """Return numbers in which −inf, the logarithm of 0, is below all the others."""
    never: Any = array == -np.inf if array.dtype.kind == "f" else np.zeros(1, bool)
    if not never.any():
        return as_matrix(array, name=name)
    if never.ndim == 2 and never.shape[1] > 1 and never.all(axis=1).any():
        raise InputError(
            f"{name} is −inf for every class in row {never.all(axis=1).argmax():,} (counting from "
            "0). Correct or remove that row."
        )
    lowest = as_matrix(np.where(never, 0, array), name=name).min()
    return as_matrix(np.where(never, lowest + np.log(_TINY), array), name=name)


def _check_probability(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold is a probability here, from 0 to 1, not {threshold:g}.")
