"""Linear heads: the last layer of a network, and logistic regression on its embeddings."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from shortcutlab.metrics import Codes, Floats

_MOST_NEWTON_COEFFICIENTS = 600  # Past this, forming the Hessian costs more than it saves.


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

    The objective is scikit-learn's default. Small problems are solved by Newton's method, which
    reaches the same optimum several times sooner.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    classes = int(targets.max()) + 1
    coefficients = embeddings.shape[1] * (1 if classes == 2 else classes)
    solver = "newton-cholesky" if coefficients <= _MOST_NEWTON_COEFFICIENTS else "lbfgs"
    with warnings.catch_warnings():
        # The protocol stops at the default iteration limit, and Newton falls back by itself.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        model = LogisticRegression(solver=solver).fit(embeddings.astype(np.float64), targets)
    return Head.from_estimator(model, classes)
