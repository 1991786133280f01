"""Logistic regression with an L1 penalty, for dense embeddings.

A proximal Newton method whose steps are found by coordinate descent, after Yuan, Ho and Lin, "An
improved GLMNET for L1-regularized logistic regression" (2012). It differs from liblinear in reading
dense float32 columns, starting from an earlier solution, leaving the bias unpenalised, and fitting
one softmax to more than two classes.
"""

import numpy as np

from shortcutlab._core.compiling import cached_njit
from shortcutlab.stats.linear import Head
from shortcutlab.stats.metrics import Codes, Floats

NEVER = -1e9  # The bias of a class that no row has.
_MAX_STEPS, _MAX_SWEEPS, _MAX_HALVINGS = 60, 100, 20


class Lasso:
    """Minimises ``|weight|₁ + c · Σ weightsᵢ · cross-entropyᵢ`` on fixed rows, for any ``c``.

    Two classes have one logit, as in scikit-learn. ``x`` has shape (rows, units) and should be
    standardised.
    """

    def __init__(self, x: Floats, y: Codes, classes: int, weights: Floats | None = None) -> None:
        self._classes = classes
        self._present, y = np.unique(y, return_inverse=True)
        self._columns = np.empty((x.shape[1] + 1, len(x)), np.float32)
        _transpose(np.ascontiguousarray(x, np.float32), self._columns)
        self._columns[-1] = 1  # The bias is the weight of this column.
        self._weights = np.ones(len(y)) if weights is None else weights
        self._binary = len(self._present) <= 2
        targets = y == np.arange(len(self._present))[:, None]
        self._targets = targets[-1:] if self._binary else targets

    def fit(self, c: float, *, start: Head | None = None, tolerance: float = 2e-3) -> Head:
        """Descend until the optimality conditions miss by ``tolerance`` of the penalty or less."""
        w = self._from_head(start)
        penalty = np.append(np.full(w.shape[1] - 1, 1 / c), 0).astype(np.float32)
        logits = (w @ self._columns).astype(np.float64)
        value, p = self._objective(logits, w, penalty)
        for _ in range(_MAX_STEPS if len(self._present) > 1 else 0):
            residual = (self._weights * (p - self._targets)).astype(np.float32)
            slope = residual @ self._columns.T
            misses = np.where(w == 0, abs(slope) - penalty, abs(slope + np.sign(w) * penalty))
            misses = misses.clip(0)
            if misses.sum() <= tolerance * (1 + np.count_nonzero(w)) / c:
                break
            target, change = w.copy(), np.zeros_like(residual)
            rows = (residual, p.astype(np.float32), self._weights.astype(np.float32))
            free = _working_set(w, misses)
            _newton_step(self._columns, *rows, penalty, free, misses.sum() / 10, target, change)
            for size in 0.5 ** np.arange(_MAX_HALVINGS):
                trial = w + float(size) * (target - w)
                trial_value, trial_p = self._objective(logits + size * change, trial, penalty)
                if trial_value < value:
                    w, logits, value, p = trial, logits + size * change, trial_value, trial_p
                    break
            else:
                break  # Float32 can resolve no further descent.
        return self._to_head(w)

    def _objective(self, logits: Floats, w: Floats, penalty: Floats) -> tuple[float, Floats]:
        """Return the objective divided by ``c``, and the probabilities."""
        top = logits.max(axis=0).clip(0 if self._binary else -np.inf)
        raised = np.exp(logits - top)
        total = raised.sum(axis=0) + (np.exp(-top) if self._binary else 0)
        losses = top + np.log(total) - (logits * self._targets).sum(axis=0)
        return float(self._weights @ losses + (abs(w) * penalty).sum(dtype=float)), raised / total

    def _from_head(self, head: Head | None) -> Floats:
        if head is None or (head.bias[self._present] < NEVER / 1e3).any():
            return np.zeros((len(self._targets), len(self._columns)), np.float32)
        w = np.column_stack([head.weight, head.bias])[self._present].astype(np.float32)
        return w[-1:] - w[:1] if self._binary else w

    def _to_head(self, w: Floats) -> Head:
        w = np.vstack([-w, w]) / 2 if len(self._present) == 2 else w
        head = Head(np.zeros((self._classes, w.shape[1] - 1)), np.full(self._classes, NEVER))
        head.weight[self._present], head.bias[self._present] = w[:, :-1], w[:, -1]
        return head


def _working_set(w: Floats, misses: Floats) -> Codes:
    """Mark the weights in use and those that most want to be, so that a step visits few."""
    waiting = np.where(w == 0, misses, 0)
    room = min(max(int(np.count_nonzero(w)), 50 * len(w)), w.size - 1)
    bar = np.partition(waiting.ravel(), -room - 1)[-room - 1]
    return np.asarray((w != 0) | ((waiting >= bar) & (waiting > 0)), dtype=np.int8)


@cached_njit(nogil=True)
def _transpose(x: Floats, out: Floats) -> None:
    """Copy a few rows at a time: with 2,048 units, more would evict each other from the cache."""
    for start in range(0, x.shape[0], 8):
        for j in range(x.shape[1]):
            for i in range(start, min(start + 8, x.shape[0])):
                out[j, i] = x[i, j]


@cached_njit(fastmath=True, nogil=True)
def _newton_step(
    columns: Floats,
    residual: Floats,
    p: Floats,
    weights: Floats,
    penalty: Floats,
    free: Codes,
    enough: float,
    w: Floats,
    change: Floats,
) -> None:
    """Move ``w`` to the minimum of the quadratic model, adding the logits' change to ``change``."""
    rows = columns.shape[1]
    curvatures = np.zeros(w.shape, np.float32)
    mean_change = np.zeros(rows, np.float32)  # Σₖ pₖ · changeₖ couples the classes.
    pull, bend = np.zeros(rows, np.float32), np.zeros(rows, np.float32)
    for sweep in range(_MAX_SWEEPS):
        missed = 0.0
        for k in range(w.shape[0]):
            moved = np.zeros(rows, np.float32)
            for i in range(rows):
                pull[i] = residual[k, i] + weights[i] * p[k, i] * (change[k, i] - mean_change[i])
                bend[i] = weights[i] * max(p[k, i] * (1 - p[k, i]), 1e-7)
            for turn in range(w.shape[1]):
                # A fixed order crawls when units are correlated; this one differs each sweep.
                j = (turn * _STRIDES[sweep % len(_STRIDES)] + sweep) % w.shape[1]
                if not free[k, j]:
                    continue
                column = columns[j]
                if sweep == 0:
                    total = np.float32(1e-9)
                    for i in range(rows):
                        total += bend[i] * column[i] * column[i]
                    curvatures[k, j] = total
                slope = np.float32(0)
                for i in range(rows):
                    slope += column[i] * (pull[i] + bend[i] * moved[i])
                unpenalised = w[k, j] - slope / curvatures[k, j]
                shrunk = max(abs(unpenalised) - penalty[j] / curvatures[k, j], 0)
                step = np.float32((shrunk if unpenalised > 0 else -shrunk) - w[k, j])
                if step != 0:
                    missed += abs(step) * curvatures[k, j]
                    w[k, j] += step
                    for i in range(rows):
                        moved[i] += step * column[i]
            for i in range(rows):
                change[k, i] += moved[i]
                mean_change[i] += p[k, i] * moved[i]
        if missed <= enough:
            return


# Primes above any number of units, so that each stride visits every unit once.
_STRIDES = (15485863, 32452843, 49979687, 67867967, 86028121, 104395301, 122949823)
