"""Linear heads: the last layer of a network, and logistic regression on its embeddings."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from shortcutlab._core.threads import one_blas_thread
from shortcutlab.stats.metrics import Codes, Floats

_MAX_NEWTON_UNITS = 600  # Past this, forming the Hessian costs more than it saves.


@dataclass(frozen=True)
class Head:
    """A last layer: ``weight`` of shape (classes, units) and ``bias`` of shape (classes,)."""

    weight: Floats
    bias: Floats

    def logits(self, embeddings: Floats) -> Floats:
        return np.asarray(embeddings @ self.weight.T + self.bias)

    def predict(self, embeddings: Floats) -> Codes:
        return np.asarray(self.logits(embeddings).argmax(axis=1))

    @classmethod
    def from_estimator(cls, estimator: Any, classes: int) -> "Head":
        """Convert a fitted scikit-learn model. A class that it never saw is never predicted."""
        weight, bias = estimator.coef_, estimator.intercept_
        if len(weight) == 1:  # scikit-learn keeps only the difference of two logits.
            weight, bias = np.vstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
        head = cls(np.zeros((classes, weight.shape[1])), np.full(classes, -1e9))
        head.weight[estimator.classes_], head.bias[estimator.classes_] = weight, bias
        return head


def fit_decoder(embeddings: Floats, targets: Codes) -> Head:
    """Fit the decoder of Qiu et al., appendix C.1: logistic regression, L2 penalty, C = 1.

    The objective is scikit-learn's default. Small two-class problems, which a run solves at every
    probe, go to Newton's method instead: it reaches the optimum several times sooner.
    """
    classes = int(targets.max()) + 1
    if classes == 2 and embeddings.shape[1] <= _MAX_NEWTON_UNITS:
        solution = _newton(embeddings, targets)
        return Head(np.outer([-0.5, 0.5], solution[:-1]), np.array([-0.5, 0.5]) * solution[-1])

    return _fit_lbfgs(embeddings.astype(np.float64), targets, classes, one_thread=True)


def fit_ridge(x: Floats, y: Codes, weights: Floats, *, c: float, classes: int) -> Head:
    """Minimise ``‖weight‖² / 2 + c · Σ weightsᵢ · cross-entropyᵢ``. `lasso` has the L1 penalty."""
    if (y == y[0]).all():  # Half of a very small table; scikit-learn would refuse it.
        return Head(np.zeros((classes, x.shape[1])), np.eye(classes)[y[0]])
    return _fit_lbfgs(x, y, classes, weights=weights, c=c, iterations=200)


def _fit_lbfgs(
    x: Floats,
    y: Codes,
    classes: int,
    *,
    weights: Floats | None = None,
    c: float = 1.0,
    iterations: int = 100,
    one_thread: bool = False,
) -> Head:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    with one_blas_thread() if one_thread else nullcontext(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The iterations are capped on purpose.
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(C=c, max_iter=iterations).fit(x, y, sample_weight=weights)
    return Head.from_estimator(model, classes)


def _newton(embeddings: Floats, targets: Codes) -> Floats:
    """Minimise Σ log(1 + e^(−y (w·x + b))) + ‖w‖² / 2, and return w followed by b."""
    mean = embeddings.mean(axis=0, dtype=np.float64)  # Centring only moves b, and conditions well.
    signed = np.ones((len(targets), len(mean) + 1))
    np.subtract(embeddings, mean, out=signed[:, :-1])
    signed *= (2.0 * targets - 1)[:, None]
    penalty = np.append(np.ones(len(mean)), 1e-10)

    def objective(point: Floats) -> tuple[float, Floats]:
        losses = np.logaddexp(0, -(signed @ point))
        return float(losses.sum() + penalty @ point**2 / 2), losses

    curved = np.empty_like(signed)
    point: Floats = np.zeros(len(penalty))
    value, losses = objective(point)
    for _ in range(100):
        miss = -np.expm1(-losses)
        gradient = penalty * point - miss @ signed
        np.multiply(signed, np.sqrt(miss * (1 - miss))[:, None], out=curved)
        hessian = curved.T @ curved + np.diag(penalty)
        hessian[np.diag_indices_from(hessian)] *= 1 + 1e-12  # Twin units can make it singular.
        step = np.linalg.solve(hessian, gradient)
        expected = gradient @ step
        while (trial := objective(point - step))[0] > value and gradient @ step > 1e-12:
            step /= 2
        point, (value, losses) = point - step, trial
        if expected < 1e-4 * value:  # Convergence is quadratic, so that step left about 1e-8.
            break
    return np.append(point[:-1], point[-1] - point[:-1] @ mean)
