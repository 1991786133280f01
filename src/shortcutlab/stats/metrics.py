"""Loss and correlation on plain arrays, and the types of those arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]


def correlation(agreement: float) -> float:
    """Return P(agree) − P(disagree), the paper's correlation for any number of classes.

    With K classes, guessing scores 2/K − 1, which is 0 only for two.
    """
    return 2 * agreement - 1


def log_softmax(logits: Floats) -> Floats:
    """Return the log-probabilities of logits of shape (rows, classes), in float64."""
    # NumPy reduces a short last axis ten times slower than a short first one.
    shifted = np.array(logits.T, np.float64, order="C")
    shifted -= shifted.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0))).T


def cross_entropy(logits: Floats, y: Codes) -> Floats:
    """Return each row's cross-entropy in nats."""
    return -log_softmax(logits)[np.arange(len(y)), y]
