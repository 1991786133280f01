"""Weights that hold legitimate features fixed while two sets of rows are compared.

A logistic model predicts a row's side from its controls, and the row is weighted by its chance of
being on the other side. These *overlap weights* give both sides the same mean of every term of the
model. The terms are splines, not strata, so a continuous control leaves no confounding within bins.
A small tree adds the steps at which the audited model's outputs jump, which splines would blur.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Codes, Floats

_MAX_KNOTS = 20
_MAX_JOINT_TERMS = 400
_MAX_LEAVES = 32
_ROWS_A_TERM = 10
_WEAK_PENALTY = 100.0  # The inverse of a penalty that only keeps a separable fit finite.
# With less overlap than this, in rows and as a share of the smaller side, the controls decide the
# side, and only rows at the boundary would be compared.
_LEAST_OVERLAP, _LEAST_OVERLAP_SHARE = 2, 0.02


class Controls:
    """Features to hold fixed, each as its values and whether they are numbers rather than codes.

    ``outputs`` are a few of the audited model's, of shape (rows, outputs).
    """

    def __init__(self, columns: Sequence[tuple[Array, bool]], outputs: Array, classes: int) -> None:
        from sklearn.preprocessing import PolynomialFeatures
        from sklearn.tree import DecisionTreeRegressor

        coded = [np.unique(values, return_inverse=True)[1] for values, _ in columns]
        self._patterns = np.zeros(len(coded[0]), np.intp)
        for codes in coded:
            joint = self._patterns * (codes.max() + 1) + codes
            _, first, self._patterns = np.unique(joint, return_index=True, return_inverse=True)
        rows = len(self._patterns) / classes
        affordable = min(rows / _ROWS_A_TERM, _MAX_JOINT_TERMS)
        if len(first) <= affordable / 2:  # Every combination can have a term of its own.
            self._terms = _indicators(np.arange(len(first)))
            return

        def terms(knots: int, degree: int) -> Any:
            parts = zip(coded, columns, strict=True)
            each = [_terms(codes, numeric, knots, degree)[first] for codes, (_, numeric) in parts]
            return sparse.hstack(each, format="csr")

        ranks, leaves = np.column_stack(coded), int(np.clip(affordable / 5, 2, _MAX_LEAVES))
        tree = DecisionTreeRegressor(
            max_leaf_nodes=leaves, min_samples_leaf=_ROWS_A_TERM, random_state=0
        )
        leaf = tree.fit(ranks, outputs).apply(ranks[first])
        parts = [terms(int(np.clip(np.cbrt(rows), 2, _MAX_KNOTS)), 2), _indicators(leaf)]
        coarse = terms(3, 1)
        if len(columns) > 1 and coarse.shape[1] ** 2 / 2 <= affordable:
            products = PolynomialFeatures((2, 2), interaction_only=True, include_bias=False)
            parts.append(products.fit_transform(coarse))
        self._terms = sparse.hstack(parts, format="csr")

    def balance(self, rows: Codes, sides: Codes, weights: Floats) -> Floats:
        """Return new ``weights`` for these rows; all 0 if the controls tell the two sides apart."""
        from sklearn.linear_model import LogisticRegression

        cells, position = np.unique(2 * self._patterns[rows] + sides, return_inverse=True)
        terms, side = self._terms[cells // 2], cells % 2
        fit = LogisticRegression(C=_WEAK_PENALTY, solver="newton-cholesky", tol=1e-7)
        fit.fit(terms, side, sample_weight=np.bincount(position, weights))
        balanced = weights * abs(side - fit.predict_proba(terms)[:, 1])[position]
        least = max(_LEAST_OVERLAP, _LEAST_OVERLAP_SHARE * np.bincount(sides, weights).min())
        return np.asarray(balanced * (balanced.sum() / 2 >= least))


def _indicators(codes: Codes) -> Any:
    return sparse.eye_array(codes.max() + 1, format="csr")[codes]


def _terms(codes: Codes, numeric: bool, knots: int, degree: int) -> Any:
    """Return a term for each value, or splines of the normal scores, which no outlier stretches."""
    from sklearn.preprocessing import SplineTransformer

    counts = np.bincount(codes)
    if not numeric or len(counts) <= knots + degree:
        return _indicators(codes)
    normal = ndtri((counts.cumsum() - counts / 2) / len(codes))
    splines = SplineTransformer(knots, degree, sparse_output=True).fit_transform(normal[:, None])
    return sparse.csr_array(splines)[codes]
