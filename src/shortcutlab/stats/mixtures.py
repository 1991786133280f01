"""Find and test a split of every class into the same two clusters, on plain arrays.

The model is ``x = mean of the label + z · shift + noise``, where z is 0 or 1 with a chance that
depends on the label. A yes-or-no shortcut leaves this pattern in a network's embeddings.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Codes, Floats

_STEPS = 20
_RIDGE = 0.2  # Of the mean variance within a label.
_LABEL_PENALTY = 4.0  # Weight on the scatter of the labels' means, so that a cut ignores it.
_MIN_ROWS = 10
_DEEP = 0.6  # Of the median distance from the cut.


class Cut(NamedTuple):
    """Rows are in the upper cluster if ``x @ weights`` is above ``threshold``."""

    weights: Floats
    threshold: float

    def along(self, x: Floats) -> Floats:
        return np.asarray(x @ self.weights - self.threshold)


class TwoClusters:
    """Fits the model to rows of shape (rows, columns) by expectation maximisation."""

    def __init__(self, x: Floats, y: Codes) -> None:
        self._x, self._y = x, np.unique(y, return_inverse=True)[1]
        self._sizes = np.bincount(self._y)
        self._means = _means(x, self._y)
        self._shares = self._sizes / len(y)
        self._within = x - self._means[self._y]
        covariance = self._within.T @ self._within / len(x)
        self._covariance = covariance + _ridge(covariance)

    def fit(self, start: Floats) -> Cut | None:
        """Return the cut that a search from this direction ends at, or None if it has one side."""
        along = self._x @ start
        chances = (along > along.mean()).astype(float)
        for _ in range(_STEPS):
            upper = (np.bincount(self._y, chances) + 0.5) / (self._sizes + 1)
            variance = (upper * (1 - upper)) @ self._shares
            shift = chances @ self._within / len(chances) / variance
            noise = self._covariance - variance * np.outer(shift, shift)
            weights = np.linalg.solve(noise, shift)
            gap = weights @ shift
            along = self._within @ weights + gap * upper[self._y]  # The lower cluster is at 0.
            spread = np.mean(chances * (along - gap) ** 2 + (1 - chances) * along**2)
            chances = expit(gap * (along - gap / 2) / max(spread, 1e-12) + logit(upper)[self._y])
        if not _MIN_ROWS / 2 <= chances.sum() <= len(chances) - _MIN_ROWS / 2:
            return None
        lower = self._means - upper[:, None] * shift
        apart = lower - self._shares @ lower
        weights = np.linalg.solve(noise + _LABEL_PENALTY * (apart.T * self._shares) @ apart, shift)
        return Cut(weights, float((self._shares @ lower + shift / 2) @ weights))


def valley(along: Floats, y: Codes) -> float:
    """Return the z of a trough about 0 within the labels, against densities that are log-concave.

    Those include the normal, skewed ones and exponential tails. Of three equal bins, their middle
    one never holds fewer rows than the geometric mean of the outer two.

    >>> rng = np.random.default_rng(0)
    >>> noise, y = rng.normal(size=1000), np.zeros(1000, int)
    >>> valley(noise, y) < 0, valley(noise + rng.choice([-2, 2], 1000), y) > 5
    (True, True)
    """
    if (upper := along > 0).all() or not upper.any():
        return -np.inf
    centres = float(np.median(along[~upper])), float(np.median(along[upper]))
    return max(_valley(along, y, centres, lean) for lean in (0, 0.4))


def _valley(along: Floats, y: Codes, centres: tuple[float, float], lean: float) -> float:
    total = weight = 0.0
    for label in np.unique(y):
        values = along[y == label]
        share = np.mean(values > 0)
        rare, usual = centres[::-1] if share < 0.5 else centres
        # Between clusters that overlap, the trough lies nearer to the smaller one.
        first = usual + (rare - usual) * abs(1 - 2 * share) * lean
        position = (values - first) / (rare - first) * 2
        counts = np.array([np.sum(abs(position - at) < 0.5) for at in range(3)]) + 0.5
        precision = 1 / (np.array([1, 4, 1]) / counts).sum()
        if counts[[0, 2]].min() > 3:
            total += precision * np.log(counts) @ [1, -2, 1]
            weight += precision
    return float(total / np.sqrt(weight)) if weight else -np.inf


def separation_beside(x: Floats, along: Floats, is_label: Array, fitting: Array) -> float:
    """Return how well ``x`` tells a label from the rest among rows on the same side of a cut.

    It is the distance of their means in standard deviations, less its standard error, with
    ``along`` held fixed, on the side where it is smaller. A direction is fitted on the ``fitting``
    rows and measured on the others.
    """
    cells = np.unique(2 * (along > 0) + is_label, return_inverse=True)[1]
    both = np.column_stack([x, along])
    within = (both - _means(both, cells)[cells])[fitting]
    slopes = within[:, -1] @ within[:, :-1] / max(within[:, -1] @ within[:, -1], 1e-300)
    x, within = x - np.outer(along, slopes), within[:, :-1] - np.outer(within[:, -1], slopes)
    sides = np.unique(along[fitting] > 0, return_inverse=True)[1]
    residual = is_label[fitting] - _means(is_label[fitting, None], sides)[sides, 0]
    covariance = within.T @ within / len(within)
    scores = x @ np.linalg.solve(covariance + _ridge(covariance), residual @ x[fitting])
    found = []
    for side in (along > 0, along <= 0):
        # Rows near the cut may belong to the other side, and would bring its labels along.
        deep = side & ~fitting & (abs(along) >= _DEEP * np.median(abs(along[side])))
        own, rest = (scores[deep & (is_label == each)] for each in (True, False))
        if min(len(own), len(rest)) >= _MIN_ROWS:
            spread = max(np.sqrt((own.var() + rest.var()) / 2), 1e-300)
            found.append(
                (own.mean() - rest.mean()) / spread - np.sqrt(1 / len(own) + 1 / len(rest))
            )
        elif len(own) < len(rest):  # They are too few to tell from wrong labels.
            found.append(0)
    return float(min(found, default=0))


def _means(x: Array, groups: Codes) -> Floats:
    return np.array([x[groups == group].mean(axis=0) for group in range(groups.max() + 1)])


def _ridge(covariance: Floats) -> Floats:
    return max(_RIDGE * covariance.diagonal().mean(), 1e-12) * np.eye(len(covariance))
